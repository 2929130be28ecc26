// SPDX-License-Identifier: GPL-2.0-or-later
/* A gateway's hosts, QP pairs and learning, and what it does to buffers. */
#include <net/tcp.h>

#include "gateway.h"
#include "gateway/control/learn.h"
#include "gateway/control/partition_ops.h"
#include "gateway/control/peer_ops.h"
#include "gateway/control/prefix_ops.h"
#include "gateway/io/fragment.h"
#include "gateway/ipoib/neighbour.h"
#include "gateway/ipoib/resolve.h"
#include "gateway/lib/quota.h"
#include "gateway/rdma/slow_path.h"
#include "gateway/state/address.h"
#include "gateway/state/candidate.h"
#include "gateway/state/host.h"
#include "gateway/state/partition.h"
#include "gateway/state/peer.h"
#include "gateway/state/qp_pair.h"
#include "gateway/state/station.h"
#include "link/lib/skb.h"
#include "link/lib/stats.h"
#include "qos/qos.h"
#include "switch/fabric.h"
#include "wire/cm.h"
#include "wire/crc.h"
#include "wire/packet.h"

#define HOST_LID	5
#define PAYLOAD		2048

static const struct in6_addr host_address = { .s6_addr = { [10] = 0xff, 0xff, 192, 0, 2, 1 } };
static const struct in6_addr peer_address = { .s6_addr = { [10] = 0xff, 0xff, 198, 51, 100, 2 } };
static const struct ibgw_peer_settings jumbo = { .mtu = IB_MTU_4096 };

static struct in6_addr gid_of(u32 guid)
{
	return (struct in6_addr) { .s6_addr32[3] = htonl(guid) };
}

static struct in6_addr nth(u32 number)
{
	struct in6_addr address;

	ipv6_addr_set_v4mapped(htonl(0x0a000001 + number), &address);
	return address;
}

static enum ibgw_drop set_path(struct ibgw_partition *part, u32 guid, u16 lid)
{
	const struct ibgw_host_path path = { gid_of(guid), lid, .mtu = IB_MTU_4096,
					     .confirmed = true };
	enum ibgw_drop drop;

	local_bh_disable();
	drop = ibgw_host_set_path(part, &path);
	local_bh_enable();
	return drop;
}

/* The host at @lid says that it has @address. */
static enum ibgw_drop learn_address(struct ibgw_partition *part, u16 lid, struct in6_addr address,
				    u32 qpn)
{
	enum ibgw_drop drop;

	ibgw_packets_begin();
	drop = ibgw_address_heard(part, ibgw_host_by_lid(part, lid), &address, qpn, false);
	ibgw_packets_end();
	return drop;
}

static enum ibgw_drop learn(struct ibgw_gateway *gw, u32 guid, u16 lid)
{
	return set_path(gw->partitions, guid, lid) ?:
		       learn_address(gw->partitions, lid, host_address, 17);
}

static u32 qpn_at(struct ibgw_partition *part, u16 lid, struct in6_addr address)
{
	u32 qpn;

	rcu_read_lock();
	qpn = ibgw_address_qpn(part, ibgw_host_by_lid(part, lid), &address);
	rcu_read_unlock();
	return qpn;
}

static bool sends_from(struct ibgw_partition *part, u16 lid, struct in6_addr address)
{
	const struct ibgw_host *host;
	bool both;

	rcu_read_lock();
	host = ibgw_host_by_lid(part, lid);
	both = ipv6_addr_equal(&host->usual[IBGW_IPV4], &address) &&
	       ipv6_addr_equal(&host->latest[IBGW_IPV4], &address);
	rcu_read_unlock();
	return both;
}

/* The second partition. Both learn peers in 10.0.0.0/8, which holds every nth(). */
static struct ibgw_partition *add_tenant(struct kunit *test)
{
	struct ibgw_prefix prefix = { .len = 104, .limit = IBGW_MAX_PEERS, .age = IBGW_MAX_AGE };
	struct ibgw_gateway *gw = test->priv;

	ipv6_addr_set_v4mapped(htonl(0x0a000000), &prefix.address);
	rtnl_lock();
	KUNIT_EXPECT_EQ(test, ibgw_partition_add(gw, 5, 50, NULL), 0);
	for (prefix.part = gw->partitions; prefix.part < gw->partitions + 2; prefix.part++)
		KUNIT_EXPECT_EQ(test, ibgw_prefix_add(&prefix, NULL), 0);
	rtnl_unlock();
	return &gw->partitions[1];
}

