/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Peers on demand. An address within a prefix becomes a candidate when traffic names it, and a peer
 * once it has answered a probe. It stays one for as long as it goes on answering.
 */
#ifndef IBGW_GATEWAY_CONTROL_LEARN_H
#define IBGW_GATEWAY_CONTROL_LEARN_H

struct ibgw_gateway;

void ibgw_learn_work(struct ibgw_gateway *gw);
void ibgw_learn_age(struct ibgw_gateway *gw);

#endif /* IBGW_GATEWAY_CONTROL_LEARN_H */
