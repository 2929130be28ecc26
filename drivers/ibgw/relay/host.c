// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The paths to InfiniBand hosts: an address gives a GID by IPoIB, and that a path by the SA.
 * IPoIB's neighbour says who owns an address, so every use of an entry is checked against it.
 */
#include <rdma/ib_cache.h>

#include "dock.h"

#define MAX_HOSTS	1024
#define SA_TIMEOUT_MS	2000
#define SA_TRIES	2		/* before a path is used without the SA's word */
#define SA_SILENCE_MS	4500		/* about what those take */
#define PATH_LIFE	(5 * HZ)	/* it is used for as long again while it is asked for */
#define RETRY_PAUSE	(HZ / 2)
#define DOUBT_PAUSE	(HZ / 2)
#define REFRESH_STEP	16		/* queries a tick */
#define REFRESH_PAUSE	(10 * HZ)

/* The times have 64 bits, since an entry may lie unused for longer than jiffies take to wrap. */
struct host {
	struct list_head order;
	struct hlist_node by_address;
	struct hlist_node by_gid;
	struct hlist_node by_lid;	/* hashed once it has been located */
	struct ibgw_dock *dock;
	struct in6_addr address;
	struct sa_path_rec path;	/* its DGID is the owner's */
	union ib_gid asked_gid;
	bool asking;			/* so it must stay */
	u8 failures;
	u64 used;
	u64 asked;
	u64 first_asked;		/* since the last answer */
	u64 confirmed;			/* when the query that gave the path was asked */
	u64 next_query;
	u64 next_doubt;
	struct ib_sa_query *query;
	int query_id;
};

static struct hlist_head *address_bucket(struct ibgw_dock *dock, const struct in6_addr *address)
{
	return &dock->hosts.by_address[ibgw_dock_hash(dock, address, 0)];
}

/* IPv6 addresses stay out of the way of IPv4 ones, which a host may have many of. */
static struct hlist_head *gid_bucket(struct ibgw_dock *dock, const union ib_gid *gid,
				     enum ibgw_family family)
{
	return &dock->hosts.by_gid[ibgw_dock_hash(dock, (const struct in6_addr *)gid, family)];
}

static struct hlist_head *lid_bucket(struct ibgw_dock *dock, u16 lid, enum ibgw_family family)
{
	return &dock->hosts.by_lid[jhash_2words(lid, family, dock->seed) % IBGW_DOCK_BUCKETS];
}

static bool is_located(const struct host *host)
{
	return !hlist_unhashed(&host->by_lid);
}

static bool is_owner(const struct host *host, const union ib_gid *gid)
{
	return !memcmp(&host->path.dgid, gid, sizeof(*gid));
}

/* In front, since a host with several addresses is known by the one that was used last. */
static void rehash(struct hlist_node *node, struct hlist_head *bucket)
{
	hlist_del_init(node);
	hlist_add_head(node, bucket);
}

static void hash_by_lid(struct host *host)
{
	rehash(&host->by_lid, lid_bucket(host->dock, be16_to_cpu(host->path.ib.dlid),
					 ibgw_family_of(&host->address)));
}

static struct host *find(struct ibgw_dock *dock, const struct in6_addr *address)
{
	struct host *host;

	hlist_for_each_entry(host, address_bucket(dock, address), by_address)
		if (ipv6_addr_equal(&host->address, address))
			return host;
	return NULL;
}

static void forget(struct host *host)
{
	list_del(&host->order);
	hlist_del(&host->by_address);
	hlist_del_init(&host->by_gid);
	hlist_del_init(&host->by_lid);
	host->dock->hosts.count--;
	kfree(host);
}

/* A host's datagrams cross only while it has an entry, so one that is in use never gives way. */
static bool make_room(struct ibgw_dock_hosts *hosts)
{
	struct host *oldest;

	if (hosts->count < MAX_HOSTS)
		return true;
	oldest = list_last_entry(&hosts->order, struct host, order);
	if (oldest->asking || time_is_after_jiffies64(oldest->used + IBGW_DOCK_LEAST_LIFE))
		return false;
	forget(oldest);
	return true;
}

