/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_RELAY_STREAM_TO_PEER_H
#define IBGW_RELAY_STREAM_TO_PEER_H

#include "stream.h"

extern const struct ibgw_transport_ops ibgw_to_peer_transport_ops;

void ibgw_to_peer_init(struct ibgw_stream *stream);
void ibgw_to_peer_receive(struct ibgw_stream *stream, const struct ib_wc *wc);
void ibgw_to_peer_queue_messages(struct ibgw_stream *stream);
void ibgw_to_peer_request_keepalives(struct ibgw_relay_port *port);
void ibgw_to_peer_post_keepalive(struct ibgw_stream *stream);
void ibgw_to_peer_discard(struct ibgw_stream *stream);

#endif /* IBGW_RELAY_STREAM_TO_PEER_H */
