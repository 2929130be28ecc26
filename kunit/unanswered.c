// SPDX-License-Identifier: GPL-2.0-or-later
/* Which connection requests count as unanswered. The tests hold the worker off, and give times. */
#include "gateway.h"
#include "gateway/control/prefix_ops.h"
#include "gateway/io/unanswered.h"
#include "wire/cm.h"

#define HOSTS_ID	cpu_to_be32(0x1111)
#define PEERS_ID	cpu_to_be32(0x2222)
#define LATE		9

static const struct in6_addr host = { .s6_addr = { [10] = 0xff, 0xff, 192, 0, 2, 1 } };

/* Those from 10.1.0.0 on are in a share. */
static struct in6_addr peer_at(u32 number)
{
	struct in6_addr address;

	ipv6_addr_set_v4mapped(htonl(0x0a000001 + number), &address);
	return address;
}

#define SHARED 0x10000

/* The present, in jiffies. It passes only when a test says so. */
static unsigned long now;

static void pass(struct ibgw_gateway *gw, u32 peer, bool from_peer, u16 kind, __be32 sender,
		 __be32 receiver, u16 reason)
{
	struct ibgw_cm_mad mad = { .attribute = cpu_to_be16(kind), .ids = { sender, receiver } };
	const struct in6_addr address = peer_at(peer);

	mad.rej.reason = cpu_to_be16(reason);
	ibgw_packets_begin();
	if (from_peer)
		ibgw_unanswered_from_peer(gw->partitions, &address, &mad, now);
	else
		ibgw_unanswered_to_peer(gw->partitions, &address, &host, &mad, now);
	ibgw_packets_end();
}

static void host_sends(struct ibgw_gateway *gw, u32 peer, u16 kind)
{
	pass(gw, peer, false, kind, HOSTS_ID, kind == IBGW_CM_REQ ? 0 : PEERS_ID, 0);
}

static void peer_sends(struct ibgw_gateway *gw, u32 peer, u16 kind, u16 reason)
{
	pass(gw, peer, true, kind, PEERS_ID, HOSTS_ID, reason);
}

static void expect_after(struct kunit *test, unsigned int seconds, u32 peer, unsigned long requests,
			 bool silent)
{
	const struct in6_addr address = peer_at(peer);
	struct ibgw_unanswered_peer record = {}, *found;
	struct ibgw_gateway *gw = test->priv;

	now += seconds * HZ;
	ibgw_unanswered_age(gw, now);
	rcu_read_lock();
	found = ibgw_unanswered_find(gw->partitions, &address);
	if (found)
		record = *found;
	rcu_read_unlock();
	KUNIT_EXPECT_EQ_MSG(test, record.requests, requests, "peer %u", peer);
	KUNIT_EXPECT_EQ_MSG(test, record.silent, silent, "peer %u", peer);
}

static void with_prefixes(struct kunit *test, void (*steps)(struct kunit *test,
							    struct ibgw_gateway *gw))
{
	struct ibgw_gateway *gw = test->priv;
	struct ibgw_prefix prefix = { peer_at(-1), 96 + 16, gw->partitions, .limit = 1, .age = 1 };

	rtnl_lock();
	KUNIT_EXPECT_EQ(test, ibgw_prefix_add(&prefix, NULL), 0);
	prefix.address = peer_at(SHARED - 1);
	prefix.settings.share = 1;
	KUNIT_EXPECT_EQ(test, ibgw_prefix_add(&prefix, NULL), 0);
	rtnl_unlock();
	mutex_lock(&gw->fabric.lock);
	now = jiffies;
	gw->shares_owned = BIT(1);
	steps(test, gw);
	gw->shares_owned = 0;
	mutex_unlock(&gw->fabric.lock);
}

static void repeat_and_answer_late(struct kunit *test, struct ibgw_gateway *gw)
{
	host_sends(gw, 0, IBGW_CM_REQ);
	expect_after(test, 0, 0, 0, false);
	expect_after(test, LATE, 0, 1, true);
	host_sends(gw, 0, IBGW_CM_REQ);
	expect_after(test, LATE, 0, 1, true);
	peer_sends(gw, 0, IBGW_CM_REQ, 0);
	peer_sends(gw, 0, IBGW_CM_REJ, IBGW_CM_REJ_TIMEOUT);
	expect_after(test, LATE, 0, 1, true);
	peer_sends(gw, 0, IBGW_CM_REP, 0);
	expect_after(test, LATE, 0, 1, false);
}

static void a_request_counts_once_and_only_an_answer_ends_the_silence(struct kunit *test)
{
	with_prefixes(test, repeat_and_answer_late);
}