static u32 guid_at(struct ibgw_gateway *gw, u16 lid)
{
	const struct ibgw_host *host;
	u32 guid;

	rcu_read_lock();
	host = ibgw_host_by_lid(gw->partitions, lid);
	guid = host && host == ibgw_host_by_mac(gw, host->mac) ? ntohl(host->gid.s6_addr32[3]) : 0;
	rcu_read_unlock();
	return guid;
}

static void a_lid_belongs_to_one_host(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;

	learn(gw, 100, 1);
	learn(gw, 200, 2);
	learn(gw, 100, 3);
	KUNIT_EXPECT_EQ(test, guid_at(gw, 1), 0);
	KUNIT_EXPECT_EQ(test, guid_at(gw, 3), 100);
	learn(gw, 100, 2);
	KUNIT_EXPECT_EQ(test, guid_at(gw, 2), 100);
	KUNIT_EXPECT_EQ(test, gw->hosts.count, 1);
}

static void hosts_that_swap_lids_keep_their_addresses(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;
	struct ibgw_partition *part = gw->partitions;
	struct in6_addr gid = {};
	u16 lid, pkey;

	for (lid = 1; lid <= 2; lid++) {
		set_path(part, 100 * lid, lid);
		learn_address(part, lid, nth(lid), 17);
	}
	set_path(part, 100, 2);
	KUNIT_EXPECT_TRUE(test, ibgw_hosts_take_stale(gw, &gid, &pkey));
	KUNIT_EXPECT_EQ(test, ntohl(gid.s6_addr32[3]), 200);
	set_path(part, 200, 1);
	KUNIT_EXPECT_TRUE(test, sends_from(part, 2, nth(1)) && sends_from(part, 1, nth(2)));
	KUNIT_EXPECT_EQ(test, gw->hosts.count, 2);
}

static void a_full_host_table_keeps_what_it_has(struct kunit *test)
{
	struct ibgw_partition *tenant = add_tenant(test);
	struct ibgw_gateway *gw = test->priv;
	u16 lid;

	for (lid = 1; lid <= IBGW_MAX_HOSTS; lid++)
		KUNIT_ASSERT_EQ(test, set_path(gw->partitions, lid, lid), IBGW_PASS);
	KUNIT_EXPECT_EQ(test, set_path(gw->partitions, lid, lid), IBGW_DROP_HOST_TABLE_FULL);
	KUNIT_EXPECT_EQ(test, set_path(gw->partitions, 1, lid), IBGW_PASS);
	KUNIT_EXPECT_EQ(test, set_path(tenant, 1, 1), IBGW_PASS);
	KUNIT_EXPECT_EQ(test, guid_at(gw, 2), 2);
}

static void set_absent(struct ibgw_partition *part, u32 guid)
{
	const struct in6_addr gid = gid_of(guid);

	local_bh_disable();
	ibgw_host_set_absent(part, &gid);
	local_bh_enable();
}

static void hosts_that_have_left_make_room(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;
	u16 lid;

	set_path(gw->partitions, 1, 1);
	for (lid = 2; lid < IBGW_MAX_HOSTS + 10; lid++) {
		KUNIT_ASSERT_EQ(test, set_path(gw->partitions, lid, lid), IBGW_PASS);
		set_absent(gw->partitions, lid);
	}
	KUNIT_EXPECT_EQ(test, guid_at(gw, 1), 1);
	KUNIT_EXPECT_EQ(test, guid_at(gw, 2), 0);
	KUNIT_EXPECT_EQ(test, gw->hosts.count, 1);
	KUNIT_EXPECT_EQ(test, gw->hosts.quota.total, IBGW_MAX_HOSTS);
}

static void an_absent_host_may_return_for_a_while(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;

	learn(gw, 100, 1);
	set_absent(gw->partitions, 100);
	set_path(gw->partitions, 100, 2);
	KUNIT_EXPECT_TRUE(test, sends_from(gw->partitions, 2, host_address));
	KUNIT_EXPECT_EQ(test, gw->hosts.count, 1);

	set_absent(gw->partitions, 100);
	list_first_entry(&gw->hosts.absent, struct ibgw_host, absence)->absent_since -= 3600 * HZ;
	set_absent(gw->partitions, 100);
	KUNIT_EXPECT_EQ(test, guid_at(gw, 2), 0);
	KUNIT_EXPECT_EQ(test, gw->hosts.quota.total, 0);
}

