// SPDX-License-Identifier: GPL-2.0-or-later
/* The PortInfo attribute, through which a subnet manager addresses and activates a port. */
#include "port_info.h"

#include "agent.h"
#include "keys.h"

#define HIGH_NIBBLE		0xf0
#define LOW_NIBBLE		0x0f
#define ENFORCEMENT		(IBGW_ENFORCE_INBOUND | IBGW_ENFORCE_OUTBOUND)
#define MKEY_PROTECTION		0xc0
#define LMC			0x07
#define CLIENT_REREGISTER	0x80
#define SUBNET_TIMEOUT		0x1f
#define PORT_NUMBER		0x7fffffff	/* the top bit says that the SM knows fast speeds */

#define WIDTH_4X		2
#define SPEED_QDR		4
#define SPEEDS_TO_QDR		7
#define CAN_HDR_NDR		0x0420
#define CAN_XDR			0x1800
#define XDR_IN_USE		0x52		/* active, supported and enabled */
#define DOWN_MEANS_POLLING	2
#define RESPONSE_TIME 18 /* 4.096 us << 18: a second, as guests can be slow */

/* The kernel's struct lacks the last fields, and has padding in their place. */
union port_info {
	struct ib_port_info base;
	struct {
		u8 base_fields[offsetofend(struct ib_port_info, link_roundtrip_latency)];
		__be16 capabilities2;
		u8 ext_speed_active_supported;
		u8 ext_speed_enabled;
	};
};

static_assert(sizeof(union port_info) == IB_SMP_DATA_SIZE);

static u8 ibgw_nibbles_pack(u8 high, u8 low)
{
	return high << 4 | low;
}

static bool ibgw_port_has_address(const struct ibgw_port *port)
{
	return !port->node->forwarding || !port->number;
}

static void ibgw_port_info_get_address(const struct ibgw_node *node, struct ib_port_info *info)
{
	info->gid_prefix = node->gid_prefix;
	info->lid = cpu_to_be16(node->lid);
	info->sm_lid = cpu_to_be16(node->sm_lid);
	info->cap_mask = cpu_to_be32(node->capabilities);
	info->mkey_lease_period = node->mkey_lease;
	info->mkeyprot_resv_lmc = FIELD_PREP(MKEY_PROTECTION, node->mkey_protection) | node->lmc;
	info->neighbormtu_mastersmsl |= node->sm_sl;
	info->mkey_violations = cpu_to_be16(node->mkey_violations);
	info->pkey_violations = cpu_to_be16(node->pkey_violations);
	info->qkey_violations = cpu_to_be16(node->qkey_violations);
	info->guid_cap = 1;
	info->clientrereg_resv_subnetto = node->subnet_timeout;
	info->resv_resptimevalue = RESPONSE_TIME;
}

/**
 * ibgw_port_capabilities2() - Compute PortInfo's CapabilityMask2
 * @port: a CA's port, or a switch's port 0
 *
 * Context: Serialised by the node's owner.
 * Return: The mask, in host order.
 */
u16 ibgw_port_capabilities2(const struct ibgw_port *port)
{
	return CAN_HDR_NDR | (port->speed == IBGW_LINK_XDR || !port->number ? CAN_XDR : 0);
}

/* One bit for each speed from FDR on. XDR has a later field, and is NDR to those who lack it. */
static void ibgw_port_info_get_speed(const struct ibgw_port *port, union port_info *full)
{
	u8 active = BIT(min_t(u8, port->speed, IBGW_LINK_NDR)), supported = 2 * active - 1;
	bool xdr = port->speed == IBGW_LINK_XDR;

	full->ext_speed_active_supported = ibgw_nibbles_pack(active, supported);
	full->ext_speed_enabled = supported;
	full->base.resv = xdr ? XDR_IN_USE : 0;
	if (ibgw_port_has_address(port))
		full->capabilities2 = cpu_to_be16(ibgw_port_capabilities2(port));
}

