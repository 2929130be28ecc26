/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_RELAY_CORE_BUFFER_H
#define IBGW_RELAY_CORE_BUFFER_H

#include <rdma/ib_verbs.h>

#include "objects.h"

int ibgw_relay_pool_init(struct ibgw_relay_port *port);
struct ibgw_relay_buffer *ibgw_relay_buffer_get(struct ibgw_relay_port *port, u32 size, gfp_t gfp);
void ibgw_relay_buffer_put(struct ibgw_relay_port *port, struct ibgw_relay_buffer *buffer);
struct ib_sge ibgw_relay_buffer_to_device(struct ibgw_relay_port *port,
					  struct ibgw_relay_buffer *buffer, u32 len);
void ibgw_relay_buffer_to_cpu(struct ibgw_relay_port *port, struct ibgw_relay_buffer *buffer,
			      u32 len);
void ibgw_relay_pool_destroy(struct ibgw_relay_port *port);

#endif /* IBGW_RELAY_CORE_BUFFER_H */
