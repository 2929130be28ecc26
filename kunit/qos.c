// SPDX-License-Identifier: GPL-2.0-or-later
/* The arithmetic of queues, pause frames, and the maps that settings give. */
#include <linux/if_vlan.h>

#include "qos/profile.h"
#include "support.h"
#include "wire/pause.h"

static void shares_follow_the_weights_whatever_the_sizes(struct kunit *test)
{
	static const struct ibgw_classes classes = {
		.members = { BIT(0), BIT(1), BIT(2) | BIT(3), BIT(4) },
		.weights = { 1, 2, 4 },
	};
	static const unsigned int sizes[] = { 4096, 64, 1000, 1000, 1000 };
	struct ibgw_arbiter arbiter = { .now = U64_MAX - SZ_1G };
	u32 sent[ARRAY_SIZE(sizes)] = {}, total = 0;
	int queue;

	while (total < 7000000) {
		queue = ibgw_arbiter_pick(&arbiter, &classes, 0x1f);
		ibgw_arbiter_charge(&arbiter, &classes, sizes[queue]);
		sent[queue] += sizes[queue];
		total += sizes[queue];
	}
	KUNIT_EXPECT_EQ(test, DIV_ROUND_CLOSEST(sent[0], 20000), 50);
	KUNIT_EXPECT_EQ(test, DIV_ROUND_CLOSEST(sent[1], 20000), 100);
	KUNIT_EXPECT_EQ(test, DIV_ROUND_CLOSEST(sent[2], 20000), 100);
	KUNIT_EXPECT_EQ(test, DIV_ROUND_CLOSEST(sent[3], 20000), 100);
	KUNIT_EXPECT_EQ(test, sent[4], 0);
	KUNIT_EXPECT_EQ(test, ibgw_arbiter_pick(&arbiter, &classes, BIT(4)), 4);
	KUNIT_EXPECT_LT(test, ibgw_arbiter_pick(&arbiter, &classes, BIT(5)), 0);
}

static struct ibgw_qos_profile *derive(struct kunit *test, const struct ibgw_qos_settings *settings)
{
	const struct ibgw_ethernet ethernet = { 1, ETH_DATA_LEN, 40000000, 40000000 };
	struct ibgw_qos_profile *profile = kunit_kzalloc(test, sizeof(*profile), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, profile);
	KUNIT_ASSERT_EQ(test, ibgw_profile_derive(profile, settings, &ethernet, NULL), 0);
	return profile;
}

static void the_highest_strict_class_goes_first(struct kunit *test)
{
	struct ibgw_qos_settings settings;
	struct ibgw_arbiter arbiter = {};
	const struct ibgw_qos_profile *profile;

	ibgw_settings_default(&settings);
	profile = derive(test, &settings);
	KUNIT_EXPECT_EQ(test, ibgw_arbiter_pick(&arbiter, &profile->classes, 0xff), 7);
	KUNIT_EXPECT_EQ(test, ibgw_arbiter_pick(&arbiter, &profile->classes, 0x7f), 6);
}

static u32 marks_at(const struct ibgw_thresholds *limits, u32 depth)
{
	u32 random, marks = 0;

	for (random = 0; random <= U16_MAX; random += 16)
		marks += ibgw_should_mark(limits, depth, random);
	return marks;
}

static void marking_rises_to_its_percentage_and_then_takes_all(struct kunit *test)
{
	const struct ibgw_thresholds limits = { .ecn_min = 1000, .ecn_max = 5000,
						.ecn_percent = 50 };

	KUNIT_EXPECT_EQ(test, marks_at(&limits, 1000), 0);
	KUNIT_EXPECT_EQ(test, marks_at(&limits, 3000), 1024);
	KUNIT_EXPECT_EQ(test, marks_at(&limits, 5000), 2048);
	KUNIT_EXPECT_EQ(test, marks_at(&limits, 5001), 4096);
}

static void a_frames_priority_is_its_dscps_or_its_pcp(struct kunit *test)
{
	struct sk_buff *skb = ibgw_skb_alloc(ETH_ZLEN);
	struct ibgw_qos_settings settings;

	KUNIT_ASSERT_NOT_NULL(test, skb);
	ibgw_settings_default(&settings);
	settings.dscp_entries[9] = BIT(2) | BIT(5);
	skb->protocol = htons(ETH_P_IPV6);
	put_unaligned_be16(0x6000 | 9 << 6, skb->data + ETH_HLEN);
	__vlan_hwaccel_put_tag(skb, htons(ETH_P_8021Q), 4 << VLAN_PRIO_SHIFT | 100);
	KUNIT_EXPECT_EQ(test, ibgw_classify(derive(test, &settings), skb), 5);
	skb->protocol = htons(ETH_P_IP);
	put_unaligned_be16(0x4500 | 26 << 2 | 3, skb->data + ETH_HLEN);
	KUNIT_EXPECT_EQ(test, ibgw_classify(derive(test, &settings), skb), 3);
	settings.trust_pcp = true;
	KUNIT_EXPECT_EQ(test, ibgw_classify(derive(test, &settings), skb), 4);
	kfree_skb(skb);
}

static void an_sl_has_the_priority_that_its_dscp_gets_on_an_uplink(struct kunit *test)
{
	struct ibgw_qos_settings settings;
	const struct ibgw_qos_profile *profile;

	ibgw_settings_default(&settings);
	settings.priorities[3].sl = 9;
	settings.default_entries = BIT(2);
	profile = derive(test, &settings);
	KUNIT_EXPECT_EQ(test, profile->queueing.priority_of_sl[9], 3);
	KUNIT_EXPECT_EQ(test, profile->queueing.priority_of_sl[6], 6);
	KUNIT_EXPECT_EQ(test, profile->queueing.priority_of_sl[5], 2);
	KUNIT_EXPECT_EQ(test, ibgw_profile_sl(profile, 3, 1), 9);
	KUNIT_EXPECT_EQ(test, ibgw_profile_sl(profile, 0, 1), 1);
}

static void a_short_or_foreign_frame_is_no_pause(struct kunit *test)
{
	u8 frame[IBGW_PAUSE_FRAME_LEN];
	struct ibgw_pause pause;

	ibgw_pause_write(frame, ibgw_pause_address, IBGW_PAUSE_PRIORITIES, 0x0c, 0x08);
	KUNIT_EXPECT_TRUE(test, ibgw_pause_read(&pause, frame, 34));
	KUNIT_EXPECT_FALSE(test, ibgw_pause_read(&pause, frame, 33));
	frame[5] = 2;
	KUNIT_EXPECT_FALSE(test, ibgw_pause_read(&pause, frame, sizeof(frame)));
}

static struct kunit_case cases[] = {
	KUNIT_CASE(shares_follow_the_weights_whatever_the_sizes),
	KUNIT_CASE(the_highest_strict_class_goes_first),
	KUNIT_CASE(marking_rises_to_its_percentage_and_then_takes_all),
	KUNIT_CASE(a_frames_priority_is_its_dscps_or_its_pcp),
	KUNIT_CASE(an_sl_has_the_priority_that_its_dscp_gets_on_an_uplink),
	KUNIT_CASE(a_short_or_foreign_frame_is_no_pause),
	{}
};

static struct kunit_suite suite = { .name = "ibgw_qos", .test_cases = cases };

kunit_test_suite(suite);
