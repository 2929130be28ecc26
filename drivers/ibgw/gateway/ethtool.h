/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The gateway's counters, for `ethtool -S`. */
#ifndef IBGW_GATEWAY_ETHTOOL_H
#define IBGW_GATEWAY_ETHTOOL_H

#include <linux/ethtool.h>

extern const struct ethtool_ops ibgw_ethtool_ops;

#endif /* IBGW_GATEWAY_ETHTOOL_H */
