/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_HCA_INBOX_H
#define IBGW_HCA_INBOX_H

#include <linux/skbuff.h>

#include "hca/core/device.h"

/* Of a packet in an outbox or an inbox. */
struct ibgw_inbox_cb {
	bool admitted;	/* the port has checked and counted it, or it has looped back */
};

static inline struct ibgw_inbox_cb *ibgw_inbox_cb(struct sk_buff *skb)
{
	return (struct ibgw_inbox_cb *)skb->cb;
}

unsigned long ibgw_inbox_steer(struct ibgw_engine *from, const struct sk_buff *skb);
bool ibgw_inbox_has_room(const struct ibgw_engine *from, unsigned long engines);
void ibgw_inbox_post(struct ibgw_engine *from, unsigned long engines, struct sk_buff *skb,
		     bool admitted);
void ibgw_inbox_deliver(struct ibgw_engine *from);
void ibgw_inbox_take(struct ibgw_engine *engine, struct sk_buff_head *packets);

#endif /* IBGW_HCA_INBOX_H */
