/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The gRPC server. If it cannot start, the daemon exits. */
#ifndef IBGW_IBGWD_GRPC_SERVER_H
#define IBGW_IBGWD_GRPC_SERVER_H

void rpc_start(void);
void rpc_stop(void);

#endif /* IBGW_IBGWD_GRPC_SERVER_H */
