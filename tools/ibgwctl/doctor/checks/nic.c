// SPDX-License-Identifier: GPL-2.0-or-later
/* NICs that keep RoCEv2 for themselves, or that discard the gateway's pauses. */
#include "checks.h"
#include "nic/advice.h"

/* With none marked as used. */
static struct ibgw_link *all_links(void)
{
	static struct ibgw_link *links;

	if (!links)
		check(ibgw_links_load(&client, &links));
	for_each_ibgw_link(link, links)
		link->used = false;
	return links;
}

static struct finding finding_of(const char *id, const struct ibgw_link *nic,
				 const struct ibgw_advice *advice)
{
	return (struct finding){ id, nic->name, advice->cause, *advice->fix ? advice->fix : NULL,
				 .by_hand = advice->by_hand, .note = !advice->certain };
}

static void use_uplink(struct ibgw_link *links, struct json_object *uplink)
{
	ibgw_links_use(links, ibgw_link_at(links, (int)number_at(uplink, "uplink_index")));
}

static bool path_uses(const struct path *path, const struct ibgw_link *nic)
{
	struct ibgw_link *links = all_links();

	if (!path->outside)
		return false;
	ibgw_links_use_toward(links, path->gateway->name, path->vlan, path->peer.bytes,
			      path->peer.length / 8);
	if (path->arrival)
		ibgw_links_use(links, ibgw_link_at(links, rtnl_link_get_ifindex(path->arrival)));
	return nic->used;
}

/* Of a NIC by a gateway, and by the doctor's connection requests to its peers. */
struct usage {
	bool used, asked, answered;
};

static struct usage usage_of(const struct gateway *gateway, const struct ibgw_link *nic)
{
	struct ibgw_link *links = all_links();
	struct usage usage = {};

	for_each_item(uplink, options.address.family ? NULL : gateway->uplinks[1])
		use_uplink(links, uplink);
	usage.used = nic->used;
	for_each_path(path, gateway) {
		if (!path_uses(path, nic))
			continue;
		usage.used = true;
		usage.asked |= path->asked;
		usage.answered |= path->answered;
	}
	return usage;
}

/* The NICs that are known to keep the port. They explain the silence of peers, so come first. */
void check_roce_port(const struct gateway *gateway)
{
	struct ibgw_link *links = all_links();
	struct ibgw_advice advice;

	for_each_ibgw_link(nic, links) {
		struct finding finding;

		if (!ibgw_nic_keeps_roce(links, nic, &advice) || !advice.certain ||
		    !usage_of(gateway, nic).used)
			continue;
		finding = finding_of("roce_port_kept", nic, &advice);
		finding_add(&finding);
	}
}

/* The others. One answer through such a NIC clears it, and silence makes it a suspect. */
void check_unverified_nics(const struct gateway *gateway)
{
	struct ibgw_link *links = all_links();
	struct ibgw_advice advice;

	for_each_ibgw_link(nic, links) {
		struct finding finding;
		struct usage usage;

		if (!ibgw_nic_keeps_roce(links, nic, &advice) || advice.certain)
			continue;
		usage = usage_of(gateway, nic);
		if (!usage.used || usage.answered)
			continue;
		finding = finding_of("roce_port_kept", nic, &advice);
		if (usage.asked)
			finding.cause = strfmt("%s Every peer that was asked through it left a "
					       "connection request unanswered.", finding.cause);
		finding.note = !usage.asked || !finding.fix;
		finding_add(&finding);
	}
}

/* The filter does no harm while the gateway has no cause to pause. */
static void report_filter(const struct gateway *gateway, struct json_object *uplink,
			  struct finding finding)
{
	struct rtnl_link *link = link_at(number_at(uplink, "uplink_index"));
	uint64_t sent = 0;

	for (size_t priority = 0; priority < PRIORITIES; priority++)
		sent += priority_rise(gateway, priority, "pauses_sent");
	if (link && sent && !finding.note) {
		finding.cause = strfmt("%s The gateway tried to pause its senders in the last %.1f "
				       "s.",
				       finding.cause, options.interval);
		finding.by_hand = strfmt("%s IFACE is the other NIC, once it has this one's cable, "
					 "addresses and routes.", finding.by_hand);
		finding.fix = strfmt("ibgwctl uplink add %s " ASK_IFACE " mode %s && "
				     "ibgwctl uplink del %s %s", gateway->quoted,
				     text_at(uplink, "mode"), gateway->quoted, link_quoted(link));
	}
	finding.note = !finding.fix;
	finding_add(&finding);
}

void check_pause_filters(const struct gateway *gateway)
{
	struct ibgw_advice advice;

	for_each_item(uplink, gateway->uplinks[1]) {
		struct ibgw_link *links = all_links();

		use_uplink(links, uplink);
		for_each_ibgw_link(nic, links)
			if (nic->used && ibgw_nic_discards_pauses(nic, &advice))
				report_filter(gateway, uplink,
					      finding_of("pauses_discarded", nic, &advice));
	}
}
