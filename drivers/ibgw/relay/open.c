// SPDX-License-Identifier: GPL-2.0-or-later
/* Opening a session: the client's request goes to the server, and the reply comes back. */
#include <linux/random.h>

#include "session.h"
#include "stand_in.h"

#define LOCATE_TIME	(10 * HZ)
#define LOCATE_STEP	(HZ / 50)
/* Longer than the second for which Linux lets no answer change a new neighbour. */
#define DISPUTE_TIME	(2 * HZ)
/* As powers of two of 4.096 us: a second, and four. */
#define ACK_TIMEOUT	18
#define CM_TIMEOUT	20
#define LEAST_TIMEOUT	16
#define MOST_TIMEOUT	20	/* it bounds the time that a dead peer is waited for */
#define CM_RETRIES	15
#define RETRIES		7

static bool refuse(struct ibgw_session *session, enum ib_cm_rej_reason reason)
{
	session->refusal = reason;
	return false;
}

static bool is_disputed(const struct ibgw_session *session)
{
	return session->claimed_gid.global.interface_id &&
	       memcmp(&session->claimed_gid, &session->path.dgid, sizeof(union ib_gid));
}

/* A host may use only its own address, or the peer's answers would go to another. */
static bool find_ends(struct ibgw_session *session)
{
	unsigned long deadline = jiffies + LOCATE_TIME, dispute_end = deadline;
	struct ibgw_dock *dock = session->dock;
	u64 since = get_jiffies_64();
	bool disputed = false;
	int err = -EAGAIN;
	DEFINE_WAIT(wait);
	u32 qpn;

	ibgw_packets_begin();
	session->mtu = ibgw_dock_peer_mtu(dock, &session->ends.peer);
	ibgw_packets_end();
	while (session->mtu && time_before(jiffies, deadline) && !READ_ONCE(session->ending)) {
		err = ibgw_dock_locate(dock, &session->ends.host, since, &session->path, &qpn);
		if (err != -EAGAIN && (err || !is_disputed(session)))
			break;
		if (!err) {
			if (!disputed)
				dispute_end = jiffies + DISPUTE_TIME;
			else if (time_after(jiffies, dispute_end))
				break;
			disputed = true;
			ibgw_dock_doubt_host(dock, &session->ends.host);
		}
		/* Not all that brings the answer wakes this. */
		prepare_to_wait(&dock->changed, &wait, TASK_IDLE);
		schedule_timeout(LOCATE_STEP);
		finish_wait(&dock->changed, &wait);
	}
	if (err == -ENOSPC)
		return refuse(session, IB_CM_REJ_NO_RESOURCES);
	if (err || is_disputed(session))
		return refuse(session, IB_CM_REJ_INVALID_GID);
	if (session->client == &session->ib)
		session->ends.priority = ibgw_dock_priority(dock, session->path.sl);
	return true;
}

static bool ask_server(struct ibgw_session *session, union ibgw_cm_message *request)
{
	if (ibgw_session_say(session, session->server, IBGW_WORD_REQUEST, request))
		return false;
	if (ibgw_session_await(session, session->server, IBGW_WORD_REPLY))
		return true;
	/* The address may have left a port that is still there. */
	if (session->server == &session->ib)
		ibgw_dock_doubt_host(session->dock, &session->ends.host);
	return refuse(session, IB_CM_REJ_INVALID_GID);
}

static bool stand_in_for_server(struct ibgw_session *session, struct cm_sidr_rep_msg *reply)
{
	struct ibgw_dock *dock = session->dock;
	const struct ibgw_stand_in *stand_in = NULL;
	u32 qpn = IBA_GET(CM_SIDR_REP_QPN, reply), qkey = IBA_GET(CM_SIDR_REP_Q_KEY, reply);

	mutex_lock(&dock->datagrams.lock);
	if (qpn > IBGW_QPN_GSI && qpn != IBGW_QPN_MULTICAST && !(qkey & IBGW_QKEY_CONTROLLED))
		stand_in = ibgw_stand_in_for(dock, &session->ends.peer, qpn, qkey);
	if (stand_in)
		IBA_SET(CM_SIDR_REP_QPN, reply, stand_in->channel.qp->qp_num);
	mutex_unlock(&dock->datagrams.lock);
	return stand_in;
}

