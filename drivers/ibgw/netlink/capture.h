/* SPDX-License-Identifier: GPL-2.0-or-later */
/* family_gen.h declares the handlers. */
#ifndef IBGW_NETLINK_CAPTURE_H
#define IBGW_NETLINK_CAPTURE_H

#include <linux/notifier.h>

extern struct notifier_block ibgw_capture_notifier;

#endif /* IBGW_NETLINK_CAPTURE_H */
