// SPDX-License-Identifier: GPL-2.0-or-later
/* Opening a session: the client's request goes to the server, and the reply comes back. */
#include <linux/random.h>

#include "close.h"
#include "establish.h"
#include "ib_side.h"
#include "link/lib/stats.h"
#include "open.h"
#include "relay/core/host.h"
#include "relay/core/service.h"
#include "relay/datagram/proxy_qp.h"
#include "relay/session/open_queue.h"
#include "relay/session/table.h"
#include "relay/stream/stream.h"
#include "resolve.h"
#include "roce_side.h"
#include "transport/transport.h"
#include "wire/drop.h"
#include "wire/headers.h"

/* As powers of two of 4.096 us: a second, and four. */
#define ACK_TIMEOUT	18
#define CM_TIMEOUT	20
#define MIN_TIMEOUT	16
#define MAX_TIMEOUT	20	/* it bounds the time that a dead peer is waited for */
#define CM_RETRIES	15
#define RETRIES		7

static bool ibgw_session_refuse(struct ibgw_session *session, enum ib_cm_rej_reason reason)
{
	session->refusal = reason;
	return false;
}

/* ib_cm repeats its own REQ. */
static bool ibgw_session_wait_for_rep(struct ibgw_session *session)
{
	int tries = IBGW_CM_OPEN_TRIES;

	while (!wait_event_idle_timeout(session->wait,
					ibgw_side_received(session->server, IBGW_MSG_REP) ||
					READ_ONCE(session->ending),
					IBGW_CM_RESEND_TIME) && --tries)
		if (session->server == &session->roce)
			ibgw_roce_side_resend(session);
	return ibgw_side_received(session->server, IBGW_MSG_REP);
}

static bool ibgw_session_send_req(struct ibgw_session *session, union ibgw_cm_message *request)
{
	if (ibgw_session_send(session, session->server, IBGW_MSG_REQ, request))
		return false;
	if (ibgw_session_wait_for_rep(session))
		return true;
	/* The address may have left a port that is still there. */
	if (session->server == &session->ib)
		ibgw_relay_host_probe(session->port, &session->addrs.host);
	return ibgw_session_refuse(session, IB_CM_REJ_INVALID_GID);
}

static bool ibgw_session_proxy_server(struct ibgw_session *session, struct cm_sidr_rep_msg *reply)
{
	struct ibgw_relay_port *port = session->port;
	const struct ibgw_proxy_qp *proxy = NULL;
	u32 qpn = IBA_GET(CM_SIDR_REP_QPN, reply), qkey = IBA_GET(CM_SIDR_REP_Q_KEY, reply);

	mutex_lock(&port->datagrams.lock);
	if (qpn > IBGW_QPN_GSI && qpn != IBGW_QPN_MULTICAST && !(qkey & IBGW_QKEY_CONTROLLED))
		proxy = ibgw_proxy_qp_get(port, &session->addrs.peer, qpn, qkey);
	if (proxy)
		IBA_SET(CM_SIDR_REP_QPN, reply, proxy->queues.qp->qp_num);
	mutex_unlock(&port->datagrams.lock);
	return proxy;
}

static bool ibgw_session_relay_sidr(struct ibgw_session *session)
{
	union ibgw_cm_message message = session->client->messages[IBGW_MSG_REQ];

	if (!ibgw_session_send_req(session, &message))
		return false;
	message = session->server->messages[IBGW_MSG_REP];
	if (session->client == &session->ib && !IBA_GET(CM_SIDR_REP_STATUS, &message.sidr_rep) &&
	    !ibgw_session_proxy_server(session, &message.sidr_rep))
		return false;
	return !ibgw_session_send(session, session->client, IBGW_MSG_REP, &message);
}

/*
 * Reads from the peer become the device's, so they get its limit. Those toward the peer can only
 * fail, but a host that was told of none would wait for ever and not learn why.
 */
static void ibgw_session_limit_reads(struct ibgw_session *session,
				     struct ibgw_stream_params *params, u8 *resources, u8 *depth,
				     bool to_ib)
{
	const struct ib_device_attr *device = &session->port->device->attrs;
	u8 *from_peer = to_ib ? depth : resources, *from_host = to_ib ? resources : depth;

	params->ib_reads = min_t(int, params->ib_reads, device->max_qp_init_rd_atom);
	params->ib_resources = min_t(int, params->ib_resources, device->max_qp_rd_atom);
	params->ib_reads = min(params->ib_reads, *from_peer);
	params->ib_resources = min(params->ib_resources, *from_host);
	*from_peer = params->ib_reads;
	*from_host = params->ib_resources;
}

