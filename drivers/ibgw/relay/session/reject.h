/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_RELAY_SESSION_REJECT_H
#define IBGW_RELAY_SESSION_REJECT_H

#include <rdma/ib_cm.h>
#include <rdma/ib_sa.h>

void ibgw_late_rej_send(const struct ib_cm_id *cm_id, u32 port_num, struct sa_path_rec *path);

#endif /* IBGW_RELAY_SESSION_REJECT_H */
