/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Splitting a packet for a small carrier, and rejoining it. With bottom halves off. */
#ifndef IBGW_LINK_LIB_PIECES_H
#define IBGW_LINK_LIB_PIECES_H

#include <linux/skbuff.h>

struct sk_buff *ibgw_piece_cut(const struct sk_buff *packet, unsigned int offset, unsigned int len);
bool ibgw_piece_join(struct sk_buff **partial, struct sk_buff *piece, unsigned int packet_len);

#endif /* IBGW_LINK_LIB_PIECES_H */