/* The relay's own buffers may run out for a moment, so both ends are told to retry for ever. */
static void ibgw_session_rewrite_req(struct ibgw_session *session, struct cm_req_msg *req,
				     struct ibgw_stream_params *params)
{
	u8 resources = IBA_GET(CM_REQ_RESPONDER_RESOURCES, req);
	u8 depth = IBA_GET(CM_REQ_INITIATOR_DEPTH, req);
	bool to_ib = session->server == &session->ib;

	if (to_ib) {
		params->peer_qpn = IBA_GET(CM_REQ_LOCAL_QPN, req);
		params->send_psn = IBA_GET(CM_REQ_STARTING_PSN, req);
		params->mtu = IBA_GET(CM_REQ_PATH_PACKET_PAYLOAD_MTU, req);
		params->timeout = clamp_t(u8, IBA_GET(CM_REQ_PRIMARY_LOCAL_ACK_TIMEOUT, req),
					  MIN_TIMEOUT, MAX_TIMEOUT);
	}
	ibgw_session_limit_reads(session, params, &resources, &depth, to_ib);
	IBA_SET(CM_REQ_RESPONDER_RESOURCES, req, resources);
	IBA_SET(CM_REQ_INITIATOR_DEPTH, req, depth);
	IBA_SET(CM_REQ_LOCAL_QPN, req, to_ib ? ibgw_stream_qpn(session) : session->qpn);
	IBA_SET(CM_REQ_STARTING_PSN, req, to_ib ? params->ib_psn : params->receive_psn);
	IBA_SET(CM_REQ_PATH_PACKET_PAYLOAD_MTU, req, params->mtu);
	IBA_SET(CM_REQ_PRIMARY_LOCAL_ACK_TIMEOUT, req, ACK_TIMEOUT);
	IBA_SET(CM_REQ_RETRY_COUNT, req, RETRIES);
	IBA_SET(CM_REQ_RNR_RETRY_COUNT, req, IBGW_RNR_RETRY_FOREVER);
	IBA_SET(CM_REQ_REMOTE_CM_RESPONSE_TIMEOUT, req, CM_TIMEOUT);
	IBA_SET(CM_REQ_LOCAL_CM_RESPONSE_TIMEOUT, req, CM_TIMEOUT);
	IBA_SET(CM_REQ_MAX_CM_RETRIES, req, CM_RETRIES);
}

static void ibgw_session_rewrite_rep(struct ibgw_session *session, struct cm_rep_msg *rep,
				     struct ibgw_stream_params *params)
{
	u8 resources = IBA_GET(CM_REP_RESPONDER_RESOURCES, rep);
	u8 depth = IBA_GET(CM_REP_INITIATOR_DEPTH, rep);
	bool to_ib = session->client == &session->ib;

	if (to_ib) {
		params->peer_qpn = IBA_GET(CM_REP_LOCAL_QPN, rep);
		params->send_psn = IBA_GET(CM_REP_STARTING_PSN, rep);
	}
	ibgw_session_limit_reads(session, params, &resources, &depth, to_ib);
	IBA_SET(CM_REP_RESPONDER_RESOURCES, rep, resources);
	IBA_SET(CM_REP_INITIATOR_DEPTH, rep, depth);
	IBA_SET(CM_REP_LOCAL_QPN, rep, to_ib ? ibgw_stream_qpn(session) : session->qpn);
	IBA_SET(CM_REP_STARTING_PSN, rep, to_ib ? params->ib_psn : params->receive_psn);
	IBA_SET(CM_REP_TARGET_ACK_DELAY, rep, ACK_TIMEOUT - 1);
	IBA_SET(CM_REP_RNR_RETRY_COUNT, rep, IBGW_RNR_RETRY_FOREVER);
	IBA_SET(CM_REP_END_TO_END_FLOW_CONTROL, rep, 0);
}

static bool ibgw_session_check_req(struct ibgw_session *session, const struct cm_req_msg *req)
{
	u8 mtu = IBA_GET(CM_REQ_PATH_PACKET_PAYLOAD_MTU, req);

	if (IBA_GET(CM_REQ_TRANSPORT_SERVICE_TYPE, req))
		return ibgw_session_refuse(session, IB_CM_REJ_INVALID_TRANSPORT_TYPE);
	if (session->client == &session->ib || (mtu >= IB_MTU_256 && mtu <= session->mtu))
		return true;
	ibgw_count_drop(session->port->gw->stats, IBGW_DROP_CM_MTU);
	return ibgw_session_refuse(session, IB_CM_REJ_INVALID_MTU);
}

