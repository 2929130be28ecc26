// SPDX-License-Identifier: GPL-2.0-or-later
/* What one partition can do to the tables that it shares with another. The worker is kept out. */
#include <linux/rhashtable.h>

#include "gateway.h"
#include "gateway/control/partition_ops.h"
#include "gateway/control/peer_ops.h"
#include "gateway/io/group.h"
#include "gateway/io/mgid.h"
#include "gateway/rdma/slow_path.h"
#include "gateway/state/connection.h"
#include "gateway/state/qp_pair.h"
#include "wire/cm.h"
#include "wire/crc.h"

#define LID		5
#define OTHER_LID	6
#define HOST_ID		7
#define BLUE_PKEY	2
#define BLUE_VLAN	20
/* With two entries to a bucket, chance makes one this long less than once in 10^12 runs. */
#define LONG_BUCKET	28

static const struct in6_addr peer_address = { .s6_addr = { [10] = 0xff, 0xff, 198, 51, 100, 2 } };
static const struct in6_addr second_address = { .s6_addr = { [10] = 0xff, 0xff, 192, 0, 2, 11 } };

static struct ibgw_partition *red(struct kunit *test)
{
	return &((struct ibgw_gateway *)test->priv)->partitions[0];
}

static struct ibgw_partition *blue(struct kunit *test)
{
	return red(test) + 1;
}

/* Both have a peer with one address, and two hosts that have no usual address yet. */
static int create_tenants(struct kunit *test)
{
	const struct ibgw_peer_settings settings = { .mtu = IB_MTU_4096 };
	struct ibgw_host_path path = { .mtu = IB_MTU_4096, .confirmed = true };
	struct ibgw_partition *part;

	create_gateway(test);
	rtnl_lock();
	KUNIT_EXPECT_EQ(test, ibgw_partition_add(test->priv, BLUE_PKEY, BLUE_VLAN, NULL), 0);
	for (part = red(test); part <= blue(test); part++)
		KUNIT_EXPECT_EQ(test, ibgw_peer_add(part, &peer_address, &settings, NULL), 0);
	rtnl_unlock();

	mutex_lock(&red(test)->gw->fabric.lock);
	ibgw_packets_begin();
	for (part = red(test); part <= blue(test); part++) {
		for (path.lid = LID; path.lid <= OTHER_LID; path.lid++) {
			path.gid.s6_addr32[3] = htonl(path.lid);
			KUNIT_EXPECT_EQ(test, ibgw_host_set_path(part, &path), IBGW_PASS);
		}
	}
	ibgw_packets_end();
	mutex_unlock(&red(test)->gw->fabric.lock);
	return 0;
}

static struct ibgw_gateway *pause_worker(struct kunit *test)
{
	mutex_lock(&red(test)->gw->fabric.lock);
	flush_work(&red(test)->gw->flow_ageing);
	return test->priv;
}

static void resume_worker(struct kunit *test)
{
	mutex_unlock(&red(test)->gw->fabric.lock);
}

static struct ibgw_peer *peer_in(struct ibgw_partition *part)
{
	return ibgw_peer_find(part, &peer_address);
}

/* Each of these is called as for a packet. It returns true if the table has the entry. */
typedef bool action(struct ibgw_partition *part, u32 number);

static u32 repeat(action *act, struct ibgw_partition *part, u32 first, u32 count)
{
	u32 number, taken = 0;

	for (number = first; number < first + count; number++) {
		part->learning.since = jiffies - 2 * HZ;
		ibgw_packets_begin();
		taken += act(part, number);
		ibgw_packets_end();
		cond_resched();
	}
	return taken;
}

static bool once(action *act, struct ibgw_partition *part, u32 number)
{
	return repeat(act, part, number, 1);
}

/* The peer's QPN and its communication ID are both @number. */
static struct ibgw_cm_mad from_peer(u16 kind, u32 number)
{
	struct ibgw_cm_mad mad = { .attribute = htons(kind), .ids.sender = htonl(number) };

	mad.req.qpn_resources = htonl(number << 8);
	return mad;
}

static struct ibgw_cm_mad from_host(u16 kind, u32 number)
{
	struct ibgw_cm_mad mad = { .attribute = htons(kind) };

