// SPDX-License-Identifier: GPL-2.0-or-later
#include "cm.h"

#define PATH_RATE		0x3f
#define PATH_SUBNET_LOCAL	0x08
#define TIMEOUT			0xf8
#define IP_SERVICE_PREFIX	1	/* the top 40 bits of rdma_cm's service IDs */
/* The same of IPoIB's connected mode, whose other 24 bits are a QPN. */
#define IPOIB_PREFIX_RFC4755	0x0100000000ULL
#define IPOIB_PREFIX_LINUX	0x1000000000ULL
#define REJECTED_REPLY		0x40
#define METHOD_SEND		3
#define PORT_SPACE_TCP		0x0106
#define MTU_256			1

static_assert(sizeof(struct ibgw_cm_mad) == IBGW_MAD_LEN);
static_assert(offsetof(struct ibgw_cm_req, primary) == 52);
static_assert(offsetof(struct ibgw_cm_req, ip) == 140);

/**
 * ibgw_cm_check() - Decide whether a packet for QP1 may cross
 * @pkt: valid and contiguous
 *
 * Only connection management may, because the other classes would manage the subnet.
 *
 * Return: %IBGW_PASS, or why the packet must be dropped.
 */
enum ibgw_drop ibgw_cm_check(const struct ibgw_packet *pkt)
{
	const struct ibgw_cm_mad *mad = (struct ibgw_cm_mad *)ibgw_packet_payload(pkt);
	const struct ibgw_deth *deth = ibgw_packet_extension(pkt);

	if (!ibgw_packet_is_mad(pkt))
		return IBGW_DROP_BAD_MAD;
	if (deth->qkey != cpu_to_be32(IBGW_QKEY_GSI))
		return IBGW_DROP_BAD_QKEY;
	if (mad->class != IBGW_CLASS_CM)
		return IBGW_DROP_FORBIDDEN;
	/* RoCE has no alternate paths, so LAP and APR stop here. */
	if (ibgw_cm_attribute(mad) < IBGW_CM_REQ || ibgw_cm_attribute(mad) > IBGW_CM_SIDR_REP)
		return IBGW_DROP_UNSUPPORTED;
	return IBGW_PASS;
}

/**
 * ibgw_cm_is_for_ipoib() - Tell whether a CM message asks for IPoIB's connected mode
 * @mad: a checked message
 *
 * Return: true for a request with RFC 4755's service ID prefix, or with Linux's.
 */
bool ibgw_cm_is_for_ipoib(const struct ibgw_cm_mad *mad)
{
	u64 prefix = be64_to_cpu(mad->req.service_id) >> 24;

	return ibgw_cm_attribute(mad) == IBGW_CM_REQ &&
	       (prefix == IPOIB_PREFIX_RFC4755 || prefix == IPOIB_PREFIX_LINUX);
}

static void ibgw_cm_read_address(struct in6_addr *address, const u8 *field, bool ipv4)
{
	memcpy(address, field, sizeof(*address));
	if (ipv4)
		ipv6_addr_set_v4mapped(address->s6_addr32[3], address);
}

/**
 * ibgw_cm_addresses() - Read the IP addresses in a REQ or SIDR_REQ
 * @mad: any CM message
 * @source: gets the active end's, with IPv4 mapped into IPv6
 * @destination: gets the passive end's
 *
 * Return: false unless it is a request that rdma_cm made.
 */
bool ibgw_cm_addresses(const struct ibgw_cm_mad *mad, struct in6_addr *source,
		       struct in6_addr *destination)
{
	const struct ibgw_cm_ip_header *ip;
	__be64 service_id;
	u8 version;

	switch (ibgw_cm_attribute(mad)) {
	case IBGW_CM_REQ:
		ip = &mad->req.ip;
		service_id = mad->req.service_id;
		break;
	case IBGW_CM_SIDR_REQ:
		ip = &mad->sidr_req.ip;
		service_id = mad->sidr_req.service_id;
		break;
	default:
		return false;
	}

