// SPDX-License-Identifier: GPL-2.0-or-later
/* PFC and ECN, and the pauses that show where they are needed. */
#include <inttypes.h>

#include "checks.h"

#define ROCE_DSCP	26
#define ROCE_PRIORITY	3
#define ECN_PERCENT	20
#define LEAST_RATE	1000000

bool has_uplink_below(const struct gateway *gateway, struct rtnl_link *upper)
{
	for_each_item(uplink, gateway->uplinks[1]) {
		struct rtnl_link *link = link_at(number_at(uplink, "uplink_index"));

		if (link && link_carries(link, upper))
			return true;
	}
	return false;
}

/* A gateway without any uplink is a choice. One that has some has missed this one. */
static void check_has_uplink(const struct path *path, bool any)
{
	if (!path->outside || has_uplink_below(path->gateway, path->outside) ||
	    problem_found("lossy_priority"))
		return;
	for_each_link(phy) {
		struct finding finding = {
			any ? "pfc_off" : "not_lossless", link_name(phy),
			"Peers are reached through it, but it is no uplink, so it neither "
			"sends nor honours pauses, and congestion loses packets.",
			.by_hand = "That serves only the priorities that have PFC. A program that "
				   "sets no type of service uses priority 0, which by default has "
				   "none.",
			.note = !any
		};

		if (!link_carries(phy, path->outside) || link_has_lower(phy) ||
		    phy == path->bridge)
			continue;
		finding.fix =
			strfmt("ibgwctl uplink add %s %s", path->gateway->quoted, link_quoted(phy));
		finding_add(&finding);
	}
}

/* Another program, such as lldpad, can undo what the gateway set in a NIC that has its own PFC. */
static void check_nic(const struct gateway *gateway, struct rtnl_link *link)
{
	struct program_result result =
		program_run("dcb", "-j", "pfc", "show", "dev", link_name(link));
	struct json_object *shown = result.ok ? json_tokener_parse(result.output) : NULL, *enabled;

	for_each_item(row, number_at(shown, "pfc_cap") ? gateway->priorities : NULL)
		if (number_at(row, "pfc") &&
		    item_at(value_at(shown, "prio_pfc"), number_at(row, "priority"), &enabled) &&
		    !json_object_get_boolean(enabled))
			PROBLEM("pfc_off", link_name(link),
				strfmt("The NIC's own PFC is off for priority %s, which is "
				       "lossless.",
				       text_at(row, "priority")),
				strfmt("dcb pfc set dev %s prio-pfc %s:on", link_quoted(link),
				       text_at(row, "priority")));
}

static void check_priorities(const struct gateway *gateway)
{
	uint64_t usual = ROCE_PRIORITY;
	bool lossless = false;

	for_each_item(row, gateway->priorities) {
		lossless |= number_at(row, "pfc");
		if (number_at(row, "dscp") == ROCE_DSCP)
			usual = number_at(row, "priority");
	}
	if (!lossless && !problem_found("lossy_priority"))
		PROBLEM("pfc_off", gateway->name,
			"No priority has PFC, so congestion loses packets.",
			strfmt("dcb pfc set dev %s prio-pfc %" PRIu64 ":on", gateway->quoted,
			       usual));
	for_each_item(row, gateway->priorities)
		if (!number_at(row, "ecn_percent") &&
		    (lossless ? number_at(row, "pfc") : number_at(row, "priority") == usual))
			PROBLEM("ecn_off",
				strfmt("%s priority %s", gateway->name, text_at(row, "priority")),
				"It marks no packets, so senders learn of congestion only when PFC "
				"stops them all.",
				strfmt("ibgwctl priority set %s %s ecn-percent %d", gateway->quoted,
				       text_at(row, "priority"), ECN_PERCENT));
	if (!number_at(gateway->congestion, "enabled"))
		PROBLEM("ecn_off", gateway->name,
			"Congestion control is off, so ECN's marks slow no sender.",
			strfmt("ibgwctl congestion set %s on", gateway->quoted));
}

void check_lossless(struct gateway *gateway)
{
	bool any = json_object_array_length(gateway->uplinks[1]);

	for_each_path(path, gateway)
		check_has_uplink(path, any);
	if (any)
		check_priorities(gateway);
	for_each_item(uplink, gateway->uplinks[1]) {
		struct rtnl_link *link = link_at(number_at(uplink, "uplink_index"));

		if (link && text_is(uplink, "mode", "pfc"))
			check_nic(gateway, link);
	}
}

static void report_sent(const struct gateway *gateway, size_t priority, uint64_t count)
{
	struct finding finding = {
		"pauses_rising", strfmt("%s priority %zu", gateway->name, priority),
		strfmt("The gateway sent %" PRIu64 " pauses in %.1f s: Ethernet brings more than "
		       "InfiniBand takes.",
		       count, options.interval),
		strfmt("ibgwctl priority set %s %zu ecn-percent 100", gateway->quoted, priority),
		.by_hand = "Turn DCQCN on in the RoCE hosts, or have them send less. The command "
			   "marks harder, which slows those that have DCQCN."
	};
	const char *unlimit = NULL;

	for_each_item(port, gateway->ports[1])
		if (number_at(port, "rate") && value_at(port, "carrier"))
			unlimit = joined(unlimit, " && ",
					 strfmt("ibgwctl port set %s %s rate none", gateway->quoted,
						text_at(port, "port")));
	if (unlimit) {
		finding.cause = strfmt("%s A port's rate is limited.", finding.cause);
		finding.fix = unlimit;
		finding.by_hand = NULL;
	}
	finding_add(&finding);
}

static void report_received(const struct gateway *gateway, struct json_object *uplink,
			    struct rtnl_link *link)
{
	uint64_t half = (number_at(uplink, "rate") ?: number_at(uplink, "line_rate")) / 2;

	PROBLEM("pauses_rising", link_name(link),
		strfmt("It received %" PRIu64
		       " pauses in %.1f s: something beyond it takes less than the "
		       "gateway sends.",
		       uplink_pauses(link), options.interval),
		strfmt("ibgwctl uplink set %s %s rate %" PRIu64 "mbit", gateway->quoted,
		       link_quoted(link), half / LEAST_RATE ?: 1),
		.by_hand =
			"Find the slow or stuck receiver. The command halves the rate meanwhile.");
}

/* Bad optics look like congestion, and then they are the finding. */
void check_pauses(struct gateway *gateway)
{
	if (problem_found("crc_with_pauses"))
		return;
	for (size_t priority = 0; priority < PRIORITIES; priority++)
		if (priority_rise(gateway, priority, "pauses_sent"))
			report_sent(gateway, priority,
				    priority_rise(gateway, priority, "pauses_sent"));
	for_each_item(uplink, gateway->uplinks[1]) {
		struct rtnl_link *link = link_at(number_at(uplink, "uplink_index"));

		if (link && uplink_pauses(link))
			report_received(gateway, uplink, link);
	}
}
