// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Packets on their way to an engine: those that loop back, multicast, and those that arrive on
 * another engine's channel. They collect in the first engine's outboxes, and move once in a poll.
 * All that one QP sends to another takes the same way, so it stays in order.
 */
#include "inbox.h"

#include "link/channel.h"
#include "link/lib/skb.h"
#include "multicast.h"
#include "wire/headers.h"

/* An engine that leaves this many packets in an inbox waits until they have been taken. */
#define INBOX_STOP NAPI_POLL_WEIGHT

/* A bit for each engine that a packet with valid headers is for. If none, @from disposes of it. */
unsigned long ibgw_inbox_steer(struct ibgw_engine *from, const struct sk_buff *skb)
{
	struct ibgw_lrh *lrh = ibgw_skb_lrh(skb);
	const struct ipv6hdr *grh = (const struct ipv6hdr *)(lrh + 1);
	unsigned long engines = 0;

	if (!ibgw_lid_is_multicast(be16_to_cpu(lrh->dlid)))
		return BIT(ibgw_hca_engine(from->hca, ibgw_bth_qpn(ibgw_lrh_bth(lrh)))->index);
	if ((lrh->sl_next & IBGW_LRH_NEXT) == IBGW_LRH_NEXT_GRH)
		engines = ibgw_mcast_engines(from->hca, &grh->daddr);
	return engines ?: BIT(from->index);
}

/*
 * After a false answer @from is certain to be kicked. An engine empties its inbox in every poll,
 * whatever it waits for, so two cannot wait for each other. What others have added since does not
 * count, or they could keep @from waiting for ever.
 */
bool ibgw_inbox_has_room(const struct ibgw_engine *from, unsigned long engines)
{
	unsigned int i;

	for_each_set_bit(i, &engines, IBGW_MAX_CHANNELS)
		if (READ_ONCE(from->filled_inboxes) & BIT(i) &&
		    READ_ONCE(from->hca->engines[i].inbox_waiters) & BIT(from->index))
			return false;
	return true;
}

/* Takes @skb. The caller sees to it that ibgw_inbox_deliver() follows, as it does in a poll. */
void ibgw_inbox_post(struct ibgw_engine *from, unsigned long engines, struct sk_buff *skb,
		     bool admitted)
{
	struct sk_buff *copy;
	unsigned int i;

	lockdep_assert_held(&from->lock);
	ibgw_inbox_cb(skb)->admitted = admitted;
	for_each_set_bit(i, &engines, IBGW_MAX_CHANNELS) {
		copy = i == __fls(engines) ? skb : skb_clone(skb, GFP_ATOMIC);
		if (unlikely(!copy)) {
			ibgw_count_drop(from->hca->stats, IBGW_DROP_NO_MEMORY);
			continue;
		}
		__skb_queue_tail(&from->outboxes[i], copy);
		from->used_outboxes |= BIT(i);
	}
}

void ibgw_inbox_deliver(struct ibgw_engine *from)
{
	unsigned int i;

	lockdep_assert_held(&from->lock);
	for_each_set_bit(i, &from->used_outboxes, IBGW_MAX_CHANNELS) {
		struct ibgw_engine *to = &from->hca->engines[i];
		bool full;

		spin_lock(&to->inbox.lock);
		skb_queue_splice_tail_init(&from->outboxes[i], &to->inbox);
		full = skb_queue_len(&to->inbox) >= INBOX_STOP;
		if (full)
			WRITE_ONCE(to->inbox_waiters, to->inbox_waiters | BIT(from->index));
		spin_unlock(&to->inbox.lock);
		WRITE_ONCE(from->filled_inboxes, (from->filled_inboxes & ~BIT(i)) | full << i);
		ibgw_channel_kick(to->channel);
	}
	from->used_outboxes = 0;
}

/* Moves all that waits for @engine to @packets. */
void ibgw_inbox_take(struct ibgw_engine *engine, struct sk_buff_head *packets)
{
	unsigned long waiters;
	unsigned int i;

	spin_lock(&engine->inbox.lock);
	skb_queue_splice_tail_init(&engine->inbox, packets);
	waiters = engine->inbox_waiters;
	WRITE_ONCE(engine->inbox_waiters, 0);
	spin_unlock(&engine->inbox.lock);
	for_each_set_bit(i, &waiters, IBGW_MAX_CHANNELS)
		ibgw_channel_kick(engine->hca->engines[i].channel);
}
