// SPDX-License-Identifier: GPL-2.0-or-later
/* A hash table that is resized while another thread reads it. */
#include <linux/kthread.h>

#include "gateway/lib/hash.h"
#include "support.h"

#define ITEMS	512
#define LOOKS	20	/* that the reader must take while a resize is under way */

struct fixture {
	struct ibgw_hash hash;
	spinlock_t lock;	/* guards changes to the hash */
	struct item {
		u32 key;
		struct hlist_node node;
	} items[ITEMS];
	unsigned int misses, looks_in_resize;
};

static bool has(struct fixture *f, u32 key)
{
	const struct item *item;

	ibgw_hash_for_each_possible(&f->hash, item, node, key)
		if (item->key == key)
			return true;
	return false;
}

static int read_all(void *fixture)
{
	struct fixture *f = fixture;
	u32 key;

	while (!kthread_should_stop()) {
		rcu_read_lock();
		if (ibgw_buckets_next(ibgw_hash_buckets(&f->hash)))
			WRITE_ONCE(f->looks_in_resize, f->looks_in_resize + 1);
		for (key = 0; key < ITEMS; key++)
			f->misses += !has(f, key);
		rcu_read_unlock();
		schedule_timeout_interruptible(1);
	}
	return 0;
}

static void a_reader_misses_nothing_during_a_resize(struct kunit *test)
{
	struct fixture *f = kunit_kzalloc(test, sizeof(*f), GFP_KERNEL);
	struct task_struct *reader;
	unsigned int round;
	u32 key;

	KUNIT_ASSERT_NOT_NULL(test, f);
	spin_lock_init(&f->lock);
	KUNIT_ASSERT_EQ(test, ibgw_hash_init(&f->hash, 1, IBGW_KEY_OFFSET(struct item, node, key)),
			0);
	for (key = 0; key < ITEMS; key++) {
		f->items[key].key = key;
		ibgw_hash_add(&f->hash, &f->items[key].node);
	}
	reader = kthread_run(read_all, f, "ibgw_kunit");
	KUNIT_ASSERT_FALSE(test, IS_ERR(reader));
	for (round = 0; round < 10000 && READ_ONCE(f->looks_in_resize) < LOOKS; round++)
		ibgw_hash_resize(&f->hash, round % 2 ? ITEMS / 8 : ITEMS * 2, &f->lock);
	kthread_stop(reader);
	KUNIT_EXPECT_GE(test, f->looks_in_resize, LOOKS);
	KUNIT_EXPECT_EQ(test, f->misses, 0);
	ibgw_hash_destroy(&f->hash);
}

/* As all flows of one host are. Walking to the tail for each would outlast the guest's patience. */
static void a_resize_moves_a_long_chain_whole(struct kunit *test)
{
	const unsigned int count = 200000;
	struct item *items = kvcalloc(count, sizeof(*items), GFP_KERNEL), *item;
	struct ibgw_hash hash;
	unsigned int found = 0;

	KUNIT_ASSERT_NOT_NULL(test, items);
	KUNIT_ASSERT_EQ(test, ibgw_hash_init(&hash, 1, IBGW_KEY_OFFSET(struct item, node, key)), 0);
	for (item = items; item < items + count; item++)
		ibgw_hash_add(&hash, &item->node);
	ibgw_hash_resize(&hash, ITEMS, NULL);
	ibgw_hash_for_each_possible(&hash, item, node, 0)
		found++;
	KUNIT_EXPECT_EQ(test, found, count);
	KUNIT_EXPECT_GT(test, ibgw_hash_buckets(&hash)->bits, hash.least_bits);
	ibgw_hash_destroy(&hash);
	kvfree(items);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_reader_misses_nothing_during_a_resize),
	KUNIT_CASE(a_resize_moves_a_long_chain_whole),
	{}
};

static struct kunit_suite suite = { .name = "ibgw_hash", .test_cases = cases };
kunit_test_suite(suite);
