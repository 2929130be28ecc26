// SPDX-License-Identifier: GPL-2.0-or-later
/* Telling the operator why a stream has ended, and what it has lost. */
#include "fault.h"

#include "link/lib/stats.h"

static void ibgw_stream_send_event(const struct ibgw_stream *stream, enum ibgw_event_type type,
				   bool from_peer, u32 messages)
{
	const struct ibgw_relay_addrs *addrs = &stream->session->addrs;
	struct ibgw_event event = {
		.gateway = stream->port->gw->dev,
		.type = type,
		.source = from_peer ? &addrs->peer : &addrs->host,
		.destination = from_peer ? &addrs->host : &addrs->peer,
		.messages = messages,
	};

	atomic_notifier_call_chain(&ibgw_events, 0, &event);
}

static void ibgw_stream_report_fault(const struct ibgw_stream *stream, enum ibgw_counter counter,
				     enum ibgw_event_type type, bool from_peer)
{
	ibgw_count(stream->xp.stats, counter);
	ibgw_stream_send_event(stream, type, from_peer, 0);
}

static void ibgw_stream_note_missing_helper(const struct ibgw_stream *stream)
{
	struct ibgw_relay *relay = stream->port->relay;

	if (stream->missing_helper)
		WRITE_ONCE(relay->missing_helpers[stream->session->service -
						  relay->settings.services],
			   stream->missing_helper);
}

/* After the poll has stopped. One cause is enough. */
void ibgw_stream_report(struct ibgw_stream *stream, u32 discards)
{
	const struct ibgw_deferred *jobs = stream->xp.deferred;
	bool peer_too_large = jobs->saw_oversize ||
			      test_bit(IBGW_PEER_FAULT_TOO_LARGE, &stream->peer_faults);
	bool peer_malformed = test_bit(IBGW_PEER_FAULT_MALFORMED, &stream->peer_faults);

	if (peer_too_large || test_bit(IBGW_FAULT_TOO_LARGE, &stream->faults)) {
		ibgw_stream_report_fault(stream, IBGW_RELAY_TOO_LARGE,
					 IBGW_EVENT_TYPE_RELAY_TOO_LARGE, peer_too_large);
	} else if (peer_malformed || test_bit(IBGW_FAULT_MALFORMED, &stream->faults)) {
		ibgw_stream_report_fault(stream, IBGW_RELAY_MALFORMED,
					 IBGW_EVENT_TYPE_RELAY_MALFORMED, peer_malformed);
	} else if (jobs->saw_atomic && !stream->port->relay->atomics) {
		ibgw_stream_report_fault(stream, IBGW_RELAY_ATOMICS_REFUSED,
					 IBGW_EVENT_TYPE_RELAY_ATOMIC, true);
	} else if (stream->faults) {
		ibgw_stream_note_missing_helper(stream);
		ibgw_stream_report_fault(stream, IBGW_RELAY_IB_RDMA, IBGW_EVENT_TYPE_RELAY_IB_RDMA,
					 false);
	}
	if (!discards)
		return;
	ibgw_count_many(stream->xp.stats, IBGW_RELAY_DISCARDS, discards);
	atomic_add(discards, &stream->port->discards);
	ibgw_stream_send_event(stream, IBGW_EVENT_TYPE_RELAY_DISCARDS, false, discards);
}
