/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The frames that carry a link over Ethernet. See Documentation/reference/link-protocol.md. */
#ifndef IBGW_WIRE_FRAME_H
#define IBGW_WIRE_FRAME_H

#include "dcqcn.h"
#include "drop.h"
#include "headers.h"

#define IBGW_ETHERTYPE		0x88b5	/* IEEE 802 local experimental 1 */
#define IBGW_FRAME_VERSION	1
#define IBGW_MAX_CHANNELS	16U

enum ibgw_frame_type {
	IBGW_FRAME_HELLO = 1,
	IBGW_FRAME_FLOW,
	IBGW_FRAME_PACKET,
	IBGW_FRAME_CHANNEL_FLOW,
};

/* With an LRH this is as long as IPv4 and UDP headers, so translation needs no more headroom. */
struct ibgw_frame {
	u8 version;
	u8 type;
	__be16 body_len;	/* Ethernet pads short frames */
	__be32 sender;		/* a random number that each end draws whenever it trains */
	__be32 receiver;	/* the other end's, or zero if unknown */
	__be16 sequence;	/* counts a channel's flow and packet frames */
	__be16 offset;		/* of this piece in its packet */
	__be16 packet_len;
	u8 channel;
	u8 reserved;
} __packed;

#define IBGW_HELLO_UP		0x01
#define IBGW_HELLO_GOODBYE	0x02

/* What a port reports. Only a rate limits it. */
enum ibgw_link_speed {
	IBGW_LINK_ANY_SPEED,
	IBGW_LINK_EDR,
	IBGW_LINK_HDR,
	IBGW_LINK_NDR,
	IBGW_LINK_XDR,
};

#define IBGW_DCQCN_WORDS (sizeof(struct ibgw_dcqcn_params) / sizeof(u32))

/* How a gateway wants the HCA at the far end to control congestion. All zeros turns that off. */
struct ibgw_hello_congestion {
	__be32 params[IBGW_DCQCN_WORDS];	/* in the order of struct ibgw_dcqcn_params */
	u8 cnp_sl;
	u8 reserved[3];
} __packed;

struct ibgw_hello {
	u8 flags;
	u8 data_vls;
	__be16 mtu;		/* the sender's carrier's */
	u8 speed;
	u8 channels;		/* zero from an end that knows of none */
	u8 reserved[2];
	/* A hello may end before either of these. */
	__be32 rate;		/* kbit/s, or zero for no limit */
	struct ibgw_hello_congestion congestion;
} __packed;

/* A flow frame has one of these for each data VL: a flow control packet without its LPCRC. */
#define IBGW_FLOW_FCTBS		0x0fff0000
#define IBGW_FLOW_VL		0x0000f000
#define IBGW_FLOW_FCCL		0x00000fff

/* In place of a flow frame, if both hellos have channels. */
struct ibgw_channel_flow {
	__be32 probe;		/* not zero: answer at once, with this as the echo */
	__be32 echo;
	struct {
		__be32 fctbs;
		__be32 fccl;
	} __packed vls[8];
} __packed;

enum ibgw_drop ibgw_frame_check(const struct ibgw_frame *frame, unsigned int len);

#endif /* IBGW_WIRE_FRAME_H */
