// SPDX-License-Identifier: GPL-2.0-or-later
/* The pauses that an uplink receives, and the watchdog for one that does not end. */
#include "pfc_rx.h"

#include "qdisc.h"
#include "trace.h"
#include "uplink.h"
#include "wire/pause.h"

/*
 * The longest pause is 3 ms at 10 Gb/s, and software cannot always repeat it that soon. From a far
 * end that is known to end its pauses itself, it is kept for up to this long.
 */
#define XOFF_HOLD_NS (500ULL * NSEC_PER_MSEC)

static void ibgw_pfc_rx_count_time(struct ibgw_uplink *uplink, u8 priority, u64 now)
{
	struct ibgw_band *band = &uplink->bands[priority];
	u64 end = min(now, band->paused_until), microseconds;

	if (end <= band->counted_until)
		return;
	microseconds = div_u64(end - band->counted_until, NSEC_PER_USEC);
	band->counted_until += microseconds * NSEC_PER_USEC;
	ibgw_uplink_count(uplink, priority, IBGW_PRIO_PAUSED_US, microseconds);
}

static void ibgw_pfc_rx_trace(struct ibgw_uplink *uplink, u8 priority, const char *from,
			      const char *to)
{
	trace_ibgw_pause_state(ibgw_uplink_dev(uplink)->name, priority, from, to);
}

static void ibgw_pfc_rx_set_storm(struct ibgw_uplink *uplink, u8 priority, bool storm)
{
	struct ibgw_event event = {
		.type = storm ? IBGW_EVENT_TYPE_PAUSE_STORM : IBGW_EVENT_TYPE_PAUSE_RESTORED,
		.uplink = ibgw_uplink_dev(uplink),
		.number = priority,
	};

	if (storm == !!(uplink->storming & BIT(priority)))
		return;
	uplink->storming ^= BIT(priority);
	ibgw_pfc_rx_trace(uplink, priority, storm ? "paused" : "storm",
			  storm ? "storm" : "flowing");
	ibgw_uplink_count(uplink, priority, IBGW_PRIO_PAUSE_STORMS, storm);
	if (storm)
		ibgw_band_discard(uplink, priority, IBGW_DROP_PAUSE_STORM);
	event.gateway = uplink->qos->dev;
	atomic_notifier_call_chain(&ibgw_events, 0, &event);
}

/* Returns when it next has to be looked at. */
static u64 ibgw_pfc_rx_review_priority(struct ibgw_uplink *uplink, u8 priority, u64 now,
				       u64 timeout)
{
	struct ibgw_band *band = &uplink->bands[priority];

	if (now >= band->paused_until) {
		ibgw_pfc_rx_count_time(uplink, priority, now);
		if (uplink->paused & BIT(priority))
			ibgw_pfc_rx_trace(uplink, priority, "paused", "flowing");
		uplink->paused &= ~BIT(priority);
		band->blocked_since = 0;
		if (now >= band->paused_until + timeout)
			ibgw_pfc_rx_set_storm(uplink, priority, false);
		return uplink->storming & BIT(priority) ? band->paused_until + timeout : U64_MAX;
	}
	if (!timeout)
		ibgw_pfc_rx_set_storm(uplink, priority, false);
	if (!timeout || !band->depth) {
		band->blocked_since = 0;
		return band->paused_until;
	}
	band->blocked_since = band->blocked_since ?: now;
	if (now < band->blocked_since + timeout)
		return min(band->paused_until, band->blocked_since + timeout);
	ibgw_pfc_rx_set_storm(uplink, priority, true);
	return band->paused_until;
}

/* Without a gateway no credits are withheld, so there is no watchdog. */
static u64 ibgw_pfc_rx_storm_timeout(const struct ibgw_uplink *uplink)
{
	return uplink->qos ? ibgw_uplink_profile(uplink)->storm_ns : 0;
}

u64 ibgw_pfc_rx_review(struct ibgw_uplink *uplink, u64 now)
{
	u64 timeout = ibgw_pfc_rx_storm_timeout(uplink), wake = U64_MAX;
	unsigned long priority, concerned = uplink->paused | uplink->storming;

	lockdep_assert_held(qdisc_lock(uplink->sch));
	for_each_set_bit(priority, &concerned, IBGW_PRIORITIES)
		wake = min(wake, ibgw_pfc_rx_review_priority(uplink, priority, now, timeout));
	return wake;
}

