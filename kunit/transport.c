// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * RC engines with flat memory, in simulated time. Their wire has a rate and a buffer, and loses,
 * repeats and reorders packets.
 */
#include <linux/vmalloc.h>

#include "support.h"
#include "transport/deferred.h"
#include "transport/transport.h"
#include "wire/frame.h"

#define MTU		256
#define PACKET_LEN	(MTU + sizeof(struct ibgw_bth) + IBGW_ICRC_LEN)
#define LENGTH		(5 * MTU + 7)
#define FIRST_PSN	(IBGW_24_BITS - 8)	/* so that the PSNs wrap */
#define WQES		40
#define SEEDS		300
#define CONGESTED_SEEDS	24
#define ACK_TIMEOUT	14			/* perftest's 67 ms */
#define TURN		16
#define MOST_READS	4
#define LONGEST_RUN	(3600UL * HZ)
/* Packets a second: 4 KiB ones on the slowest link that ibgw allows. */
#define LEAST_RATE	30

struct side {
	struct ibgw_transport xp;
	struct wire *wire;
	struct side *far;
	struct direction *out;
	struct list_head run;
	struct ibgw_wqe *wqes;
	u32 posted;
	u32 succeeded;
	u32 next_send;		/* the far side's first WQE that may yet be received */
	u64 counter;
	u8 *memory;		/* wire->length bytes for each WQE */
	u8 *inbox;
};

struct direction {
	struct sk_buff_head queue;
	struct list_head runnable;
	struct ibgw_path_history paths[IBGW_MAX_CHANNELS];
	struct side *receivers;
	u32 earned;		/* bytes, times HZ */
};

struct wire {
	/* A case chooses these. */
	u32 qps, wqe_count, length;
	u32 rate;		/* full packets a second, or zero for no limit */
	u32 buffer;		/* packets, or zero for no limit */
	bool lossless;		/* a full buffer stops its senders */
	u32 loss, repetition, delay;	/* in percent */
	u32 to_lose;
	u32 histories;		/* of the path, as an HCA has one for each engine; or zero */
	bool first_is_dead;	/* the first QP's responder hears nothing */
	struct rnd_state rng;

	struct side *a, *b;	/* requesters and responders */
	struct direction to_a, to_b;
	struct ibgw_stats __percpu *stats;
	unsigned long clock;
	u32 packets, overflows;
	u32 succeeded, failed;
	u32 succeeded_at_failure;
	bool disordered;
};

static struct side *side_of(struct ibgw_transport *xp)
{
	return container_of(xp, struct side, xp);
}

static void wake(struct ibgw_transport *xp)
{
}

static void event(struct ibgw_transport *xp, enum ib_event_type type)
{
}

static bool happens(struct wire *wire, u32 percent)
{
	return roll(&wire->rng, 100) < percent;
}

static bool is_full(const struct wire *wire, const struct direction *direction)
{
	return wire->buffer && skb_queue_len(&direction->queue) >= wire->buffer;
}

static void transmit(struct ibgw_transport *xp, struct sk_buff *skb, struct ibgw_packet *pkt,
		     const struct ibgw_wqe *wqe)
{
	struct side *side = side_of(xp);
	struct wire *wire = side->wire;
	bool overflows = !wire->lossless && is_full(wire, side->out);

	wire->overflows += overflows;
	if (++wire->packets == wire->to_lose || overflows || happens(wire, wire->loss) ||
	    (wire->first_is_dead && side == wire->a))
		kfree_skb(skb);
	else
		__skb_queue_tail(&side->out->queue, skb);
}

static struct ibgw_wqe *get_send_wqe(struct ibgw_transport *xp, u32 index)
{
	return index < side_of(xp)->posted ? &side_of(xp)->wqes[index] : NULL;
}

static u8 *buffer_of(struct ibgw_transport *xp, const struct ibgw_wqe *wqe)
{
	return side_of(xp)->memory + (wqe - side_of(xp)->wqes) * side_of(xp)->wire->length;
}

static enum ib_wc_status send_read(struct ibgw_transport *xp, const struct ibgw_wqe *wqe,
				   u32 offset, void *data, u32 len)
{
	memcpy(data, buffer_of(xp, wqe) + offset, len);
	return IB_WC_SUCCESS;
}

