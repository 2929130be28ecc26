/* SPDX-License-Identifier: GPL-2.0-or-later */
/* DCQCN's reaction point (Zhu et al., SIGCOMM 2015), in fixed point. Rates are in kbit/s. */
#ifndef IBGW_WIRE_DCQCN_H
#define IBGW_WIRE_DCQCN_H

#include "queue.h"

#define IBGW_ALPHA_ONE 0x40000000U

/* Those that are zero can be derived. */
struct ibgw_dcqcn_params {
	u32 rate;		/* the line rate */
	u32 interval_us;	/* the least between two CNPs for one flow */
	u32 alpha_us;		/* the quiet after which alpha decays */
	u32 increase_us;
	u32 increase_bytes;
	u32 additive_step;
	u32 hyper_step;
	u32 least_rate;
	u32 gain;		/* 1/g */
	u32 stages;		/* of fast recovery: F */
};

/* All zeros is a flow at the line rate. One that has regained that is as new. */
struct ibgw_dcqcn {
	u32 rate;		/* Rc, or zero if it is not limited */
	u32 target;		/* Rt */
	u32 alpha;
	u32 time_stage;
	u32 byte_stage;
	u32 bytes;
	u32 unacked_psn;	/* as ibgw_dcqcn_follow_acks() last saw it */
	u64 alpha_due;		/* nanoseconds, like every `now` */
	u64 increase_due;
	u64 waiting_since;	/* for an acknowledgment, or zero; the timers stand there */
};

void ibgw_dcqcn_derive(struct ibgw_dcqcn_params *params);
int ibgw_dcqcn_check(const struct ibgw_dcqcn_params *params, struct netlink_ext_ack *extack);
void ibgw_dcqcn_cnp(struct ibgw_dcqcn *flow, const struct ibgw_dcqcn_params *params, u64 now);
void ibgw_dcqcn_advance(struct ibgw_dcqcn *flow, const struct ibgw_dcqcn_params *params, u64 now,
			u32 bytes_sent);
void ibgw_dcqcn_follow_acks(struct ibgw_dcqcn *flow, u64 now, u32 unacked_psn, bool waiting);

#endif /* IBGW_WIRE_DCQCN_H */
