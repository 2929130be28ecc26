/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The qdisc with a band for each priority and PFC receive, alone or as a gateway's uplink. */
#ifndef IBGW_QOS_UPLINK_H
#define IBGW_QOS_UPLINK_H

#include <net/pkt_sched.h>

#include "qos.h"

struct ibgw_band {
	struct sk_buff_head packets;
	u32 depth;
	bool backpressure;	/* it withholds the gateway's credits */
	u64 paused_until;
	u64 counted_until;
	u64 blocked_since;	/* paused with packets, or zero */
};

/* The qdisc's private data. */
struct ibgw_uplink {
	struct Qdisc *sch;
	struct list_head all;
	struct packet_type tap;
	bool listening;
	bool offloaded;			/* the NIC has its own PFC, */
	u8 original_pfc;		/* and gets this back */
	u32 pausing;			/* the last frame that it sent was a pause; no lock */

	/* Written under both RTNL and the qdisc's lock. */
	struct ibgw_qos *qos;
	enum ibgw_pause_mode mode;
	u32 speed;			/* kbit/s, by which pauses are timed */
	u32 rate;			/* kbit/s, or zero for no limit */
	u32 limit;			/* of each band, without a gateway */

	/* The qdisc's lock guards the rest. */
	struct sk_buff_head control;	/* pause frames, which wait for nothing */
	struct ibgw_band bands[IBGW_PRIORITIES];
	u8 backlogged;
	u8 paused;
	u8 storming;
	bool far_end_resumes;		/* it has sent a pause of no time */
	struct ibgw_arbiter arbiter;
	u64 next_departure;
	struct qdisc_watchdog watchdog;
	u64 pauses_received;
};

/* RTNL guards the list. */
extern struct list_head ibgw_all_uplinks;
extern struct ibgw_qos_profile ibgw_default_profile;

void ibgw_uplink_leave(struct ibgw_uplink *uplink);
int ibgw_qos_module_init(void);
void ibgw_qos_module_exit(void);

static inline struct net_device *ibgw_uplink_dev(const struct ibgw_uplink *uplink)
{
	return qdisc_dev(uplink->sch);
}

static inline const struct ibgw_qos_profile *ibgw_uplink_profile(const struct ibgw_uplink *uplink)
{
	return uplink->qos ? ibgw_qos_profile(uplink->qos) : &ibgw_default_profile;
}

static inline void ibgw_uplink_count(struct ibgw_uplink *uplink, u8 priority,
				     enum ibgw_priority_counter counter, u64 amount)
{
	if (uplink->qos)
		ibgw_count_priority(uplink->qos->fabric->stats, priority, counter, amount);
}

#endif /* IBGW_QOS_UPLINK_H */
