// SPDX-License-Identifier: GPL-2.0-or-later
/* The attributes of quality of service: which VL each SL takes, and how the VLs share a link. */
#include "vl.h"

#include "agent.h"

#define MAP_OUT_PORT		0x000000ff
#define MAP_IN_PORT		0x0000ff00
#define ARBITRATION_PORT	0x0000ffff
#define ARBITRATION_BLOCK	0xffff0000
#define BLOCK_LOW		1
#define BLOCK_HIGH		3
#define ENTRY_VL		0x0f

/**
 * ibgw_node_init_sl_maps() - Give a node SL-to-VL tables, with the default mapping
 * @node: a node that has links
 * @maps: one for each pair of a switch's ports, port 0 included, or one for a CA
 *
 * Context: Before @node is in use.
 */
void ibgw_node_init_sl_maps(struct ibgw_node *node, struct ibgw_sl_map *maps)
{
	unsigned int i, sl, count = node->forwarding ? node->last_port + 1 : 1;

	for (i = 0; i < count * count; i++)
		for (sl = 0; sl < IBGW_SLS; sl++)
			maps[i].vls[sl] = sl % IBGW_DATA_VLS;
	node->sl_maps = maps;
	node->capabilities |= IB_PORT_SL_MAP_SUP;
}

u16 ibgw_sma_sl_map(struct ibgw_node *node, struct ib_smp *smp)
{
	u32 modifier = node->forwarding ? be32_to_cpu(smp->attr_mod) : 0;
	u8 in = FIELD_GET(MAP_IN_PORT, modifier), out = FIELD_GET(MAP_OUT_PORT, modifier);
	struct ibgw_sl_map *map, old;
	int i;

	if (!node->sl_maps)
		return IBGW_MAD_UNSUPPORTED;
	if (modifier & ~(MAP_IN_PORT | MAP_OUT_PORT) || max(in, out) > node->last_port)
		return IBGW_MAD_BAD_VALUE;

	map = ibgw_node_sl_map(node, in, out);
	old = *map;
	for (i = 0; i < IBGW_SLS; i += 2) {
		if (smp->method == IB_MGMT_METHOD_SET) {
			WRITE_ONCE(map->vls[i], smp->data[i / 2] >> 4);
			WRITE_ONCE(map->vls[i + 1], smp->data[i / 2] & ENTRY_VL);
		}
		smp->data[i / 2] = map->vls[i] << 4 | map->vls[i + 1];
	}
	/* Only a link has VLs. */
	if (memcmp(map, &old, sizeof(old)) && rcu_access_pointer(node->ports[out].link))
		ibgw_port_changed(&node->ports[out]);
	return 0;
}

u16 ibgw_sma_arbitration(struct ibgw_port *arrival, struct ib_smp *smp)
{
	u32 modifier = be32_to_cpu(smp->attr_mod), block = FIELD_GET(ARBITRATION_BLOCK, modifier);
	struct ibgw_node *node = arrival->node;
	struct ibgw_port *port = arrival;
	struct ibgw_vl_weight *table;

	if (node->forwarding)
		port = ibgw_node_port(node, FIELD_GET(ARBITRATION_PORT, modifier));
	if (!port || !port->arbitration || (block != BLOCK_LOW && block != BLOCK_HIGH))
		return IBGW_MAD_BAD_VALUE;

	table = block == BLOCK_LOW ? port->arbitration->low : port->arbitration->high;
	if (smp->method == IB_MGMT_METHOD_SET) {
		memcpy(table, smp->data, sizeof(port->arbitration->low));
		node->ops->reschedule(port);
	}
	memcpy_and_pad(smp->data, sizeof(smp->data), table, sizeof(port->arbitration->low), 0);
	return 0;
}

/* A VL's entries add up: the shares are the table's, but not the order within a round. */
static bool ibgw_arbitration_read_table(const struct ibgw_vl_weight *table,
					struct ibgw_classes *classes)
{
	bool any = false;
	int i;

	for (i = 0; i < IBGW_ARBITRATION_ENTRIES; i++) {
		u8 vl = table[i].vl & ENTRY_VL;

		if (vl >= IBGW_DATA_VLS || !table[i].weight)
			continue;
		classes->members[vl] = BIT(vl);
		classes->weights[vl] += table[i].weight;
		any = true;
	}
	return any;
}

/**
 * ibgw_port_apply_arbitration() - Schedule a link's VLs by its port's VL arbitration tables
 * @port: a port that has such tables
 * @link: the link at @port
 * @fallback: the weights to use while the tables give no VL a weight
 *
 * Context: Serialised by the node's owner.
 */
void ibgw_port_apply_arbitration(const struct ibgw_port *port, struct ibgw_link *link,
				 const struct ibgw_classes *fallback)
{
	struct ibgw_schedule schedule = { .high_limit = port->arbitration->high_limit };
	bool high = ibgw_arbitration_read_table(port->arbitration->high, &schedule.high);

	memcpy(schedule.low.members, ibgw_equal_classes.members, sizeof(schedule.low.members));
	if (!ibgw_arbitration_read_table(port->arbitration->low, &schedule.low) && !high)
		schedule.low = *fallback;
	ibgw_link_set_schedule(link, &schedule);
}
