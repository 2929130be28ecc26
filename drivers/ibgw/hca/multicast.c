// SPDX-License-Identifier: GPL-2.0-or-later
/* Which UD QPs receive which multicast groups. */
#include <linux/jhash.h>

#include "objects.h"

struct attachment {
	struct hlist_node node;
	struct in6_addr mgid;
	struct ibgw_qp *qp;
	/* ib_core keeps the QP until each attach has had its detach, and MLIDs may differ. */
	unsigned int count;
};

/* Seeded, so that a process cannot put all of its groups in the chain of another's. */
static u32 hash_of(const struct ibgw_hca *hca, const struct in6_addr *mgid)
{
	return jhash(mgid, sizeof(*mgid), hca->attachment_seed);
}

static struct attachment *find(struct ibgw_qp *qp, const struct in6_addr *mgid)
{
	struct ibgw_hca *hca = to_hca(qp->ib.device);
	struct attachment *entry;

	hash_for_each_possible(hca->attachments, entry, node, hash_of(hca, mgid))
		if (entry->qp == qp && ipv6_addr_equal(&entry->mgid, mgid))
			return entry;
	return NULL;
}

static void detach(struct attachment *entry)
{
	hash_del(&entry->node);
	entry->qp->attachments--;
	ibgw_object_give(entry->qp->ib.device, IBGW_OBJECT_ATTACHMENT);
	kfree(entry);
}

static int attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 mlid)
{
	struct attachment *entry = kzalloc(sizeof(*entry), GFP_KERNEL_ACCOUNT);
	struct ibgw_hca *hca = to_hca(ibqp->device);
	struct attachment *earlier;
	int err = 0;

	if (!entry)
		return -ENOMEM;
	memcpy(&entry->mgid, gid, sizeof(entry->mgid));
	entry->qp = to_qp(ibqp);
	entry->count = 1;

	spin_lock_bh(&hca->lock);
	earlier = find(entry->qp, &entry->mgid);
	if (earlier) {
		earlier->count++;
	} else {
		err = ibgw_object_take(ibqp->device, IBGW_OBJECT_ATTACHMENT);
		if (!err) {
			hash_add(hca->attachments, &entry->node, hash_of(hca, &entry->mgid));
			entry->qp->attachments++;
			entry = NULL;
		}
	}
	spin_unlock_bh(&hca->lock);
	kfree(entry);
	return err;
}

static int detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 mlid)
{
	struct ibgw_hca *hca = to_hca(ibqp->device);
	struct attachment *entry;
	struct in6_addr mgid;
	int err = -EINVAL;

	memcpy(&mgid, gid, sizeof(mgid));
	spin_lock_bh(&hca->lock);
	entry = find(to_qp(ibqp), &mgid);
	if (entry) {
		if (!--entry->count)
			detach(entry);
		err = 0;
	}
	spin_unlock_bh(&hca->lock);
	return err;
}

void ibgw_multicast_forget(struct ibgw_qp *qp)
{
	struct attachment *entry;
	struct hlist_node *next;
	int bucket;

	if (!qp->attachments)
		return;
	hash_for_each_safe(to_hca(qp->ib.device)->attachments, bucket, next, entry, node)
		if (entry->qp == qp)
			detach(entry);
}

enum ibgw_drop ibgw_multicast_input(struct ibgw_hca *hca, const struct ibgw_packet *pkt)
{
	const struct ipv6hdr *grh = ibgw_packet_grh(pkt);
	enum ibgw_drop drop = IBGW_PASS;
	struct attachment *entry;

	if (!grh || ibgw_bth_qpn(pkt->bth) != IBGW_QPN_MULTICAST)
		return IBGW_DROP_BAD_HEADER;
	/* Groups may share an MLID, so one that nobody here joined is no error. */
	hash_for_each_possible(hca->attachments, entry, node, hash_of(hca, &grh->daddr))
		if (ipv6_addr_equal(&entry->mgid, &grh->daddr))
			drop = ibgw_qp_input(entry->qp, pkt) ?: drop;
	return drop;
}

const struct ib_device_ops ibgw_multicast_ops = {
	.attach_mcast = attach_mcast,
	.detach_mcast = detach_mcast,
};