static bool exchange_qpns(struct ibgw_session *session)
{
	union ibgw_cm_message message = session->client->messages[IBGW_WORD_REQUEST];

	if (!ask_server(session, &message))
		return false;
	message = session->server->messages[IBGW_WORD_REPLY];
	if (session->client == &session->ib && !IBA_GET(CM_SIDR_REP_STATUS, &message.sidr_rep) &&
	    !stand_in_for_server(session, &message.sidr_rep))
		return false;
	return !ibgw_session_say(session, session->client, IBGW_WORD_REPLY, &message);
}

/*
 * Reads from the peer become the device's, so they get its limit. Those toward the peer can only
 * fail, but a host that was told of none would wait for ever and not learn why.
 */
static void limit_reads(struct ibgw_session *session, struct ibgw_terms *terms, u8 *resources,
			u8 *depth, bool to_ib)
{
	const struct ib_device_attr *device = &session->dock->device->attrs;
	u8 *from_peer = to_ib ? depth : resources, *from_host = to_ib ? resources : depth;

	terms->ib_reads = min_t(int, terms->ib_reads, device->max_qp_init_rd_atom);
	terms->ib_resources = min_t(int, terms->ib_resources, device->max_qp_rd_atom);
	terms->ib_reads = min(terms->ib_reads, *from_peer);
	terms->ib_resources = min(terms->ib_resources, *from_host);
	*from_peer = terms->ib_reads;
	*from_host = terms->ib_resources;
}

/* The relay's own buffers may run out for a moment, so both ends are told to retry for ever. */
static void pass_request(struct ibgw_session *session, struct cm_req_msg *req,
			 struct ibgw_terms *terms)
{
	u8 resources = IBA_GET(CM_REQ_RESPONDER_RESOURCES, req);
	u8 depth = IBA_GET(CM_REQ_INITIATOR_DEPTH, req);
	bool to_ib = session->server == &session->ib;

	if (to_ib) {
		terms->peer_qpn = IBA_GET(CM_REQ_LOCAL_QPN, req);
		terms->send_psn = IBA_GET(CM_REQ_STARTING_PSN, req);
		terms->mtu = IBA_GET(CM_REQ_PATH_PACKET_PAYLOAD_MTU, req);
		terms->timeout = clamp_t(u8, IBA_GET(CM_REQ_PRIMARY_LOCAL_ACK_TIMEOUT, req),
					 LEAST_TIMEOUT, MOST_TIMEOUT);
	}
	limit_reads(session, terms, &resources, &depth, to_ib);
	IBA_SET(CM_REQ_RESPONDER_RESOURCES, req, resources);
	IBA_SET(CM_REQ_INITIATOR_DEPTH, req, depth);
	IBA_SET(CM_REQ_LOCAL_QPN, req, to_ib ? ibgw_stream_qpn(session) : session->qpn);
	IBA_SET(CM_REQ_STARTING_PSN, req, to_ib ? terms->ib_psn : terms->receive_psn);
	IBA_SET(CM_REQ_PATH_PACKET_PAYLOAD_MTU, req, terms->mtu);
	IBA_SET(CM_REQ_PRIMARY_LOCAL_ACK_TIMEOUT, req, ACK_TIMEOUT);
	IBA_SET(CM_REQ_RETRY_COUNT, req, RETRIES);
	IBA_SET(CM_REQ_RNR_RETRY_COUNT, req, IBGW_RNR_RETRY_FOREVER);
	IBA_SET(CM_REQ_REMOTE_CM_RESPONSE_TIMEOUT, req, CM_TIMEOUT);
	IBA_SET(CM_REQ_LOCAL_CM_RESPONSE_TIMEOUT, req, CM_TIMEOUT);
	IBA_SET(CM_REQ_MAX_CM_RETRIES, req, CM_RETRIES);
}

static void pass_reply(struct ibgw_session *session, struct cm_rep_msg *rep,
		       struct ibgw_terms *terms)
{
	u8 resources = IBA_GET(CM_REP_RESPONDER_RESOURCES, rep);
	u8 depth = IBA_GET(CM_REP_INITIATOR_DEPTH, rep);
	bool to_ib = session->client == &session->ib;