	mad.ids = (struct ibgw_cm_ids) { htonl(HOST_ID), htonl(number) };
	mad.rep.qpn = htonl(HOST_ID << 8);
	return mad;
}

static bool request(struct ibgw_partition *part, u32 number)
{
	const struct ibgw_cm_mad mad = from_peer(IBGW_CM_REQ, number);

	return !ibgw_connection_open(part->gw, peer_in(part), &mad, ibgw_host_by_lid(part, LID),
				     &second_address);
}

static bool host_says(struct ibgw_partition *part, u16 lid, u16 kind, u32 number)
{
	const struct ibgw_cm_mad mad = from_host(kind, number);

	ibgw_connection_follow(part->gw, peer_in(part), &mad, ibgw_host_by_lid(part, lid), false);
	ibgw_qp_pair_snoop(part->gw, peer_in(part), lid, &mad, false);
	return true;
}

static bool connect(struct ibgw_partition *part, u32 number)
{
	return request(part, number) && host_says(part, LID, IBGW_CM_REP, number);
}

static bool disconnect(struct ibgw_partition *part, u32 number)
{
	return host_says(part, LID, IBGW_CM_DREQ, number);
}

static bool other_host_disconnects(struct ibgw_partition *part, u32 number)
{
	return host_says(part, OTHER_LID, IBGW_CM_DREQ, number);
}

static bool has_connection(struct ibgw_partition *part, u32 number)
{
	return ibgw_connection_source(part->gw, peer_in(part), ibgw_host_by_lid(part, LID), number);
}

static bool has_qp_pair(struct ibgw_partition *part, u32 number)
{
	return ibgw_qp_pair_find(part->gw, peer_in(part), number);
}

static bool open_qp_pair(struct ibgw_partition *part, u32 number)
{
	const struct ibgw_cm_mad mad = from_peer(IBGW_CM_REQ, number);

	ibgw_qp_pair_snoop(part->gw, peer_in(part), LID, &mad, true);
	return host_says(part, LID, IBGW_CM_REP, number) && has_qp_pair(part, number);
}

/* Red fills the table, and blue then gets its reserve and no more. */
static void fill(struct kunit *test, action *add, u32 limit)
{
	KUNIT_EXPECT_EQ(test, repeat(add, red(test), 0, limit + 1), limit);
	KUNIT_EXPECT_EQ(test, repeat(add, blue(test), 0, limit / 16), limit / 32);
}

static void only_a_closed_connection_is_evicted(struct kunit *test)
{
	const u32 limit =
		lower_limit(test, &red(test)->gw->connections, IBGW_MAX_CONNECTIONS, 1024);

	pause_worker(test);
	fill(test, connect, limit);
	KUNIT_EXPECT_EQ(test, repeat(has_connection, red(test), 0, limit), limit);
	once(other_host_disconnects, red(test), 3);
	KUNIT_EXPECT_FALSE(test, once(connect, red(test), limit));
	once(disconnect, red(test), 3);
	KUNIT_EXPECT_TRUE(test, once(has_connection, red(test), 3));
	KUNIT_EXPECT_TRUE(test, once(connect, red(test), limit));
	KUNIT_EXPECT_EQ(test, repeat(has_connection, red(test), 0, limit + 1), limit);
	KUNIT_EXPECT_FALSE(test, once(has_connection, red(test), 3));
	resume_worker(test);
}

static void remove_peer(struct kunit *test, struct ibgw_partition *part)
{
	resume_worker(test);
	rtnl_lock();
	KUNIT_EXPECT_EQ(test, ibgw_peer_del(part, &peer_address), 0);
	rtnl_unlock();
	pause_worker(test);
}