static void answer_in_each_way(struct kunit *test, struct ibgw_gateway *gw)
{
	static const u16 exchanges[][2] = {
		{ IBGW_CM_REQ, IBGW_CM_REP }, { IBGW_CM_REQ, IBGW_CM_REJ },
		{ IBGW_CM_REQ, IBGW_CM_MRA }, { IBGW_CM_REP, IBGW_CM_RTU },
		{ IBGW_CM_REP, IBGW_CM_REJ }, { IBGW_CM_REP, IBGW_CM_MRA },
	};
	u32 peer, others = ARRAY_SIZE(exchanges);

	for (peer = 0; peer < others; peer++) {
		host_sends(gw, peer, exchanges[peer][0]);
		peer_sends(gw, peer, exchanges[peer][1], IBGW_CM_REJ_UNSUPPORTED);
	}
	host_sends(gw, others, IBGW_CM_SIDR_REQ);
	pass(gw, others, true, IBGW_CM_SIDR_REP, HOSTS_ID, 0, 0);
	/* Either end gives up at once. */
	host_sends(gw, others + 1, IBGW_CM_REQ);
	host_sends(gw, others + 1, IBGW_CM_REJ);
	host_sends(gw, others + 2, IBGW_CM_REP);
	pass(gw, others + 2, true, IBGW_CM_REJ, PEERS_ID, 0, IBGW_CM_REJ_TIMEOUT);
	/* Another request's answer. */
	host_sends(gw, others + 3, IBGW_CM_REQ);
	pass(gw, others + 3, true, IBGW_CM_REP, PEERS_ID, PEERS_ID, 0);

	/* The host gives up after a while. */
	host_sends(gw, others + 4, IBGW_CM_REQ);
	now += 2 * HZ;
	host_sends(gw, others + 4, IBGW_CM_REJ);

	now += LATE * HZ;
	for (peer = 0; peer < others + 3; peer++)
		expect_after(test, 0, peer, 0, false);
	expect_after(test, 0, others + 3, 1, true);
	expect_after(test, 0, others + 4, 1, true);
}

static void an_answered_or_abandoned_request_does_not_count(struct kunit *test)
{
	with_prefixes(test, answer_in_each_way);
}

static void lose_one_request(struct kunit *test, struct ibgw_gateway *gw)
{
	host_sends(gw, 0, IBGW_CM_REQ);
	host_sends(gw, 1, IBGW_CM_REQ);
	now += 2 * HZ;
	pass(gw, 0, false, IBGW_CM_REQ, PEERS_ID, 0, 0);
	pass(gw, 0, true, IBGW_CM_REP, PEERS_ID, PEERS_ID, 0);
	expect_after(test, LATE, 0, 1, false);
	expect_after(test, 0, 1, 1, true);
}

static void a_peer_that_answers_a_later_request_is_not_silent(struct kunit *test)
{
	with_prefixes(test, lose_one_request);
}

static void answer_elsewhere(struct kunit *test, struct ibgw_gateway *gw)
{
	host_sends(gw, SHARED, IBGW_CM_REQ);
	expect_after(test, LATE, SHARED, 0, false);
	host_sends(gw, SHARED, IBGW_CM_REQ);
	expect_after(test, LATE, SHARED, 1, true);
	host_sends(gw, SHARED, IBGW_CM_RTU);
	expect_after(test, LATE, SHARED, 1, false);

	host_sends(gw, SHARED, IBGW_CM_REQ);
	host_sends(gw, SHARED, IBGW_CM_REQ);
	expect_after(test, LATE, SHARED, 2, true);
	gw->shares_owned = 0;
	expect_after(test, 0, SHARED, 2, false);
}

static void a_shared_peer_is_silent_only_at_its_owner_and_after_a_repeat(struct kunit *test)
{
	with_prefixes(test, answer_elsewhere);
}

static void overfill(struct kunit *test, struct ibgw_gateway *gw)
{
	struct ibgw_unanswered *tables = gw->unanswered;
	const u32 last = lower_limit(test, &tables->requests, IBGW_MAX_OPEN_REQUESTS, 4096) - 1;
	const u32 most = lower_limit(test, &tables->peers, IBGW_MAX_UNANSWERED_PEERS, 2048);
	unsigned long index = 0;
	u32 peer, listed = 0;

	for (peer = 0; peer <= last + 1; peer++)
		host_sends(gw, peer, IBGW_CM_REQ);
	KUNIT_EXPECT_EQ(test, gw->unanswered->requests.count, last + 1);
	expect_after(test, LATE, last, 1, true);
	expect_after(test, 0, last + 1, 0, false);
	expect_after(test, 0, 0, 0, false);

	rcu_read_lock();
	for (; ibgw_unanswered_next(gw, &index); index++)
		listed++;
	rcu_read_unlock();
	KUNIT_EXPECT_EQ(test, listed, most);

	for (peer = 2; peer <= 5; peer++)
		expect_after(test, LATE, last, 1, true);
	KUNIT_EXPECT_EQ(test, gw->unanswered->requests.count, 0);
	expect_after(test, 3600, last, 0, false);
}

static void both_tables_are_bounded_and_empty_in_time(struct kunit *test)
{
	with_prefixes(test, overfill);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_request_counts_once_and_only_an_answer_ends_the_silence),
	KUNIT_CASE(an_answered_or_abandoned_request_does_not_count),
	KUNIT_CASE(a_peer_that_answers_a_later_request_is_not_silent),
	KUNIT_CASE(a_shared_peer_is_silent_only_at_its_owner_and_after_a_repeat),
	KUNIT_CASE(both_tables_are_bounded_and_empty_in_time),
	{}
};

static struct kunit_suite suite = {
	.name = "ibgw_unanswered", .init = create_gateway, .exit = destroy_gateway,
	.test_cases = cases
};

kunit_test_suite(suite);