static void ibgw_port_info_get(const struct ibgw_port *port, u8 arrival_port, union port_info *full)
{
	struct ib_port_info *info = &full->base;

	memset(full, 0, sizeof(*full));
	info->local_port_num = arrival_port;
	info->link_width_enabled = WIDTH_4X;
	info->link_width_supported = WIDTH_4X;
	info->link_width_active = WIDTH_4X;
	info->linkspeed_portstate = ibgw_nibbles_pack(SPEEDS_TO_QDR, port->state);
	info->portphysstate_linkdown = ibgw_nibbles_pack(ibgw_port_phys_state(port),
							 DOWN_MEANS_POLLING);
	info->linkspeedactive_enabled = ibgw_nibbles_pack(SPEED_QDR, SPEEDS_TO_QDR);
	info->neighbormtu_mastersmsl = ibgw_nibbles_pack(port->neighbor_mtu, 0);
	info->vlcap_inittype = ibgw_nibbles_pack(IBGW_EIGHT_VLS, 0);
	info->inittypereply_mtucap = port->mtu_cap;
	info->vlstallcnt_hoqlife = port->hoq_life;
	info->operationalvl_pei_peo_fpi_fpo = ibgw_nibbles_pack(port->operational_vls,
								port->enforcement);
	info->localphyerrors_overrunerrors = port->thresholds;
	if (port->arbitration) {
		info->vl_high_limit = port->arbitration->high_limit;
		info->vl_arb_high_cap = IBGW_ARBITRATION_ENTRIES;
		info->vl_arb_low_cap = IBGW_ARBITRATION_ENTRIES;
	}
	ibgw_port_info_get_speed(port, full);
	if (ibgw_port_has_address(port))
		ibgw_port_info_get_address(port->node, info);
}

static bool ibgw_port_info_state_allowed(const struct ibgw_port *port, u8 state, u8 phys_state)
{
	if (phys_state && phys_state != IB_PORT_PHYS_STATE_POLLING &&
	    phys_state != IB_PORT_PHYS_STATE_DISABLED)
		return false;
	if (state == IB_PORT_NOP || state == IB_PORT_DOWN)
		return true;
	/* Staying put is allowed, because the reply to a Set may have been lost. */
	return !phys_state && (state == IB_PORT_ARMED || state == IB_PORT_ACTIVE) &&
	       (state == port->state || state == port->state + 1);
}

static bool ibgw_port_info_set_allowed(const struct ibgw_port *port,
				       const struct ib_port_info *info)
{
	if (ibgw_port_has_address(port) && (be16_to_cpu(info->lid) >= IBGW_LID_MULTICAST ||
					    be16_to_cpu(info->sm_lid) >= IBGW_LID_MULTICAST))
		return false;
	if (!port->number)
		return true;
	return FIELD_GET(HIGH_NIBBLE, info->neighbormtu_mastersmsl) <= port->mtu_cap &&
	       FIELD_GET(HIGH_NIBBLE, info->operationalvl_pei_peo_fpi_fpo) <= IBGW_EIGHT_VLS &&
	       ibgw_port_info_state_allowed(port, info->linkspeed_portstate & LOW_NIBBLE,
					    FIELD_GET(HIGH_NIBBLE, info->portphysstate_linkdown));
}

