// SPDX-License-Identifier: GPL-2.0-or-later
/* A session's dialogue on Ethernet, where the relay speaks as the InfiniBand host. */
#include "gateway/rdma.h"
#include "session.h"

static __be32 id_of(const struct ibgw_session *session)
{
	return cpu_to_be32(session->qpn ^ session->dock->id_mask);
}

static void send(struct ibgw_dock *dock, const struct ibgw_ends *ends,
		 const union ibgw_cm_message *message)
{
	struct ibgw_packet pkt;
	struct sk_buff *skb = ibgw_cm_wrap(&message->mad, &pkt);

	if (skb)
		ibgw_dock_send(dock, ends, skb, &pkt);
	else
		ibgw_count_drop(dock->gw->stats, IBGW_DROP_NO_MEMORY);
}

void ibgw_roce_leg_repeat(struct ibgw_session *session)
{
	ibgw_packets_begin();
	spin_lock(&session->lock);
	if (session->last.header.attr_id)
		send(session->dock, &session->ends, &session->last);
	spin_unlock(&session->lock);
	ibgw_packets_end();
}

/* An answer has the transaction of what it answers. */
static __be64 transaction(const struct ibgw_session *session, enum ibgw_word word)
{
	const struct ibgw_leg *leg = &session->roce;

	if (word == IBGW_WORD_DISCONNECTED)
		return leg->messages[IBGW_WORD_DISCONNECT].header.tid;
	if (word != IBGW_WORD_DISCONNECT && session->client == leg)
		return leg->messages[IBGW_WORD_REQUEST].header.tid;
	return cpu_to_be64((u64)(word == IBGW_WORD_DISCONNECT) << 32 | be32_to_cpu(id_of(session)));
}

static void fill_in_connection(struct ibgw_session *session, enum ibgw_word word,
			       union ibgw_cm_message *message)
{
	const struct ibgw_leg *leg = &session->roce;
	u64 guid = be64_to_cpu(session->dock->device->node_guid);
	bool serving = session->client == leg;
	const union ibgw_cm_message *first = &leg->messages[serving ? IBGW_WORD_REQUEST :
								       IBGW_WORD_REPLY];
	bool known = serving || ibgw_leg_heard(leg, IBGW_WORD_REPLY);

	message->mad.ids.sender = id_of(session);
	message->mad.ids.receiver = known ? first->mad.ids.sender : 0;
	if (word == IBGW_WORD_REQUEST)
		IBA_SET(CM_REQ_LOCAL_CA_GUID, &message->req, guid);
	else if (word == IBGW_WORD_REPLY)
		IBA_SET(CM_REP_LOCAL_CA_GUID, &message->rep, guid);
	else if (word == IBGW_WORD_DISCONNECT)
		IBA_SET(CM_DREQ_REMOTE_QPN_EECN, &message->dreq, ibgw_cm_sender_qpn(&first->mad));
	else if (word == IBGW_WORD_REJECT)
		IBA_SET(CM_REJ_MESSAGE_REJECTED, &message->rej,
			ibgw_leg_is_established(leg) ? IBGW_REJECTS_OTHER :
			!serving && known ? IBGW_REJECTS_REPLY :
			serving && !leg->said ? 0 : IBGW_REJECTS_OTHER);
}

int ibgw_roce_leg_say(struct ibgw_session *session, enum ibgw_word word,
		      union ibgw_cm_message *message)
{
	const union ibgw_cm_message *request = &session->client->messages[IBGW_WORD_REQUEST];
	const struct ibgw_ends *ends = &session->ends;
	struct ibgw_roce_path path;

	message->header = ibgw_cm_header(ibgw_word_attribute(word, session->datagram),
					 transaction(session, word));
	if (!session->datagram) {
		fill_in_connection(session, word, message);
	} else if (word == IBGW_WORD_REQUEST) {
		message->mad.ids.sender = id_of(session);
	} else {
		message->mad.ids.sender = request->mad.ids.sender;
		IBA_SET(CM_SIDR_REP_SERVICEID, &message->sidr_rep,
			IBA_GET(CM_SIDR_REQ_SERVICEID, &request->sidr_req));
	}

	ibgw_packets_begin();
	ibgw_path_to_roce(session->dock->gw, &path, &ends->host, &ends->peer, ends->priority,
			  IBGW_QPN_GSI);
	ibgw_cm_to_roce(&message->mad, &path, ends->priority);
	spin_lock(&session->lock);
	session->last = *message;
	spin_unlock(&session->lock);
	ibgw_packets_end();
	ibgw_roce_leg_repeat(session);
	return 0;
}

static struct ibgw_session *by_own_id(struct ibgw_dock *dock, const struct ibgw_ends *ends,
				      __be32 id)
{
	struct ibgw_session *session = xa_load(&dock->sessions, be32_to_cpu(id) ^ dock->id_mask);

	return session && ibgw_session_is_between(session, ends) ? session : NULL;
}

