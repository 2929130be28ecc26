// SPDX-License-Identifier: GPL-2.0-or-later
/* The flow cache by itself: its limits and its ageing. flow.c tests it within a gateway. */
#include "gateway/cache/flow_cache.h"
#include "support.h"

#define IDLE_S		30
#define SHORT_IDLE_S	2
#define LIMIT		2048
#define HOST_LID	7

struct fixture {
	struct ibgw_flow_cache cache;
	struct ibgw_stats __percpu *stats;
};

struct flow {
	struct ibgw_flow_entry entry;
	bool outdated;
	u8 refreshes;
	u8 refreshes_in_use;
};

static bool is_current(const struct ibgw_flow_entry *entry)
{
	return !container_of(entry, struct flow, entry)->outdated;
}

static void refresh(struct ibgw_flow_entry *entry, bool used)
{
	container_of(entry, struct flow, entry)->refreshes++;
	container_of(entry, struct flow, entry)->refreshes_in_use += used;
}

static void free_flow(struct rcu_head *rcu)
{
	kfree(container_of(rcu, struct flow, entry.rcu));
}

static const struct ibgw_flow_cache_ops ops = { is_current, refresh, free_flow };

static int create_cache(struct kunit *test)
{
	struct fixture *f = kunit_kzalloc(test, sizeof(*f), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, f);
	f->stats = ibgw_stats_alloc("kunit");
	test->priv = f;
	return ibgw_flow_cache_init(&f->cache, &ops, f->stats);
}

static void destroy_cache(struct kunit *test)
{
	struct fixture *f = test->priv;

	ibgw_flow_cache_stop(&f->cache);
	ibgw_flow_cache_destroy(&f->cache);
	free_percpu(f->stats);
}

/* As a packet does, which marks the flow as in use. */
static struct flow *find(struct fixture *f, u8 slot, u32 number)
{
	const struct ibgw_flow_key key = { { slot, 0, number }, IBGW_SHORT_KEY_WORDS };
	struct ibgw_flow_entry *entry;

	rcu_read_lock();
	entry = ibgw_flow_cache_find(&f->cache, &key);
	rcu_read_unlock();
	return entry ? container_of(entry, struct flow, entry) : NULL;
}

static bool offer(struct fixture *f, u8 slot, u32 number, bool outdated)
{
	struct flow *flow = kzalloc(sizeof(*flow), GFP_KERNEL);
	bool added;

	flow->entry.key = (struct ibgw_flow_key) { { slot, 0, number }, IBGW_SHORT_KEY_WORDS };
	flow->entry.slot = slot;
	flow->entry.tags[IBGW_FLOW_BY_QP] = number + 1;
	flow->entry.tags[IBGW_FLOW_BY_HOST] = HOST_LID;
	flow->outdated = outdated;
	rcu_read_lock();
	local_bh_disable();
	added = ibgw_flow_cache_add(&f->cache, &flow->entry);
	local_bh_enable();
	rcu_read_unlock();
	if (!added)
		kfree(flow);
	return added;
}

/* Returns how many of them packets then find. */
static u32 add(struct fixture *f, u8 slot, u32 first, u32 count)
{
	u32 number, taken = 0;

	for (number = first; number < first + count; number++) {
		offer(f, slot, number, false);
		taken += !!find(f, slot, number);
		cond_resched();
	}
	return taken;
}

static u64 counter(struct fixture *f, enum ibgw_counter counter)
{
	return ibgw_stats_counter(f->stats, counter);
}

static void a_full_cache_refuses_flows_but_keeps_a_reserve(struct kunit *test)
{
	struct fixture *f = test->priv;
	const u32 limit = LIMIT;

	f->cache.limit = limit;
	KUNIT_EXPECT_EQ(test, add(f, 0, 0, limit * 5 / 4), limit);
	KUNIT_EXPECT_EQ(test, f->cache.quota.total, limit);
	KUNIT_EXPECT_EQ(test, counter(f, IBGW_FLOW_CACHE_FULL), limit / 4);
	KUNIT_EXPECT_EQ(test, add(f, 1, 0, limit / 16), limit / 32);
}

static void a_key_has_one_flow(struct kunit *test)
{
	struct fixture *f = test->priv;

	KUNIT_EXPECT_TRUE(test, offer(f, 0, 1, false));
	KUNIT_EXPECT_FALSE(test, offer(f, 0, 1, false));
	KUNIT_EXPECT_EQ(test, f->cache.quota.total, 1);
}

/* Its revalidation ran between the slow path's lookups and the adding, and found nothing. */
static void a_flow_that_a_change_has_overtaken_is_refused(struct kunit *test)
{
	struct fixture *f = test->priv;

	KUNIT_EXPECT_FALSE(test, offer(f, 0, 1, true));
	KUNIT_EXPECT_NULL(test, find(f, 0, 1));
}

static void each_flow_ages_by_its_own_last_packet(struct kunit *test)
{
	struct fixture *f = test->priv;
	int second;

	add(f, 0, 0, 3);
	for (second = 1; second <= 200; second++) {
		ibgw_flow_cache_age(&f->cache);
		KUNIT_ASSERT_NOT_NULL(test, find(f, 0, 0));
		if (second == 5)
			find(f, 0, 1);
		KUNIT_ASSERT_EQ(test, f->cache.quota.total,
				1 + (second <= IDLE_S) + (second <= IDLE_S + 5));
	}
	KUNIT_EXPECT_EQ(test, counter(f, IBGW_FLOW_CACHE_EVICTIONS), 2);
	KUNIT_EXPECT_EQ(test, counter(f, IBGW_FLOW_CACHE_INVALIDATIONS), 0);
}