static void an_address_has_one_owner_and_its_own_qpn(struct kunit *test)
{
	struct ibgw_partition *tenant = add_tenant(test);
	struct ibgw_gateway *gw = test->priv;
	struct ibgw_partition *part = gw->partitions;
	const struct in6_addr moving = nth(0);

	set_path(part, 100, 1);
	set_path(part, 200, 2);
	set_path(tenant, 300, 3);
	learn_address(part, 1, moving, 17);
	learn_address(part, 1, nth(1), 18);
	learn_address(tenant, 3, moving, 19);
	ibgw_packets_begin();
	ibgw_address_used(part, ibgw_host_by_lid(part, 2), &moving);
	ibgw_packets_end();
	KUNIT_EXPECT_EQ(test, qpn_at(part, 1, moving), 17);
	KUNIT_EXPECT_EQ(test, qpn_at(part, 1, nth(1)), 18);
	KUNIT_EXPECT_TRUE(test, sends_from(part, 2, in6addr_any));

	learn_address(part, 2, moving, 20);
	KUNIT_EXPECT_EQ(test, qpn_at(part, 1, moving), 0);
	KUNIT_EXPECT_EQ(test, qpn_at(part, 2, moving), 20);
	KUNIT_EXPECT_EQ(test, qpn_at(tenant, 3, moving), 19);
	KUNIT_EXPECT_TRUE(test, sends_from(part, 1, in6addr_any) && sends_from(part, 2, moving));
	KUNIT_EXPECT_EQ(test, ibgw_stats_counter(gw->stats, IBGW_ADDRESSES_MOVED), 1);
}

static void a_usual_address_that_returns_is_the_usual_one_again(struct kunit *test)
{
	struct ibgw_partition *part = ((struct ibgw_gateway *)test->priv)->partitions;
	struct in6_addr usual;

	set_path(part, 100, 1);
	set_path(part, 200, 2);
	learn_address(part, 1, nth(0), 17);
	learn_address(part, 2, nth(0), 18);
	learn_address(part, 1, nth(1), 17);
	learn_address(part, 1, nth(0), 17);
	rcu_read_lock();
	usual = ibgw_host_by_lid(part, 1)->usual[IBGW_IPV4];
	rcu_read_unlock();
	KUNIT_EXPECT_EQ(test, usual.s6_addr32[3], nth(0).s6_addr32[3]);
}

static unsigned int stale_addresses(struct ibgw_gateway *gw)
{
	const struct list_head *node;
	unsigned int count = 0;

	list_for_each(node, &gw->addresses.stale)
		count++;
	return count;
}

static void a_new_qpn_marks_the_interfaces_other_addresses_stale(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;
	struct ibgw_partition *part = gw->partitions;

	set_path(part, 100, 1);
	learn_address(part, 1, nth(0), 17);
	learn_address(part, 1, nth(1), 17);
	learn_address(part, 1, nth(2), 18);
	learn_address(part, 1, nth(0), 19);
	KUNIT_ASSERT_EQ(test, stale_addresses(gw), 1);
	KUNIT_EXPECT_EQ(test,
			list_first_entry(&gw->addresses.stale, struct ibgw_address, stale)
				->ip.s6_addr32[3],
			nth(1).s6_addr32[3]);
}

static void peers_cannot_fill_the_address_table(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;
	struct ibgw_partition *part = gw->partitions;
	struct in6_addr address;
	u32 number;

	set_path(part, 100, 1);
	for (number = 0; number < 200; number++) {
		address = nth(number);
		part->solicitations.since = jiffies;
		ibgw_packets_begin();
		ibgw_address_used(part, ibgw_host_by_lid(part, 1), &address);
		ibgw_packets_end();
	}
	KUNIT_EXPECT_TRUE(test,
			  gw->addresses.table.count > 0 && gw->addresses.table.count < number / 2);
	KUNIT_EXPECT_EQ(test, stale_addresses(gw), gw->addresses.table.count);
}