static bool is_service(struct ibgw_dock *dock, const struct ibgw_cm_mad *mad)
{
	const struct ibgw_relay_settings *settings = &dock->relay->settings;
	bool datagram = ibgw_cm_attribute(mad) == IBGW_CM_SIDR_REQ;
	unsigned int i;

	for (i = 0; i < settings->service_count; i++)
		if (ibgw_service_id(settings->services[i], datagram) ==
		    (datagram ? mad->sidr_req.service_id : mad->req.service_id))
			return true;
	return false;
}

static void turn_down(struct ibgw_dock *dock, const struct ibgw_ends *ends,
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
	send(dock, ends, message);
}

static enum ibgw_drop take_request(struct ibgw_dock *dock, const struct ibgw_ends *ends,
				   union ibgw_cm_message *message)
{
	struct in6_addr source, destination;
	struct ibgw_session *session;

	session = ibgw_session_by_requester(dock, ends, message->mad.ids.sender);
	if (session) {
		ibgw_roce_leg_repeat(session);
	} else if (!is_service(dock, &message->mad)) {
		turn_down(dock, ends, message, IB_CM_REJ_INVALID_SERVICE_ID);
		return IBGW_DROP_NO_SERVICE;
	} else if (!ibgw_cm_addresses(&message->mad, &source, &destination) ||
		   !ipv6_addr_equal(&source, &ends->peer) ||
		   !ipv6_addr_equal(&destination, &ends->host)) {
		turn_down(dock, ends, message, IB_CM_REJ_UNSUPPORTED);
		return IBGW_DROP_CM_ADDRESS;
	} else if (!ibgw_session_create(dock, ends, message, NULL, NULL)) {
		turn_down(dock, ends, message, IB_CM_REJ_NO_RESOURCES);
	}
	return IBGW_PASS;
}

/* Its session has gone, and the answer was lost. */
static void confirm_disconnection(struct ibgw_dock *dock, const struct ibgw_ends *ends,
				  union ibgw_cm_message *message)
{
	const struct ibgw_cm_ids ids = { message->mad.ids.receiver, message->mad.ids.sender };

	memset(message->mad.data, 0, sizeof(message->mad.data));
	message->header.attr_id = CM_DREP_ATTR_ID;
	message->mad.ids = ids;
	send(dock, ends, message);
}

static struct ibgw_session *addressee(struct ibgw_dock *dock, const struct ibgw_ends *ends,
				      const struct ibgw_cm_mad *mad)
{
	u16 attribute = ibgw_cm_attribute(mad);
	bool datagram = attribute == IBGW_CM_SIDR_REP;
	struct ibgw_session *session = by_own_id(dock, ends, datagram ? mad->ids.sender :
									 mad->ids.receiver);

	/* A requester that gives up may not know our ID yet. */
	if (!session && attribute == IBGW_CM_REJ)
		session = ibgw_session_by_requester(dock, ends, mad->ids.sender);
	return session && session->datagram == datagram ? session : NULL;
}

enum ibgw_drop ibgw_roce_leg_input(struct ibgw_dock *dock, const struct ibgw_ends *ends,
				   const struct ibgw_packet *pkt)
{
	enum ibgw_word word = IBGW_WORD_REPLY;
	union ibgw_cm_message message;
	struct ibgw_session *session;
	u16 attribute;

	memcpy(&message, ibgw_packet_payload(pkt), sizeof(message));
	attribute = ibgw_cm_attribute(&message.mad);
	if (ibgw_address_is_multicast(&ends->host))
		return IBGW_DROP_FORBIDDEN;
	if (attribute == IBGW_CM_REQ || attribute == IBGW_CM_SIDR_REQ)
		return take_request(dock, ends, &message);
	if (attribute == IBGW_CM_MRA)
		return IBGW_PASS;

	session = addressee(dock, ends, &message.mad);
	if (!session && attribute == IBGW_CM_DREQ) {
		confirm_disconnection(dock, ends, &message);
		return IBGW_PASS;
	}
	if (!session)
		return IBGW_DROP_BAD_MAD;
	while (ibgw_word_attribute(word, session->datagram) != attribute)
		word++;
	if (word == (session->client == &session->roce ? IBGW_WORD_REPLY : IBGW_WORD_READY))
		return IBGW_DROP_BAD_MAD;
	/* A reply that comes again has missed the message that the client is ready. */
	if (!ibgw_session_hear(session, &session->roce, word, &message) &&
	    word == IBGW_WORD_REPLY && READ_ONCE(session->roce.said) & BIT(IBGW_WORD_READY))
		ibgw_roce_leg_repeat(session);
	return IBGW_PASS;
}
