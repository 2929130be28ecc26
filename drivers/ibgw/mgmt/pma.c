// SPDX-License-Identifier: GPL-2.0-or-later
/* The performance management agent, which perfquery and sysfs read. */
#include "pma.h"

#include <rdma/ib_pma.h>

#include "agent.h"

#define RESPONSE_TIME	18
#define NIBBLE_MAX	15

#define XMIT_PACKETS	(BIT(IBGW_PORT_XMIT_UNICAST) | BIT(IBGW_PORT_XMIT_MULTICAST))
#define RCV_PACKETS	(BIT(IBGW_PORT_RCV_UNICAST) | BIT(IBGW_PORT_RCV_MULTICAST))

/* Which of our counters each CounterSelect bit clears. */
static const u16 cleared_by[16] = {
	[2] = BIT(IBGW_PORT_LINK_DOWNED),
	[3] = BIT(IBGW_PORT_RCV_ERRORS),
	[5] = BIT(IBGW_PORT_RELAY_ERRORS),
	[6] = BIT(IBGW_PORT_XMIT_DISCARDS),
	[7] = BIT(IBGW_PORT_XMIT_CONSTRAINTS),
	[8] = BIT(IBGW_PORT_RCV_CONSTRAINTS),
	[10] = BIT(IBGW_PORT_OVERRUNS),
	[11] = BIT(IBGW_PORT_VL15_DROPPED),
	[12] = BIT(IBGW_PORT_XMIT_BYTES),
	[13] = BIT(IBGW_PORT_RCV_BYTES),
	[14] = XMIT_PACKETS,
	[15] = RCV_PACKETS,
};

static const u16 cleared_by_extended[16] = {
	BIT(IBGW_PORT_XMIT_BYTES), BIT(IBGW_PORT_RCV_BYTES), XMIT_PACKETS, RCV_PACKETS,
	BIT(IBGW_PORT_XMIT_UNICAST), BIT(IBGW_PORT_RCV_UNICAST),
	BIT(IBGW_PORT_XMIT_MULTICAST), BIT(IBGW_PORT_RCV_MULTICAST),
};

static void ibgw_pma_clear_counters(struct ibgw_port *port, unsigned long select, const u16 *table)
{
	unsigned long counters = 0;
	unsigned int bit;

	for_each_set_bit(bit, &select, ARRAY_SIZE(cleared_by))
		counters |= table[bit];
	for_each_set_bit(bit, &counters, IBGW_PORT_COUNTERS)
		atomic64_sub(ibgw_port_counter(port, bit), &port->counters[bit]);
}

static void ibgw_pma_get_extended(const u64 *count, struct ib_pma_portcounters_ext *out)
{
	out->port_xmit_data = cpu_to_be64(count[IBGW_PORT_XMIT_BYTES] / 4);
	out->port_rcv_data = cpu_to_be64(count[IBGW_PORT_RCV_BYTES] / 4);
	out->port_xmit_packets = cpu_to_be64(count[IBGW_PORT_XMIT_UNICAST] +
					     count[IBGW_PORT_XMIT_MULTICAST]);
	out->port_rcv_packets = cpu_to_be64(count[IBGW_PORT_RCV_UNICAST] +
					    count[IBGW_PORT_RCV_MULTICAST]);
	out->port_unicast_xmit_packets = cpu_to_be64(count[IBGW_PORT_XMIT_UNICAST]);
	out->port_unicast_rcv_packets = cpu_to_be64(count[IBGW_PORT_RCV_UNICAST]);
	out->port_multicast_xmit_packets = cpu_to_be64(count[IBGW_PORT_XMIT_MULTICAST]);
	out->port_multicast_rcv_packets = cpu_to_be64(count[IBGW_PORT_RCV_MULTICAST]);
}

/* The narrow counters stick at their largest value. */
static __be16 ibgw_pma_saturate16(u64 value)
{
	return cpu_to_be16(min_t(u64, value, U16_MAX));
}

static __be32 ibgw_pma_saturate32(__be64 value)
{
	return cpu_to_be32(min_t(u64, be64_to_cpu(value), U32_MAX));
}

