/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_RELAY_SESSION_OPEN_H
#define IBGW_RELAY_SESSION_OPEN_H

#include <linux/workqueue.h>

void ibgw_session_open_work(struct work_struct *work);

#endif /* IBGW_RELAY_SESSION_OPEN_H */