static enum ib_wc_status send_write(struct ibgw_transport *xp, const struct ibgw_wqe *wqe,
				    u32 offset, const void *data, u32 len)
{
	memcpy(buffer_of(xp, wqe) + offset, data, len);
	return IB_WC_SUCCESS;
}

static void send_done(struct ibgw_transport *xp, struct ibgw_wqe *wqe, enum ib_wc_status status)
{
	struct side *side = side_of(xp);
	struct wire *wire = side->wire;

	wire->disordered |= wqe != &side->wqes[side->succeeded];
	side->succeeded += !status;
	wire->succeeded += !status;
	if (status && !wire->failed++)
		wire->succeeded_at_failure = wire->succeeded;
}

static bool get_recv_wqe(struct ibgw_transport *xp)
{
	return true;
}

static enum ib_wc_status recv_write(struct ibgw_transport *xp, u32 offset, const void *data,
				    u32 len)
{
	if (offset + len > side_of(xp)->wire->length)
		return IB_WC_LOC_LEN_ERR;
	memcpy(side_of(xp)->inbox + offset, data, len);
	return IB_WC_SUCCESS;
}

static u32 next_send(const struct side *from, u32 index)
{
	while (index < from->posted && from->wqes[index].opcode != IB_WR_SEND)
		index++;
	return index;
}

/* Each message must be the next that was posted. It is kept in the place of its number. */
static void recv_done(struct ibgw_transport *xp, const struct ibgw_packet *last, u32 len,
		      enum ib_wc_status status)
{
	struct side *side = side_of(xp), *from = side->far;
	u32 index = next_send(from, side->next_send);

	if (status || index == from->posted || len != from->wqes[index].length) {
		side->wire->disordered = true;
		return;
	}
	memcpy(side->memory + index * side->wire->length, side->inbox, len);
	side->next_send = index + 1;
}

static bool remote_check(struct ibgw_transport *xp, u32 rkey, u64 address, u32 len, int access)
{
	return address + len <= side_of(xp)->wire->wqe_count * side_of(xp)->wire->length;
}

static bool remote_read(struct ibgw_transport *xp, u32 rkey, u64 address, void *data, u32 len)
{
	return memcpy(data, side_of(xp)->memory + address, len);
}

static bool remote_write(struct ibgw_transport *xp, u32 rkey, u64 address, const void *data,
			 u32 len)
{
	return memcpy(side_of(xp)->memory + address, data, len);
}

static bool remote_atomic(struct ibgw_transport *xp, const struct ibgw_atomic_eth *request,
			  bool compare, u64 *original)
{
	*original = side_of(xp)->counter;
	side_of(xp)->counter += be64_to_cpu(request->swap_add);
	return true;
}

static const struct ibgw_transport_ops ops = {
	.wake = wake,
	.transmit = transmit,
	.event = event,
	.get_send_wqe = get_send_wqe,
	.send_read = send_read,
	.send_write = send_write,
	.send_done = send_done,
	.remote_check = remote_check,
	.remote_read = remote_read,
	.remote_write = remote_write,
	.remote_atomic = remote_atomic,
	.get_recv_wqe = get_recv_wqe,
	.recv_write = recv_write,
	.recv_done = recv_done,
};

static struct side *make_sides(struct wire *wire, struct direction *out, struct direction *in)
{
	struct side *side, *sides = vzalloc(wire->qps * sizeof(*sides));
	const gfp_t gfp = GFP_KERNEL | __GFP_NOFAIL;
	u32 i, histories = wire->histories ?: 1;