	if (to_ib) {
		terms->peer_qpn = IBA_GET(CM_REP_LOCAL_QPN, rep);
		terms->send_psn = IBA_GET(CM_REP_STARTING_PSN, rep);
	}
	limit_reads(session, terms, &resources, &depth, to_ib);
	IBA_SET(CM_REP_RESPONDER_RESOURCES, rep, resources);
	IBA_SET(CM_REP_INITIATOR_DEPTH, rep, depth);
	IBA_SET(CM_REP_LOCAL_QPN, rep, to_ib ? ibgw_stream_qpn(session) : session->qpn);
	IBA_SET(CM_REP_STARTING_PSN, rep, to_ib ? terms->ib_psn : terms->receive_psn);
	IBA_SET(CM_REP_TARGET_ACK_DELAY, rep, ACK_TIMEOUT - 1);
	IBA_SET(CM_REP_RNR_RETRY_COUNT, rep, IBGW_RNR_RETRY_FOREVER);
	IBA_SET(CM_REP_END_TO_END_FLOW_CONTROL, rep, 0);
}

static bool check_request(struct ibgw_session *session, const struct cm_req_msg *req)
{
	u8 mtu = IBA_GET(CM_REQ_PATH_PACKET_PAYLOAD_MTU, req);

	if (IBA_GET(CM_REQ_TRANSPORT_SERVICE_TYPE, req))
		return refuse(session, IB_CM_REJ_INVALID_TRANSPORT_TYPE);
	if (session->client == &session->ib || (mtu >= IB_MTU_256 && mtu <= session->mtu))
		return true;
	ibgw_count_drop(session->dock->gw->stats, IBGW_DROP_CM_MTU);
	return refuse(session, IB_CM_REJ_INVALID_MTU);
}

/*
 * The device may already have acknowledged a message. A client that disconnects was ready, though
 * that message may be lost, and a relay that is being removed does not wait for it.
 */
static bool await_client(struct ibgw_session *session)
{
	return ibgw_session_await(session, session->client, IBGW_WORD_READY) ||
	       (READ_ONCE(session->ending) == IBGW_ENDS_WELL &&
		!ibgw_leg_heard(&session->ib, IBGW_WORD_REJECT) &&
		!ibgw_leg_heard(&session->roce, IBGW_WORD_REJECT));
}

/* Data waits until the server has been told that the client is ready. */
static bool connect(struct ibgw_session *session)
{
	union ibgw_cm_message message = session->client->messages[IBGW_WORD_REQUEST];
	struct ibgw_terms terms = {
		.ib_psn = get_random_u32() & IBGW_24_BITS,
		.ib_reads = IBGW_MAX_RD_ATOMIC,
		.ib_resources = IBGW_MAX_RD_ATOMIC,
		.receive_psn = get_random_u32() & IBGW_24_BITS,
		.mtu = session->mtu,
		.timeout = ACK_TIMEOUT,
		.retries = RETRIES,
	};

	if (!check_request(session, &message.req) || ibgw_stream_create(session))
		return false;
	pass_request(session, &message.req, &terms);
	if (!ask_server(session, &message))
		return false;

	message = session->server->messages[IBGW_WORD_REPLY];
	pass_reply(session, &message.rep, &terms);
	if (ibgw_stream_connect(session, &terms) ||
	    ibgw_session_say(session, session->client, IBGW_WORD_REPLY, &message))
		return false;
	if (!await_client(session))
		return refuse(session, IB_CM_REJ_TIMEOUT);

	memset(&message, 0, sizeof(message));
	if (ibgw_leg_heard(session->client, IBGW_WORD_READY))
		message = session->client->messages[IBGW_WORD_READY];
	if (ibgw_session_say(session, session->server, IBGW_WORD_READY, &message))
		return false;
	ibgw_count(session->dock->gw->stats, IBGW_RELAY_CONNECTIONS);
	ibgw_stream_start(session);
	return true;
}

void ibgw_session_open(struct work_struct *work)
{
	struct ibgw_session *session = container_of(work, struct ibgw_session, open);

	if (!find_ends(session) || !(session->datagram ? exchange_qpns(session) : connect(session)))
		ibgw_session_end(session, IBGW_ENDS_REFUSED);
	else if (session->datagram)
		ibgw_session_end(session, IBGW_ENDS_WELL);
}