static void a_full_address_table_keeps_what_it_has(struct kunit *test)
{
	struct ibgw_partition *tenant = add_tenant(test);
	struct ibgw_gateway *gw = test->priv;
	struct ibgw_partition *part = gw->partitions;
	u32 number, limit = lower_limit(test, &gw->addresses.table, IBGW_MAX_ADDRESSES, 4096);

	set_path(part, 100, 1);
	set_path(part, 200, 2);
	set_path(tenant, 300, 3);
	for (number = 0; number < limit; number++)
		KUNIT_ASSERT_EQ(test, learn_address(part, 1, nth(number), 17), IBGW_PASS);
	KUNIT_EXPECT_EQ(test, learn_address(part, 1, nth(number), 17),
			IBGW_DROP_ADDRESS_TABLE_FULL);
	KUNIT_EXPECT_EQ(test, learn_address(part, 2, nth(1), 18), IBGW_PASS);
	KUNIT_EXPECT_EQ(test, learn_address(tenant, 3, nth(number), 19), IBGW_PASS);
	KUNIT_EXPECT_EQ(test, qpn_at(part, 1, nth(0)), 17);
}

static void an_address_that_answers_no_probe_is_given_back(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;
	struct ibgw_partition *part = gw->partitions;
	struct ibgw_address *address;
	struct in6_addr listed[3];
	int i;

	rtnl_lock();
	KUNIT_EXPECT_EQ(test, dev_open(gw->dev, NULL), 0);
	rtnl_unlock();
	set_path(part, 100, 1);
	for (i = 0; i < 3; i++)
		learn_address(part, 1, nth(i), 17);

	/* The worker would take the carrier away again. */
	mutex_lock(&gw->fabric.lock);
	list_for_each_entry(address, &gw->addresses.table.order, entry.order)
		address->heard -= 3600 * HZ;
	for (i = 0; i < 5; i++)
		ibgw_neighbours_age(gw);
	KUNIT_EXPECT_EQ(test, gw->addresses.table.count, 3);
	netif_carrier_on(gw->dev);
	ibgw_neighbours_age(gw);
	learn_address(part, 1, nth(2), 17);
	for (i = 0; i < 3; i++)
		ibgw_neighbours_age(gw);
	netif_carrier_off(gw->dev);
	mutex_unlock(&gw->fabric.lock);

	/* The first is no longer listed, but stays for the connections that may have it. */
	KUNIT_EXPECT_EQ(test, gw->addresses.table.count, 2);
	KUNIT_EXPECT_EQ(test, qpn_at(part, 1, nth(1)), 0);
	KUNIT_EXPECT_TRUE(test, sends_from(part, 1, nth(0)));
	rcu_read_lock();
	KUNIT_EXPECT_EQ(test, ibgw_addresses_of(gw, ibgw_host_by_lid(part, 1), listed, 3), 1);
	rcu_read_unlock();
	KUNIT_EXPECT_EQ(test, listed[0].s6_addr32[3], nth(2).s6_addr32[3]);
}

static enum ibgw_drop note_station(struct ibgw_partition *part, u32 number, u32 *qpn)
{
	u8 mac[ETH_ALEN] __aligned(2) = { 0x02, 0, 0, 0, number >> 8, number };
	enum ibgw_drop drop;

	ibgw_packets_begin();
	drop = ibgw_station_learn(part, mac, qpn);
	ibgw_packets_end();
	return drop;
}

static bool send_to_station(struct ibgw_partition *part, u32 qpn, u32 number)
{
	u8 mac[ETH_ALEN] __aligned(2);
	bool found;

	ibgw_packets_begin();
	found = ibgw_station_find(part, qpn, mac);
	ibgw_packets_end();
	return found && get_unaligned_be16(mac + 4) == number;
}

static void only_unused_stations_make_room(struct kunit *test)
{
	struct ibgw_partition *tenant = add_tenant(test);
	struct ibgw_gateway *gw = test->priv;
	struct ibgw_partition *part = gw->partitions;
	struct ibgw_station *station;
	u32 number, first, tenants, qpn;
	u32 limit = lower_limit(test, &gw->stations, IBGW_MAX_STATIONS, 4096);

	mutex_lock(&gw->fabric.lock);
	note_station(part, 0, &first);
	note_station(tenant, 1, &tenants);
	for (number = 2; number < limit; number++)
		KUNIT_EXPECT_EQ(test, note_station(part, number, &qpn), IBGW_PASS);
	ibgw_stations_age(gw);
	KUNIT_EXPECT_EQ(test, note_station(part, number, &qpn), IBGW_DROP_STATION_TABLE_FULL);
	KUNIT_EXPECT_FALSE(test, send_to_station(tenant, first, 0));
	KUNIT_EXPECT_EQ(test, note_station(tenant, number, &qpn), IBGW_PASS);

	list_for_each_entry(station, &gw->stations.order, entry.order)
		station->used -= IBGW_STATION_AGE + 1;
	KUNIT_EXPECT_TRUE(test, send_to_station(part, first, 0));
	ibgw_stations_age(gw);
	KUNIT_EXPECT_EQ(test, note_station(part, number, &qpn), IBGW_PASS);
	KUNIT_EXPECT_TRUE(test, send_to_station(part, first, 0));
	KUNIT_EXPECT_TRUE(test, send_to_station(tenant, tenants, 1));
	mutex_unlock(&gw->fabric.lock);
}

