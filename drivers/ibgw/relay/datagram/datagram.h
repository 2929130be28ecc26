/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_RELAY_DATAGRAM_DATAGRAM_H
#define IBGW_RELAY_DATAGRAM_DATAGRAM_H

#include <linux/skbuff.h>
#include <rdma/ib_verbs.h>

#include "proxy_qp.h"
#include "relay/core/objects.h"
#include "wire/drop.h"

enum ibgw_drop ibgw_datagram_input(struct ibgw_relay_port *port, struct sk_buff *skb);
void ibgw_datagram_received(struct ibgw_relay_port *port, const struct ibgw_proxy_qp *proxy,
			    const struct ib_wc *wc, const u8 *data);
void ibgw_datagrams_init(struct ibgw_relay_port *port);
void ibgw_datagrams_destroy(struct ibgw_relay_port *port);

#endif /* IBGW_RELAY_DATAGRAM_DATAGRAM_H */