static void connections_go_when_closed_unanswered_or_orphaned(struct kunit *test)
{
	struct ibgw_gateway *gw = pause_worker(test);

	repeat(connect, red(test), 0, 2);
	once(disconnect, red(test), 1);
	once(request, red(test), 2);
	once(connect, blue(test), 0);
	ibgw_connections_age(gw, jiffies);
	KUNIT_EXPECT_EQ(test, gw->connections.count, 4);
	ibgw_connections_age(gw, jiffies + 120 * HZ);
	KUNIT_EXPECT_EQ(test, gw->connections.count, 3);
	ibgw_connections_age(gw, jiffies + 3600 * HZ);
	KUNIT_EXPECT_EQ(test, gw->connections.count, 2);

	remove_peer(test, blue(test));
	ibgw_connections_age(gw, jiffies + 3600 * HZ);
	KUNIT_EXPECT_EQ(test, gw->connections.count, 1);
	KUNIT_EXPECT_TRUE(test, once(has_connection, red(test), 0));
	resume_worker(test);
}

static void set_max_flows(struct kunit *test, u32 limit)
{
	struct ibgw_qos *qos = &red(test)->gw->qos;
	struct ibgw_qos_settings settings = qos->settings;

	settings.max_flows = limit;
	rtnl_lock();
	KUNIT_EXPECT_EQ(test, ibgw_qos_apply(qos, &settings, NULL), 0);
	rtnl_unlock();
}

static bool idle_for_an_hour(struct ibgw_partition *part, u32 number)
{
	ibgw_qp_pair_find(part->gw, peer_in(part), number)->used -= 3600 * HZ;
	return true;
}

static bool carry_data(struct ibgw_partition *part, u32 number)
{
	ibgw_qp_pair_used(part->gw, peer_in(part), number);
	return true;
}

static void a_qp_pair_is_evicted_only_if_idle_and_only_by_its_partition(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;

	set_max_flows(test, 64);
	pause_worker(test);
	fill(test, open_qp_pair, 64);
	repeat(idle_for_an_hour, red(test), 0, 64);
	KUNIT_EXPECT_FALSE(test, once(open_qp_pair, blue(test), 100));
	repeat(carry_data, red(test), 0, 63);
	KUNIT_EXPECT_EQ(test, repeat(open_qp_pair, red(test), 100, 64), 1);
	once(other_host_disconnects, red(test), 0);
	ibgw_qp_pairs_age(gw);
	KUNIT_EXPECT_EQ(test, repeat(has_qp_pair, red(test), 0, 63), 63);
	resume_worker(test);

	set_max_flows(test, 32);
	pause_worker(test);
	ibgw_qp_pairs_age(gw);
	KUNIT_EXPECT_LE(test, gw->qp_pairs.count, 33);
	KUNIT_EXPECT_GE(test, repeat(has_qp_pair, blue(test), 0, 2), 1);
	remove_peer(test, red(test));
	ibgw_qp_pairs_age(gw);
	KUNIT_EXPECT_EQ(test, gw->qp_pairs.count, repeat(has_qp_pair, blue(test), 0, 2));
	resume_worker(test);
}

static size_t longest_of(const struct ibgw_hash *hash)
{
	const struct hlist_head *chain;
	size_t longest = 0, i;

	for (i = 0; (chain = ibgw_hash_chain_at(hash, i)); i++) {
		const struct hlist_node *node;
		size_t length = 0;

		hlist_for_each(node, chain)
			length++;
		longest = max(longest, length);
	}
	return longest;
}

static size_t longest_bucket(const struct ibgw_table *table)
{
	return max(longest_of(&table->keys), longest_of(&table->aliases));
}

/* An rhashtable also refuses to make a chain long, so the caller must count the entries. */
static size_t longest_chain(struct rhashtable *table)
{
	const struct bucket_table *buckets;
	size_t longest = 0, i;

	flush_work(&table->run_work);
	rcu_read_lock();
	buckets = rht_dereference_rcu(table->tbl, table);
	for (i = 0; i < buckets->size; i++) {
		struct rhash_head *node;
		size_t length = 0;

		rht_for_each_rcu(node, buckets, i)
			length++;
		longest = max(longest, length);
	}
	rcu_read_unlock();
	return longest;
}

/* With the table's lists out of sight, nothing but a bucket can lead to an entry. */
static void disconnect_without_lists(struct ibgw_table *table, struct ibgw_partition *part,
				     u32 number)
{
	LIST_HEAD(partition_order);
	LIST_HEAD(order);

	list_splice_init(&table->order, &order);
	list_splice_init(&table->partition_order[part->slot], &partition_order);
	once(disconnect, part, number);
	list_splice_tail(&order, &table->order);
	list_splice_tail(&partition_order, &table->partition_order[part->slot]);
}

