// SPDX-License-Identifier: GPL-2.0-or-later
/* What must hold of wire/ for any input, tried on inputs that come from fixed seeds. */
#include "support.h"
#include "wire/crc.h"
#include "wire/credit.h"
#include "wire/translate.h"

#define PACKET_SEEDS	2000
#define CREDIT_SEEDS	200
#define CREDIT_STEPS	4000
#define IN_FLIGHT	IBGW_BASE_WINDOW

struct ctx {
	struct ibgw_ib_path ib;
	struct ibgw_roce_path roce;
	struct ibgw_packet pkt;
	bool starts_on_ib;
	u8 buffer[IBGW_MAX_PACKET];
	u8 original[IBGW_MAX_PACKET];
};

static void draw_paths(struct ctx *ctx, struct rnd_state *dice)
{
	struct ibgw_roce_path *roce = &ctx->roce;

	prandom_bytes_state(dice, &ctx->ib, sizeof(ctx->ib));
	ctx->ib.global = roll(dice, 2);
	ctx->ib.vl %= IBGW_VL15;
	prandom_bytes_state(dice, roce, sizeof(*roce));
	if (roll(dice, 2)) {
		ipv6_addr_set_v4mapped(roce->source.s6_addr32[3], &roce->source);
		ipv6_addr_set_v4mapped(roce->destination.s6_addr32[3], &roce->destination);
	}
}

/* Any opcode, length and headers, in any of the four formats. */
static void draw_packet(struct ctx *ctx, u32 seed)
{
	struct ibgw_packet *pkt = &ctx->pkt;
	struct rnd_state dice;
	unsigned int len;
	u8 opcode;

	prandom_seed_state(&dice, seed);
	draw_paths(ctx, &dice);
	do {
		opcode = roll(&dice, 256);
	} while (!ibgw_opcodes[opcode].flags);
	len = ibgw_opcodes[opcode].flags & IBGW_OP_PAYLOAD ? roll(&dice, IBGW_MAX_PAYLOAD + 1) : 0;
	if (!(ibgw_opcodes[opcode].flags & IBGW_OP_LAST))
		len = round_down(len, 4);
	prandom_bytes_state(&dice, ctx->buffer, sizeof(ctx->buffer));
	ibgw_packet_init(pkt, ctx->buffer + IBGW_MAX_NETWORK_LEN, opcode,
			 1 + roll(&dice, IBGW_24_BITS), prandom_u32_state(&dice), len);
	ctx->starts_on_ib = roll(&dice, 2);
	if (ctx->starts_on_ib)
		ibgw_address_ib(pkt, &ctx->ib);
	else
		ibgw_address_roce(pkt, &ctx->roce);
	ibgw_icrc_seal(pkt);
	memcpy(ctx->original, pkt->head, pkt->len);
}

/* Parses it anew first, as a gateway would. */
static void cross(struct kunit *test, struct ctx *ctx, bool to_roce)
{
	struct ibgw_packet *pkt = &ctx->pkt;

	KUNIT_ASSERT_EQ(test, (to_roce ? ibgw_parse_ib : ibgw_parse_roce)(pkt, pkt->head, pkt->len),
			IBGW_PASS);
	ibgw_icrc_correct(pkt, to_roce ? ibgw_translate_to_roce(pkt, &ctx->roce) :
					 ibgw_translate_to_ib(pkt, &ctx->ib));
}

static void there_and_back_restores_a_packet(struct kunit *test)
{
	struct ctx *ctx = kunit_kzalloc(test, sizeof(*ctx), GFP_KERNEL);
	u32 seed, len;

	KUNIT_ASSERT_NOT_NULL(test, ctx);
	for (seed = 0; seed < PACKET_SEEDS; seed++) {
		draw_packet(ctx, seed);
		len = ctx->pkt.len;
		cross(test, ctx, ctx->starts_on_ib);
		cross(test, ctx, !ctx->starts_on_ib);
		KUNIT_ASSERT_TRUE_MSG(test, ctx->pkt.len == len &&
				      !memcmp(ctx->pkt.head, ctx->original, len),
				      "with seed %u", seed);
	}
}

static void a_derived_icrc_is_right_exactly_if_the_old_one_was(struct kunit *test)
{
	struct ctx *ctx = kunit_kzalloc(test, sizeof(*ctx), GFP_KERNEL);
	struct ibgw_packet *pkt = &ctx->pkt;
	bool damaged;
	u32 seed;

	KUNIT_ASSERT_NOT_NULL(test, ctx);
	for (seed = 0; seed < PACKET_SEEDS; seed++) {
		draw_packet(ctx, seed);
		damaged = seed % 4 == 0;
		ibgw_packet_payload(pkt)[seed % (pkt->payload_len + 1)] ^= damaged;
		cross(test, ctx, ctx->starts_on_ib);
		KUNIT_ASSERT_EQ_MSG(test, ibgw_icrc_valid(pkt), !damaged, "with seed %u", seed);
	}
}

/* In order, as a link's frames are. */
struct pipe {
	u32 first, end;
	struct item {
		u16 len;	/* zero in a flow frame */
		u32 total;
	} items[IN_FLIGHT];
};