/* Without the partition's rate limit. */
static bool add_candidate(struct ibgw_partition *part, u32 number, bool answered)
{
	static const u8 mac[ETH_ALEN] __aligned(2) = { 0x02 };
	const struct in6_addr address = nth(number);
	bool taken;

	part->learning.since = jiffies - 2 * HZ;
	ibgw_packets_begin();
	taken = answered ? ibgw_candidate_answered(part, &address, mac) :
			   ibgw_candidate_add(part, &address);
	ibgw_packets_end();
	return taken;
}

static void a_candidate_is_evicted_only_once_probed_and_only_in_its_partition(struct kunit *test)
{
	struct ibgw_partition *tenant = add_tenant(test);
	struct ibgw_gateway *gw = test->priv;
	u32 number, limit = lower_limit(test, &gw->candidates, IBGW_MAX_CANDIDATES, 1024);

	mutex_lock(&gw->fabric.lock);
	KUNIT_EXPECT_TRUE(test, add_candidate(tenant, 0, false));
	for (number = 1; number < limit; number++)
		KUNIT_EXPECT_TRUE(test, add_candidate(gw->partitions, number, false));
	KUNIT_EXPECT_FALSE(test, add_candidate(gw->partitions, number, false));
	KUNIT_EXPECT_EQ(test, ibgw_stats_counter(gw->stats, IBGW_CANDIDATE_TABLE_FULL), 1);
	KUNIT_EXPECT_TRUE(test, add_candidate(tenant, 1, false));
	ibgw_learn_work(gw);
	KUNIT_EXPECT_TRUE(test, add_candidate(gw->partitions, number, false));
	KUNIT_EXPECT_EQ(test, gw->candidates.count, limit + 1);
	KUNIT_EXPECT_EQ(test, gw->candidates.quota.used[tenant->slot], 2);
	mutex_unlock(&gw->fabric.lock);
}

static void learning_leaves_peers_for_other_partitions(struct kunit *test)
{
	const unsigned int reserve = ibgw_quota_reserve(IBGW_MAX_PEERS);
	struct netlink_ext_ack extack = {};
	struct ibgw_partition *tenant = add_tenant(test);
	struct ibgw_gateway *gw = test->priv;
	u32 number;

	mutex_lock(&gw->fabric.lock);
	for (number = 0; number < IBGW_MAX_PEERS + reserve; number++) {
		add_candidate(number < IBGW_MAX_PEERS ? gw->partitions : tenant, number, true);
		ibgw_learn_work(gw);
	}
	KUNIT_EXPECT_EQ(test, gw->peers.quota.used[tenant->slot], reserve);
	KUNIT_EXPECT_EQ(test, gw->peers.count, IBGW_MAX_PEERS);
	KUNIT_EXPECT_EQ(test, ibgw_stats_counter(gw->stats, IBGW_PEERS_REFUSED), reserve);
	mutex_unlock(&gw->fabric.lock);

	rtnl_lock();
	KUNIT_EXPECT_EQ(test, ibgw_peer_add(gw->partitions, &peer_address, &jumbo, &extack),
			-ENOSPC);
	rtnl_unlock();
	KUNIT_EXPECT_STREQ(test, extack._msg, "the gateway has its limit of 16000 peers");
}

