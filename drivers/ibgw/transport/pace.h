/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One QP's part in DCQCN: when it may send, and how often it sends or obeys a CNP. */
#ifndef IBGW_TRANSPORT_PACE_H
#define IBGW_TRANSPORT_PACE_H

#include <linux/hrtimer.h>

#include "transport.h"
#include "wire/dcqcn.h"

/* The engine's owner serialises all calls. Times are in nanoseconds. */
struct ibgw_pace {
	struct ibgw_dcqcn dcqcn;
	u64 next_packet;
	u64 next_cnp;
	u64 next_cut;
	struct ibgw_transport *xp;
	struct hrtimer timer;
};

void ibgw_pace_init(struct ibgw_pace *pace, struct ibgw_transport *xp);
bool ibgw_pace_cnp_is_due(struct ibgw_pace *pace, const struct ibgw_dcqcn_params *params, u64 now);
bool ibgw_pace_cut(struct ibgw_pace *pace, const struct ibgw_dcqcn_params *params, u64 now);
void ibgw_pace_follow_acks(struct ibgw_pace *pace);
bool ibgw_pace_allows(struct ibgw_pace *pace);
void ibgw_pace_charge(struct ibgw_pace *pace, const struct ibgw_dcqcn_params *params,
		      unsigned int len);

static inline bool ibgw_pace_is_limited(const struct ibgw_pace *pace)
{
	return pace->dcqcn.rate;
}

static inline void ibgw_pace_destroy(struct ibgw_pace *pace)
{
	hrtimer_cancel(&pace->timer);
}

#endif /* IBGW_TRANSPORT_PACE_H */