	for (i = 0; i < histories; i++)
		out->paths[i].next = &out->paths[(i + 1) % histories];
	__skb_queue_head_init(&out->queue);
	INIT_LIST_HEAD(&out->runnable);
	in->receivers = sides;
	for (side = sides; sides && side < sides + wire->qps; side++) {
		struct ibgw_transport *xp = &side->xp;

		side->wire = wire;
		side->out = out;
		side->wqes = kcalloc(wire->wqe_count, sizeof(*side->wqes), gfp);
		side->memory = kvcalloc(wire->wqe_count + 1, wire->length, gfp);
		side->inbox = side->memory + wire->wqe_count * wire->length;
		list_add_tail(&side->run, &out->runnable);

		ibgw_transport_init(xp, &ops, IBGW_RC, wire->stats);
		xp->clock = &wire->clock;
		xp->path = &out->paths[(side - sides) % histories];
		xp->qpn = side - sides;
		xp->remote_qpn = xp->qpn;
		xp->mtu = MTU;
		xp->access = IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE |
			     IB_ACCESS_REMOTE_ATOMIC;
		xp->timeout = ACK_TIMEOUT;
		xp->retry_limit = 7;
		xp->max_reads = 2;
		xp->responder.expected_psn = FIRST_PSN;
		xp->responder.responses = kcalloc(MOST_READS, sizeof(struct ibgw_response), gfp);
		xp->responder.ring_size = MOST_READS;
		ibgw_transport_set_send_psn(xp, FIRST_PSN);
		ibgw_transport_set_state(xp, IB_QPS_RTS);
	}
	return sides;
}

static void open_wire(struct kunit *test, struct wire *wire)
{
	u32 i;

	wire->clock = INITIAL_JIFFIES;
	wire->stats = ibgw_stats_alloc("kunit");
	wire->a = make_sides(wire, &wire->to_b, &wire->to_a);
	wire->b = make_sides(wire, &wire->to_a, &wire->to_b);
	KUNIT_ASSERT_TRUE(test, wire->stats && wire->a && wire->b);
	for (i = 0; i < wire->qps; i++) {
		wire->a[i].far = &wire->b[i];
		wire->b[i].far = &wire->a[i];
	}
}

static void free_sides(const struct wire *wire, struct side *sides)
{
	u32 i;

	for (i = 0; i < wire->qps; i++) {
		ibgw_transport_destroy(&sides[i].xp);
		__skb_queue_purge(&sides[i].out->queue);
		kfree(sides[i].wqes);
		kvfree(sides[i].memory);
	}
	vfree(sides);
}

static void close_wire(struct wire *wire)
{
	free_sides(wire, wire->a);
	free_sides(wire, wire->b);
	free_percpu(wire->stats);
}

static void make_runnable(struct side *side)
{
	if (list_empty(&side->run))
		list_add_tail(&side->run, &side->out->runnable);
}

/* The engines take turns, as in the HCA. */
static void take_turns(struct wire *wire, struct direction *direction)
{
	struct side *side;
	int steps;

	while ((side = list_first_entry_or_null(&direction->runnable, struct side, run)) &&
	       !(wire->lossless && is_full(wire, direction))) {
		list_del_init(&side->run);
		for (steps = 0; steps < TURN && ibgw_transport_output(&side->xp); steps++)
			continue;
		if (steps == TURN)
			make_runnable(side);
	}
}

/* What goes back into the queue arrives in the next tick, after later packets. */
static void deliver(struct wire *wire, struct direction *direction)
{
	u32 count = skb_queue_len(&direction->queue);
	struct ibgw_packet pkt;
	struct sk_buff *skb;
	struct side *to;

	direction->earned = count ? direction->earned + wire->rate * PACKET_LEN : 0;
	for (; count; count--) {
		bool delayed = happens(wire, wire->delay);

		skb = skb_peek(&direction->queue);
		if (wire->rate && direction->earned < skb->len * HZ)
			return;
		direction->earned -= skb->len * HZ;
		__skb_unlink(skb, &direction->queue);
		ibgw_packet_view(&pkt, skb->data, skb->len);
		to = &direction->receivers[ibgw_bth_qpn(pkt.bth)];
		if (!delayed) {
			ibgw_transport_input(&to->xp, &pkt);
			make_runnable(to);
		}
		if (delayed || happens(wire, wire->repetition))
			__skb_queue_tail(&direction->queue, skb);
		else
			consume_skb(skb);
	}
}

static void tick(struct wire *wire)
{
	local_bh_disable();
	take_turns(wire, &wire->to_b);
	deliver(wire, &wire->to_b);
	take_turns(wire, &wire->to_a);
	deliver(wire, &wire->to_a);
	local_bh_enable();
	wire->clock++;
}

