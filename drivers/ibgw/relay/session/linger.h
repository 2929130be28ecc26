/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_RELAY_SESSION_LINGER_H
#define IBGW_RELAY_SESSION_LINGER_H

#include <rdma/ib_verbs.h>

#include "session.h"

void ibgw_linger_add(struct ibgw_session *session);
void ibgw_linger_flush(struct ib_device *device);
void ibgw_linger_exit(void);

#endif /* IBGW_RELAY_SESSION_LINGER_H */
