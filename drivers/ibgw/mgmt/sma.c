// SPDX-License-Identifier: GPL-2.0-or-later
/* The subnet management agent's attributes, apart from PortInfo and those of the VLs. */
#include "sma.h"

#include <linux/slab.h>

#include "agent.h"
#include "port_info.h"
#include "vl.h"

#define UNICAST_BLOCK		64
#define MULTICAST_BLOCK_BITS	0x000001ff
#define MULTICAST_POSITION	0xf0000000
#define PORTS_PER_POSITION	16
#define PKEY_BLOCK_BITS		0x0000ffff
#define PKEY_PORT		0xffff0000
#define SWITCH_LIFE_TIME	0xf8
#define SWITCH_STATE_CHANGED	0x04
#define SWITCH_CAN_ENFORCE	0xc0	/* inbound and outbound */

struct switch_info {
	__be16 unicast_cap;
	__be16 random_cap;
	__be16 multicast_cap;
	__be16 unicast_top;
	u8 default_ports[3];
	u8 life_changed;
	__be16 lids_per_port;
	__be16 enforcement_cap;
	u8 abilities;
} __packed;

static bool ibgw_smp_is_set(const struct ib_smp *smp)
{
	return smp->method == IB_MGMT_METHOD_SET;
}

static u16 ibgw_sma_node_info(struct ibgw_port *port, struct ib_smp *smp)
{
	struct ib_node_info *info = (struct ib_node_info *)smp->data;
	struct ibgw_node *node = port->node;

	node->node_info_queries++;
	node->last_node_info_query = jiffies;
	info->base_version = IB_MGMT_BASE_VERSION;
	info->class_version = 1;
	info->node_type = node->forwarding ? RDMA_NODE_IB_SWITCH : RDMA_NODE_IB_CA;
	info->num_ports = node->last_port;
	info->sys_guid = cpu_to_be64(node->system_guid);
	info->node_guid = cpu_to_be64(node->guid);
	info->port_guid = info->node_guid;
	info->partition_cap = cpu_to_be16(IBGW_PKEYS);
	info->local_port_num = port->number;
	put_unaligned_be24(IBGW_VENDOR_ID, info->vendor_id);
	return 0;
}

static u16 ibgw_sma_guid_info(struct ibgw_node *node, struct ib_smp *smp)
{
	if (smp->attr_mod)
		return IBGW_MAD_BAD_VALUE;
	put_unaligned_be64(node->guid, smp->data);
	return 0;
}

static u16 ibgw_sma_pkey_table(struct ibgw_node *node, struct ib_smp *smp)
{
	u32 modifier = be32_to_cpu(smp->attr_mod);
	u16 number = node->forwarding ? FIELD_GET(PKEY_PORT, modifier) : 0, *pkeys;
	bool changed = false;
	int i;

	if (modifier & PKEY_BLOCK_BITS || number > node->last_port)
		return IBGW_MAD_BAD_VALUE;
	pkeys = number ? node->ports[number].pkeys : node->pkeys;

	for (i = 0; i < IBGW_PKEYS; i++) {
		u8 *entry = smp->data + i * sizeof(__be16);

		if (ibgw_smp_is_set(smp) && pkeys[i] != get_unaligned_be16(entry)) {
			WRITE_ONCE(pkeys[i], get_unaligned_be16(entry));
			changed = true;
		}
		put_unaligned_be16(pkeys[i], entry);
	}
	if (changed && !number)
		node->ops->event(node, IB_EVENT_PKEY_CHANGE);
	if (changed)
		ibgw_port_reconfigured(&node->ports[number]);
	return 0;
}

static u16 ibgw_sma_switch_info(struct ibgw_node *node, struct ib_smp *smp)
{
	struct switch_info *info = (struct switch_info *)smp->data;
	struct ibgw_forwarding *tables = node->forwarding;
	u16 old_top = tables->unicast_top;

	if (ibgw_smp_is_set(smp)) {
		if (be16_to_cpu(info->unicast_top) >= IBGW_UNICAST_LIDS)
			return IBGW_MAD_BAD_VALUE;
		WRITE_ONCE(tables->unicast_top, be16_to_cpu(info->unicast_top));
		if (tables->unicast_top < old_top)
			ibgw_port_changed(&node->ports[0]);
		tables->life_time = FIELD_GET(SWITCH_LIFE_TIME, info->life_changed);
		/* OpenSM clears it long after it has read the ports, and does not look again. */
		if (info->life_changed & SWITCH_STATE_CHANGED && !tables->change_unread)
			tables->port_state_changed = false;
	} else {
		tables->change_unread = false;
	}

	memset(smp->data, 0, sizeof(smp->data));
	/* The smallest table limits the whole subnet, so ours are full size. */
	info->unicast_cap = cpu_to_be16(IBGW_UNICAST_LIDS);
	info->multicast_cap = cpu_to_be16(IBGW_LID_PERMISSIVE - IBGW_LID_MULTICAST);
	info->unicast_top = cpu_to_be16(tables->unicast_top);
	info->enforcement_cap = cpu_to_be16(IBGW_PKEYS);
	info->abilities = SWITCH_CAN_ENFORCE;
	info->life_changed = FIELD_PREP(SWITCH_LIFE_TIME, tables->life_time) |
			     (tables->port_state_changed ? SWITCH_STATE_CHANGED : 0);
	return 0;
}

