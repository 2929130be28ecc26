/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The connection management messages that name a path, and so change at the gateway. The kernel's
 * own definitions (rdma/ibta_vol1_c12.h) are not available in user space.
 */
#ifndef IBGW_WIRE_CM_H
#define IBGW_WIRE_CM_H

#include "packet.h"

#define IBGW_CLASS_CM		0x07
#define IBGW_CM_VERSION		2

enum ibgw_cm_attribute {
	IBGW_CM_REQ		= 0x10,
	IBGW_CM_MRA,
	IBGW_CM_REJ,
	IBGW_CM_REP,
	IBGW_CM_RTU,
	IBGW_CM_DREQ,
	IBGW_CM_DREP,
	IBGW_CM_SIDR_REQ,
	IBGW_CM_SIDR_REP,
};

enum ibgw_cm_reason {
	IBGW_CM_REJ_NO_RESOURCES = 3,
	IBGW_CM_REJ_TIMEOUT	= 4,
	IBGW_CM_REJ_UNSUPPORTED	= 5,
	IBGW_CM_REJ_BAD_MTU	= 26,
};

/* What rdma_cm puts at the start of a request's private data. */
struct ibgw_cm_ip_header {
	u8 version;
	u8 ip_version;		/* in the top four bits */
	__be16 port;
	u8 source[16];		/* an IPv4 address takes the last four bytes */
	u8 destination[16];
} __packed;

struct ibgw_cm_path {
	__be16 local_lid;
	__be16 remote_lid;
	u8 local_gid[16];
	u8 remote_gid[16];
	__be32 flow_rate;
	u8 traffic_class;
	u8 hop_limit;
	u8 sl_local;
	u8 ack_timeout;
} __packed;

struct ibgw_cm_req {
	__be32 local_id;
	u8 reserved[4];
	__be64 service_id;
	__be64 ca_guid;
	u8 qkey[8];
	__be32 qpn_resources;
	u8 depth_psn_retries[12];
	__be16 pkey;
	u8 mtu_rnr;
	u8 cm_retries;
	struct ibgw_cm_path primary;
	struct ibgw_cm_path alternate;
	struct ibgw_cm_ip_header ip;
} __packed;

struct ibgw_cm_rep {
	u8 ids_qkey[12];
	__be32 qpn;		/* in the top 24 bits */
	u8 eecn_psn_resources[10];
	u8 ack_delay;		/* in the top five bits, like a path's ack_timeout */
} __packed;

/* How every message about a connection starts. A request has only the first. */
struct ibgw_cm_ids {
	__be32 sender;
	__be32 receiver;
} __packed;

struct ibgw_cm_rej {
	__be32 local_id;
	__be32 remote_id;
	u8 rejected;
	u8 info_len;		/* in the top seven bits */
	__be16 reason;
	u8 info[72];
} __packed;

struct ibgw_cm_sidr_req {
	__be32 request_id;
	__be16 pkey;
	u8 reserved[2];
	__be64 service_id;
	struct ibgw_cm_ip_header ip;
} __packed;

struct ibgw_cm_mad {
	u8 base_version;
	u8 class;
	u8 class_version;
	u8 method;
	u8 status[4];
	__be64 transaction;
	__be16 attribute;
	u8 modifier[6];
	union {
		struct ibgw_cm_req req;
		struct ibgw_cm_rep rep;
		struct ibgw_cm_ids ids;
		struct ibgw_cm_rej rej;
		struct ibgw_cm_sidr_req sidr_req;
		u8 data[232];
	};
} __packed;

static inline u16 ibgw_cm_attribute(const struct ibgw_cm_mad *mad)
{
	return be16_to_cpu(mad->attribute);
}

static inline bool ibgw_cm_is_request(const struct ibgw_cm_mad *mad)
{
	return ibgw_cm_attribute(mad) == IBGW_CM_REQ || ibgw_cm_attribute(mad) == IBGW_CM_SIDR_REQ;
}

/* Of a request. */
static inline __be64 ibgw_cm_service_id(const struct ibgw_cm_mad *mad)
{
	return ibgw_cm_attribute(mad) == IBGW_CM_REQ ? mad->req.service_id :
						       mad->sidr_req.service_id;
}

static inline u8 ibgw_cm_req_mtu(const struct ibgw_cm_mad *mad)
{
	return mad->req.mtu_rnr >> 4;
}

/* After a failover, a gateway may see only the second half of a disconnection. */
static inline bool ibgw_cm_is_end(const struct ibgw_cm_mad *mad)
{
	u16 kind = ibgw_cm_attribute(mad);

	return kind == IBGW_CM_REJ || kind == IBGW_CM_DREQ || kind == IBGW_CM_DREP;
}

/* Of a request or a reply. */
static inline u32 ibgw_cm_sender_qpn(const struct ibgw_cm_mad *mad)
{
	return be32_to_cpu(ibgw_cm_attribute(mad) == IBGW_CM_REQ ? mad->req.qpn_resources :
								   mad->rep.qpn) >> 8;
}

enum ibgw_drop ibgw_cm_check(const struct ibgw_packet *pkt);
bool ibgw_cm_is_for_ipoib(const struct ibgw_cm_mad *mad);
bool ibgw_cm_addresses(const struct ibgw_cm_mad *mad, struct in6_addr *source,
		       struct in6_addr *destination);
void ibgw_cm_make_probe(struct ibgw_cm_mad *mad, u64 transaction, u64 guid,
			const struct in6_addr *source, const struct in6_addr *destination);
void ibgw_cm_to_ib(struct ibgw_cm_mad *mad, const struct ibgw_ib_path *path);
void ibgw_cm_to_roce(struct ibgw_cm_mad *mad, const struct ibgw_roce_path *path, u8 priority);
void ibgw_cm_allow_for(struct ibgw_cm_mad *mad, u8 packet_life);
void ibgw_cm_reject(struct ibgw_cm_mad *mad, enum ibgw_cm_reason reason, u8 largest_mtu);
void ibgw_cm_reject_instead(struct ibgw_cm_mad *mad, enum ibgw_cm_reason reason);

#endif /* IBGW_WIRE_CM_H */