static struct host *add(struct ibgw_dock *dock, const struct in6_addr *address)
{
	struct host *host = NULL;

	if (make_room(&dock->hosts))
		host = kzalloc(sizeof(*host), GFP_ATOMIC | __GFP_NOWARN);
	if (!host)
		return NULL;
	host->dock = dock;
	host->address = *address;
	list_add(&host->order, &dock->hosts.order);
	hlist_add_head(&host->by_address, address_bucket(dock, address));
	dock->hosts.count++;
	return host;
}

/* Brings the entry in line with what ibgw_ipoib_ask() gave: @err and @gid. */
static struct host *update(struct ibgw_dock *dock, const struct in6_addr *address, int err,
			   const union ib_gid *gid)
{
	struct host *host = find(dock, address);

	lockdep_assert_held(&dock->hosts.lock);
	if (err == -ETIMEDOUT && host && !host->asking)
		forget(host);
	if (err)
		return ERR_PTR(err == -ETIMEDOUT ? -EAGAIN : err);
	host = host ?: add(dock, address);
	if (!host)
		return ERR_PTR(-ENOSPC);

	if (!is_owner(host, gid)) {
		hlist_del_init(&host->by_lid);
		host->path.dgid = *gid;
		host->confirmed = 0;
		host->failures = 0;
	}
	host->used = get_jiffies_64();
	list_move(&host->order, &dock->hosts.order);
	rehash(&host->by_gid, gid_bucket(dock, gid, ibgw_family_of(address)));
	if (is_located(host))
		hash_by_lid(host);
	return host;
}

static void note_failure(struct host *host)
{
	host->failures = min(host->failures + 1, SA_TRIES);
	host->next_query = get_jiffies_64() + RETRY_PAUSE;
}

/* Each doubt is a broadcast, and any client can cause one, so a host has only so many. */
void ibgw_dock_doubt_host(struct ibgw_dock *dock, const struct in6_addr *address)
{
	struct host *host;
	bool due;

	spin_lock_bh(&dock->hosts.lock);
	host = find(dock, address);
	due = host && time_is_before_eq_jiffies64(host->next_doubt);
	if (due)
		host->next_doubt = get_jiffies_64() + DOUBT_PAUSE;
	spin_unlock_bh(&dock->hosts.lock);
	if (due)
		ibgw_ipoib_doubt(dock, address);
}

static void answered(int status, struct sa_path_rec *path, ibgw_path_count count, void *context)
{
	struct host *host = context;
	struct ibgw_dock *dock = host->dock;

	/* The port may be gone, and its address another's. */
	if (status == -EINVAL)
		ibgw_dock_doubt_host(dock, &host->address);
	spin_lock_bh(&dock->hosts.lock);
	if (!status && is_owner(host, &path->dgid)) {
		host->path = *path;
		host->confirmed = host->asked;
		host->failures = 0;
		host->next_query = get_jiffies_64() + PATH_LIFE;
		hash_by_lid(host);
	} else if (is_owner(host, &host->asked_gid)) {
		/* That is the SA's own word that it has no path, so the LID may be another's. */
		if (status == -EINVAL)
			hlist_del_init(&host->by_lid);
		note_failure(host);
	}
	host->asking = false;
	spin_unlock_bh(&dock->hosts.lock);
	wake_up(&dock->changed);
	ibgw_datagrams_retry(dock);
}