static void many_flows_age_in_longer_steps(struct kunit *test)
{
	struct fixture *f = test->priv;
	const u32 count = 5000;
	int second;

	KUNIT_ASSERT_EQ(test, add(f, 0, 0, count), count);
	for (second = 1; second <= IDLE_S + IBGW_FLOW_REFRESH_S; second++) {
		KUNIT_ASSERT_EQ(test, f->cache.quota.total, count);
		ibgw_flow_cache_age(&f->cache);
		KUNIT_ASSERT_NOT_NULL(test, find(f, 0, 0));
		KUNIT_EXPECT_EQ(test, find(f, 0, 0)->refreshes_in_use,
				second / IBGW_FLOW_REFRESH_S);
	}
	KUNIT_EXPECT_EQ(test, f->cache.quota.total, 1);
}

static void idle_flows_are_evicted_sooner_from_a_nearly_full_cache(struct kunit *test)
{
	const u32 nearly_full = LIMIT / 4 * 3;
	struct fixture *f = test->priv;
	int second;

	f->cache.limit = LIMIT;
	add(f, 0, 0, nearly_full + 100);
	find(f, 0, 1)->entry.shadowed = true;
	for (second = 0; second <= SHORT_IDLE_S; second++) {
		KUNIT_ASSERT_EQ(test, counter(f, IBGW_FLOW_CACHE_EVICTIONS), 0);
		find(f, 0, 0);
		ibgw_flow_cache_age(&f->cache);
	}
	KUNIT_EXPECT_EQ(test, f->cache.quota.total, nearly_full);
	KUNIT_EXPECT_NOT_NULL(test, find(f, 0, 0));
	KUNIT_EXPECT_NOT_NULL(test, find(f, 0, 1));
	KUNIT_EXPECT_NULL(test, find(f, 0, 2));
}

static void each_flow_is_refreshed_at_its_own_time(struct kunit *test)
{
	struct fixture *f = test->priv;
	int second;

	add(f, 0, 0, 1);
	for (second = 1; second <= 2 * IBGW_FLOW_REFRESH_S; second++) {
		ibgw_flow_cache_age(&f->cache);
		if (second == 1)
			add(f, 0, 1, 1);
	}
	KUNIT_EXPECT_EQ(test, find(f, 0, 0)->refreshes, 2);
	KUNIT_EXPECT_EQ(test, find(f, 0, 0)->refreshes_in_use, 1);
	KUNIT_EXPECT_EQ(test, find(f, 0, 1)->refreshes, 1);
}

static unsigned int bits(const struct ibgw_hash *hash)
{
	return ibgw_hash_buckets(hash)->bits;
}

/* There are several flows to a bucket before the first resize. */
static void the_tables_grow_with_the_flows_and_shrink_again(struct kunit *test)
{
	struct fixture *f = test->priv;
	const struct ibgw_hash *index = &f->cache.indexes[IBGW_FLOW_BY_QP];
	const unsigned int least = bits(&f->cache.by_key), least_of_index = bits(index);
	u32 number, found = 0, count = 34000;

	KUNIT_EXPECT_EQ(test, add(f, 0, 0, count), count);
	ibgw_flow_cache_age(&f->cache);
	KUNIT_EXPECT_GE(test, BIT(bits(&f->cache.by_key)), 2 * count);
	KUNIT_EXPECT_GT(test, bits(index), least_of_index);
	for (number = 0; number < count; number++) {
		found += !!find(f, 0, number);
		ibgw_flow_cache_invalidate_qp(&f->cache, number + 1);
		cond_resched();
	}
	KUNIT_EXPECT_EQ(test, found, count);
	KUNIT_EXPECT_EQ(test, f->cache.quota.total, 0);
	ibgw_flow_cache_age(&f->cache);
	KUNIT_EXPECT_EQ(test, bits(&f->cache.by_key), least);
	KUNIT_EXPECT_EQ(test, bits(index), least_of_index);
}

static void a_change_to_a_host_with_many_flows_is_finished_later(struct kunit *test)
{
	const u32 count = 3 * IBGW_FLOW_VISITS;
	struct fixture *f = test->priv;
	u32 number;

	KUNIT_ASSERT_EQ(test, add(f, 0, 0, count), count);
	for (number = 1; number < count; number++)
		find(f, 0, number)->outdated = true;
	mutex_lock(&f->cache.walk_lock);
	ibgw_flow_cache_revalidate_host(&f->cache, HOST_LID);
	KUNIT_EXPECT_EQ(test, f->cache.quota.total, count - IBGW_FLOW_VISITS);
	mutex_unlock(&f->cache.walk_lock);
	flush_work(&f->cache.revalidation);
	KUNIT_EXPECT_EQ(test, f->cache.quota.total, 1);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_change_to_a_host_with_many_flows_is_finished_later),
	KUNIT_CASE(a_full_cache_refuses_flows_but_keeps_a_reserve),
	KUNIT_CASE(a_key_has_one_flow),
	KUNIT_CASE(a_flow_that_a_change_has_overtaken_is_refused),
	KUNIT_CASE(each_flow_ages_by_its_own_last_packet),
	KUNIT_CASE(many_flows_age_in_longer_steps),
	KUNIT_CASE(idle_flows_are_evicted_sooner_from_a_nearly_full_cache),
	KUNIT_CASE(each_flow_is_refreshed_at_its_own_time),
	KUNIT_CASE(the_tables_grow_with_the_flows_and_shrink_again),
	{}
};

static struct kunit_suite suite = {
	.name = "ibgw_flow_cache", .init = create_cache, .exit = destroy_cache, .test_cases = cases
};

kunit_test_suite(suite);