/* Until the requesters' WQEs have all ended. */
static void run_wqes(struct wire *wire)
{
	u32 i, posted = wire->qps * wire->a->posted;

	while (wire->succeeded + wire->failed < posted &&
	       time_before(wire->clock, INITIAL_JIFFIES + LONGEST_RUN)) {
		tick(wire);
		for (i = 0; i < wire->qps; i++)
			if (wire->a[i].xp.requester.timer.deadline == wire->clock)
				make_runnable(&wire->a[i]);
		cond_resched();
	}
}

/* A write, a read of what it wrote, and an addition. */
static void run_three(struct kunit *test, struct wire *wire, u64 write_address, u32 to_lose)
{
	struct side *a;

	*wire = (struct wire) { .qps = 1, .wqe_count = 3, .length = LENGTH, .to_lose = to_lose };
	open_wire(test, wire);
	a = wire->a;
	get_random_bytes(a->memory, 3 * LENGTH);
	a->wqes[0] = (struct ibgw_wqe) { IB_WR_RDMA_WRITE, .length = LENGTH,
					 .address = write_address };
	a->wqes[1] = (struct ibgw_wqe) { IB_WR_RDMA_READ, .length = LENGTH };
	a->wqes[2] = (struct ibgw_wqe) { IB_WR_ATOMIC_FETCH_AND_ADD, .length = 8, .swap_add = 5 };
	a->posted = 3;
	run_wqes(wire);
}

static void any_one_packet_may_be_lost(struct kunit *test)
{
	struct wire *wire = test->priv;
	u32 to_lose, packets;

	run_three(test, wire, 0, 0);
	packets = wire->packets;
	close_wire(wire);
	KUNIT_ASSERT_EQ(test, packets, 6 + 1 + 1 + 6 + 1);
	for (to_lose = 1; to_lose <= packets; to_lose++) {
		run_three(test, wire, 0, to_lose);
		KUNIT_EXPECT_EQ_MSG(test, wire->succeeded, 3, "without packet %u", to_lose);
		KUNIT_EXPECT_MEMEQ(test, wire->a->memory, wire->a->memory + LENGTH, LENGTH);
		KUNIT_EXPECT_EQ(test, wire->b->counter, 5);
		KUNIT_EXPECT_EQ(test, get_unaligned((u64 *)(wire->a->memory + 2 * LENGTH)), 0);
		close_wire(wire);
	}
}

static void a_refused_write_changes_nothing_and_flushes_the_rest(struct kunit *test)
{
	struct wire *wire = test->priv;

	run_three(test, wire, 2 * LENGTH + 1, 0);
	KUNIT_EXPECT_EQ(test, wire->failed, 3);
	KUNIT_EXPECT_EQ(test, wire->b->xp.state, IB_QPS_ERR);
	KUNIT_EXPECT_NULL(test, memchr_inv(wire->b->memory, 0, 3 * LENGTH));
	KUNIT_EXPECT_EQ(test, wire->b->counter, 0);
	close_wire(wire);
}

/* WQE N moves data between the two sides' places of that number, or adds one to the counter. */
static void post(struct side *a, enum ib_wr_opcode opcode, u32 length)
{
	struct ibgw_wqe *wqe = &a->wqes[a->posted];
	struct wire *wire = a->wire;
	u32 place = a->posted++ * wire->length;

	wqe->opcode = opcode;
	wqe->length = ibgw_wqe_is_atomic(wqe) ? IBGW_ATOMIC_LEN : length;
	wqe->address = ibgw_wqe_is_atomic(wqe) ? 0 : place;
	wqe->swap_add = 1;
	prandom_bytes_state(&wire->rng, (opcode == IB_WR_RDMA_READ ? a->far : a)->memory + place,
			    wqe->length);
}

static void draw_wqes(struct wire *wire)
{
	static const enum ib_wr_opcode opcodes[] = { IB_WR_SEND, IB_WR_RDMA_WRITE, IB_WR_RDMA_READ,
						     IB_WR_ATOMIC_FETCH_AND_ADD };
	struct side *a;

	for (a = wire->a; a < wire->a + wire->qps; a++) {
		a->xp.max_reads = 1 + roll(&wire->rng, MOST_READS);
		while (a->posted < wire->wqe_count)
			post(a, opcodes[roll(&wire->rng, ARRAY_SIZE(opcodes))],
			     roll(&wire->rng, wire->length + 1));
	}
}

