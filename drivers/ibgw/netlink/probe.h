/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_NETLINK_PROBE_H
#define IBGW_NETLINK_PROBE_H

#include <linux/notifier.h>

extern struct notifier_block ibgw_probe_notifier;

#endif /* IBGW_NETLINK_PROBE_H */
