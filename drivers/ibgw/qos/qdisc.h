/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Under the qdisc's lock, or while the qdisc is destroyed and has no other user. */
#ifndef IBGW_QOS_QDISC_H
#define IBGW_QOS_QDISC_H

#include "uplink.h"

int ibgw_qdisc_enqueue(struct sk_buff *skb, struct Qdisc *sch, struct sk_buff **to_free);
struct sk_buff *ibgw_qdisc_dequeue(struct Qdisc *sch);
void ibgw_qdisc_reset(struct Qdisc *sch);
void ibgw_band_discard(struct ibgw_uplink *uplink, u8 priority, enum ibgw_drop reason);
void ibgw_band_set_backpressure(struct ibgw_uplink *uplink, u8 priority, bool on);

#endif /* IBGW_QOS_QDISC_H */
