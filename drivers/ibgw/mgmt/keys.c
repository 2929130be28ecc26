// SPDX-License-Identifier: GPL-2.0-or-later
/* M_Key, the partitions at a switch's ports, and the traps that report a violation of any key. */
#include "keys.h"

#include "agent.h"

#define TRAP_BAD_MKEY		256
#define TRAP_BAD_PKEY		257
#define TRAP_BAD_QKEY		258
#define TRAP_SWITCH_BAD_PKEY	259
#define SL_SHIFT		28

/* Which fields of trap 259 hold something: both LIDs, the key, the SL and the destination QP. */
#define BAD_PKEY_VALID		0x2f

enum mkey_protection {
	MKEY_READABLE,
	MKEY_HIDDEN,
	MKEY_GUARDS_READING,
};

struct bad_mkey {
	__be16 reserved;
	__be16 lid;
	__be16 directed_slid;
	u8 method;
	u8 reserved2;
	__be16 attribute;
	__be32 modifier;
	__be64 mkey;
} __packed;

struct bad_pkey {
	__be16 valid;
	__be16 slid;
	__be16 dlid;
	__be16 pkey;
	__be32 sl_source_qpn;
	__be32 destination_qpn;
	u8 gids[32];
	__be16 switch_lid;
	u8 port;
} __packed;

/* Only one violation waits for its trap. Others are only counted meanwhile. */
static void ibgw_violation_record(struct ibgw_node *node, u16 trap, const void *details, size_t len)
{
	struct ibgw_violation *violation = &node->violation;

	if (test_and_set_bit_lock(0, &violation->taken))
		return;
	memcpy_and_pad(violation->details, sizeof(violation->details), details, len, 0);
	/* Pairs with ibgw_violation_build_trap(). */
	smp_store_release(&violation->trap, trap);
}

/**
 * ibgw_violation_build_trap() - Build the trap for a key violation, if one is due
 * @node: the node that saw the violation
 *
 * A trap is due if a violation is recorded and the node's last trap was long enough ago. It is sent
 * only once.
 *
 * Context: Serialised by the node's owner.
 * Return: The packet to send, or NULL.
 */
struct sk_buff *ibgw_violation_build_trap(struct ibgw_node *node)
{
	struct ibgw_violation *violation = &node->violation;
	/* Pairs with ibgw_violation_record(). */
	u16 trap = smp_load_acquire(&violation->trap);
	struct sk_buff *skb;

	if (!trap || !ibgw_trap_allowed(node))
		return NULL;
	skb = ibgw_trap_build_security(node, trap, violation);
	node->last_trap = jiffies;
	WRITE_ONCE(violation->trap, 0);
	clear_bit_unlock(0, &violation->taken);
	return skb;
}

static void ibgw_violation_record_packet(struct ibgw_node *node, u16 trap, u32 key,
					 const struct ibgw_packet *pkt)
{
	const struct ibgw_lrh *lrh = ibgw_packet_lrh(pkt);
	const struct ipv6hdr *grh = ibgw_packet_grh(pkt);
	u32 source_qpn = pkt->flags & IBGW_OP_DETH ? ibgw_deth_source(ibgw_packet_extension(pkt)) :
						     0;
	typeof_member(struct ib_mad_notice_attr, details.ntc_257_258) details = {
		.lid1 = lrh->slid,
		.lid2 = lrh->dlid,
		.key = cpu_to_be32(key),
		.sl_qp1 = cpu_to_be32((u32)ibgw_lrh_sl(lrh) << SL_SHIFT | source_qpn),
		.qp2 = cpu_to_be32(ibgw_bth_qpn(pkt->bth)),
	};

	if (grh) {
		memcpy(&details.gid1, &grh->saddr, sizeof(details.gid1));
		memcpy(&details.gid2, &grh->daddr, sizeof(details.gid2));
	}
	ibgw_violation_record(node, trap, &details, sizeof(details));
}

/**
 * ibgw_node_bad_pkey() - Count a P_Key violation at a CA, and record it for trap 257
 * @node: the CA
 * @pkt: the packet that it drops
 *
 * Context: Serialised by the node's owner.
 */
void ibgw_node_bad_pkey(struct ibgw_node *node, const struct ibgw_packet *pkt)
{
	node->pkey_violations += node->pkey_violations != U16_MAX;
	ibgw_violation_record_packet(node, TRAP_BAD_PKEY, be16_to_cpu(pkt->bth->pkey), pkt);
}

/**
 * ibgw_node_bad_qkey() - Count a Q_Key violation at a CA, and record it for trap 258
 * @node: the CA
 * @pkt: the packet that it drops, which has a DETH
 *
 * Context: Serialised by the node's owner.
 */
