// SPDX-License-Identifier: GPL-2.0-or-later
/* A session's RoCE side, where the relay sends CM messages in the InfiniBand host's name. */
#include "gateway/io/unanswered.h"
#include "gateway/rdma/cm.h"
#include "gateway/rdma/slow_path.h"
#include "link/lib/stats.h"
#include "open.h"
#include "relay/core/ethernet.h"
#include "relay/core/service.h"
#include "relay/session/table.h"
#include "roce_side.h"
#include "switch/fabric.h"
#include "wire/cm.h"
#include "wire/headers.h"

static void ibgw_roce_side_transmit(struct ibgw_relay_port *port,
				    const struct ibgw_relay_addrs *addrs,
				    const union ibgw_cm_message *message)
{
	struct ibgw_packet pkt;
	struct sk_buff *skb = ibgw_cm_wrap(&message->mad, &pkt);

	if (!skb) {
		ibgw_count_drop(port->gw->stats, IBGW_DROP_NO_MEMORY);
		return;
	}
	ibgw_unanswered_to_peer(port->part, &addrs->peer, &addrs->host, &message->mad, jiffies);
	ibgw_relay_send_roce(port, addrs, skb, &pkt, 0);
}

void ibgw_roce_side_resend(struct ibgw_session *session)
{
	ibgw_packets_begin();
	spin_lock(&session->lock);
	if (session->last.header.attr_id)
		ibgw_roce_side_transmit(session->port, &session->addrs, &session->last);
	spin_unlock(&session->lock);
	ibgw_packets_end();
}

/* A response has the transaction ID of its request. */
static __be64 ibgw_roce_side_tid(const struct ibgw_session *session, enum ibgw_cm_type type)
{
	const struct ibgw_session_side *side = &session->roce;

	if (type == IBGW_MSG_DREP)
		return side->messages[IBGW_MSG_DREQ].header.tid;
	if (type != IBGW_MSG_DREQ && session->client == side)
		return side->messages[IBGW_MSG_REQ].header.tid;
	return cpu_to_be64((u64)(type == IBGW_MSG_DREQ) << 32 |
			   be32_to_cpu(ibgw_session_comm_id(session)));
}

static void ibgw_roce_side_fill_ids(struct ibgw_session *session, enum ibgw_cm_type type,
				    union ibgw_cm_message *message)
{
	const struct ibgw_session_side *side = &session->roce;
	u64 guid = be64_to_cpu(session->port->device->node_guid);
	bool serving = session->client == side;
	const union ibgw_cm_message *first = &side->messages[serving ? IBGW_MSG_REQ :
								       IBGW_MSG_REP];
	bool known = serving || ibgw_side_received(side, IBGW_MSG_REP);

	message->mad.ids.sender = ibgw_session_comm_id(session);
	message->mad.ids.receiver = known ? first->mad.ids.sender : 0;
	if (type == IBGW_MSG_REQ)
		IBA_SET(CM_REQ_LOCAL_CA_GUID, &message->req, guid);
	else if (type == IBGW_MSG_REP)
		IBA_SET(CM_REP_LOCAL_CA_GUID, &message->rep, guid);
	else if (type == IBGW_MSG_DREQ)
		IBA_SET(CM_DREQ_REMOTE_QPN_EECN, &message->dreq, ibgw_cm_sender_qpn(&first->mad));
	else if (type == IBGW_MSG_REJ)
		IBA_SET(CM_REJ_MESSAGE_REJECTED, &message->rej,
			ibgw_side_is_established(side) ? IBGW_REJECTS_OTHER :
			!serving && known ? IBGW_REJECTS_REPLY :
			serving && !side->sent ? 0 : IBGW_REJECTS_OTHER);
}

int ibgw_roce_side_send(struct ibgw_session *session, enum ibgw_cm_type type,
			union ibgw_cm_message *message)
{
	const union ibgw_cm_message *request = &session->client->messages[IBGW_MSG_REQ];
	const struct ibgw_relay_addrs *addrs = &session->addrs;
	struct ibgw_roce_path path;

	message->header = ibgw_relay_cm_header(ibgw_relay_cm_attribute(type, session->datagram),
					       ibgw_roce_side_tid(session, type));
	if (!session->datagram) {
		ibgw_roce_side_fill_ids(session, type, message);
	} else if (type == IBGW_MSG_REQ) {
		message->mad.ids.sender = ibgw_session_comm_id(session);
	} else {
		message->mad.ids.sender = request->mad.ids.sender;
		IBA_SET(CM_SIDR_REP_SERVICEID, &message->sidr_rep,
			IBA_GET(CM_SIDR_REQ_SERVICEID, &request->sidr_req));
	}

	ibgw_packets_begin();
	ibgw_slow_path_address_roce(session->port->gw, &path, &addrs->host, &addrs->peer,
				    addrs->priority, IBGW_QPN_GSI);
	ibgw_cm_to_roce(&message->mad, &path, addrs->priority);
	spin_lock(&session->lock);
	session->last = *message;
	spin_unlock(&session->lock);
	ibgw_packets_end();
	ibgw_roce_side_resend(session);
	return 0;
}

static bool ibgw_roce_side_is_service(struct ibgw_relay_port *port, const struct ibgw_cm_mad *mad)
{
	__be64 id = ibgw_cm_service_id(mad);

	return id == ibgw_service_id(be64_to_cpu(id) & U16_MAX,
				     ibgw_cm_attribute(mad) == IBGW_CM_SIDR_REQ) &&
	       ibgw_service_by_id(&port->relay->settings, id);
}

