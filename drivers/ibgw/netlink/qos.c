// SPDX-License-Identifier: GPL-2.0-or-later
/* The settings of quality of service that dcbnl has no place for, and the priorities' counters. */
#include "family_gen.h"
#include "message.h"

static int ibgw_nl_qos_set(struct ibgw_gateway *gw, struct genl_info *info)
{
	struct ibgw_qos_settings settings = gw->qos.settings;

	if (info->attrs[IBGW_A_TRUST])
		settings.trust_pcp = nla_get_u32(info->attrs[IBGW_A_TRUST]) == IBGW_TRUST_PCP;
	ibgw_nl_take_u32(info, IBGW_A_STORM_MS, &settings.storm_ms);
	ibgw_nl_take_u32(info, IBGW_A_STALL_MS, &settings.stall_ms);
	return ibgw_qos_apply(&gw->qos, &settings, info->extack);
}

int ibgw_nl_qos_set_doit(struct sk_buff *request, struct genl_info *info)
{
	return ibgw_nl_handle(info, ibgw_nl_qos_set);
}

static int ibgw_nl_qos_fill(struct sk_buff *message, struct ibgw_gateway *gw, const void *unused)
{
	const struct ibgw_qos_settings *settings = &gw->qos.settings;

	return nla_put_u32(message, IBGW_A_TRUST,
			   settings->trust_pcp ? IBGW_TRUST_PCP : IBGW_TRUST_DSCP) ||
	       nla_put_u32(message, IBGW_A_STORM_MS, settings->storm_ms) ||
	       nla_put_u32(message, IBGW_A_STALL_MS, settings->stall_ms);
}

static int ibgw_nl_qos_get(struct ibgw_gateway *gw, struct genl_info *info)
{
	return ibgw_nl_reply(info, ibgw_nl_qos_fill, gw, NULL);
}

int ibgw_nl_qos_get_doit(struct sk_buff *request, struct genl_info *info)
{
	return ibgw_nl_handle(info, ibgw_nl_qos_get);
}

static int ibgw_nl_priority_set(struct ibgw_gateway *gw, struct genl_info *info)
{
	struct ibgw_qos_settings settings = gw->qos.settings;
	struct ibgw_priority_settings *priority;
	struct nlattr **attrs = info->attrs;

	if (!attrs[IBGW_A_PRIORITY]) {
		GENL_SET_ERR_MSG(info, "the request names no priority");
		return -EINVAL;
	}
	priority = &settings.priorities[nla_get_u32(attrs[IBGW_A_PRIORITY])];
	if (attrs[IBGW_A_SL])
		priority->sl = nla_get_u8(attrs[IBGW_A_SL]);
	if (priority->sl >= IBGW_SLS && priority->sl != IBGW_SL_OF_PATH) {
		GENL_SET_ERR_MSG(info, "an SL is at most 15");
		return -ERANGE;
	}
	if (attrs[IBGW_A_ECN_PERCENT])
		priority->ecn_percent = nla_get_u32(attrs[IBGW_A_ECN_PERCENT]);
	ibgw_nl_take_u32(info, IBGW_A_ECN_MIN, &priority->ecn_min);
	ibgw_nl_take_u32(info, IBGW_A_ECN_MAX, &priority->ecn_max);
	ibgw_nl_take_u32(info, IBGW_A_XON, &priority->xon);
	ibgw_nl_take_u32(info, IBGW_A_XOFF, &priority->xoff);
	ibgw_nl_take_u32(info, IBGW_A_HEADROOM, &priority->headroom);
	return ibgw_qos_apply(&gw->qos, &settings, info->extack);
}

int ibgw_nl_priority_set_doit(struct sk_buff *request, struct genl_info *info)
{
	return ibgw_nl_handle(info, ibgw_nl_priority_set);
}

static const void *ibgw_nl_priority_find(struct ibgw_gateway *gw, unsigned long *index)
{
	return *index < IBGW_PRIORITIES ? &gw->qos.settings.priorities[*index] : NULL;
}