void ibgw_node_bad_qkey(struct ibgw_node *node, const struct ibgw_packet *pkt)
{
	const struct ibgw_deth *deth = ibgw_packet_extension(pkt);

	node->qkey_violations += node->qkey_violations != U16_MAX;
	ibgw_violation_record_packet(node, TRAP_BAD_QKEY, be32_to_cpu(deth->qkey), pkt);
}

/* Inbound, the table is the sender's, and limits its membership. Outbound, the receiver's. */
static bool ibgw_pkey_entry_allows(u16 entry, u16 pkey, u8 direction)
{
	if (direction == IBGW_ENFORCE_OUTBOUND)
		return ibgw_pkey_match(entry, pkey);
	return ibgw_pkey_match(entry, pkey ^ IBGW_PKEY_FULL);
}

/**
 * ibgw_port_has_pkey() - Check a P_Key against a switch port's table, without side effects
 * @port: the port, whose enforcement bits are ignored
 * @pkey: the packet's key
 * @direction: IBGW_ENFORCE_INBOUND or IBGW_ENFORCE_OUTBOUND
 *
 * Context: Any.
 * Return: true if an entry allows @pkey.
 */
bool ibgw_port_has_pkey(const struct ibgw_port *port, u16 pkey, u8 direction)
{
	int i;

	for (i = 0; i < IBGW_PKEYS; i++)
		if (ibgw_pkey_entry_allows(READ_ONCE(port->pkeys[i]), pkey, direction))
			return true;
	return false;
}

/* The slow part of ibgw_port_admits(). */
bool ibgw_port_enforce(struct ibgw_port *port, struct ibgw_lrh *lrh, u8 direction)
{
	const struct ibgw_bth *bth = ibgw_lrh_bth(lrh);
	bool inbound = direction == IBGW_ENFORCE_INBOUND;
	struct bad_pkey details;

	if (ibgw_lrh_vl(lrh) == IBGW_VL15 ||
	    ibgw_port_has_pkey(port, be16_to_cpu(bth->pkey), direction))
		return true;

	atomic64_inc(&port->counters[inbound ? IBGW_PORT_RCV_CONSTRAINTS :
					       IBGW_PORT_XMIT_CONSTRAINTS]);
	details = (struct bad_pkey) {
		.valid = cpu_to_be16(BAD_PKEY_VALID),
		.slid = lrh->slid,
		.dlid = lrh->dlid,
		.pkey = bth->pkey,
		.sl_source_qpn = cpu_to_be32((u32)ibgw_lrh_sl(lrh) << SL_SHIFT),
		.destination_qpn = cpu_to_be32(ibgw_bth_qpn(bth)),
		.switch_lid = cpu_to_be16(READ_ONCE(port->node->lid)),
		.port = port->number,
	};
	ibgw_violation_record(port->node, TRAP_SWITCH_BAD_PKEY, &details, sizeof(details));
	return false;
}

static bool ibgw_mkey_matches(const struct ibgw_node *node, const struct ib_smp *smp)
{
	return !node->mkey || smp->mkey == node->mkey;
}

/* What PortInfo tells the sender of @smp. */
__be64 ibgw_mkey_read(const struct ibgw_node *node, const struct ib_smp *smp)
{
	if (ibgw_mkey_matches(node, smp) || node->mkey_protection == MKEY_READABLE)
		return node->mkey;
	return 0;
}

/*
 * A failed check starts the lease. If the key's holder does not show up in that time, it is taken
 * to be dead, and anybody may read the key.
 */
bool ibgw_mkey_admits(struct ibgw_node *node, const struct ib_smp *smp, u16 slid)
{
	bool directed = smp->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
	const struct bad_mkey details = {
		.lid = cpu_to_be16(slid),
		.directed_slid = directed ? smp->dr_slid : 0,
		.method = smp->method,
		.attribute = smp->attr_id,
		.modifier = smp->attr_mod,
		.mkey = smp->mkey,
	};

	if (node->mkey_lease_running && time_after_eq(jiffies, node->mkey_lease_end)) {
		node->mkey_protection = MKEY_READABLE;
		node->mkey_lease_running = false;
	}
	if (ibgw_mkey_matches(node, smp)) {
		node->mkey_lease_running = false;
		return true;
	}
	if (smp->method == IB_MGMT_METHOD_GET && node->mkey_protection < MKEY_GUARDS_READING)
		return true;

	node->mkey_violations += node->mkey_violations != U16_MAX;
	if (node->mkey_lease && !node->mkey_lease_running) {
		node->mkey_lease_running = true;
		node->mkey_lease_end = jiffies + be16_to_cpu(node->mkey_lease) * HZ;
	}
	ibgw_violation_record(node, TRAP_BAD_MKEY, &details, sizeof(details));
	return false;
}