void ibgw_pfc_rx_reset(struct ibgw_uplink *uplink)
{
	u8 priority;

	for (priority = 0; priority < IBGW_PRIORITIES; priority++) {
		ibgw_pfc_rx_set_storm(uplink, priority, false);
		uplink->bands[priority].paused_until = 0;
		uplink->bands[priority].blocked_since = 0;
	}
	uplink->paused = 0;
	uplink->far_end_resumes = false;
	WRITE_ONCE(uplink->pausing, false);
}

/* A host's qdisc honours every pause, and an uplink those that it would send itself. */
static u8 ibgw_pfc_rx_enabled_priorities(const struct ibgw_uplink *uplink, u16 opcode)
{
	if (!uplink->qos)
		return U8_MAX;
	if (uplink->mode == IBGW_PAUSE_MODE_PAUSE)
		return opcode == IBGW_PAUSE_LINK ? U8_MAX : 0;
	return opcode == IBGW_PAUSE_PRIORITIES ? ibgw_uplink_profile(uplink)->queueing.lossless : 0;
}

static u64 ibgw_pfc_rx_pause_length(const struct ibgw_uplink *uplink, u16 quanta)
{
	u64 asked = ibgw_time_for(quanta * IBGW_QUANTUM_LEN, uplink->speed);

	if (quanta != IBGW_PAUSE_LONGEST || !uplink->far_end_resumes)
		return asked;
	/* One pause whose end was lost must not look like a storm. */
	return max(asked, min_not_zero(XOFF_HOLD_NS, ibgw_pfc_rx_storm_timeout(uplink) / 2));
}

static void ibgw_pfc_rx_apply(struct ibgw_uplink *uplink, const struct ibgw_pause *pause)
{
	unsigned long priority, priorities = pause->priorities &
					     ibgw_pfc_rx_enabled_priorities(uplink, pause->opcode);
	u64 now = ktime_get_ns();
	bool any = false;

	lockdep_assert_held(qdisc_lock(uplink->sch));
	for_each_set_bit(priority, &priorities, IBGW_PRIORITIES) {
		struct ibgw_band *band = &uplink->bands[priority];
		u16 quanta = pause->quanta[priority];

		uplink->far_end_resumes |= !quanta;
		if (!quanta && !(uplink->paused & BIT(priority)))
			continue;
		ibgw_pfc_rx_count_time(uplink, priority, now);
		if (now >= band->paused_until)
			band->counted_until = now;
		band->paused_until = now + ibgw_pfc_rx_pause_length(uplink, quanta);
		if (!(uplink->paused & BIT(priority)))
			ibgw_pfc_rx_trace(uplink, priority, "flowing", "paused");
		uplink->paused |= BIT(priority);
		ibgw_uplink_count(uplink, priority, IBGW_PRIO_PAUSES_RECEIVED, !!quanta);
		any |= quanta;
	}
	uplink->pauses_received += any;
}

/* Sees every frame that arrives, before a bridge or MACsec can take it. */
int ibgw_pfc_rx_handler(struct sk_buff *skb, struct net_device *dev, struct packet_type *tap,
			struct net_device *orig_dev)
{
	struct ibgw_uplink *uplink = container_of(tap, struct ibgw_uplink, tap);
	u8 frame[IBGW_PAUSE_FRAME_LEN];
	struct ibgw_pause pause;
	unsigned int len;

	if (likely(skb->protocol != htons(ETH_P_PAUSE)) || skb_vlan_tag_present(skb))
		goto done;
	len = min_t(unsigned int, skb->len, sizeof(frame) - ETH_HLEN);
	memcpy(frame, eth_hdr(skb), ETH_HLEN);
	if (skb_copy_bits(skb, 0, frame + ETH_HLEN, len) ||
	    !ibgw_pause_read(&pause, frame, ETH_HLEN + len))
		goto done;

	spin_lock(qdisc_lock(uplink->sch));
	ibgw_pfc_rx_apply(uplink, &pause);
	spin_unlock(qdisc_lock(uplink->sch));
	__netif_schedule(qdisc_root(uplink->sch));
done:
	consume_skb(skb);
	return NET_RX_SUCCESS;
}