static void a_disconnection_searches_one_short_bucket(struct kunit *test)
{
	struct ibgw_gateway *gw = pause_worker(test);
	const u32 limit = lower_limit(test, &gw->connections, IBGW_MAX_CONNECTIONS, 4096);

	KUNIT_EXPECT_EQ(test, repeat(open_qp_pair, red(test), 0, 1000), 1000);
	KUNIT_EXPECT_EQ(test, repeat(request, red(test), 0, limit + 1), limit);
	ibgw_table_resize(&gw->connections);
	KUNIT_EXPECT_LT(test, longest_bucket(&gw->qp_pairs), LONG_BUCKET);
	KUNIT_EXPECT_LT(test, longest_bucket(&gw->connections), LONG_BUCKET);

	disconnect_without_lists(&gw->connections, red(test), 0);
	KUNIT_EXPECT_TRUE(test, once(connect, red(test), limit));
	disconnect_without_lists(&gw->qp_pairs, red(test), 1);
	KUNIT_EXPECT_FALSE(test, once(has_qp_pair, red(test), 1));
	resume_worker(test);
}

static bool connect_with_one_id(struct ibgw_partition *part, u32 number)
{
	struct ibgw_cm_mad mad = from_peer(IBGW_CM_REQ, number);

	mad.ids.sender = htonl(1);
	ibgw_qp_pair_snoop(part->gw, peer_in(part), LID, &mad, true);
	return !ibgw_connection_open(part->gw, peer_in(part), &mad, ibgw_host_by_lid(part, LID),
				     &second_address) && host_says(part, LID, IBGW_CM_REP, 1);
}

static bool request_from_lid(struct ibgw_partition *part, u32 number)
{
	const struct ibgw_cm_mad mad = from_peer(IBGW_CM_REQ, 1);

	ibgw_qp_pair_snoop(part->gw, peer_in(part), number, &mad, false);
	return true;
}

/* The words of these GIDs cancel each other out in a hash that folds them. */
static bool listen(struct ibgw_partition *part, u32 number)
{
	struct in6_addr mgid;

	ibgw_mgid_for_adverts(part, &mgid);
	mgid.s6_addr32[2] = htonl(number);
	mgid.s6_addr32[3] = htonl(number);
	return ibgw_group_listen_mgid(part, &mgid, 60 * HZ, false);
}

/* A hash that folds words and multiplies them sees only these sources' top five bits. */
static bool cnp_from_source(struct ibgw_partition *part, u32 number)
{
	const u64 unit = BIT_ULL(59) | BIT_ULL(27);
	const u64 words[2] = { number % 32 * unit, number / 32 * unit };
	struct in6_addr source;

	memcpy(&source, words, sizeof(source));
	ibgw_flow_stats_cnp(part, &source, &peer_address, 1, false);
	return true;
}

static void no_sender_can_make_a_bucket_long(struct kunit *test)
{
	struct ibgw_gateway *gw = pause_worker(test);

	KUNIT_EXPECT_EQ(test, repeat(connect_with_one_id, red(test), 0, 500), 500);
	repeat(request_from_lid, red(test), 100, 500);
	KUNIT_EXPECT_GE(test, gw->qp_pairs.count, 500);
	KUNIT_EXPECT_EQ(test, repeat(listen, red(test), 0, 500), 500);
	KUNIT_EXPECT_LT(test, longest_bucket(&gw->connections), LONG_BUCKET);
	KUNIT_EXPECT_LT(test, longest_bucket(&gw->qp_pairs), LONG_BUCKET);
	KUNIT_EXPECT_LT(test, longest_bucket(&gw->groups->table), LONG_BUCKET);
	repeat(cnp_from_source, red(test), 0, 1024);
	KUNIT_EXPECT_EQ(test, gw->flow_stats.count, 1024);
	KUNIT_EXPECT_LT(test, longest_chain(&gw->flow_stats.by_key), LONG_BUCKET);
	resume_worker(test);
}