	version = ip->ip_version >> 4;
	if (be64_to_cpu(service_id) >> 24 != IP_SERVICE_PREFIX || ip->version ||
	    (version != 4 && version != 6))
		return false;
	ibgw_cm_read_address(source, ip->source, version == 4);
	ibgw_cm_read_address(destination, ip->destination, version == 4);
	return true;
}

static void ibgw_cm_write_address(u8 *field, const struct in6_addr *address)
{
	size_t skipped = ipv6_addr_v4mapped(address) ? sizeof(*address) - sizeof(__be32) : 0;

	memcpy(field + skipped, address->s6_addr + skipped, sizeof(*address) - skipped);
}

/**
 * ibgw_cm_make_probe() - Build rdma_cm's request for port 0, which every host rejects
 * @mad: gets all but the communication ID and the path
 * @transaction: its transaction ID
 * @guid: the sender's
 * @source: the sender's address, with IPv4 mapped into IPv6
 * @destination: the receiver's
 *
 * A receiver ends any connection that it has with the request's GUID and QPN, as stale. So the
 * request names QP1, which never has one.
 */
void ibgw_cm_make_probe(struct ibgw_cm_mad *mad, u64 transaction, u64 guid,
			const struct in6_addr *source, const struct in6_addr *destination)
{
	memset(mad, 0, sizeof(*mad));
	mad->base_version = IBGW_MAD_VERSION;
	mad->class = IBGW_CLASS_CM;
	mad->class_version = IBGW_CM_VERSION;
	mad->method = METHOD_SEND;
	mad->transaction = cpu_to_be64(transaction);
	mad->attribute = cpu_to_be16(IBGW_CM_REQ);
	mad->req.service_id = cpu_to_be64(PORT_SPACE_TCP << 16);
	mad->req.ca_guid = cpu_to_be64(guid);
	mad->req.qpn_resources = cpu_to_be32(IBGW_QPN_GSI << 8);
	mad->req.mtu_rnr = MTU_256 << 4;
	mad->req.ip.ip_version = (ipv6_addr_v4mapped(destination) ? 4 : 6) << 4;
	ibgw_cm_write_address(mad->req.ip.source, source);
	ibgw_cm_write_address(mad->req.ip.destination, destination);
}

/* Returns the path that remains to be filled in, if the message has one. */
static struct ibgw_cm_path *ibgw_cm_rewrite_common(struct ibgw_cm_mad *mad, u16 pkey,
						   const struct in6_addr *sender,
						   const struct in6_addr *receiver)
{
	struct ibgw_cm_path *primary = &mad->req.primary;

	if (ibgw_cm_attribute(mad) == IBGW_CM_SIDR_REQ)
		mad->sidr_req.pkey = cpu_to_be16(pkey);
	if (ibgw_cm_attribute(mad) != IBGW_CM_REQ)
		return NULL;

	mad->req.pkey = cpu_to_be16(pkey);
	memset(&mad->req.alternate, 0, sizeof(mad->req.alternate));
	memcpy(primary->local_gid, sender, sizeof(*sender));
	memcpy(primary->remote_gid, receiver, sizeof(*receiver));
	primary->flow_rate &= cpu_to_be32(~PATH_RATE);
	return primary;
}

/**
 * ibgw_cm_to_ib() - Rewrite the path and P_Key in a request for InfiniBand
 * @mad: any CM message; others stay as they are
 * @path: must hold both GIDs, although the packet gets no GRH
 */
void ibgw_cm_to_ib(struct ibgw_cm_mad *mad, const struct ibgw_ib_path *path)
{
	struct ibgw_cm_path *primary = ibgw_cm_rewrite_common(mad, path->pkey, &path->sgid,
							      &path->dgid);

	if (!primary)
		return;
	primary->local_lid = cpu_to_be16(path->slid);
	primary->remote_lid = cpu_to_be16(path->dlid);
	primary->traffic_class = 0;
	primary->hop_limit = 0;
	primary->sl_local = path->sl << 4 | PATH_SUBNET_LOCAL;
}