static u16 ibgw_sma_lft(struct ibgw_node *node, struct ib_smp *smp)
{
	u32 block = be32_to_cpu(smp->attr_mod);
	u8 *entries;
	int i;

	if (block >= IBGW_UNICAST_LIDS / UNICAST_BLOCK)
		return IBGW_MAD_BAD_VALUE;
	entries = &node->forwarding->unicast[block * UNICAST_BLOCK];
	for (i = 0; i < UNICAST_BLOCK; i++) {
		u8 old = entries[i];

		if (ibgw_smp_is_set(smp))
			WRITE_ONCE(entries[i], smp->data[i]);
		/* No packet passed by an empty entry, and a new switch has thousands to fill. */
		if (entries[i] != old && old != IBGW_NO_PORT)
			ibgw_node_lids_changed(node, block * UNICAST_BLOCK + i, 0);
		smp->data[i] = entries[i];
	}
	return 0;
}

/* Sets the ports of @mlid from @first on, as many as a position has. False without memory. */
static bool ibgw_sma_mft_set(struct ibgw_node *node, u16 mlid, u8 first, u16 ports)
{
	unsigned int group = mlid - IBGW_LID_MULTICAST, shift = first % 64;
	struct ibgw_multicast_block **slot =
		&node->forwarding->multicast[group / IBGW_MULTICAST_BLOCK];
	u64 *word;

	ports &= GENMASK(min(node->last_port - first, PORTS_PER_POSITION - 1), 0);
	if (!*slot && ports)
		/* Pairs with ibgw_node_multicast_ports(). */
		smp_store_release(slot, kzalloc(sizeof(**slot), GFP_KERNEL));
	if (!*slot)
		return !ports;
	word = &(*slot)->ports[group % IBGW_MULTICAST_BLOCK][first / 64];
	WRITE_ONCE(*word, (*word & ~((u64)U16_MAX << shift)) | (u64)ports << shift);
	return true;
}

static u16 ibgw_sma_mft(struct ibgw_node *node, struct ib_smp *smp)
{
	u32 modifier = be32_to_cpu(smp->attr_mod);
	u8 first = FIELD_GET(MULTICAST_POSITION, modifier) * PORTS_PER_POSITION;
	u16 mlid = IBGW_LID_MULTICAST + (modifier & MULTICAST_BLOCK_BITS) * IBGW_MULTICAST_BLOCK;
	int i;

	if (first > node->last_port)
		return IBGW_MAD_BAD_VALUE;
	for (i = 0; i < IBGW_MULTICAST_BLOCK; i++, mlid++) {
		u8 *field = smp->data + i * sizeof(__be16);

		if (ibgw_smp_is_set(smp) &&
		    !ibgw_sma_mft_set(node, mlid, first, get_unaligned_be16(field)))
			return IB_MGMT_MAD_STATUS_BUSY;
		put_unaligned_be16(ibgw_node_multicast_ports(node, mlid, round_down(first, 64)) >>
				   first % 64, field);
	}
	return 0;
}

static u16 ibgw_sma_read_only(struct ibgw_port *port, struct ib_smp *smp)
{
	if (ibgw_smp_is_set(smp))
		return IBGW_MAD_UNSUPPORTED;

	switch (smp->attr_id) {
	case IB_SMP_ATTR_NODE_DESC:
		memcpy(smp->data, port->node->description, sizeof(smp->data));
		return 0;
	case IB_SMP_ATTR_NODE_INFO:
		return ibgw_sma_node_info(port, smp);
	case IB_SMP_ATTR_GUID_INFO:
		return ibgw_sma_guid_info(port->node, smp);
	default:
		return IBGW_MAD_UNSUPPORTED;
	}
}

u16 ibgw_sma_request(struct ibgw_port *port, struct ib_smp *smp)
{
	struct ibgw_node *node = port->node;
	struct ibgw_forwarding *tables = node->forwarding;

	if (!ibgw_smp_is_set(smp))
		memset(smp->data, 0, sizeof(smp->data));

	switch (smp->attr_id) {
	case IB_SMP_ATTR_PORT_INFO:
		return ibgw_sma_port_info(port, smp);
	case IB_SMP_ATTR_PKEY_TABLE:
		return ibgw_sma_pkey_table(node, smp);
	case IB_SMP_ATTR_SL_TO_VL_TABLE:
		return ibgw_sma_sl_map(node, smp);
	case IB_SMP_ATTR_VL_ARB_TABLE:
		return ibgw_sma_arbitration(port, smp);
	case IB_SMP_ATTR_SWITCH_INFO:
		return tables ? ibgw_sma_switch_info(node, smp) : IBGW_MAD_UNSUPPORTED;
	case IB_SMP_ATTR_LINEAR_FORWARD_TABLE:
		return tables ? ibgw_sma_lft(node, smp) : IBGW_MAD_UNSUPPORTED;
	case IB_SMP_ATTR_MCAST_FORWARD_TABLE:
		return tables ? ibgw_sma_mft(node, smp) : IBGW_MAD_UNSUPPORTED;
	default:
		return ibgw_sma_read_only(port, smp);
	}
}
