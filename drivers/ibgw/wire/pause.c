// SPDX-License-Identifier: GPL-2.0-or-later
#include "pause.h"

#define ETHERTYPE_CONTROL 0x8808

struct control_frame {
	u8 destination[6];
	u8 source[6];
	__be16 ethertype;
	__be16 opcode;
	union {
		__be16 link_quanta;
		struct {
			__be16 priorities;
			__be16 quanta[IBGW_PRIORITIES];
		} __packed;
	};
} __packed;

const u8 ibgw_pause_address[6] = { 0x01, 0x80, 0xc2, 0x00, 0x00, 0x01 };

/**
 * ibgw_pause_read() - Parse a PFC or 802.3x pause frame
 * @pause: filled in. A pause of the link is read as one of every priority.
 * @frame: starts at its Ethernet header
 * @len: the bytes at @frame
 *
 * Return: false if it is neither, or is cut short.
 */
bool ibgw_pause_read(struct ibgw_pause *pause, const u8 *frame, unsigned int len)
{
	const struct control_frame *control = (const struct control_frame *)frame;
	bool whole_link;
	int i;

	if (len < offsetof(struct control_frame, quanta) ||
	    memcmp(control->destination, ibgw_pause_address, sizeof(ibgw_pause_address)) ||
	    be16_to_cpu(control->ethertype) != ETHERTYPE_CONTROL)
		return false;
	pause->opcode = be16_to_cpu(control->opcode);
	whole_link = pause->opcode == IBGW_PAUSE_LINK;
	if (!whole_link && (pause->opcode != IBGW_PAUSE_PRIORITIES || len < sizeof(*control)))
		return false;

	pause->priorities = whole_link ? 0xff : be16_to_cpu(control->priorities) & 0xff;
	for (i = 0; i < IBGW_PRIORITIES; i++)
		pause->quanta[i] = be16_to_cpu(whole_link ? control->link_quanta :
							    control->quanta[i]);
	return true;
}

/**
 * ibgw_pause_write() - Build a pause frame
 * @frame: gets %IBGW_PAUSE_FRAME_LEN bytes
 * @source: the sender's MAC address
 * @opcode: %IBGW_PAUSE_LINK or %IBGW_PAUSE_PRIORITIES
 * @priorities: a bit for each that the frame is about
 * @paused: those that get the longest pause. The others may send again.
 */
void ibgw_pause_write(u8 *frame, const u8 *source, u16 opcode, u8 priorities, u8 paused)
{
	struct control_frame *control = (struct control_frame *)frame;
	int i;

	memset(frame, 0, IBGW_PAUSE_FRAME_LEN);
	memcpy(control->destination, ibgw_pause_address, sizeof(control->destination));
	memcpy(control->source, source, sizeof(control->source));
	control->ethertype = cpu_to_be16(ETHERTYPE_CONTROL);
	control->opcode = cpu_to_be16(opcode);
	if (opcode == IBGW_PAUSE_LINK) {
		control->link_quanta = cpu_to_be16(paused ? IBGW_PAUSE_LONGEST : 0);
		return;
	}
	control->priorities = cpu_to_be16(priorities);
	for (i = 0; i < IBGW_PRIORITIES; i++)
		if (paused & BIT(i))
			control->quanta[i] = cpu_to_be16(IBGW_PAUSE_LONGEST);
}
