/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The variables of IBGW-MIB.txt at one moment. */
#ifndef IBGW_IBGWD_SNMP_MIB_H
#define IBGW_IBGWD_SNMP_MIB_H

/* net-snmp's headers need this order. */
#include <net-snmp/net-snmp-config.h>
#include <net-snmp/net-snmp-includes.h>

#include "ibgwd.h"

/* netSnmpPlaypen, and RoCEv2's port. */
#define MIB_ROOT 1, 3, 6, 1, 4, 1, 8072, 9999, 9999, 4791

struct mib_variable {
	oid *name;
	size_t name_len;
	uint8_t type;		/* ASN_ */
	uint64_t number;
	char *text;
};

/* In the order of their names. */
struct mib_view {
	struct mib_variable *variables;
	size_t count, room;
};

void mib_read(struct mib_view *view);
void mib_free(struct mib_view *view);

#endif /* IBGW_IBGWD_SNMP_MIB_H */