static void ibgw_pma_get_basic(const u64 *count, struct ib_pma_portcounters *out)
{
	struct ib_pma_portcounters_ext wide;

	ibgw_pma_get_extended(count, &wide);
	out->link_downed_counter = min_t(u64, count[IBGW_PORT_LINK_DOWNED], U8_MAX);
	out->port_rcv_errors = ibgw_pma_saturate16(count[IBGW_PORT_RCV_ERRORS]);
	out->port_rcv_switch_relay_errors = ibgw_pma_saturate16(count[IBGW_PORT_RELAY_ERRORS]);
	out->port_xmit_discards = ibgw_pma_saturate16(count[IBGW_PORT_XMIT_DISCARDS]);
	out->port_xmit_constraint_errors = min_t(u64, count[IBGW_PORT_XMIT_CONSTRAINTS], U8_MAX);
	out->port_rcv_constraint_errors = min_t(u64, count[IBGW_PORT_RCV_CONSTRAINTS], U8_MAX);
	out->link_overrun_errors = min_t(u64, count[IBGW_PORT_OVERRUNS], NIBBLE_MAX);
	out->vl15_dropped = ibgw_pma_saturate16(count[IBGW_PORT_VL15_DROPPED]);
	out->port_xmit_data = ibgw_pma_saturate32(wide.port_xmit_data);
	out->port_rcv_data = ibgw_pma_saturate32(wide.port_rcv_data);
	out->port_xmit_packets = ibgw_pma_saturate32(wide.port_xmit_packets);
	out->port_rcv_packets = ibgw_pma_saturate32(wide.port_rcv_packets);
}

/* Both attributes start with the same selectors. */
static u16 ibgw_pma_port_counters(struct ibgw_port *arrival, struct ib_pma_mad *mad, bool extended)
{
	struct ib_pma_portcounters *select = (struct ib_pma_portcounters *)mad->data;
	const size_t selectors_len = offsetofend(struct ib_pma_portcounters, counter_select);
	struct ibgw_port *port = ibgw_node_port(arrival->node, select->port_select);
	u64 count[IBGW_PORT_COUNTERS];
	int i;

	if (!port && !select->port_select)
		port = arrival;
	if (!port)
		return IBGW_MAD_BAD_VALUE;
	if (mad->mad_hdr.method == IB_MGMT_METHOD_SET)
		ibgw_pma_clear_counters(port, be16_to_cpu(select->counter_select),
					extended ? cleared_by_extended : cleared_by);

	for (i = 0; i < IBGW_PORT_COUNTERS; i++)
		count[i] = ibgw_port_counter(port, i);
	memset(mad->data + selectors_len, 0, sizeof(mad->data) - selectors_len);
	if (extended)
		ibgw_pma_get_extended(count, (struct ib_pma_portcounters_ext *)mad->data);
	else
		ibgw_pma_get_basic(count, select);
	return 0;
}

static u16 ibgw_pma_class_port_info(struct ib_pma_mad *mad)
{
	struct ib_class_port_info info = {
		.base_version = IB_MGMT_BASE_VERSION,
		.class_version = 1,
		.capability_mask = IB_PMA_CLASS_CAP_EXT_WIDTH,
	};

	if (mad->mad_hdr.method == IB_MGMT_METHOD_SET)
		return IBGW_MAD_UNSUPPORTED;
	ib_set_cpi_resp_time(&info, RESPONSE_TIME);
	memcpy_and_pad(mad->data, sizeof(mad->data), &info, sizeof(info), 0);
	return 0;
}

u16 ibgw_pma_request(struct ibgw_port *port, struct ib_mad *request)
{
	struct ib_pma_mad *mad = (struct ib_pma_mad *)request;

	switch (mad->mad_hdr.attr_id) {
	case IB_PMA_CLASS_PORT_INFO:
		return ibgw_pma_class_port_info(mad);
	case IB_PMA_PORT_COUNTERS:
		return ibgw_pma_port_counters(port, mad, false);
	case IB_PMA_PORT_COUNTERS_EXT:
		return ibgw_pma_port_counters(port, mad, true);
	default:
		return IBGW_MAD_UNSUPPORTED;
	}
}