static int ibgw_nl_priority_put_limits(struct sk_buff *message,
				       const struct ibgw_thresholds *limits, bool lossless)
{
	return nla_put_u8(message, IBGW_A_PFC, lossless) ||
	       nla_put_u32(message, IBGW_A_ECN_MIN, limits->ecn_min) ||
	       nla_put_u32(message, IBGW_A_ECN_MAX, limits->ecn_max) ||
	       nla_put_u32(message, IBGW_A_ECN_PERCENT, limits->ecn_percent) ||
	       nla_put_u32(message, IBGW_A_XON, limits->xon) ||
	       nla_put_u32(message, IBGW_A_XOFF, limits->xoff) ||
	       nla_put_u32(message, IBGW_A_HEADROOM, lossless ? limits->size - limits->xoff : 0) ||
	       nla_put_u32(message, IBGW_A_SIZE, limits->size);
}

static int ibgw_nl_priority_fill(struct sk_buff *message, struct ibgw_gateway *gw,
				 const void *object)
{
	const struct ibgw_priority_settings *settings = object;
	u8 priority = settings - gw->qos.settings.priorities;
	const struct ibgw_qos_profile *profile = ibgw_qos_profile(&gw->qos);
	int i;

	for (i = 0; i < IBGW_PRIO_COUNTERS; i++)
		if (ibgw_nl_put_counter(message, IBGW_A_COUNTER, ibgw_priority_counter_name(i),
					ibgw_stats_priority(gw->stats, priority, i)))
			return -EMSGSIZE;
	return nla_put_u32(message, IBGW_A_PRIORITY, priority) ||
	       (settings->sl != IBGW_SL_OF_PATH && nla_put_u8(message, IBGW_A_SL, settings->sl)) ||
	       nla_put_u8(message, IBGW_A_DSCP, profile->dscp[priority]) ||
	       ibgw_nl_priority_put_limits(message, &profile->queueing.limits[priority],
					   profile->queueing.lossless & BIT(priority)) ||
	       nla_put_u32(message, IBGW_A_DEPTH_TO_IB, ibgw_qos_depth(&gw->qos, priority, true)) ||
	       nla_put_u32(message, IBGW_A_DEPTH_TO_ETH, ibgw_qos_depth(&gw->qos, priority, false));
}

/* dcbnl's own table goes by ifindex, so an interface in another namespace can empty it. */
static int ibgw_nl_priority_put_entries(struct sk_buff *message,
					const struct ibgw_qos_settings *all, u8 priority)
{
	u64 dscp, dscps = 0;

	for (dscp = 0; dscp < IBGW_DSCPS; dscp++)
		dscps |= all->dscp_entries[dscp] & BIT(priority) ? BIT_ULL(dscp) : 0;
	return nla_put_u64_64bit(message, IBGW_A_DSCPS, dscps, IBGW_A_PAD) ||
	       nla_put_u8(message, IBGW_A_DEFAULT_PRIORITY, all->default_entries >> priority & 1);
}

static int ibgw_nl_priority_fill_as_set(struct sk_buff *message, struct ibgw_gateway *gw,
					const void *object)
{
	const struct ibgw_priority_settings *settings = object;
	u8 priority = settings - gw->qos.settings.priorities;

	return nla_put_u32(message, IBGW_A_PRIORITY, priority) ||
	       (settings->sl != IBGW_SL_OF_PATH && nla_put_u8(message, IBGW_A_SL, settings->sl)) ||
	       nla_put_u32(message, IBGW_A_ECN_MIN, settings->ecn_min) ||
	       nla_put_u32(message, IBGW_A_ECN_MAX, settings->ecn_max) ||
	       nla_put_u32(message, IBGW_A_ECN_PERCENT, settings->ecn_percent) ||
	       nla_put_u32(message, IBGW_A_XON, settings->xon) ||
	       nla_put_u32(message, IBGW_A_XOFF, settings->xoff) ||
	       nla_put_u32(message, IBGW_A_HEADROOM, settings->headroom) ||
	       nla_put_u32(message, IBGW_A_SIZE, gw->qos.settings.buffer_sizes[settings->buffer]) ||
	       ibgw_nl_priority_put_entries(message, &gw->qos.settings, priority);
}

int ibgw_nl_priority_get_dumpit(struct sk_buff *message, struct netlink_callback *cb)
{
	return ibgw_nl_dump(message, cb, ibgw_nl_priority_find,
			    ibgw_nl_as_set(ibgw_dump_attrs(cb)) ? ibgw_nl_priority_fill_as_set :
								  ibgw_nl_priority_fill);
}