static void lookups_and_pending_packets_leave_room_for_other_partitions(struct kunit *test)
{
	struct ibgw_partition *tenant = add_tenant(test);
	struct ibgw_gateway *gw = test->priv;
	struct in6_addr gid;
	bool queued;
	u32 i;

	mutex_lock(&gw->fabric.lock);
	for (i = 0; i <= IBGW_MAX_LOOKUPS + 1; i++) {
		gid = gid_of(i);
		ibgw_packets_begin();
		ibgw_resolve_gid(i <= IBGW_MAX_LOOKUPS ? gw->partitions : tenant, &gid, NULL);
		ibgw_packets_end();
	}
	KUNIT_EXPECT_EQ(test, ibgw_stats_counter(gw->stats, IBGW_LOOKUP_TABLE_FULL), 1);
	KUNIT_EXPECT_EQ(test, gw->resolver->lookups.quota.used[tenant->slot], 1);

	for (i = 0; i <= IBGW_MAX_PENDING_QUEUES; i++)
		offer_to_queue(gw, i + 1, &queued);
	for (i = 0; i <= IBGW_MAX_PENDING_BACKLOG; i++)
		offer_to_queue(gw, 1, &queued);
	KUNIT_EXPECT_EQ(test, ibgw_stats_counter(gw->stats, IBGW_WAIT_TABLE_FULL), 2);
	for (i = 0; i < 2; i++) {
		KUNIT_EXPECT_EQ(test, offer_to_queue_in(tenant, 1, &queued), i > 0);
		KUNIT_EXPECT_TRUE(test, queued);
	}
	mutex_unlock(&gw->fabric.lock);
}

/* An InfiniBand packet that is all in @page, as a NIC or splice() might leave it. */
static struct sk_buff *paged_packet(struct kunit *test, struct page *page)
{
	const struct ibgw_ib_path path = { .slid = HOST_LID, .pkey = IBGW_PKEY_DEFAULT };
	struct sk_buff *skb = ibgw_skb_alloc(0);
	struct ibgw_packet pkt;

	KUNIT_ASSERT_NOT_NULL(test, skb);
	get_random_bytes(page_address(page), PAGE_SIZE);
	ibgw_packet_init(&pkt, page_address(page) + sizeof(struct ibgw_lrh), IBGW_SEND_ONLY, 17, 0,
			 PAYLOAD);
	ibgw_address_ib(&pkt, &path);
	ibgw_icrc_seal(&pkt);
	get_page(page);
	skb_add_rx_frag(skb, 0, page, 0, pkt.len, PAGE_SIZE);
	return skb;
}

struct catcher {
	struct packet_type handler;
	struct sk_buff *caught;
};

static int catch(struct sk_buff *skb, struct net_device *dev, struct packet_type *handler,
		 struct net_device *orig_dev)
{
	container_of(handler, struct catcher, handler)->caught = skb_clone(skb, GFP_ATOMIC);
	consume_skb(skb);
	return NET_RX_SUCCESS;
}

static struct sk_buff *translate_to_roce(struct kunit *test, struct sk_buff *skb)
{
	struct ibgw_gateway *gw = test->priv;
	struct catcher catcher = { { .type = htons(ETH_P_IP), .dev = gw->dev, .func = catch } };
	struct ibgw_packet pkt;
	enum ibgw_drop drop;

	dev_add_pack(&catcher.handler);
	local_bh_disable();
	rcu_read_lock();
	drop = ibgw_skb_parse(skb, &pkt) ?:
	       ibgw_slow_path_to_roce(gw, ibgw_peer_find(gw->partitions, &peer_address), skb, &pkt);
	rcu_read_unlock();
	local_bh_enable();
	dev_remove_pack(&catcher.handler);
	KUNIT_ASSERT_EQ(test, drop, IBGW_PASS);
	KUNIT_ASSERT_NOT_NULL(test, catcher.caught);
	return catcher.caught;
}

static void pages_are_passed_on_and_never_written(struct kunit *test)
{
	struct page *page = alloc_page(GFP_KERNEL | __GFP_ZERO);
	struct sk_buff *skb = paged_packet(test, page);
	u32 before = crc32_le(0, page_address(page), PAGE_SIZE);
	struct ibgw_gateway *gw = test->priv;
	struct ibgw_packet pkt;
	int err;

	learn(gw, 1, HOST_LID);
	rtnl_lock();
	err = ibgw_peer_add(gw->partitions, &peer_address, &jumbo, NULL);
	rtnl_unlock();
	KUNIT_ASSERT_EQ(test, err, 0);
	skb = translate_to_roce(test, skb);
	KUNIT_EXPECT_PTR_EQ(test, skb_frag_page(&skb_shinfo(skb)->frags[0]), page);
	KUNIT_EXPECT_EQ(test, crc32_le(0, page_address(page), PAGE_SIZE), before);

	KUNIT_ASSERT_EQ(test, skb_linearize(skb), 0);
	KUNIT_ASSERT_EQ(test, ibgw_parse_roce(&pkt, skb->data, skb->len), IBGW_PASS);
	KUNIT_EXPECT_TRUE(test, ibgw_icrc_valid(&pkt));
	kfree_skb(skb);
	put_page(page);
}

