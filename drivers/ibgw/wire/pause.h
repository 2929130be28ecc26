/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Priority flow control (IEEE 802.1Qbb), and the older pause of a whole link (802.3x). */
#ifndef IBGW_WIRE_PAUSE_H
#define IBGW_WIRE_PAUSE_H

#include "queue.h"

#define IBGW_PAUSE_LINK		0x0001
#define IBGW_PAUSE_PRIORITIES	0x0101
#define IBGW_PAUSE_LONGEST	0xffff
#define IBGW_QUANTUM_LEN	64	/* a pause counts in the time of this many bytes */
#define IBGW_PAUSE_FRAME_LEN	60

struct ibgw_pause {
	u16 opcode;
	u8 priorities;		/* those that it speaks of */
	u16 quanta[IBGW_PRIORITIES];	/* zero ends a pause */
};

extern const u8 ibgw_pause_address[6];

bool ibgw_pause_read(struct ibgw_pause *pause, const u8 *frame, unsigned int len);
void ibgw_pause_write(u8 *frame, const u8 *source, u16 opcode, u8 priorities, u8 paused);

#endif /* IBGW_WIRE_PAUSE_H */
