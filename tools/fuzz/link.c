// SPDX-License-Identifier: GPL-2.0-or-later
/* Each step is a frame for one end of a live link, which sends back the packets that it gets. */
#include "fuzz.h"

#include "link/channel.h"
#include "link/flow_control.h"
#include "link/internal.h"
#include "link/send.h"

enum option {
	KEEP_EPOCHS	= BIT(0),	/* otherwise they are made those of this training */
	KEEP_SEQUENCE	= BIT(1),	/* otherwise it is relative to the one that is due */
	THEN_TICK	= BIT(2),
	REFUSE		= BIT(3),
	FAR_END_RUNS	= BIT(4),
	REPEATS		= GENMASK(7, 5),
};

#define BUDGET		64
#define TRAINING_POLLS	4
#define CHANNELS	2

static struct ibgw_link near, far;
static bool refusing;

static bool take_packet(struct ibgw_channel *channel, struct sk_buff *skb)
{
	struct ibgw_link *link = channel->link;
	struct ibgw_packet pkt;

	MUST(skb->len >= IBGW_MIN_PACKET && skb->len <= IBGW_MAX_PACKET);
	if (link == &far) {
		ibgw_skb_verify(skb, &pkt);
		kfree_skb(skb);
		return true;
	}
	if (!refusing)
		ibgw_channel_send(channel, skb, IBGW_LANE_LIMIT);
	return !refusing;
}

static unsigned int receive(struct ibgw_channel *channel, struct sk_buff_head *packets)
{
	return ibgw_channel_take_each(channel, packets, take_packet);
}

static void changed(struct ibgw_link *link, bool up)
{
}

static void dropped(struct ibgw_link *link, enum ibgw_drop reason)
{
	MUST(reason > IBGW_PASS && reason < IBGW_DROP_COUNT);
}

static const struct ibgw_link_ops ops = { .receive = receive, .changed = changed,
					  .dropped = dropped };

/* Returns the blocks that the channel has borrowed. */
static u32 poll_channel(struct ibgw_channel *channel)
{
	const struct ibgw_rx_lane *lane;
	const struct sk_buff *skb;
	u32 blocks, borrowed = 0;

	while (channel->napi.poll(&channel->napi, BUDGET))
		continue;
	/* The credits that a lane holds are exactly those of the packets that wait in it. */
	for (lane = channel->rx_lanes; lane < channel->rx_lanes + IBGW_DATA_VLS; lane++) {
		blocks = 0;
		skb_queue_walk(&lane->refused, skb)
			blocks += ibgw_blocks(skb->len);
		MUST(lane->credits.held == blocks && blocks <= lane->credits.granted);
		MUST(lane->credits.granted <= IBGW_WIDEST_WINDOW);
		borrowed += max(lane->credits.granted, IBGW_BASE_WINDOW) - IBGW_BASE_WINDOW;
	}
	return borrowed;
}

static void poll(struct ibgw_link *link)
{
	u32 i, borrowed = 0;

	for (i = 0; i < link->channel_limit; i++)
		borrowed += poll_channel(link->channels[i]);
	MUST(borrowed + atomic_read(&link->spare_blocks) == IBGW_SPARE_BLOCKS);
}

static void inject(const struct fuzz_step *step, u16 ahead)
{
	struct sk_buff *skb = fuzz_skb(step->data, step->len);
	struct ibgw_frame *frame = (struct ibgw_frame *)skb->data;
	struct ibgw_channel *channel = ibgw_channel_of_frame(&near, skb);

	skb_set_mac_header(skb, -ETH_HLEN);
	if (skb->len >= sizeof(*frame) && !(step->options & KEEP_EPOCHS)) {
		frame->sender = near.training.far_epoch;
		frame->receiver = near.training.epoch;
	}
	if (skb->len >= sizeof(*frame) && !(step->options & KEEP_SEQUENCE))
		be16_add_cpu(&frame->sequence, channel->rx_sequence + ahead);
	ibgw_channel_input(channel, skb);
}

static void take(const struct fuzz_step *step)
{
	/* Up to 1,024 of a small frame, which is enough to fill any of the queues. */
	unsigned int repeats = FIELD_GET(REPEATS, step->options), i;

	repeats = min(repeats ? 8U << repeats : 1U, SZ_1M / (step->len + 1U));
	refusing = step->options & REFUSE;
	for (i = 0; i < repeats; i++)
		inject(step, i);
	if (step->options & THEN_TICK) {
		jiffies += msecs_to_jiffies(IBGW_TICK_MS);
		near.tick_timer.function(&near.tick_timer);
	}
	poll(&near);
	if (step->options & FAR_END_RUNS)
		poll(&far);
}

static void start(struct ibgw_link *link, struct ibgw_link *twin, struct ibgw_stats *stats)
{
	memset(link, 0, sizeof(*link));
	MUST(!ibgw_link_init_channels(link, &ops, stats, CHANNELS));
	RCU_INIT_POINTER(link->twin, twin);
	set_bit(IBGW_LINK_ENABLED, &link->flags);
}

void fuzz(const u8 *data, size_t len)
{
	struct ibgw_stats stats = { .sample_every = 3 };
	struct fuzz_step step;
	int i;

	start(&near, &far, &stats);
	start(&far, &near, &stats);
	for (i = 0; i < TRAINING_POLLS; i++) {
		poll(&near);
		poll(&far);
	}
	MUST(near.state == IBGW_LINK_UP);
	while (fuzz_next(&step, &data, &len))
		take(&step);
	ibgw_link_destroy(&near);
	ibgw_link_destroy(&far);
}