static bool ibgw_session_connect(struct ibgw_session *session)
{
	union ibgw_cm_message message = session->client->messages[IBGW_MSG_REQ];
	struct ibgw_stream_params params = {
		.ib_psn = get_random_u32() & IBGW_24_BITS,
		.ib_reads = IBGW_MAX_RD_ATOMIC,
		.ib_resources = IBGW_MAX_RD_ATOMIC,
		.receive_psn = get_random_u32() & IBGW_24_BITS,
		.mtu = session->mtu,
		.timeout = ACK_TIMEOUT,
		.retries = RETRIES,
	};

	if (!ibgw_session_check_req(session, &message.req) || ibgw_stream_create(session))
		return false;
	ibgw_session_rewrite_req(session, &message.req, &params);
	if (!ibgw_session_send_req(session, &message))
		return false;

	message = session->server->messages[IBGW_MSG_REP];
	ibgw_session_rewrite_rep(session, &message.rep, &params);
	ibgw_stream_of(session)->params = params;
	if ((session->client == &session->ib && ibgw_stream_connect(session)) ||
	    ibgw_session_send(session, session->client, IBGW_MSG_REP, &message))
		return false;
	ibgw_session_await_rtu(session);
	return true;
}

static void ibgw_session_open_work(struct work_struct *work)
{
	struct ibgw_session *session = container_of(work, struct ibgw_session, open);
	enum ib_cm_rej_reason refusal;

	if (!ibgw_open_queue_enter(session))
		return;
	refusal = ibgw_session_resolve(session);
	session->refusal = refusal ?: session->refusal;
	if (refusal ||
	    !(session->datagram ? ibgw_session_relay_sidr(session) : ibgw_session_connect(session)))
		ibgw_session_end(session, IBGW_ENDS_REFUSED);
	else if (session->datagram)
		ibgw_session_end(session, IBGW_ENDS_NORMALLY);
	ibgw_open_queue_leave(session);
}

static void ibgw_session_init(struct ibgw_session *session, const union ibgw_cm_message *request)
{
	session->datagram = ibgw_cm_attribute(&request->mad) == IBGW_CM_SIDR_REQ;
	session->service = ibgw_service_by_id(&session->port->relay->settings,
					      ibgw_cm_service_id(&request->mad));
	session->refusal = IB_CM_REJ_NO_RESOURCES;
	session->ib.send = ibgw_ib_side_send;
	session->roce.send = ibgw_roce_side_send;
	session->client = session->cm_id ? &session->ib : &session->roce;
	session->server = session->cm_id ? &session->roce : &session->ib;
	session->client->messages[IBGW_MSG_REQ] = *request;
	session->client->received = BIT(IBGW_MSG_REQ);
	INIT_WORK(&session->open, ibgw_session_open_work);
	INIT_LIST_HEAD(&session->in_open_queue);
	INIT_DELAYED_WORK(&session->establish, ibgw_session_establish_work);
	INIT_DELAYED_WORK(&session->close, ibgw_session_close_work);
	init_waitqueue_head(&session->wait);
	spin_lock_init(&session->lock);
}

/*
 * For one of the port's services. A host's request comes with @cm_id, which the session takes, and
 * for a connection with @path. NULL without room.
 */
struct ibgw_session *ibgw_session_create(struct ibgw_relay_port *port,
					 const struct ibgw_relay_addrs *addrs,
					 const union ibgw_cm_message *request,
					 struct ib_cm_id *cm_id, const struct sa_path_rec *path)
{
	struct ibgw_session *session = kzalloc(sizeof(*session), GFP_ATOMIC | __GFP_NOWARN);

	if (!session)
		goto refuse;
	session->port = port;
	session->addrs = *addrs;
	session->cm_id = cm_id;
	session->path_given = path;
	if (path)
		session->path = *path;
	ibgw_session_init(session, request);
	/* Its next event comes only if the listener's handler succeeds. */
	if (cm_id) {
		cm_id->context = session;
		cm_id->cm_handler = ibgw_ib_side_cm_handler;
	}
	if (ibgw_sessions_add(session))
		return session;
	kfree(session);
refuse:
	ibgw_count(port->gw->stats, IBGW_RELAY_REFUSALS);
	return NULL;
}
