// SPDX-License-Identifier: GPL-2.0-or-later
#include "frame.h"

/**
 * ibgw_frame_check() - Check that a link frame's header is consistent
 * @frame: a whole header
 * @len: the bytes that arrived, the header included
 *
 * Return: %IBGW_PASS, or why the frame must be dropped.
 */
enum ibgw_drop ibgw_frame_check(const struct ibgw_frame *frame, unsigned int len)
{
	unsigned int packet_len = be16_to_cpu(frame->packet_len);
	unsigned int body_len = be16_to_cpu(frame->body_len);
	bool consistent;

	if (frame->version != IBGW_FRAME_VERSION || !frame->sender)
		return IBGW_DROP_LINK_BAD_FRAME;
	if (sizeof(*frame) + body_len > len)
		return IBGW_DROP_TRUNCATED;

	switch (frame->type) {
	case IBGW_FRAME_HELLO:
		consistent = body_len >= offsetof(struct ibgw_hello, rate) && !frame->channel;
		break;
	case IBGW_FRAME_FLOW:
		consistent = body_len % sizeof(__be32) == 0 &&
			     body_len / sizeof(__be32) <= IBGW_VL15;
		break;
	case IBGW_FRAME_CHANNEL_FLOW:
		consistent = body_len >= sizeof(struct ibgw_channel_flow);
		break;
	case IBGW_FRAME_PACKET:
		consistent = body_len && be16_to_cpu(frame->offset) + body_len <= packet_len;
		break;
	default:
		consistent = false;
	}
	return consistent ? IBGW_PASS : IBGW_DROP_LINK_BAD_FRAME;
}