static void ibgw_roce_side_reject(struct ibgw_relay_port *port,
				  const struct ibgw_relay_addrs *addrs,
				  union ibgw_cm_message *message, u16 reason)
{
	__be32 id = message->mad.ids.sender;

	if (message->header.attr_id == CM_REQ_ATTR_ID) {
		ibgw_cm_reject(&message->mad, reason, 0);
	} else {
		memset(message->mad.data, 0, sizeof(message->mad.data));
		message->header.attr_id = CM_SIDR_REP_ATTR_ID;
		message->mad.ids.sender = id;
		IBA_SET(CM_SIDR_REP_STATUS, &message->sidr_rep,
			reason == IB_CM_REJ_NO_RESOURCES ? IB_SIDR_NO_QP : IB_SIDR_UNSUPPORTED);
	}
	ibgw_roce_side_transmit(port, addrs, message);
}

static enum ibgw_drop ibgw_roce_side_handle_req(struct ibgw_relay_port *port,
						const struct ibgw_relay_addrs *addrs,
						union ibgw_cm_message *message)
{
	struct in6_addr source, destination;

	if (!ibgw_roce_side_is_service(port, &message->mad)) {
		ibgw_roce_side_reject(port, addrs, message, IB_CM_REJ_INVALID_SERVICE_ID);
		return IBGW_DROP_NO_SERVICE;
	} else if (!ibgw_cm_addresses(&message->mad, &source, &destination) ||
		   !ipv6_addr_equal(&source, &addrs->peer) ||
		   !ipv6_addr_equal(&destination, &addrs->host)) {
		ibgw_roce_side_reject(port, addrs, message, IB_CM_REJ_UNSUPPORTED);
		return IBGW_DROP_CM_ADDRESS;
	} else if (!ibgw_session_create(port, addrs, message, NULL, NULL)) {
		ibgw_roce_side_reject(port, addrs, message, IB_CM_REJ_NO_RESOURCES);
	}
	return IBGW_PASS;
}

/* The DREQ's session has gone, and the first DREP was lost. */
static void ibgw_roce_side_answer_stale_dreq(struct ibgw_relay_port *port,
					     const struct ibgw_relay_addrs *addrs,
					     union ibgw_cm_message *message)
{
	const struct ibgw_cm_ids ids = { message->mad.ids.receiver, message->mad.ids.sender };

	memset(message->mad.data, 0, sizeof(message->mad.data));
	message->header.attr_id = CM_DREP_ATTR_ID;
	message->mad.ids = ids;
	ibgw_roce_side_transmit(port, addrs, message);
}

/* Under RCU. For a request, the session that an earlier copy has made. */
struct ibgw_session *ibgw_roce_side_find_session(const struct ibgw_partition *part,
						 const struct ibgw_relay_addrs *addrs,
						 const struct ibgw_cm_mad *mad)
{
	u16 attribute = ibgw_cm_attribute(mad);
	bool datagram = attribute == IBGW_CM_SIDR_REP;
	struct ibgw_session *session;

	if (ibgw_cm_is_request(mad))
		return ibgw_session_by_requester(part, addrs, mad->ids.sender);
	session = ibgw_session_by_comm_id(part, addrs,
					  datagram ? mad->ids.sender : mad->ids.receiver);
	/* A requester that gives up may not know our ID yet. */
	if (!session && attribute == IBGW_CM_REJ)
		session = ibgw_session_by_requester(part, addrs, mad->ids.sender);
	return session && session->datagram == datagram ? session : NULL;
}

/* @session is what ibgw_roce_side_find_session() gave, and @port then its port. */
enum ibgw_drop ibgw_roce_side_input(struct ibgw_relay_port *port, struct ibgw_session *session,
				    const struct ibgw_relay_addrs *addrs,
				    const struct ibgw_cm_mad *mad)
{
	union ibgw_cm_message message = { .mad = *mad };
	enum ibgw_cm_type type = IBGW_MSG_REP;
	u16 attribute = ibgw_cm_attribute(mad);

	lockdep_assert(rcu_read_lock_any_held());
	if (ibgw_ip_is_multicast(&addrs->host))
		return IBGW_DROP_FORBIDDEN;
	ibgw_unanswered_from_peer(port->part, &addrs->peer, mad, jiffies);
	if (ibgw_cm_is_request(mad) && !session)
		return ibgw_roce_side_handle_req(port, addrs, &message);
	if (ibgw_cm_is_request(mad))
		ibgw_roce_side_resend(session);
	if (ibgw_cm_is_request(mad) || attribute == IBGW_CM_MRA)
		return IBGW_PASS;

	if (!session && attribute == IBGW_CM_DREQ) {
		ibgw_roce_side_answer_stale_dreq(port, addrs, &message);
		return IBGW_PASS;
	}
	if (!session)
		return IBGW_DROP_BAD_MAD;
	while (ibgw_relay_cm_attribute(type, session->datagram) != attribute)
		type++;
	if (type == (session->client == &session->roce ? IBGW_MSG_REP : IBGW_MSG_RTU))
		return IBGW_DROP_BAD_MAD;
	/* A REP that comes again means that our RTU was lost. */
	if (!ibgw_session_receive(session, &session->roce, type, &message) &&
	    type == IBGW_MSG_REP && READ_ONCE(session->roce.sent) & BIT(IBGW_MSG_RTU))
		ibgw_roce_side_resend(session);
	return IBGW_PASS;
}
