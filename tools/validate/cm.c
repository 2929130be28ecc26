// SPDX-License-Identifier: GPL-2.0-or-later
/* Making and ending connections, as the active side of rdma_cm does. */
#include "validate.h"

#define TRIES			40
#define DISCONNECT_TRIES	4
#define RETRY_AFTER		(500 * MILLISECOND)

#define CLASS_VERSION		2
#define METHOD_SEND		3
#define TCP_SERVICES		0x01060000
#define CM_TIMEOUT		20	/* each is 4.096 us shifted by this much */
#define RETRIES			7
#define CM_RETRIES		15
#define REJECTED_NO_LISTENER	8
#define REJECTED_BY_PROGRAM	28

/* Offsets in a message's data, beyond those that wire/cm.h names. */
#define REQ_GUID		16
#define REQ_INITIATOR_DEPTH	39
#define REQ_REMOTE_TIMEOUT	43
#define REQ_PSN_TIMEOUT		44
#define REQ_PRIVATE		(sizeof(struct ibgw_cm_req))
#define REP_PSN			20
#define REP_PRIVATE		36
#define DREQ_QPN		8

static struct ibgw_cm_mad message_for(const struct flow *flow, enum ibgw_cm_attribute attribute)
{
	struct ibgw_cm_mad mad = {
		.base_version = 1,
		.class = IBGW_CLASS_CM,
		.class_version = CLASS_VERSION,
		.method = METHOD_SEND,
		.attribute = htobe16(attribute),
	};

	mad.transaction = htobe64(flow->cm.id);
	mad.ids.sender = htobe32(flow->cm.id);
	mad.ids.receiver = htobe32(flow->cm.remote_id);
	return mad;
}

static void send_message(const struct flow *flow, const struct ibgw_cm_mad *mad)
{
	const struct ibgw_deth deth = { htobe32(IBGW_QKEY_GSI), htobe32(IBGW_QPN_GSI) };
	struct ibgw_packet pkt;
	u8 frame[FRAME_SIZE];

	ibgw_packet_init(&pkt, frame_transport(frame), IBGW_UD | IBGW_SEND_ONLY, IBGW_QPN_GSI, 0,
			 sizeof(*mad));
	memcpy(ibgw_packet_extension(&pkt), &deth, sizeof(deth));
	memcpy(ibgw_packet_payload(&pkt), mad, sizeof(*mad));
	iface_send(flow, &pkt, options.dscp);
}

/* The far end's timeout, as the power of two that is no shorter than ours. */
static u8 ack_timeout(void)
{
	return fls(options.timeout_ms * MILLISECOND / 4096);
}

static void send_request(const struct flow *flow)
{
	const struct flow_request params = { htobe32(PROTOCOL_MAGIC), htobe32(flow->size),
					   htobe32(flow->seed), flow->operation, flow->reverse };
	const struct ibgw_roce_path path = { flow->host->address, flow->far,
					     .traffic_class = options.dscp << 2 | 2,
					     .hop_limit = 64 };
	struct ibgw_cm_mad mad = message_for(flow, IBGW_CM_REQ);
	struct ibgw_cm_req *req = &mad.req;

	req->service_id = htobe64(TCP_SERVICES + options.port);
	memcpy(mad.data + REQ_GUID, &run.guid, sizeof(run.guid));
	req->qpn_resources = htobe32(flow->cm.qpn << 8);
	mad.data[REQ_INITIATOR_DEPTH] = flow->operation == OPERATION_READ ? MAX_READS : 0;
	mad.data[REQ_REMOTE_TIMEOUT] = CM_TIMEOUT << 3;
	put_unaligned_be32(flow->responder.first_psn << 8 | CM_TIMEOUT << 3 | RETRIES,
			   mad.data + REQ_PSN_TIMEOUT);
	req->mtu_rnr = (fls(options.mtu) - 8U) << 4 | RETRIES;
	req->cm_retries = CM_RETRIES << 4;
	ibgw_cm_to_roce(&mad, &path, run.priority);
	req->primary.ack_timeout = ack_timeout() << 3;
	req->ip.ip_version = 4 << 4;
	req->ip.port = htobe16(0x8000 | flow->cm.qpn);
	memcpy(req->ip.source + 12, &flow->host->address.s6_addr32[3], sizeof(__be32));
	memcpy(req->ip.destination + 12, &flow->far.s6_addr32[3], sizeof(__be32));
	memcpy(mad.data + REQ_PRIVATE, &params, sizeof(params));
	send_message(flow, &mad);
}

