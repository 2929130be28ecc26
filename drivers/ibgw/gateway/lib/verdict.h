/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A function that returns a verdict has taken its packet if that is IBGW_PASS. Otherwise the packet
 * is still the caller's, to drop or to queue.
 */
#ifndef IBGW_GATEWAY_LIB_VERDICT_H
#define IBGW_GATEWAY_LIB_VERDICT_H

#include <linux/skbuff.h>

#include "wire/drop.h"

/* A verdict for an intact packet that may pass soon. It is dropped for @reason if it does not. */
static inline enum ibgw_drop ibgw_verdict_wait(enum ibgw_drop reason)
{
	return reason | IBGW_VERDICT_WAIT;
}

/* For callers whose verdict on a message is their verdict on its packet. */
static inline enum ibgw_drop ibgw_verdict_consume(enum ibgw_drop drop, struct sk_buff *skb)
{
	if (!drop)
		consume_skb(skb);
	return drop;
}

#endif /* IBGW_GATEWAY_LIB_VERDICT_H */
