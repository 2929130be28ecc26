/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a NIC does that defeats a gateway, and the remedy. See Documentation/guides/hardware.md. */
#ifndef IBGW_LIBIBGW_NIC_ADVICE_H
#define IBGW_LIBIBGW_NIC_ADVICE_H

#include "links.h"

/* A text is empty if there is nothing to say. None holds anything but printable ASCII. */
struct ibgw_advice {
	char cause[256];
	char by_hand[384];
	char fix[384];		/* a shell command */
	bool certain;		/* by the driver's source or its documentation */
};

/* Each returns false if the NIC is sound, or if @nic is no NIC at all. */
bool ibgw_nic_keeps_roce(struct ibgw_link *links, const struct ibgw_link *nic,
			 struct ibgw_advice *advice);
bool ibgw_nic_discards_pauses(const struct ibgw_link *nic, struct ibgw_advice *advice);

#endif /* IBGW_LIBIBGW_NIC_ADVICE_H */