static bool all_took_effect_once(const struct side *a)
{
	const struct side *b = a->far;
	u32 i, length = a->wire->length;
	u64 additions = 0;

	for (i = 0; i < a->posted; i++) {
		const u8 *ours = a->memory + i * length;

		if (ibgw_wqe_is_atomic(&a->wqes[i]) ? get_unaligned((u64 *)ours) != additions++ :
		    memcmp(ours, b->memory + i * length, a->wqes[i].length))
			return false;
	}
	return b->counter == additions && next_send(a, b->next_send) == a->posted;
}

static void expect_success(struct kunit *test, struct wire *wire, u32 seed)
{
	u32 i;

	run_wqes(wire);
	KUNIT_EXPECT_EQ_MSG(test, wire->succeeded, wire->qps * wire->wqe_count, "with seed %u",
			    seed);
	KUNIT_EXPECT_FALSE_MSG(test, wire->disordered, "with seed %u", seed);
	for (i = 0; i < wire->qps && all_took_effect_once(&wire->a[i]); i++)
		continue;
	KUNIT_EXPECT_EQ_MSG(test, i, wire->qps, "with seed %u", seed);
}

static void each_wqe_executes_once_and_in_order_on_any_wire(struct kunit *test)
{
	struct wire *wire = test->priv;
	u32 seed;

	for (seed = 0; seed < SEEDS; seed++) {
		*wire = (struct wire) { .qps = 1, .wqe_count = WQES, .length = LENGTH };
		prandom_seed_state(&wire->rng, seed);
		wire->loss = roll(&wire->rng, 8);
		wire->repetition = roll(&wire->rng, 15);
		wire->delay = roll(&wire->rng, 15);
		open_wire(test, wire);
		draw_wqes(wire);
		expect_success(test, wire, seed);
		KUNIT_EXPECT_LT(test, wire->b->xp.responder.expected_psn, FIRST_PSN);
		close_wire(wire);
	}
}

/* From one QP with long messages to 1,024 with short ones, each with a buffer that loses or not. */
static void each_wqe_executes_with_many_qps_a_slow_link_and_a_small_buffer(struct kunit *test)
{
	struct wire *wire = test->priv;
	u32 seed, qps, resent;

	for (seed = 0; seed < CONGESTED_SEEDS; seed++) {
		qps = 1 << seed / 2 % 6 * 2;
		*wire = (struct wire) { .qps = qps, .wqe_count = qps < 256 ? 3 : 1,
					.length = max(1024 / qps, 8U) * MTU, .lossless = seed & 1 };
		wire->histories = seed < CONGESTED_SEEDS / 2 ? 1 : IBGW_MAX_CHANNELS;
		prandom_seed_state(&wire->rng, seed);
		wire->rate = LEAST_RATE * max(qps / 64, 1U) << roll(&wire->rng, 5);
		wire->buffer = 8 << roll(&wire->rng, 5);
		open_wire(test, wire);
		draw_wqes(wire);
		expect_success(test, wire, seed);
		/* Until its first answer, nothing tells a requester that its packets only wait. */
		resent = ibgw_stats_counter(wire->stats, IBGW_RETRANSMISSIONS);
		if (wire->lossless)
			KUNIT_EXPECT_LT_MSG(test, resent, wire->packets / 4, "with seed %u", seed);
		close_wire(wire);
	}
}

static void recovery_costs_no_more_than_the_message(struct kunit *test)
{
	static const enum ib_wr_opcode opcodes[] = { IB_WR_RDMA_READ, IB_WR_RDMA_WRITE };
	const u32 packets = 4096;
	struct wire *wire = test->priv;
	u32 seed;

	for (seed = 0; seed < 2 * ARRAY_SIZE(opcodes); seed++) {
		*wire = (struct wire) { .qps = 1, .wqe_count = 1, .length = packets * MTU,
					.rate = 1500, .buffer = seed & 1 ? 16 : 96 };
		prandom_seed_state(&wire->rng, seed);
		open_wire(test, wire);
		post(wire->a, opcodes[seed / 2], wire->length);
		expect_success(test, wire, seed);
		KUNIT_EXPECT_GT(test, wire->overflows, 0);
		KUNIT_EXPECT_LT_MSG(test, wire->packets, 2 * packets, "with seed %u", seed);
		close_wire(wire);
	}
}

