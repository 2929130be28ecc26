// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Which UD QPs receive which multicast groups. A change takes the lock of the QP's engine, and
 * then the HCA's.
 */
#include <linux/jhash.h>

#include "hca/core/quota.h"
#include "multicast.h"
#include "packets.h"
#include "wire/headers.h"

struct attachment {
	struct hlist_node node;
	struct in6_addr mgid;
	struct ibgw_engine *engine;	/* the QP's: only its lock keeps the QP from going */
	struct ibgw_qp *qp;
	struct rcu_head rcu;
	/* ib_core keeps the QP until each attach has had its detach, and MLIDs may differ. */
	unsigned int count;
};

/* Seeded, so that a process cannot put all of its groups in the chain of another's. */
static u32 ibgw_mcast_hash(const struct ibgw_hca *hca, const struct in6_addr *mgid)
{
	return jhash(mgid, sizeof(*mgid), hca->attachment_seed);
}

static struct attachment *ibgw_mcast_find(struct ibgw_qp *qp, const struct in6_addr *mgid)
{
	struct ibgw_hca *hca = to_hca(qp->ib.device);
	struct attachment *entry;

	lockdep_assert_held(&hca->lock);
	hash_for_each_possible(hca->attachments, entry, node, ibgw_mcast_hash(hca, mgid))
		if (entry->qp == qp && ipv6_addr_equal(&entry->mgid, mgid))
			return entry;
	return NULL;
}

static void ibgw_mcast_remove(struct attachment *entry)
{
	hash_del_rcu(&entry->node);
	entry->qp->attachments--;
	ibgw_hca_quota_uncharge(entry->qp->ib.device, IBGW_OBJECT_ATTACHMENT);
	kfree_rcu(entry, rcu);
}

static int ibgw_mcast_attach(struct ib_qp *ibqp, union ib_gid *gid, u16 mlid)
{
	struct attachment *entry = kzalloc(sizeof(*entry), GFP_KERNEL_ACCOUNT);
	struct ibgw_engine *engine = to_qp(ibqp)->engine;
	struct ibgw_hca *hca = engine->hca;
	struct attachment *earlier;
	int err = 0;

	if (!entry)
		return -ENOMEM;
	memcpy(&entry->mgid, gid, sizeof(entry->mgid));
	entry->qp = to_qp(ibqp);
	entry->engine = engine;
	entry->count = 1;

	spin_lock_bh(&engine->lock);
	spin_lock(&hca->lock);
	earlier = ibgw_mcast_find(entry->qp, &entry->mgid);
	if (earlier) {
		earlier->count++;
	} else {
		err = ibgw_hca_quota_charge(ibqp->device, IBGW_OBJECT_ATTACHMENT);
		if (!err) {
			hash_add_rcu(hca->attachments, &entry->node,
				     ibgw_mcast_hash(hca, &entry->mgid));
			entry->qp->attachments++;
			entry = NULL;
		}
	}
	spin_unlock(&hca->lock);
	spin_unlock_bh(&engine->lock);
	kfree(entry);
	return err;
}

static int ibgw_mcast_detach(struct ib_qp *ibqp, union ib_gid *gid, u16 mlid)
{
	struct ibgw_engine *engine = to_qp(ibqp)->engine;
	struct ibgw_hca *hca = engine->hca;
	struct attachment *entry;
	struct in6_addr mgid;
	int err = -EINVAL;

	memcpy(&mgid, gid, sizeof(mgid));
	spin_lock_bh(&engine->lock);
	spin_lock(&hca->lock);
	entry = ibgw_mcast_find(to_qp(ibqp), &mgid);
	if (entry) {
		if (!--entry->count)
			ibgw_mcast_remove(entry);
		err = 0;
	}
	spin_unlock(&hca->lock);
	spin_unlock_bh(&engine->lock);
	return err;
}

void ibgw_mcast_detach_all(struct ibgw_qp *qp)
{
	struct ibgw_hca *hca = qp->engine->hca;
	struct attachment *entry;
	struct hlist_node *next;
	int bucket;

	lockdep_assert_held(&qp->engine->lock);
	if (!qp->attachments)
		return;
	spin_lock(&hca->lock);
	hash_for_each_safe(hca->attachments, bucket, next, entry, node)
		if (entry->qp == qp)
			ibgw_mcast_remove(entry);
	spin_unlock(&hca->lock);
}

/* A bit for each engine that has a QP in the group. */
unsigned long ibgw_mcast_engines(struct ibgw_hca *hca, const struct in6_addr *mgid)
{
	struct attachment *entry;
	unsigned long engines = 0;

	rcu_read_lock();
	hash_for_each_possible_rcu(hca->attachments, entry, node, ibgw_mcast_hash(hca, mgid))
		if (ipv6_addr_equal(&entry->mgid, mgid))
			engines |= BIT(entry->engine->index);
	rcu_read_unlock();
	return engines;
}

/* For this engine's QPs. Under RCU. */
enum ibgw_drop ibgw_mcast_input(struct ibgw_engine *engine, const struct sk_buff *skb,
				const struct ibgw_packet *pkt)
{
	const struct ipv6hdr *grh = ibgw_packet_grh(pkt);
	struct ibgw_hca *hca = engine->hca;
	enum ibgw_drop drop = IBGW_PASS;
	struct attachment *entry;

	lockdep_assert_held(&engine->lock);
	if (!grh || ibgw_bth_qpn(pkt->bth) != IBGW_QPN_MULTICAST)
		return IBGW_DROP_BAD_HEADER;
	/* Groups may share an MLID, so one that nobody here joined is no error. */
	hash_for_each_possible_rcu(hca->attachments, entry, node, ibgw_mcast_hash(hca, &grh->daddr))
		if (entry->engine == engine && ipv6_addr_equal(&entry->mgid, &grh->daddr))
			drop = ibgw_qp_input(entry->qp, skb, pkt) ?: drop;
	return drop;
}

const struct ib_device_ops ibgw_mcast_ops = {
	.attach_mcast = ibgw_mcast_attach,
	.detach_mcast = ibgw_mcast_detach,
};