static u16 clamped(struct kunit *test, unsigned int nops, u16 offered)
{
	const unsigned int tcp_len = sizeof(struct tcphdr) + 8;
	struct sk_buff *skb = ibgw_skb_alloc(sizeof(struct iphdr) + tcp_len);
	struct tcphdr *tcp;
	u8 *option;
	u16 mss;

	KUNIT_ASSERT_NOT_NULL(test, skb);
	skb_reset_network_header(skb);
	memset(skb->data, TCPOPT_NOP, skb->len);
	*ip_hdr(skb) = (struct iphdr) { .version = 4, .ihl = 5, .protocol = IPPROTO_TCP };
	tcp = (struct tcphdr *)(ip_hdr(skb) + 1);
	*tcp = (struct tcphdr) { .syn = 1, .doff = tcp_len / 4 };
	option = (u8 *)(tcp + 1) + nops;
	put_unaligned_be32(TCPOPT_MSS << 24 | TCPOLEN_MSS << 16 | offered, option);
	tcp->check = csum_fold(csum_partial(tcp, tcp_len, 0));

	KUNIT_EXPECT_EQ(test, ibgw_mss_clamp(skb, 2044), IBGW_PASS);
	KUNIT_EXPECT_EQ(test, (__force u16)csum_fold(csum_partial(tcp, tcp_len, 0)), 0);
	mss = get_unaligned_be16(option + 2);
	kfree_skb(skb);
	return mss;
}

static void mss_is_only_lowered_and_the_checksum_holds(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, clamped(test, 0, 8960), 2004);
	KUNIT_EXPECT_EQ(test, clamped(test, 1, 65480), 2004);
	KUNIT_EXPECT_EQ(test, clamped(test, 4, 1460), 1460);
}

static void a_pending_flood_keeps_its_order_and_leaves_room_for_others(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;
	unsigned int count;
	bool queued = true;

	mutex_lock(&gw->fabric.lock);
	for (count = 0; queued && count < 1000; count++)
		KUNIT_EXPECT_EQ(test, offer_to_queue(gw, HOST_LID, &queued), count > 0);
	KUNIT_EXPECT_FALSE(test, queued);
	KUNIT_EXPECT_FALSE(test, offer_to_queue(gw, HOST_LID + 1, &queued));
	KUNIT_EXPECT_TRUE(test, queued);
	mutex_unlock(&gw->fabric.lock);
	WAIT_UNTIL(test, !READ_ONCE(gw->pending->queues.count));
	KUNIT_EXPECT_EQ(test, gw->pending->backlog.total, 0);
}

/* The peer connects its QP @qpn to the host's @qpn + 100. Returns the entry, if there is one. */
static struct ibgw_qp_pair *connect(struct ibgw_gateway *gw, struct ibgw_peer *peer, u32 qpn)
{
	struct ibgw_cm_mad mad = { .attribute = htons(IBGW_CM_REQ), .ids.sender = htonl(qpn) };

	mad.req.qpn_resources = htonl(qpn << 8);
	ibgw_qp_pair_snoop(gw, peer, HOST_LID, &mad, true);
	mad.attribute = htons(IBGW_CM_REP);
	mad.ids = (struct ibgw_cm_ids) { htonl(7), htonl(qpn) };
	mad.rep.qpn = htonl((qpn + 100) << 8);
	ibgw_qp_pair_snoop(gw, peer, HOST_LID, &mad, false);
	return ibgw_qp_pair_find(gw, peer, qpn);
}