/* Under the lock, so that the answer finds the query noted. */
static void ask(struct ibgw_dock *dock, struct host *host)
{
	struct sa_path_rec wanted = {
		.rec_type = SA_PATH_REC_TYPE_IB,
		.dgid = host->path.dgid,
		.pkey = cpu_to_be16(READ_ONCE(dock->pkey) | IBGW_PKEY_FULL),
		.numb_path = 1,
		.reversible = 1,
	};

	lockdep_assert_held(&dock->hosts.lock);
	if (host->asked < dock->hosts.void_time)
		host->failures = 0;
	host->asked = get_jiffies_64();
	/* A failure from before a host lay idle says nothing about the SA now. */
	if (!host->failures || host->asked > host->next_query + msecs_to_jiffies(SA_SILENCE_MS))
		host->first_asked = host->asked;
	host->asked_gid = wanted.dgid;
	host->query_id = rdma_query_gid(dock->device, dock->port, 0, &wanted.sgid) ?:
			 ib_sa_path_rec_get(&dock->sa, dock->device, dock->port, &wanted,
					    IB_SA_PATH_REC_DGID | IB_SA_PATH_REC_SGID |
					    IB_SA_PATH_REC_PKEY | IB_SA_PATH_REC_NUMB_PATH |
					    IB_SA_PATH_REC_REVERSIBLE, SA_TIMEOUT_MS, GFP_ATOMIC,
					    answered, host, &host->query);
	host->asking = host->query_id >= 0;
	if (!host->asking)
		note_failure(host);
}

/* Linux 7.3 holds a query back while 128 others are unanswered, so that it fails only later. */
static bool sa_is_silent(const struct host *host, u64 now)
{
	return host->failures == SA_TRIES ||
	       ((host->asking || host->failures) &&
		now >= host->first_asked + msecs_to_jiffies(SA_SILENCE_MS));
}

/* Without a subnet manager the old path serves, since the subnet still forwards. */
static bool check_path(struct ibgw_dock *dock, struct host *host, u64 since)
{
	u64 now = get_jiffies_64();
	bool current_path = host->confirmed >= max3(since, dock->hosts.void_time,
						    now - 2 * PATH_LIFE);

	if (!host->asking && (now >= host->next_query || (!current_path && !host->failures)))
		ask(dock, host);
	return is_located(host) &&
	       (current_path || (sa_is_silent(host, now) && host->asked >= dock->hosts.void_time));
}

/* The path is no older than @since, in 64-bit jiffies. -ENOSPC if the table is full. */
int ibgw_dock_locate(struct ibgw_dock *dock, const struct in6_addr *address, u64 since,
		     struct sa_path_rec *path, u32 *ipoib_qpn)
{
	struct host *host;
	union ib_gid gid;
	int err = ibgw_ipoib_ask(dock, address, &gid, ipoib_qpn);

	spin_lock_bh(&dock->hosts.lock);
	host = update(dock, address, err, &gid);
	err = PTR_ERR_OR_ZERO(host) ?: check_path(dock, host, since) ? 0 : -EAGAIN;
	if (!err)
		*path = host->path;
	spin_unlock_bh(&dock->hosts.lock);
	return err;
}

/* An unknown LID may be a known host's new one, so it has the paths asked for again. */
int ibgw_dock_host_at(struct ibgw_dock *dock, u16 lid, enum ibgw_family family,
		      struct in6_addr *address)
{
	u64 now = get_jiffies_64();
	struct sa_path_rec path;
	const struct host *host;
	u32 qpn;

	spin_lock_bh(&dock->hosts.lock);
	hlist_for_each_entry(host, lid_bucket(dock, lid, family), by_lid)
		if (be16_to_cpu(host->path.ib.dlid) == lid &&
		    ibgw_family_of(&host->address) == family)
			break;
	if (host)
		*address = host->address;
	else if (now > dock->hosts.refresh_time + REFRESH_PAUSE)
		dock->hosts.refresh_time = now;
	spin_unlock_bh(&dock->hosts.lock);

	if (!host || ibgw_dock_locate(dock, address, 0, &path, &qpn))
		return -EAGAIN;
	return be16_to_cpu(path.ib.dlid) == lid ? 0 : -EAGAIN;
}

static bool still_owns(struct ibgw_dock *dock, const union ib_gid *gid,
		       const struct in6_addr *address)
{
	union ib_gid owner;
	u32 qpn;
	int err = ibgw_ipoib_ask(dock, address, &owner, &qpn);

	spin_lock_bh(&dock->hosts.lock);
	err = PTR_ERR_OR_ZERO(update(dock, address, err, &owner));
	spin_unlock_bh(&dock->hosts.lock);
	return !err && !memcmp(&owner, gid, sizeof(owner));
}