static void remove_blue(struct kunit *test)
{
	rtnl_lock();
	ibgw_partition_del(blue(test));
	rtnl_unlock();
}

static void groups_have_a_reserve_and_go_with_their_partition(struct kunit *test)
{
	struct ibgw_gateway *gw = pause_worker(test);

	fill(test, listen, IBGW_MAX_GROUPS);
	KUNIT_EXPECT_EQ(test, ibgw_stats_counter(gw->stats, IBGW_GROUP_TABLE_FULL),
			1 + IBGW_MAX_GROUPS / 32);
	resume_worker(test);
	remove_blue(test);
	WAIT_UNTIL(test, READ_ONCE(gw->groups->table.count) == IBGW_MAX_GROUPS);
}

static bool cnp_for_qp(struct ibgw_partition *part, u32 number)
{
	unsigned int before = part->gw->flow_stats.count;

	ibgw_flow_stats_cnp(part, &second_address, &peer_address, number, false);
	return part->gw->flow_stats.count > before;
}

static void flow_stats_have_a_reserve_and_all_goes_with_its_partition(struct kunit *test)
{
	struct ibgw_gateway *gw = pause_worker(test);

	WRITE_ONCE(gw->flow_stats.settings.limit, 64);
	fill(test, cnp_for_qp, 64);
	ibgw_flow_stats_age(gw);
	KUNIT_EXPECT_EQ(test, gw->flow_stats.count, 66);
	KUNIT_EXPECT_TRUE(test, once(open_qp_pair, blue(test), 1) && once(connect, blue(test), 1));
	resume_worker(test);
	remove_blue(test);
	KUNIT_EXPECT_EQ(test, gw->flow_stats.count, 64);
	KUNIT_EXPECT_EQ(test, gw->qp_pairs.count + gw->connections.count, 0);
}

/* The peer is active at another gateway. Nobody here has joined the broadcast group. */
static void no_datagram_reaches_ipoib_while_the_gateway_port_has_not_joined(struct kunit *test)
{
	const struct ibgw_datagram ud = { 17, 18, 0x0b1b };
	struct ibgw_roce_path path = { .source = peer_address, .destination = second_address };
	const struct ethhdr eth __aligned(2) = { .h_proto = htons(ETH_P_IP) };
	struct ibgw_partition *part = red(test);
	struct ibgw_packet pkt;
	struct sk_buff *skb = ibgw_skb_alloc_datagram(&pkt, &ud, 32);
	enum ibgw_drop drop;

	KUNIT_ASSERT_NOT_NULL(test, skb);
	ibgw_address_roce(&pkt, &path);
	ibgw_skb_follow(skb, &pkt);
	ibgw_icrc_seal(&pkt);
	pause_worker(test);
	ibgw_packets_begin();
	peer_in(part)->ownership.remote_address = 9 << 16 | IBGW_PKEY_DEFAULT;
	drop = ibgw_slow_path_to_ib(part, skb, &pkt, &eth, ibgw_host_by_lid(part, LID));
	ibgw_packets_end();
	resume_worker(test);
	KUNIT_EXPECT_EQ(test, drop, IBGW_DROP_FORBIDDEN);
	if (drop)
		kfree_skb(skb);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(only_a_closed_connection_is_evicted),
	KUNIT_CASE(connections_go_when_closed_unanswered_or_orphaned),
	KUNIT_CASE(a_qp_pair_is_evicted_only_if_idle_and_only_by_its_partition),
	KUNIT_CASE(a_disconnection_searches_one_short_bucket),
	KUNIT_CASE(no_sender_can_make_a_bucket_long),
	KUNIT_CASE(groups_have_a_reserve_and_go_with_their_partition),
	KUNIT_CASE(flow_stats_have_a_reserve_and_all_goes_with_its_partition),
	KUNIT_CASE(no_datagram_reaches_ipoib_while_the_gateway_port_has_not_joined),
	{}
};

static struct kunit_suite suite = {
	.name = "ibgw_partitions", .init = create_tenants, .exit = destroy_gateway,
	.test_cases = cases
};

kunit_test_suite(suite);
