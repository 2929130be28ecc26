/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A congestion window, with TCP's slow start, additive increase and multiplicative decrease.
 * Go-back-N repeats a whole window for each loss, and a fixed one would overflow the same buffer
 * again.
 */
#ifndef IBGW_TRANSPORT_WINDOW_H
#define IBGW_TRANSPORT_WINDOW_H

#include <linux/minmax.h>
#include <linux/types.h>

/* The most PSNs that are under way. It is rxe's limit too. */
#define IBGW_MAX_WINDOW		128U
/* Only a later packet shows a loss without a timeout, so a loss leaves this many. */
#define IBGW_LOSS_WINDOW	4U
#define IBGW_WINDOW_UNIT	256U

/* In parts of a packet, of which IBGW_WINDOW_UNIT make one. */
struct ibgw_window {
	u32 size;
	u32 threshold;		/* where slow start ends */
};

static inline void ibgw_window_init(struct ibgw_window *window, u32 packets)
{
	window->size = packets * IBGW_WINDOW_UNIT;
	window->threshold = IBGW_MAX_WINDOW * IBGW_WINDOW_UNIT;
}

static inline u32 ibgw_window_packets(const struct ibgw_window *window)
{
	return window->size / IBGW_WINDOW_UNIT;
}

/* @packets have arrived. */
static inline void ibgw_window_grow(struct ibgw_window *window, u32 packets)
{
	const u32 most = IBGW_MAX_WINDOW * IBGW_WINDOW_UNIT;
	u32 parts = packets * IBGW_WINDOW_UNIT;

	if (likely(window->size == most))
		return;
	if (window->size < window->threshold)
		window->size = min(window->size + parts, window->threshold);
	else
		window->size = min(window->size + parts * IBGW_WINDOW_UNIT / window->size, most);
}

static inline void ibgw_window_cut(struct ibgw_window *window, u32 size)
{
	window->threshold = max(size, IBGW_LOSS_WINDOW * IBGW_WINDOW_UNIT);
	window->size = min(window->size, window->threshold);
}

static inline void ibgw_window_loss(struct ibgw_window *window)
{
	ibgw_window_cut(window, window->size / 2);
}

/* As in DCTCP, a window that is all marked is halved. */
static inline void ibgw_window_mark(struct ibgw_window *window)
{
	ibgw_window_cut(window, window->size - IBGW_WINDOW_UNIT / 2);
}

/* The packets may still be in a queue, so only one is sent to find out. */
static inline void ibgw_window_timeout(struct ibgw_window *window)
{
	if (window->size > IBGW_WINDOW_UNIT)
		ibgw_window_loss(window);
	window->size = IBGW_WINDOW_UNIT;
}

#endif /* IBGW_TRANSPORT_WINDOW_H */
