/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_NETLINK_EVENT_H
#define IBGW_NETLINK_EVENT_H

#include <linux/notifier.h>

extern struct notifier_block ibgw_event_notifier;

#endif /* IBGW_NETLINK_EVENT_H */
