// SPDX-License-Identifier: GPL-2.0-or-later
#include "event.h"

#include "gateway.h"
#include "peer.h"

static void ibgw_event_send(struct ibgw_gateway *gw, struct ibgw_event *event)
{
	event->gateway = gw->dev;
	atomic_notifier_call_chain(&ibgw_events, 0, event);
}

void ibgw_event_report_subnet(struct ibgw_gateway *gw, bool up)
{
	lockdep_assert_held(&gw->fabric.lock);
	ibgw_event_send(gw, &(struct ibgw_event){ .type = up ? IBGW_EVENT_TYPE_SUBNET_UP :
							       IBGW_EVENT_TYPE_SUBNET_DOWN });
}

void ibgw_event_report_peer(const struct ibgw_peer *peer, enum ibgw_event_type type)
{
	struct ibgw_event event = {
		.type = type,
		.peer = &peer->address,
		.vlan = peer->part->vlan,
		.state = peer->reported,
	};

	lockdep_assert_held(&peer->part->gw->fabric.lock);
	ibgw_event_send(peer->part->gw, &event);
}

/* @peer may be an address of a relay's prefix. */
void ibgw_event_report_silence(const struct ibgw_partition *part, const struct in6_addr *peer,
			       bool silent)
{
	struct ibgw_event event = {
		.type = silent ? IBGW_EVENT_TYPE_PEER_NO_ANSWER :
				 IBGW_EVENT_TYPE_PEER_SILENCE_ENDED,
		.peer = peer,
		.vlan = part->vlan,
	};

	lockdep_assert_held(&part->gw->fabric.lock);
	ibgw_event_send(part->gw, &event);
}

static void ibgw_event_report_peers(struct ibgw_gateway *gw)
{
	struct ibgw_peer *peer;
	unsigned long index;
	u8 state;

	xa_for_each(&gw->peers.all, index, peer) {
		state = ibgw_peer_state(peer);
		if (state == peer->reported)
			continue;
		peer->reported = state;
		ibgw_event_report_peer(peer, IBGW_EVENT_TYPE_PEER_CHANGED);
	}
}

/* Reports the ports whose state has changed, and with @peers the peers too. */
void ibgw_event_work(struct ibgw_gateway *gw, bool peers)
{
	struct ibgw_event event = { .type = IBGW_EVENT_TYPE_PORT_CHANGED };

	lockdep_assert_held(&gw->fabric.lock);
	for (event.port = 1; event.port <= IBGW_HCA_PORT; event.port++) {
		event.state = ibgw_port_state(&gw->fabric.root->ports[event.port]);
		if (event.state == gw->reported[event.port - 1])
			continue;
		gw->reported[event.port - 1] = event.state;
		ibgw_event_send(gw, &event);
	}
	if (peers)
		ibgw_event_report_peers(gw);
}