static void an_old_qp_pair_goes_but_a_connection_only_to_make_room(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;
	struct ibgw_qos_settings settings = gw->qos.settings;
	struct ibgw_qp_pair *idle, *unpaired;
	struct ibgw_peer *peer;

	settings.max_flows = 2;
	rtnl_lock();
	KUNIT_EXPECT_EQ(test, ibgw_qos_apply(&gw->qos, &settings, NULL), 0);
	KUNIT_EXPECT_EQ(test, ibgw_peer_add(gw->partitions, &peer_address, &jumbo, NULL), 0);
	rtnl_unlock();

	ibgw_packets_begin();
	peer = ibgw_peer_find(gw->partitions, &peer_address);
	idle = connect(gw, peer, 20);
	unpaired = ibgw_qp_pair_get(gw, peer, 21);
	KUNIT_EXPECT_NULL(test, connect(gw, peer, 22));
	KUNIT_EXPECT_EQ(test, idle->host_qpn, 120);

	idle->used -= (settings.flow_age + 1) * HZ;
	unpaired->used = idle->used;
	ibgw_packets_end();
	ibgw_qp_pairs_age(gw);
	ibgw_packets_begin();
	KUNIT_EXPECT_NULL(test, ibgw_qp_pair_find(gw, peer, 21));
	KUNIT_EXPECT_NOT_NULL(test, connect(gw, peer, 22));
	KUNIT_EXPECT_PTR_EQ(test, ibgw_qp_pair_find(gw, peer, 20), idle);
	KUNIT_EXPECT_NOT_NULL(test, connect(gw, peer, 23));
	KUNIT_EXPECT_NULL(test, ibgw_qp_pair_find(gw, peer, 20));
	ibgw_packets_end();
}

static void a_scan_uses_up_only_its_own_partitions_rate_limit(struct kunit *test)
{
	struct ibgw_partition *tenant = add_tenant(test);
	struct ibgw_gateway *gw = test->priv;
	struct in6_addr address = nth(0);
	unsigned int count = 0;

	ibgw_packets_begin();
	do {
		/* However slow this machine is, the second never ends. */
		gw->partitions[0].learning.since = jiffies;
		be32_add_cpu(&address.s6_addr32[3], 1);
	} while (ibgw_candidate_add(&gw->partitions[0], &address) && ++count < 2 * IBGW_MAX_PEERS);
	KUNIT_EXPECT_EQ(test, count, IBGW_MAX_PEERS);
	KUNIT_EXPECT_EQ(test, ibgw_stats_counter(gw->stats, IBGW_LEARNING_LIMITED), 1);
	KUNIT_EXPECT_TRUE(test, ibgw_candidate_add(tenant, &address));
	gw->partitions[0].learning.since -= 2 * HZ;
	KUNIT_EXPECT_TRUE(test, ibgw_partition_may_learn(&gw->partitions[0]));
	ibgw_packets_end();
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_scan_uses_up_only_its_own_partitions_rate_limit),
	KUNIT_CASE(an_old_qp_pair_goes_but_a_connection_only_to_make_room),
	KUNIT_CASE(a_pending_flood_keeps_its_order_and_leaves_room_for_others),
	KUNIT_CASE(a_lid_belongs_to_one_host),
	KUNIT_CASE(a_full_host_table_keeps_what_it_has),
	KUNIT_CASE(hosts_that_swap_lids_keep_their_addresses),
	KUNIT_CASE(hosts_that_have_left_make_room),
	KUNIT_CASE(an_absent_host_may_return_for_a_while),
	KUNIT_CASE(an_address_has_one_owner_and_its_own_qpn),
	KUNIT_CASE(a_usual_address_that_returns_is_the_usual_one_again),
	KUNIT_CASE(a_new_qpn_marks_the_interfaces_other_addresses_stale),
	KUNIT_CASE(peers_cannot_fill_the_address_table),
	KUNIT_CASE(a_full_address_table_keeps_what_it_has),
	KUNIT_CASE(an_address_that_answers_no_probe_is_given_back),
	KUNIT_CASE(only_unused_stations_make_room),
	KUNIT_CASE(a_candidate_is_evicted_only_once_probed_and_only_in_its_partition),
	KUNIT_CASE(learning_leaves_peers_for_other_partitions),
	KUNIT_CASE(lookups_and_pending_packets_leave_room_for_other_partitions),
	KUNIT_CASE(pages_are_passed_on_and_never_written),
	KUNIT_CASE(mss_is_only_lowered_and_the_checksum_holds),
	{}
};

static struct kunit_suite suite = {
	.name = "ibgw_gateway", .init = create_gateway, .exit = destroy_gateway, .test_cases = cases
};

kunit_test_suite(suite);