static void a_dead_peer_is_found_on_a_busy_path(struct kunit *test)
{
	struct wire *wire = test->priv;
	struct side *a;

	*wire = (struct wire) { .qps = 3, .wqe_count = 50, .length = 16 * MTU, .rate = 100,
				.first_is_dead = true };
	open_wire(test, wire);
	for (a = wire->a; a < wire->a + wire->qps; a++)
		while (a->posted < wire->wqe_count)
			post(a, IB_WR_RDMA_WRITE, wire->length);
	run_wqes(wire);
	KUNIT_EXPECT_EQ(test, wire->failed, wire->wqe_count);
	KUNIT_EXPECT_EQ(test, wire->succeeded, 2 * wire->wqe_count);
	KUNIT_EXPECT_LT(test, wire->succeeded_at_failure, wire->succeeded);
	close_wire(wire);
}

static bool buffer_get(struct ibgw_transport *xp, struct ibgw_job *job, u32 size)
{
	job->buffer = side_of(xp)->inbox;
	return true;
}

static void *buffer_at(const struct ibgw_job *job, u32 offset)
{
	return job->buffer + offset;
}

static bool never_start(struct ibgw_transport *xp, struct ibgw_job *job)
{
	return false;
}

/* Returns the ACKs in the second after a SEND of six packets, and one packet of @second. */
static u32 keep_waiting(struct kunit *test, enum ib_wr_opcode second)
{
	static const struct ibgw_deferred_ops never = { .buffer_get = buffer_get,
							.buffer_at = buffer_at,
							.may_start = never_start };
	struct ibgw_deferred *jobs = kunit_kzalloc(test, sizeof(*jobs), GFP_KERNEL);
	struct wire *wire = test->priv;

	KUNIT_ASSERT_NOT_NULL(test, jobs);
	jobs->ops = &never;
	jobs->largest = SZ_4K;
	jobs->repeats_ack = true;
	*wire = (struct wire) { .qps = 1, .wqe_count = 2, .length = LENGTH };
	open_wire(test, wire);
	wire->a->xp.timeout = 0;
	wire->b->xp.deferred = jobs;
	post(wire->a, IB_WR_SEND, LENGTH);
	post(wire->a, second, MTU);
	while (time_before_eq(wire->clock, INITIAL_JIFFIES + HZ)) {
		make_runnable(wire->b);
		tick(wire);
	}
	KUNIT_EXPECT_EQ(test, wire->succeeded + wire->failed, 0);
	close_wire(wire);
	return wire->packets - 7;
}

static void a_message_that_waits_draws_acks_that_end_nothing(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, keep_waiting(test, IB_WR_SEND), 10);
	KUNIT_EXPECT_EQ(test, keep_waiting(test, IB_WR_RDMA_READ), 0);
}

static int make_wire(struct kunit *test)
{
	test->priv = kunit_kzalloc(test, sizeof(struct wire), GFP_KERNEL);
	return test->priv ? 0 : -ENOMEM;
}

static struct kunit_case cases[] = {
	KUNIT_CASE(each_wqe_executes_once_and_in_order_on_any_wire),
	KUNIT_CASE(each_wqe_executes_with_many_qps_a_slow_link_and_a_small_buffer),
	KUNIT_CASE(recovery_costs_no_more_than_the_message),
	KUNIT_CASE(a_dead_peer_is_found_on_a_busy_path),
	KUNIT_CASE(any_one_packet_may_be_lost),
	KUNIT_CASE(a_refused_write_changes_nothing_and_flushes_the_rest),
	KUNIT_CASE(a_message_that_waits_draws_acks_that_end_nothing),
	{}
};

static struct kunit_suite suite = { .name = "ibgw_transport", .init = make_wire,
				    .test_cases = cases };
kunit_test_suite(suite);
