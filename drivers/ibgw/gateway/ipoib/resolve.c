// SPDX-License-Identifier: GPL-2.0-or-later
#include "resolve.h"

#include "gateway/io/broadcast.h"
#include "gateway/lib/table.h"
#include "gateway/lib/verdict.h"
#include "gateway/state/gateway.h"
#include "gateway/state/host.h"
#include "gateway/state/partition.h"
#include "link/lib/stats.h"
#include "mgmt/sa_client.h"
#include "switch/fabric.h"
#include "wire/headers.h"

#define ANSWER_LIFE	HZ
#define SA_INVALID_GID	0x0500
/* The rest of the SA client stays free for the hosts that packets wait for. */
#define REFRESH_QUERIES	(IBGW_SA_QUERIES / 2)

struct ibgw_lookup {
	struct ibgw_entry entry;
	struct ibgw_host_path guess;	/* its LID is zero if no packet came from the host */
	struct list_head wanted;	/* in gw->resolver->wanted, until the SA is asked */
	u16 pkey;
	bool answered;
	enum ibgw_drop verdict;
	unsigned long expiry;		/* of the answer */
};

static u32 ibgw_resolve_key(const struct ibgw_gateway *gw, u16 pkey, const struct in6_addr *gid)
{
	return ibgw_table_address_key(&gw->resolver->lookups, gid, pkey);
}

static struct ibgw_lookup *ibgw_resolve_find(struct ibgw_gateway *gw, u16 pkey,
					     const struct in6_addr *gid)
{
	struct ibgw_lookup *lookup;

	lockdep_assert_held(&gw->resolver->lookups.lock);
	ibgw_table_for_each_possible(&gw->resolver->lookups, lookup,
				     ibgw_resolve_key(gw, pkey, gid))
		if (lookup->pkey == pkey && ipv6_addr_equal(&lookup->guess.gid, gid))
			return lookup;
	return NULL;
}

static void ibgw_resolve_add(struct ibgw_partition *part, const struct in6_addr *gid,
			     const struct ibgw_lrh *lrh)
{
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_lookup *lookup;

	lockdep_assert_held(&gw->resolver->lookups.lock);
	if (!ibgw_table_has_room(&gw->resolver->lookups, part->slot)) {
		ibgw_count(gw->stats, IBGW_LOOKUP_TABLE_FULL);
		return;
	}
	if (!ibgw_partition_may_learn(part))
		return;
	lookup = kzalloc(sizeof(*lookup), GFP_ATOMIC | __GFP_NOWARN);
	if (!lookup)
		return;
	lookup->pkey = part->pkey;
	lookup->guess.gid = *gid;
	lookup->guess.mtu = IB_MTU_4096;
	if (lrh) {
		lookup->guess.lid = be16_to_cpu(lrh->slid);
		lookup->guess.sl = ibgw_lrh_sl(lrh);
	}
	ibgw_table_insert(&gw->resolver->lookups, &lookup->entry, part->slot,
			  ibgw_resolve_key(gw, part->pkey, gid));
	list_add_tail(&lookup->wanted, &gw->resolver->wanted);
	ibgw_gateway_wake(gw, IBGW_DUE_RESOLVE);
}

/**
 * ibgw_resolve_gid() - Have the SA asked for the path to a GID, unless it has just answered
 * @part: the partition
 * @gid: the host's port
 * @lrh: the header of a packet from the host, for use if the SA is silent, or NULL
 *
 * Context: Under RCU, with bottom halves off.
 * Return: IBGW_PASS if the host table has what the SA said, a verdict to queue the packet while the
 * query is outstanding, or why the host could not be added.
 */
enum ibgw_drop ibgw_resolve_gid(struct ibgw_partition *part, const struct in6_addr *gid,
				const struct ibgw_lrh *lrh)
{
	enum ibgw_drop verdict = ibgw_verdict_wait(IBGW_DROP_UNKNOWN_HOST);
	struct ibgw_gateway *gw = part->gw;
	const struct ibgw_lookup *lookup;

	lockdep_assert_in_softirq();
	spin_lock(&gw->resolver->lookups.lock);
	lookup = ibgw_resolve_find(gw, part->pkey, gid);
	if (!lookup)
		ibgw_resolve_add(part, gid, lrh);
	else if (lookup->answered)
		verdict = lookup->verdict;
	spin_unlock(&gw->resolver->lookups.lock);
	return verdict;
}

static bool ibgw_resolve_read_path(const union ibgw_sa_record *answer, struct ibgw_host_path *path)
{
	if (!answer)
		return false;
	path->lid = be16_to_cpu(answer->path.dlid);
	path->sl = be16_to_cpu(answer->path.qos_sl) & IBGW_PATH_SL;
	path->mtu = answer->path.mtu & IBGW_SA_MTU;
	return ibgw_lid_is_unicast(path->lid) && path->mtu >= IB_MTU_256 &&
	       path->mtu <= IB_MTU_4096;
}

