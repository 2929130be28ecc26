// SPDX-License-Identifier: GPL-2.0-or-later
/* Flows, the times that packets take, and the settings of both. */
#include "family_gen.h"
#include "message.h"

static int ibgw_nl_telemetry_set(struct ibgw_gateway *gw, struct genl_info *info)
{
	struct ibgw_telemetry_settings settings = gw->flow_stats.settings;

	if (info->attrs[IBGW_A_ENABLED])
		settings.enabled = nla_get_u32(info->attrs[IBGW_A_ENABLED]);
	ibgw_nl_take_u32(info, IBGW_A_SAMPLE, &settings.sample);
	ibgw_nl_take_u32(info, IBGW_A_MAX_FLOWS, &settings.limit);
	ibgw_nl_take_u32(info, IBGW_A_AGE, &settings.age);
	/* A policy could refuse it too, but would not name the limit. */
	if (settings.sample > IBGW_MAX_SAMPLE) {
		GENL_SET_ERR_MSG(info, "the sample is at most a million");
		return -ERANGE;
	}
	if (settings.limit > IBGW_MAX_FLOW_STATS) {
		GENL_SET_ERR_MSG(info, "max-flows is at most " __stringify(IBGW_MAX_FLOW_STATS));
		return -ERANGE;
	}
	if (settings.age > IBGW_MAX_FLOW_AGE) {
		GENL_SET_ERR_MSG(info, "the age is more than a day");
		return -ERANGE;
	}
	ibgw_flow_stats_set(gw, &settings);
	return 0;
}

int ibgw_nl_telemetry_set_doit(struct sk_buff *request, struct genl_info *info)
{
	return ibgw_nl_handle(info, ibgw_nl_telemetry_set);
}

static int ibgw_nl_telemetry_fill(struct sk_buff *message, struct ibgw_gateway *gw,
				  const void *unused)
{
	const struct ibgw_telemetry_settings *settings = &gw->flow_stats.settings;

	return nla_put_u32(message, IBGW_A_ENABLED, settings->enabled) ||
	       nla_put_u32(message, IBGW_A_SAMPLE, settings->sample) ||
	       nla_put_u32(message, IBGW_A_FLOWS, READ_ONCE(gw->flow_stats.count)) ||
	       nla_put_u32(message, IBGW_A_MAX_FLOWS, settings->limit) ||
	       nla_put_u32(message, IBGW_A_AGE, settings->age);
}

static int ibgw_nl_telemetry_get(struct ibgw_gateway *gw, struct genl_info *info)
{
	return ibgw_nl_reply(info, ibgw_nl_telemetry_fill, gw, NULL);
}

int ibgw_nl_telemetry_get_doit(struct sk_buff *request, struct genl_info *info)
{
	return ibgw_nl_handle(info, ibgw_nl_telemetry_get);
}

static int ibgw_nl_put_u64(struct sk_buff *message, int type, u64 value)
{
	return nla_put_u64_64bit(message, type, value, IBGW_A_PAD);
}

static int ibgw_nl_put_direction(struct sk_buff *message, bool to_ib)
{
	return nla_put_u8(message, IBGW_A_DIRECTION,
			  to_ib ? IBGW_DIRECTION_TO_IB : IBGW_DIRECTION_TO_ROCE);
}

static const void *ibgw_nl_flow_find(struct ibgw_gateway *gw, unsigned long *index)
{
	return xa_find(&gw->flow_stats.list, index, ULONG_MAX, XA_PRESENT);
}

static int ibgw_nl_flow_fill(struct sk_buff *message, struct ibgw_gateway *gw, const void *object)
{
	const struct ibgw_flow_stats *flow = object;
	unsigned long used = READ_ONCE(flow->used);

	return ibgw_nl_put_direction(message, flow->key.to_ib) ||
	       ibgw_nl_put_ip(message, IBGW_A_SOURCE, &flow->key.source) ||
	       ibgw_nl_put_ip(message, IBGW_A_DESTINATION, &flow->key.destination) ||
	       nla_put_u32(message, IBGW_A_VLAN, flow->key.vlan) ||
	       nla_put_u32(message, IBGW_A_QPN, flow->key.qpn) ||
	       nla_put_u32(message, IBGW_A_PRIORITY, READ_ONCE(flow->priority)) ||
	       ibgw_nl_put_u64(message, IBGW_A_PACKETS, atomic64_read(&flow->packets)) ||
	       ibgw_nl_put_u64(message, IBGW_A_BYTES, atomic64_read(&flow->bytes)) ||
	       ibgw_nl_put_u64(message, IBGW_A_NAKS, atomic64_read(&flow->naks)) ||
	       ibgw_nl_put_u64(message, IBGW_A_RETRANSMISSIONS,
			       atomic64_read(&flow->retransmissions)) ||
	       ibgw_nl_put_u64(message, IBGW_A_CONGESTION_EVENTS,
			       atomic64_read(&flow->congestion_events)) ||
	       nla_put_u32(message, IBGW_A_IDLE_MS, jiffies_delta_to_msecs(jiffies - used));
}

int ibgw_nl_flow_get_dumpit(struct sk_buff *message, struct netlink_callback *cb)
{
	return ibgw_nl_dump(message, cb, ibgw_nl_flow_find, ibgw_nl_flow_fill);
}

static const void *ibgw_nl_latency_find(struct ibgw_gateway *gw, unsigned long *index)
{
	static const bool to_ib[] = { true, false };

	return *index < ARRAY_SIZE(to_ib) ? &to_ib[*index] : NULL;
}

static int ibgw_nl_latency_fill(struct sk_buff *message, struct ibgw_gateway *gw,
				const void *object)
{
	const bool *to_ib = object;
	struct ibgw_times __percpu *times = &gw->stats->times[*to_ib];
	u64 count, total = 0;
	int i;

	for (i = 0; i < IBGW_TIME_BUCKETS; i++) {
		count = ibgw_stats_sum(&times->buckets[i]);
		total += count;
		if (ibgw_nl_put_u64(message, IBGW_A_BUCKET, count) ||
		    (i && ibgw_nl_put_u64(message, IBGW_A_BOUND_NS, ibgw_timing_bound(i - 1))))
			return -EMSGSIZE;
	}
	return ibgw_nl_put_direction(message, *to_ib) ||
	       ibgw_nl_put_u64(message, IBGW_A_PACKETS, total) ||
	       ibgw_nl_put_u64(message, IBGW_A_SUM_NS, ibgw_stats_sum(&times->sum_ns));
}

int ibgw_nl_latency_get_dumpit(struct sk_buff *message, struct netlink_callback *cb)
{
	return ibgw_nl_dump(message, cb, ibgw_nl_latency_find, ibgw_nl_latency_fill);
}