static void ibgw_port_info_set_address(struct ibgw_node *node, const struct ib_port_info *info)
{
	u16 lid = be16_to_cpu(info->lid), sm_lid = be16_to_cpu(info->sm_lid);
	u8 sm_sl = info->neighbormtu_mastersmsl & LOW_NIBBLE;
	u8 lmc = info->mkeyprot_resv_lmc & LMC, old_lmc = node->lmc;
	u16 old_lid = node->lid;
	bool new_gid = node->gid_prefix != info->gid_prefix;
	bool new_lid = node->lid != lid || node->lmc != lmc;
	bool new_sm = node->sm_lid != sm_lid || node->sm_sl != sm_sl;

	node->mkey = info->mkey;
	node->mkey_lease = info->mkey_lease_period;
	node->mkey_protection = FIELD_GET(MKEY_PROTECTION, info->mkeyprot_resv_lmc);
	node->subnet_timeout = info->clientrereg_resv_subnetto & SUBNET_TIMEOUT;
	if (!info->mkey_violations)
		node->mkey_violations = 0;
	if (!info->pkey_violations)
		node->pkey_violations = 0;
	if (!info->qkey_violations)
		node->qkey_violations = 0;
	WRITE_ONCE(node->gid_prefix, info->gid_prefix);
	WRITE_ONCE(node->lid, lid);
	WRITE_ONCE(node->lmc, lmc);
	node->sm_lid = sm_lid;
	node->sm_sl = sm_sl;

	if (new_lid)
		ibgw_node_lids_changed(node, old_lid, old_lmc);
	if (new_gid)
		node->ops->event(node, IB_EVENT_GID_CHANGE);
	if (new_lid)
		node->ops->event(node, IB_EVENT_LID_CHANGE);
	if (new_sm)
		node->ops->event(node, IB_EVENT_SM_CHANGE);
	if (info->clientrereg_resv_subnetto & CLIENT_REREGISTER)
		node->ops->event(node, IB_EVENT_CLIENT_REREGISTER);
}

static void ibgw_port_info_set_port(struct ibgw_port *port, const struct ib_port_info *info)
{
	u8 phys_state = FIELD_GET(HIGH_NIBBLE, info->portphysstate_linkdown);
	u8 mtu = FIELD_GET(HIGH_NIBBLE, info->neighbormtu_mastersmsl);
	u8 vls = FIELD_GET(HIGH_NIBBLE, info->operationalvl_pei_peo_fpi_fpo);
	u8 old_vls = port->operational_vls, old_enforcement = port->enforcement;
	u8 state = info->linkspeed_portstate & LOW_NIBBLE;

	if (mtu)
		port->neighbor_mtu = mtu;
	if (vls)
		WRITE_ONCE(port->operational_vls, vls);
	if (port->arbitration && port->arbitration->high_limit != info->vl_high_limit) {
		port->arbitration->high_limit = info->vl_high_limit;
		port->node->ops->reschedule(port);
	}
	if (port->node->forwarding)
		WRITE_ONCE(port->enforcement, info->operationalvl_pei_peo_fpi_fpo & ENFORCEMENT);
	if (port->operational_vls != old_vls || port->enforcement != old_enforcement)
		ibgw_port_reconfigured(port);
	port->hoq_life = info->vlstallcnt_hoqlife;
	port->thresholds = info->localphyerrors_overrunerrors;

	if (phys_state)
		port->disabled = phys_state == IB_PORT_PHYS_STATE_DISABLED;
	if (phys_state || state == IB_PORT_DOWN)
		port->node->ops->retrain(port);
	else if (state != IB_PORT_NOP)
		ibgw_port_set_state(port, state);
}

u16 ibgw_sma_port_info(struct ibgw_port *arrival, struct ib_smp *smp)
{
	u32 number = be32_to_cpu(smp->attr_mod) & PORT_NUMBER;
	struct ibgw_node *node = arrival->node;
	struct ibgw_port *port;
	union port_info info;
	u16 status = 0;

	port = number || node->forwarding ? ibgw_node_port(node, number) : arrival;
	if (!port)
		return IBGW_MAD_BAD_VALUE;

	memcpy(&info, smp->data, sizeof(info));
	if (smp->method == IB_MGMT_METHOD_SET) {
		if (!ibgw_port_info_set_allowed(port, &info.base))
			status = IBGW_MAD_BAD_VALUE;
		if (!status && ibgw_port_has_address(port))
			ibgw_port_info_set_address(node, &info.base);
		if (!status && port->number)
			ibgw_port_info_set_port(port, &info.base);
	}
	ibgw_port_info_get(port, arrival->number, &info);
	/* A Set has passed the check, with the key that it may just have replaced. */
	if (ibgw_port_has_address(port))
		info.base.mkey = smp->method == IB_MGMT_METHOD_SET ? node->mkey :
								     ibgw_mkey_read(node, smp);
	memcpy(smp->data, &info, sizeof(info));
	return status;
}
