/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniBand's link flow control for one VL. Both ends keep running totals of blocks, so any
 * update repairs the loss of earlier updates and of packets.
 */
#ifndef IBGW_WIRE_CREDIT_H
#define IBGW_WIRE_CREDIT_H

#include "base.h"

/* Four times InfiniBand's block, because a software link's round trip is long. */
#define IBGW_BLOCK_LEN		256
#define IBGW_CREDIT_WINDOW	2048
#define IBGW_CREDIT_MASK	0xfff

struct ibgw_credits {
	u16 sent;		/* FCTBS */
	u16 send_limit;		/* the FCCL last received */
	u16 received;		/* ABR */
	u16 held;		/* blocks received and not yet passed on */
	u16 advertised;		/* the FCCL last sent */
};

static inline unsigned int ibgw_blocks(unsigned int len)
{
	return DIV_ROUND_UP(len, IBGW_BLOCK_LEN);
}

static inline bool ibgw_credits_cover(const struct ibgw_credits *credits, unsigned int len)
{
	return ((credits->send_limit - credits->sent - ibgw_blocks(len)) & IBGW_CREDIT_MASK) <=
	       IBGW_CREDIT_WINDOW;
}

static inline void ibgw_credits_spend(struct ibgw_credits *credits, unsigned int len)
{
	credits->sent = (credits->sent + ibgw_blocks(len)) & IBGW_CREDIT_MASK;
}

/* Fails if the sender ignored its limit. */
static inline bool ibgw_credits_reserve(struct ibgw_credits *credits, unsigned int len)
{
	if (credits->held + ibgw_blocks(len) > IBGW_CREDIT_WINDOW)
		return false;
	credits->held += ibgw_blocks(len);
	credits->received = (credits->received + ibgw_blocks(len)) & IBGW_CREDIT_MASK;
	return true;
}

static inline void ibgw_credits_release(struct ibgw_credits *credits, unsigned int len)
{
	credits->held -= ibgw_blocks(len);
}

static inline u16 ibgw_credits_limit(const struct ibgw_credits *credits)
{
	return (credits->received + IBGW_CREDIT_WINDOW - credits->held) & IBGW_CREDIT_MASK;
}

/* Adopting the sender's total gives back the credits of packets that never arrived. */
static inline void ibgw_credits_update(struct ibgw_credits *credits, u16 fctbs, u16 fccl)
{
	credits->received = fctbs;
	credits->send_limit = fccl;
}

/* Credits go back a quarter of the window at a time. */
static inline bool ibgw_credits_update_due(const struct ibgw_credits *credits)
{
	return ((ibgw_credits_limit(credits) - credits->advertised) & IBGW_CREDIT_MASK) >=
	       IBGW_CREDIT_WINDOW / 4;
}

#endif /* IBGW_WIRE_CREDIT_H */
