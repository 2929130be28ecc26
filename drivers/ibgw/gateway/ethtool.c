// SPDX-License-Identifier: GPL-2.0-or-later
#include "ethtool.h"

#include <linux/ethtool.h>

#include "gateway/state/gateway.h"
#include "link/lib/stats.h"
#include "wire/drop.h"

static void ibgw_ethtool_get_drvinfo(struct net_device *dev, struct ethtool_drvinfo *info)
{
	strscpy(info->driver, KBUILD_MODNAME, sizeof(info->driver));
}

static int ibgw_ethtool_get_sset_count(struct net_device *dev, int set)
{
	int i, count = IBGW_DROP_COUNT - 1 + IBGW_PRIORITIES * IBGW_PRIO_COUNTERS;

	if (set != ETH_SS_STATS)
		return -EOPNOTSUPP;
	for (i = 0; i < IBGW_COUNTER_COUNT; i++)
		count += ibgw_counter_of_gateway(i);
	return count;
}

static void ibgw_ethtool_put_name(u8 **names, const char *prefix, const char *name)
{
	ethtool_sprintf(names, "%s%s", prefix, name);
}

static void ibgw_ethtool_get_strings(struct net_device *dev, u32 set, u8 *names)
{
	int i;

	for (i = 0; i < IBGW_COUNTER_COUNT; i++)
		if (ibgw_counter_of_gateway(i))
			ibgw_ethtool_put_name(&names, "", ibgw_counter_name(i));
	for (i = IBGW_PASS + 1; i < IBGW_DROP_COUNT; i++)
		ibgw_ethtool_put_name(&names, "drop_", ibgw_drop_name(i));
	for (i = 0; i < IBGW_PRIORITIES * IBGW_PRIO_COUNTERS; i++)
		ethtool_sprintf(&names, "prio%d_%s", i / IBGW_PRIO_COUNTERS,
				ibgw_priority_counter_name(i % IBGW_PRIO_COUNTERS));
}

static void ibgw_ethtool_get_stats(struct net_device *dev, struct ethtool_stats *unused,
				   u64 *values)
{
	struct ibgw_gateway *gw = netdev_priv(dev);
	int i;

	for (i = 0; i < IBGW_COUNTER_COUNT; i++)
		if (ibgw_counter_of_gateway(i))
			*values++ = ibgw_stats_counter(gw->stats, i);
	for (i = IBGW_PASS + 1; i < IBGW_DROP_COUNT; i++)
		*values++ = ibgw_stats_drops(gw->stats, i);
	for (i = 0; i < IBGW_PRIORITIES * IBGW_PRIO_COUNTERS; i++)
		*values++ = ibgw_stats_priority(gw->stats, i / IBGW_PRIO_COUNTERS,
						i % IBGW_PRIO_COUNTERS);
}

const struct ethtool_ops ibgw_ethtool_ops = {
	.get_drvinfo = ibgw_ethtool_get_drvinfo,
	.get_link = ethtool_op_get_link,
	.get_sset_count = ibgw_ethtool_get_sset_count,
	.get_strings = ibgw_ethtool_get_strings,
	.get_ethtool_stats = ibgw_ethtool_get_stats,
};
