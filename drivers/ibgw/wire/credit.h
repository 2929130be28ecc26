/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniBand's link flow control for one VL of one channel. Both ends keep running totals of
 * blocks, so any update repairs the loss of earlier updates and of packets.
 */
#ifndef IBGW_WIRE_CREDIT_H
#define IBGW_WIRE_CREDIT_H

#include "base.h"

/* Four times InfiniBand's block, because a software link's round trip is long. */
#define IBGW_BLOCK_LEN		256
/* Windows, in blocks. The first is also the only one that totals of 12 bits allow. */
#define IBGW_BASE_WINDOW	2048U
#define IBGW_WIDEST_WINDOW	(IBGW_BASE_WINDOW + 32768U)
#define IBGW_SHORT_TOTAL_MASK	0xfff

/* What a NIC's interrupt moderation and a poll add to the round trip of an idle link. */
#define IBGW_ROUND_TRIP_MARGIN_US	50
#define IBGW_MAX_ROUND_TRIP_US		1000000U

struct ibgw_tx_credits {
	u32 sent;		/* FCTBS */
	u32 limit;		/* the FCCL last received */
};

struct ibgw_rx_credits {
	u32 received;		/* ABR */
	u32 held;		/* blocks received and not yet passed on */
	u32 advertised;		/* the FCCL last sent */
	u32 window;		/* as it should be */
	u32 batch;		/* how many credits go back at a time */
	u32 granted;		/* as it is: larger, while credits of a wider one are out */
};

static inline unsigned int ibgw_blocks(unsigned int len)
{
	return DIV_ROUND_UP(len, IBGW_BLOCK_LEN);
}

/* Another CPU may be raising the limit. */
static inline s32 ibgw_credits_left(const struct ibgw_tx_credits *credits)
{
	return READ_ONCE(credits->limit) - credits->sent;
}

static inline bool ibgw_credits_cover(const struct ibgw_tx_credits *credits, unsigned int len)
{
	return ibgw_credits_left(credits) >= (s32)ibgw_blocks(len);
}

static inline void ibgw_credits_spend(struct ibgw_tx_credits *credits, unsigned int len)
{
	WRITE_ONCE(credits->sent, credits->sent + ibgw_blocks(len));
}

/* The receiver cannot take credits back. It sees these as blocks that were lost. */
static inline void ibgw_credits_forfeit(struct ibgw_tx_credits *credits, u32 keep)
{
	s32 left = ibgw_credits_left(credits);

	if (left > (s32)keep)
		WRITE_ONCE(credits->sent, credits->sent + left - keep);
}

/* Fails if the sender ignored its limit. */
static inline bool ibgw_credits_reserve(struct ibgw_rx_credits *credits, unsigned int len)
{
	if (credits->held + ibgw_blocks(len) > credits->granted)
		return false;
	credits->held += ibgw_blocks(len);
	WRITE_ONCE(credits->received, credits->received + ibgw_blocks(len));
	return true;
}

static inline void ibgw_credits_release(struct ibgw_rx_credits *credits, unsigned int len)
{
	credits->held -= ibgw_blocks(len);
}

/* The blocks that are held, on their way, or still the sender's to send. */
static inline u32 ibgw_credits_outstanding(const struct ibgw_rx_credits *credits)
{
	s32 promised = credits->advertised - credits->received;

	/* The sender's total is untrusted, and the result must not follow it. */
	return credits->held + clamp_t(s32, promised, 0, credits->granted - credits->held);
}

/* Returns the FCCL to send. */
static inline u32 ibgw_credits_advertise(struct ibgw_rx_credits *credits)
{
	credits->granted = max(ibgw_credits_outstanding(credits), credits->window);
	credits->advertised = credits->received - credits->held + credits->granted;
	return credits->advertised;
}

static inline bool ibgw_credits_update_due(const struct ibgw_rx_credits *credits)
{
	return ibgw_credits_outstanding(credits) <= credits->window - credits->batch;
}

/* The total that is at or after @from, and ends in these 12 bits. */
static inline u32 ibgw_credits_widen(u32 from, u16 total)
{
	return from + ((total - from) & IBGW_SHORT_TOTAL_MASK);
}

/*
 * A window is what the path holds, plus a @surplus. While the window limits the rate, the surplus
 * makes the path hold more. Once something else does, the surplus is all that queues there.
 */
static inline void ibgw_credits_resize(struct ibgw_rx_credits *credits, u32 in_path, u32 surplus)
{
	credits->window = in_path + surplus;
	credits->batch = surplus / 4;
}

/* What a round trip holds, at the rate of @blocks in @elapsed_us. */
static inline u32 ibgw_credits_in_path(u32 blocks, u32 elapsed_us, u32 round_trip_us)
{
	return min_t(u64, div_u64((u64)blocks * (round_trip_us + IBGW_ROUND_TRIP_MARGIN_US),
				  elapsed_us),
		     IBGW_WIDEST_WINDOW - IBGW_BASE_WINDOW);
}

/* The shortest time to measure a rate over, since frames arrive in bursts. */
static inline u32 ibgw_credits_interval_us(u32 round_trip_us)
{
	return max(2 * round_trip_us, 1000U);
}

#endif /* IBGW_WIRE_CREDIT_H */
