/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What each BTH opcode means, and which headers follow it. */
#ifndef IBGW_WIRE_OPCODE_H
#define IBGW_WIRE_OPCODE_H

#include "headers.h"

/* An opcode is a service in its top three bits and an operation below them. */
#define IBGW_OPCODE_SERVICE	0xe0

enum ibgw_service {
	IBGW_RC		= 0x00,
	IBGW_UC		= 0x20,
	IBGW_UD		= 0x60,
	IBGW_CNP	= 0x80,
};

#define IBGW_ROCE_CNP	(IBGW_CNP | 1)
#define IBGW_CNP_LEN	16	/* of the zeros after the BTH */

enum ibgw_operation {
	IBGW_SEND_FIRST,
	IBGW_SEND_MIDDLE,
	IBGW_SEND_LAST,
	IBGW_SEND_LAST_IMM,
	IBGW_SEND_ONLY,
	IBGW_SEND_ONLY_IMM,
	IBGW_WRITE_FIRST,
	IBGW_WRITE_MIDDLE,
	IBGW_WRITE_LAST,
	IBGW_WRITE_LAST_IMM,
	IBGW_WRITE_ONLY,
	IBGW_WRITE_ONLY_IMM,
	IBGW_READ_REQUEST,
	IBGW_READ_FIRST,
	IBGW_READ_MIDDLE,
	IBGW_READ_LAST,
	IBGW_READ_ONLY,
	IBGW_ACK,
	IBGW_ATOMIC_ACK,
	IBGW_COMPARE_SWAP,
	IBGW_FETCH_ADD,
	IBGW_SEND_LAST_INV = 0x16,
	IBGW_SEND_ONLY_INV,
	IBGW_FLUSH = 0x1c,
	IBGW_ATOMIC_WRITE,
};

enum ibgw_opcode_flags {
	IBGW_OP_SEND		= BIT(0),
	IBGW_OP_WRITE		= BIT(1),
	IBGW_OP_READ		= BIT(2),
	IBGW_OP_ATOMIC		= BIT(3),
	IBGW_OP_RESPONSE	= BIT(4),
	IBGW_OP_CNP		= BIT(5),
	IBGW_OP_FIRST		= BIT(6),
	IBGW_OP_LAST		= BIT(7),
	IBGW_OP_PAYLOAD		= BIT(8),
	IBGW_OP_DETH		= BIT(9),
	IBGW_OP_RETH		= BIT(10),
	IBGW_OP_AETH		= BIT(11),
	IBGW_OP_IMM		= BIT(12),	/* the headers end with immediate data */
	IBGW_OP_IETH		= BIT(13),	/* or with a key to invalidate */
	IBGW_OP_ATOMIC_WRITE	= BIT(14),	/* answered like a read of nothing */
	IBGW_OP_FLUSH		= BIT(15),	/* and so is this */
};

struct ibgw_opcode {
	u16 flags;		/* zero if the opcode is unknown */
	u8 header_len;		/* the BTH and its extensions */
};

extern const struct ibgw_opcode ibgw_opcodes[256];

#endif /* IBGW_WIRE_OPCODE_H */
