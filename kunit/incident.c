// SPDX-License-Identifier: GPL-2.0-or-later
/* Which incidents a gateway lists, and for how long. */
#include "gateway.h"
#include "gateway/control/partition_ops.h"
#include "gateway/io/incident.h"
#include "switch/fabric.h"

static void report(struct ibgw_partition *part, enum ibgw_incident_type type, u32 address, u32 host)
{
	struct ibgw_incident_report seen = { type };

	ipv6_addr_set_v4mapped(htonl(address), &seen.address);
	ipv6_addr_set_v4mapped(htonl(host), &seen.host);
	ibgw_packets_begin();
	ibgw_incident_report(part, &seen);
	ibgw_packets_end();
}

/* How many are listed in @vlan. @address gets that of the oldest. */
static unsigned int listed(struct ibgw_gateway *gw, u16 vlan, u32 *address)
{
	const struct ibgw_incident *incident;
	unsigned long serial = 0;
	unsigned int count = 0;

	rcu_read_lock();
	for (; (incident = ibgw_incident_next(gw, &serial)); serial++)
		if (incident->vlan == vlan && !count++ && address)
			*address = ntohl(incident->report.address.s6_addr32[3]);
	rcu_read_unlock();
	return count;
}

/* As if all had begun, and had their last packet, @ago from now. */
static void backdate(struct ibgw_gateway *gw, long ago)
{
	struct ibgw_incident *incident;

	spin_lock_bh(&gw->incidents.lock);
	list_for_each_entry(incident, &gw->incidents.order, entry.order) {
		incident->first = jiffies - ago;
		incident->last = incident->first;
	}
	spin_unlock_bh(&gw->incidents.lock);
}

static void only_one_hosts_repeated_solicitations_count(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;
	u32 host;

	for (host = 1; host < 10; host++)
		report(gw->partitions, IBGW_INCIDENT_TYPE_UNRESOLVED, 100, host);
	report(gw->partitions, IBGW_INCIDENT_TYPE_UNRESOLVED, 100, 1);
	KUNIT_EXPECT_EQ(test, listed(gw, 0, NULL), 0);

	backdate(gw, 30 * HZ);
	report(gw->partitions, IBGW_INCIDENT_TYPE_UNRESOLVED, 100, 1);
	report(gw->partitions, IBGW_INCIDENT_TYPE_UNRESOLVED, 100, 1);
	KUNIT_EXPECT_EQ(test, listed(gw, 0, NULL), 0);
	backdate(gw, HZ);
	report(gw->partitions, IBGW_INCIDENT_TYPE_UNRESOLVED, 100, 1);
	KUNIT_EXPECT_EQ(test, listed(gw, 0, NULL), 1);
}

static void an_incident_lasts_an_hour_from_its_last_packet(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;

	report(gw->partitions, IBGW_INCIDENT_TYPE_ROCEV1, 100, 1);
	backdate(gw, IBGW_INCIDENT_AGE / 2);
	report(gw->partitions, IBGW_INCIDENT_TYPE_ROCEV1, 100, 1);
	ibgw_incidents_age(gw, jiffies + IBGW_INCIDENT_AGE * 3 / 4);
	KUNIT_EXPECT_EQ(test, listed(gw, 0, NULL), 1);
	ibgw_incidents_age(gw, jiffies + IBGW_INCIDENT_AGE + 1);
	KUNIT_EXPECT_EQ(test, listed(gw, 0, NULL), 0);
}

static void a_flood_evicts_only_its_own_partitions_old_incidents(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;
	struct ibgw_partition *tenant;
	u32 address, oldest = 0;

	rtnl_lock();
	KUNIT_EXPECT_EQ(test, ibgw_partition_add(gw, 1, 10, NULL), 0);
	rtnl_unlock();
	tenant = ibgw_partition_by_vlan(gw, 10);
	KUNIT_ASSERT_NOT_NULL(test, tenant);
	report(tenant, IBGW_INCIDENT_TYPE_ROCEV1, 1, 1);
	for (address = 1; address < IBGW_MAX_INCIDENTS; address++)
		report(gw->partitions, IBGW_INCIDENT_TYPE_ROCEV1, address, 1);

	/* So that they are young however slow this machine is. */
	backdate(gw, -IBGW_INCIDENT_AGE);
	report(gw->partitions, IBGW_INCIDENT_TYPE_ROCEV1, address, 1);
	KUNIT_EXPECT_EQ(test, listed(gw, 0, &oldest), IBGW_MAX_INCIDENTS - 1);
	KUNIT_EXPECT_EQ(test, oldest, 1);
	backdate(gw, 2 * HZ);
	report(gw->partitions, IBGW_INCIDENT_TYPE_ROCEV1, address, 1);
	KUNIT_EXPECT_EQ(test, listed(gw, 0, &oldest), IBGW_MAX_INCIDENTS - 1);
	KUNIT_EXPECT_EQ(test, oldest, 2);
	report(tenant, IBGW_INCIDENT_TYPE_ROCEV1, 2, 1);
	KUNIT_EXPECT_EQ(test, listed(gw, 10, NULL), 2);

	rtnl_lock();
	ibgw_partition_del(tenant);
	rtnl_unlock();
	KUNIT_EXPECT_EQ(test, listed(gw, 10, NULL), 0);
}

static void ask_in_vain(struct ibgw_partition *part, u32 address)
{
	int i;

	for (i = 0; i < 3; i++)
		report(part, IBGW_INCIDENT_TYPE_UNRESOLVED, address, 1);
}

static void a_sweep_evicts_only_unresolved_addresses(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;
	u32 address, oldest = 0;

	/* The worker would forget an address between two of its solicitations. */
	mutex_lock(&gw->fabric.lock);
	report(gw->partitions, IBGW_INCIDENT_TYPE_ROCEV1, 1, 1);
	report(gw->partitions, IBGW_INCIDENT_TYPE_CONTESTED, 2, 0);
	for (address = 1000; address < 1000 + 2 * IBGW_MAX_INCIDENTS; address++) {
		backdate(gw, 2 * HZ);
		ask_in_vain(gw->partitions, address);
	}
	KUNIT_EXPECT_EQ(test, listed(gw, 0, &oldest), IBGW_MAX_INCIDENTS);
	KUNIT_EXPECT_EQ(test, oldest, 1);

	/* However young they are, they give way to the others, and then find no room. */
	backdate(gw, -IBGW_INCIDENT_AGE);
	for (address = 3; address <= IBGW_MAX_INCIDENTS; address++)
		report(gw->partitions, IBGW_INCIDENT_TYPE_ROCEV1, address, 1);
	backdate(gw, 2 * HZ);
	report(gw->partitions, IBGW_INCIDENT_TYPE_UNRESOLVED, 1000, 1);
	KUNIT_EXPECT_EQ(test, listed(gw, 0, &oldest), IBGW_MAX_INCIDENTS);
	KUNIT_EXPECT_EQ(test, oldest, 1);
	mutex_unlock(&gw->fabric.lock);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(only_one_hosts_repeated_solicitations_count),
	KUNIT_CASE(an_incident_lasts_an_hour_from_its_last_packet),
	KUNIT_CASE(a_flood_evicts_only_its_own_partitions_old_incidents),
	KUNIT_CASE(a_sweep_evicts_only_unresolved_addresses),
	{}
};

static struct kunit_suite suite = {
	.name = "ibgw_incident", .init = create_gateway, .exit = destroy_gateway,
	.test_cases = cases
};

kunit_test_suite(suite);