/**
 * ibgw_cm_to_roce() - Rewrite the path and P_Key in a request for RoCEv2
 * @mad: any CM message; others stay as they are
 * @path: the one that its packet takes
 * @priority: goes where the SL was
 */
void ibgw_cm_to_roce(struct ibgw_cm_mad *mad, const struct ibgw_roce_path *path, u8 priority)
{
	struct ibgw_cm_path *primary = ibgw_cm_rewrite_common(mad, IBGW_PKEY_DEFAULT, &path->source,
							      &path->destination);

	if (!primary)
		return;
	primary->local_lid = cpu_to_be16(IBGW_LID_PERMISSIVE);
	primary->remote_lid = cpu_to_be16(IBGW_LID_PERMISSIVE);
	primary->traffic_class = path->traffic_class;
	primary->hop_limit = path->hop_limit;
	primary->sl_local = priority << 4;
}

static void ibgw_cm_raise_timeout(u8 *field, u8 least)
{
	if (FIELD_GET(TIMEOUT, *field) < least)
		*field = (*field & ~TIMEOUT) | FIELD_PREP(TIMEOUT, least);
}

/**
 * ibgw_cm_allow_for() - Make both ends of a connection wait at least about a round trip
 * @mad: any CM message; only a REQ or a REP changes
 * @packet_life: packets live 4.096 us shifted left by this
 *
 * The passive end takes its timeout from the request, and the active one adds the reply's delay.
 */
void ibgw_cm_allow_for(struct ibgw_cm_mad *mad, u8 packet_life)
{
	u8 round_trip = packet_life + (packet_life < FIELD_GET(TIMEOUT, TIMEOUT));

	if (ibgw_cm_attribute(mad) == IBGW_CM_REQ)
		ibgw_cm_raise_timeout(&mad->req.primary.ack_timeout, round_trip);
	else if (ibgw_cm_attribute(mad) == IBGW_CM_REP)
		ibgw_cm_raise_timeout(&mad->rep.ack_delay, packet_life);
}

static void ibgw_cm_make_rejection(struct ibgw_cm_mad *mad, __be32 sender, __be32 receiver,
				   enum ibgw_cm_reason reason)
{
	memset(mad->data, 0, sizeof(mad->data));
	memset(mad->modifier, 0, sizeof(mad->modifier));
	mad->attribute = cpu_to_be16(IBGW_CM_REJ);
	mad->rej.local_id = sender;
	mad->rej.remote_id = receiver;
	mad->rej.reason = cpu_to_be16(reason);
}

/**
 * ibgw_cm_reject() - Turn a request or a reply into its rejection, for its sender
 * @mad: rewritten in place
 * @reason: the REJ's
 * @largest_mtu: the code of the MTU to suggest, with %IBGW_CM_REJ_BAD_MTU
 */
void ibgw_cm_reject(struct ibgw_cm_mad *mad, enum ibgw_cm_reason reason, u8 largest_mtu)
{
	bool reply = ibgw_cm_attribute(mad) == IBGW_CM_REP;

	ibgw_cm_make_rejection(mad, reply ? mad->ids.receiver : 0, mad->ids.sender, reason);
	if (reply)
		mad->rej.rejected = REJECTED_REPLY;
	if (reason == IBGW_CM_REJ_BAD_MTU) {
		mad->rej.info_len = 1 << 1;
		mad->rej.info[0] = largest_mtu << 4;
	}
}

/**
 * ibgw_cm_reject_instead() - Turn a reply into a rejection of its request, for its receiver
 * @mad: rewritten in place
 * @reason: the REJ's
 */
void ibgw_cm_reject_instead(struct ibgw_cm_mad *mad, enum ibgw_cm_reason reason)
{
	ibgw_cm_make_rejection(mad, mad->ids.sender, mad->ids.receiver, reason);
}
