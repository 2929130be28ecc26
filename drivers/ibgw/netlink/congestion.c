// SPDX-License-Identifier: GPL-2.0-or-later
/* The settings of congestion control. */
#include "family_gen.h"
#include "message.h"

static int ibgw_nl_congestion_take_rate(struct genl_info *info, int type, u32 *setting)
{
	u64 bits = info->attrs[type] ? nla_get_u64(info->attrs[type]) : *setting * 1000ULL;

	if (bits && (bits < 1000 || bits > IBGW_MAX_RATE * 1000ULL)) {
		GENL_SET_ERR_MSG(info, "that rate must be from 1 kbit/s to 1600 Gbit/s");
		return -ERANGE;
	}
	*setting = div_u64(bits, 1000);
	return 0;
}

static int ibgw_nl_congestion_set(struct ibgw_gateway *gw, struct genl_info *info)
{
	struct ibgw_qos_settings settings = gw->qos.settings;
	struct ibgw_dcqcn_params *params = &settings.dcqcn;

	if (info->attrs[IBGW_A_ENABLED])
		settings.control_congestion = nla_get_u32(info->attrs[IBGW_A_ENABLED]);
	ibgw_nl_take_u32(info, IBGW_A_INTERVAL_US, &params->interval_us);
	ibgw_nl_take_u32(info, IBGW_A_ALPHA_US, &params->alpha_us);
	ibgw_nl_take_u32(info, IBGW_A_INCREASE_US, &params->increase_us);
	ibgw_nl_take_u32(info, IBGW_A_INCREASE_BYTES, &params->increase_bytes);
	ibgw_nl_take_u32(info, IBGW_A_GAIN, &params->gain);
	ibgw_nl_take_u32(info, IBGW_A_STAGES, &params->stages);
	ibgw_nl_take_u32(info, IBGW_A_MAX_FLOWS, &settings.max_flows);
	ibgw_nl_take_u32(info, IBGW_A_AGE, &settings.flow_age);
	return ibgw_nl_congestion_take_rate(info, IBGW_A_RATE, &params->rate) ?:
	       ibgw_nl_congestion_take_rate(info, IBGW_A_ADDITIVE_STEP, &params->additive_step) ?:
	       ibgw_nl_congestion_take_rate(info, IBGW_A_HYPER_STEP, &params->hyper_step) ?:
	       ibgw_nl_congestion_take_rate(info, IBGW_A_LEAST_RATE, &params->least_rate) ?:
	       ibgw_qos_apply(&gw->qos, &settings, info->extack);
}

int ibgw_nl_congestion_set_doit(struct sk_buff *request, struct genl_info *info)
{
	return ibgw_nl_handle(info, ibgw_nl_congestion_set);
}

static int ibgw_nl_congestion_fill(struct sk_buff *message, struct ibgw_gateway *gw,
				   const void *object)
{
	const struct ibgw_dcqcn_params *params = object;
	const struct ibgw_qos_settings *settings = &gw->qos.settings;

	return nla_put_u32(message, IBGW_A_ENABLED, settings->control_congestion) ||
	       ibgw_nl_put_rate(message, IBGW_A_RATE, params->rate) ||
	       nla_put_u32(message, IBGW_A_INTERVAL_US, params->interval_us) ||
	       nla_put_u32(message, IBGW_A_ALPHA_US, params->alpha_us) ||
	       nla_put_u32(message, IBGW_A_INCREASE_US, params->increase_us) ||
	       nla_put_u32(message, IBGW_A_INCREASE_BYTES, params->increase_bytes) ||
	       ibgw_nl_put_rate(message, IBGW_A_ADDITIVE_STEP, params->additive_step) ||
	       ibgw_nl_put_rate(message, IBGW_A_HYPER_STEP, params->hyper_step) ||
	       ibgw_nl_put_rate(message, IBGW_A_LEAST_RATE, params->least_rate) ||
	       nla_put_u32(message, IBGW_A_GAIN, params->gain) ||
	       nla_put_u32(message, IBGW_A_STAGES, params->stages) ||
	       nla_put_u32(message, IBGW_A_FLOWS, READ_ONCE(gw->qp_pairs.count)) ||
	       nla_put_u32(message, IBGW_A_MAX_FLOWS, settings->max_flows) ||
	       nla_put_u32(message, IBGW_A_AGE, settings->flow_age);
}

static int ibgw_nl_congestion_get(struct ibgw_gateway *gw, struct genl_info *info)
{
	return ibgw_nl_reply(info, ibgw_nl_congestion_fill, gw,
			     ibgw_nl_as_set(info->attrs) ? &gw->qos.settings.dcqcn :
							   &ibgw_qos_profile(&gw->qos)->dcqcn);
}

int ibgw_nl_congestion_get_doit(struct sk_buff *request, struct genl_info *info)
{
	return ibgw_nl_handle(info, ibgw_nl_congestion_get);
}