static void send_disconnection(const struct flow *flow)
{
	struct ibgw_cm_mad mad = message_for(flow, IBGW_CM_DREQ);

	put_unaligned_be32(flow->cm.remote_qpn << 8, mad.data + DREQ_QPN);
	send_message(flow, &mad);
}

/* At any exit, once each, so that the servers do not keep the flows for ever. */
void connections_abandon(void)
{
	run.leaving = true;
	for_each_flow(flow)
		if (flow->cm.state == CONNECTED)
			send_disconnection(flow);
}

u64 connection_step(struct flow *flow, u64 now)
{
	struct connection *cm = &flow->cm;

	if (cm->state == DISCONNECTING && cm->tries == DISCONNECT_TRIES && now >= cm->retry_at)
		cm->state = CLOSED;
	if (cm->state == CONNECTED || cm->state == CLOSED)
		return NEVER;
	if (now < cm->retry_at)
		return cm->retry_at;
	if (cm->tries++ == TRIES)
		fail(STATUS_FAILED, "%s got no answer to its %s for %s",
		     address_text(&flow->host->address),
		     cm->state == RESOLVING ? "ARP request for the next hop" : "connection request",
		     address_text(&flow->far));

	if (cm->state == RESOLVING)
		iface_send_arp(flow);
	else if (cm->state == REQUESTING)
		send_request(flow);
	else
		send_disconnection(flow);
	cm->retry_at = now + RETRY_AFTER;
	return cm->retry_at;
}

static void take_reply(struct flow *flow, const struct ibgw_cm_mad *reply)
{
	struct connection *cm = &flow->cm;
	struct ibgw_cm_mad ready;
	__be32 psn;

	if (cm->state == REQUESTING) {
		memcpy(&cm->grant, reply->data + REP_PRIVATE, sizeof(cm->grant));
		if (cm->grant.magic != htobe32(PROTOCOL_MAGIC) || !cm->grant.slots)
			fail(STATUS_FAILED, "what listens on %s is not `ibgw-validate serve`",
			     address_text(&flow->far));
		memcpy(&psn, reply->data + REP_PSN, sizeof(psn));
		flow->requester.first_psn = be32toh(psn) >> 8;
		cm->remote_id = be32toh(reply->ids.sender);
		cm->remote_qpn = ibgw_cm_sender_qpn(reply);
		cm->state = CONNECTED;
	}
	ready = message_for(flow, IBGW_CM_RTU);
	send_message(flow, &ready);
}

static const char *advice_for(u16 reason)
{
	switch (reason) {
	case REJECTED_NO_LISTENER:
		return "; is `ibgw-validate serve` running there?";
	case IBGW_CM_REJ_BAD_MTU:
		return "; try a smaller --mtu";
	case REJECTED_BY_PROGRAM:
		return "; the server's output says why";
	default:
		return "";
	}
}

static void take_disconnection(struct flow *flow, const struct ibgw_cm_mad *request)
{
	struct ibgw_cm_mad answer = message_for(flow, IBGW_CM_DREP);

	answer.transaction = request->transaction;
	send_message(flow, &answer);
	if (flow->cm.state == CONNECTED)
		flow_break(flow, "closed its connection with");
	flow->cm.state = CLOSED;
}

void connection_input(struct host *host, const struct in6_addr *source,
		      const struct ibgw_packet *pkt)
{
	const struct ibgw_cm_mad *mad = (struct ibgw_cm_mad *)ibgw_packet_payload(pkt);
	u32 index;

	if (ibgw_cm_check(pkt))
		return;
	index = be32toh(mad->ids.receiver) - run.flows[0].cm.id;
	if (index >= run.flow_count || run.flows[index].host != host ||
	    !same_address(&run.flows[index].far, source) || run.flows[index].cm.state == RESOLVING)
		return;

	switch (ibgw_cm_attribute(mad)) {
	case IBGW_CM_REP:
		take_reply(&run.flows[index], mad);
		break;
	case IBGW_CM_REJ:
		if (run.flows[index].cm.state < DISCONNECTING)
			fail(STATUS_FAILED, "%s rejected a connection, with reason %u%s",
			     address_text(source), be16toh(mad->rej.reason),
			     advice_for(be16toh(mad->rej.reason)));
		break;
	case IBGW_CM_DREQ:
		take_disconnection(&run.flows[index], mad);
		break;
	case IBGW_CM_DREP:
		if (run.flows[index].cm.state == DISCONNECTING)
			run.flows[index].cm.state = CLOSED;
		break;
	default:
		break;
	}
}