/*
 * A subnet goes on forwarding without its manager, so if the SA is silent the packet's source LID
 * is used. That never moves a known host, nor takes another's LID.
 */
static enum ibgw_drop ibgw_resolve_use_guess(struct ibgw_partition *part,
					     const struct ibgw_host_path *guess)
{
	if (!guess->lid || ibgw_host_by_gid(part, &guess->gid) ||
	    ibgw_host_by_lid(part, guess->lid))
		return IBGW_PASS;
	return ibgw_host_set_path(part, guess);
}

/* OpenSM calls a GID invalid if no port has it, and has no records if no path leads there. */
static bool ibgw_resolve_has_no_path(const struct ibgw_sa_client *sa)
{
	return sa->status == IBGW_SA_NO_RECORDS || sa->status == SA_INVALID_GID;
}

static void ibgw_resolve_query_done(struct ibgw_sa_client *sa, const union ibgw_sa_record *question,
				    const union ibgw_sa_record *answer)
{
	struct ibgw_gateway *gw = container_of(sa, struct ibgw_gateway, sa);
	u16 pkey = be16_to_cpu(question->path.pkey) & ~IBGW_PKEY_FULL;
	struct ibgw_partition *part = ibgw_partition_by_pkey(gw, pkey);
	enum ibgw_drop verdict = part ? IBGW_PASS : IBGW_DROP_BAD_PKEY;
	bool absent = ibgw_resolve_has_no_path(sa);
	struct ibgw_host_path path;
	struct ibgw_lookup *lookup;

	memcpy(&path.gid, question->path.dgid, sizeof(path.gid));
	path.confirmed = ibgw_resolve_read_path(answer, &path);

	ibgw_packets_begin();
	if (part && path.confirmed)
		verdict = ibgw_host_set_path(part, &path);
	else if (part && absent)
		ibgw_host_set_absent(part, &path.gid);
	spin_lock(&gw->resolver->lookups.lock);
	lookup = ibgw_resolve_find(gw, pkey, &path.gid);
	if (lookup) {
		if (part && !path.confirmed && !absent)
			verdict = ibgw_resolve_use_guess(part, &lookup->guess);
		lookup->verdict = verdict;
		lookup->answered = true;
		lookup->expiry = jiffies + ANSWER_LIFE;
		list_del_init(&lookup->wanted);
	}
	spin_unlock(&gw->resolver->lookups.lock);
	ibgw_packets_end();
	set_bit(IBGW_DUE_RETRY, &gw->due);
}

static bool ibgw_resolve_query(struct ibgw_gateway *gw, const struct in6_addr *gid, u16 pkey)
{
	return ibgw_sa_path(&gw->sa, gid, pkey | IBGW_PKEY_FULL, ibgw_resolve_query_done);
}

static bool ibgw_resolve_sa_is_ready(struct ibgw_gateway *gw)
{
	struct ibgw_partition *part;

	ibgw_for_each_partition(gw, part)
		if (ibgw_broadcast_is_confirmed(part))
			return true;
	return false;
}

static void ibgw_resolve_refresh(struct ibgw_gateway *gw)
{
	struct in6_addr gid;
	u16 pkey;

	while (gw->sa.outstanding < REFRESH_QUERIES && ibgw_resolve_sa_is_ready(gw) &&
	       ibgw_hosts_take_stale(gw, &gid, &pkey))
		ibgw_resolve_query(gw, &gid, pkey);
}

static void ibgw_resolve_expire(struct ibgw_gateway *gw)
{
	struct ibgw_lookup *lookup, *next;

	lockdep_assert_held(&gw->resolver->lookups.lock);
	list_for_each_entry_safe(lookup, next, &gw->resolver->lookups.order, entry.order)
		if (lookup->answered && time_after(jiffies, lookup->expiry))
			ibgw_table_del(&gw->resolver->lookups, &lookup->entry);
}

/**
 * ibgw_resolve_work() - Send the path queries that wait, and then those for stale hosts
 * @gw: the gateway
 * @tick: whether to expire old answers too
 *
 * Context: Under the fabric's lock.
 */
void ibgw_resolve_work(struct ibgw_gateway *gw, bool tick)
{
	struct ibgw_lookup *lookup, *next;

	lockdep_assert_held(&gw->fabric.lock);
	spin_lock_bh(&gw->resolver->lookups.lock);
	if (tick)
		ibgw_resolve_expire(gw);
	list_for_each_entry_safe(lookup, next, &gw->resolver->wanted, wanted) {
		if (!ibgw_resolve_query(gw, &lookup->guess.gid, lookup->pkey))
			break;
		list_del_init(&lookup->wanted);
	}
	spin_unlock_bh(&gw->resolver->lookups.lock);
	ibgw_resolve_refresh(gw);
}

int ibgw_resolver_init(struct ibgw_gateway *gw)
{
	INIT_LIST_HEAD(&gw->resolver->wanted);
	return ibgw_table_init(&gw->resolver->lookups, IBGW_MAX_LOOKUPS);
}