struct lane {
	struct rnd_state dice;
	u32 loss_percent;
	bool resizes;
	struct ibgw_tx_credits sender;
	struct ibgw_rx_credits receiver;
	struct pipe forward, back, held;
};

static void put(struct pipe *pipe, u16 len, u32 total)
{
	if (pipe->end - pipe->first < IN_FLIGHT)
		pipe->items[pipe->end++ % IN_FLIGHT] = (struct item) { len, total };
}

static const struct item *take(struct pipe *pipe)
{
	return pipe->first == pipe->end ? NULL : &pipe->items[pipe->first++ % IN_FLIGHT];
}

static const struct item *take_or_lose(struct lane *lane, struct pipe *pipe)
{
	const struct item *item = take(pipe);

	return roll(&lane->dice, 100) < lane->loss_percent ? NULL : item;
}

enum move { TELL_SENT, ARRIVE, PASS_ON, TELL_LIMIT, GET_LIMIT, RESIZE, FORFEIT, SEND, MOVES };

/* Returns false if a packet found no room. */
static bool make_move(struct lane *lane, enum move move)
{
	u16 len = IBGW_MIN_PACKET + roll(&lane->dice, IBGW_MAX_PAYLOAD);
	const struct item *item;

	if (move >= SEND && ibgw_credits_cover(&lane->sender, len)) {
		ibgw_credits_spend(&lane->sender, len);
		put(&lane->forward, len, 0);
	} else if (move == TELL_SENT) {
		put(&lane->forward, 0, lane->sender.sent);
	} else if (move == TELL_LIMIT) {
		put(&lane->back, 0, ibgw_credits_advertise(&lane->receiver));
	} else if (move == RESIZE && lane->resizes) {
		ibgw_credits_resize(&lane->receiver, 0, IBGW_BASE_WINDOW >> roll(&lane->dice, 5));
	} else if (move == FORFEIT && lane->resizes) {
		ibgw_credits_forfeit(&lane->sender, IBGW_BASE_WINDOW / 2);
	} else if (move == GET_LIMIT) {
		item = take_or_lose(lane, &lane->back);
		if (item)
			lane->sender.limit = item->total;
	} else if (move == PASS_ON) {
		item = take(&lane->held);
		if (item)
			ibgw_credits_release(&lane->receiver, item->len);
	} else if (move == ARRIVE) {
		item = take_or_lose(lane, &lane->forward);
		if (item && item->len) {
			put(&lane->held, item->len, 0);
			return ibgw_credits_reserve(&lane->receiver, item->len);
		}
		if (item)
			lane->receiver.received = item->total;
	}
	return true;
}

/* Each seed favours one move, so that some lanes are full and others idle. */
static void credits_are_neither_made_nor_lost(struct kunit *test)
{
	struct lane *lane = kunit_kmalloc(test, sizeof(*lane), GFP_KERNEL);
	u32 seed, step, move, left, fullest = 0;
	bool fitted = true;

	KUNIT_ASSERT_NOT_NULL(test, lane);
	for (seed = 0; seed < CREDIT_SEEDS; seed++) {
		memset(lane, 0, sizeof(*lane));
		prandom_seed_state(&lane->dice, seed);
		lane->loss_percent = seed % 101;
		lane->resizes = seed / MOVES % 2;
		/* The totals wrap on the way. */
		lane->sender.sent = -seed;
		lane->sender.limit = -seed;
		lane->receiver = (struct ibgw_rx_credits) { .received = -seed, .advertised = -seed,
							    .window = IBGW_BASE_WINDOW };
		for (step = 0; step < CREDIT_STEPS; step++) {
			move = roll(&lane->dice, 3) ? roll(&lane->dice, MOVES + 1) : seed % MOVES;
			fitted &= make_move(lane, move);
			fullest = max_t(u32, fullest, lane->receiver.held);
		}
		/* Once the loss ends, one exchange gives the whole window back. */
		lane->loss_percent = 0;
		lane->receiver.window = IBGW_BASE_WINDOW;
		for (move = TELL_SENT; move < RESIZE; move++)
			for (step = 0; step < IN_FLIGHT; step++)
				fitted &= make_move(lane, move);
		KUNIT_ASSERT_TRUE_MSG(test, fitted, "with seed %u", seed);
		left = ibgw_credits_left(&lane->sender);
		KUNIT_ASSERT_EQ_MSG(test, left, IBGW_BASE_WINDOW, "with seed %u", seed);
	}
	/* Or no lane came near its limit. */
	KUNIT_EXPECT_GT(test, fullest, IBGW_BASE_WINDOW - ibgw_blocks(IBGW_MAX_PACKET));
}

static struct kunit_case cases[] = {
	KUNIT_CASE(there_and_back_restores_a_packet),
	KUNIT_CASE(a_derived_icrc_is_right_exactly_if_the_old_one_was),
	KUNIT_CASE(credits_are_neither_made_nor_lost),
	{}
};

static struct kunit_suite suite = { .name = "ibgw_properties", .test_cases = cases };
kunit_test_suite(suite);