static void want_name(struct ibgw_dock_hosts *hosts, const union ib_gid *gid)
{
	unsigned int i;

	for (i = 0; i < hosts->unnamed_count; i++)
		if (!memcmp(&hosts->unnamed[i], gid, sizeof(*gid)))
			return;
	if (i < ARRAY_SIZE(hosts->unnamed))
		hosts->unnamed[hosts->unnamed_count++] = *gid;
}

/* An IPv4 address. Searching the neighbours is left to the tick. -ENOSPC if the table is full. */
int ibgw_dock_host_of(struct ibgw_dock *dock, const union ib_gid *gid, struct in6_addr *address)
{
	const struct host *host;
	int err = -EAGAIN;

	spin_lock_bh(&dock->hosts.lock);
	hlist_for_each_entry(host, gid_bucket(dock, gid, IBGW_IPV4), by_gid)
		if (is_owner(host, gid) && ipv6_addr_v4mapped(&host->address))
			break;
	if (host)
		*address = host->address;
	else if (make_room(&dock->hosts))
		want_name(&dock->hosts, gid);
	else
		err = -ENOSPC;
	spin_unlock_bh(&dock->hosts.lock);
	return host && still_owns(dock, gid, address) ? 0 : err;
}

void ibgw_dock_hosts_tick(struct ibgw_dock *dock)
{
	struct ibgw_dock_hosts *hosts = &dock->hosts;
	union ib_gid unnamed[ARRAY_SIZE(hosts->unnamed)];
	unsigned int count, budget = REFRESH_STEP;
	struct in6_addr address;
	struct host *host;

	spin_lock_bh(&hosts->lock);
	list_for_each_entry(host, &hosts->order, order) {
		if (!budget)
			break;
		if (!host->asking && is_located(host) && host->asked < hosts->refresh_time) {
			ask(dock, host);
			budget--;
		}
	}
	memcpy(unnamed, hosts->unnamed, sizeof(unnamed));
	count = hosts->unnamed_count;
	hosts->unnamed_count = 0;
	spin_unlock_bh(&hosts->lock);

	while (count--)
		if (ibgw_ipoib_name(dock, &unnamed[count], &address))
			still_owns(dock, &unnamed[count], &address);
}

/* After any of these, a subnet manager may have given out other LIDs. */
static void port_event(struct ib_event_handler *handler, struct ib_event *event)
{
	struct ibgw_dock *dock = container_of(handler, struct ibgw_dock, hosts.events);

	if ((event->event != IB_EVENT_PORT_ACTIVE && event->event != IB_EVENT_LID_CHANGE &&
	     event->event != IB_EVENT_SM_CHANGE && event->event != IB_EVENT_CLIENT_REREGISTER) ||
	    event->element.port_num != dock->port)
		return;
	spin_lock_bh(&dock->hosts.lock);
	dock->hosts.void_time = get_jiffies_64();
	dock->hosts.refresh_time = 0;
	spin_unlock_bh(&dock->hosts.lock);
}

void ibgw_dock_hosts_init(struct ibgw_dock *dock)
{
	spin_lock_init(&dock->hosts.lock);
	INIT_LIST_HEAD(&dock->hosts.order);
	INIT_IB_EVENT_HANDLER(&dock->hosts.events, dock->device, port_event);
	ib_register_event_handler(&dock->hosts.events);
}

/* Nothing locates a host any more, so the list stands still. */
void ibgw_dock_hosts_cancel(struct ibgw_dock *dock)
{
	struct host *host;

	ib_unregister_event_handler(&dock->hosts.events);
	list_for_each_entry(host, &dock->hosts.order, order)
		if (READ_ONCE(host->asking))
			ib_sa_cancel_query(host->query_id, host->query);
}

void ibgw_dock_hosts_destroy(struct ibgw_dock *dock)
{
	struct host *host, *next;

	list_for_each_entry_safe(host, next, &dock->hosts.order, order)
		forget(host);
}
