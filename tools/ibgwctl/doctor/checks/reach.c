// SPDX-License-Identifier: GPL-2.0-or-later
/* What pings show of the peers: that they are there, take their MTU, and know the way back. */
#include <stdlib.h>

#include "checks.h"

#define LEAST_MTU 256
/* UDP, the BTH, an RETH and the ICRC: the first packet of a write. */
#define WRITE_HEADERS 40
/* From 4096 down to 256. */
#define SIZES 5

/* The pings for one peer. Those with no size are left out. */
struct pings {
	struct echo present, way_back;
	/* A switch may give each priority its own MTU. Each size is half of the one before. */
	struct echo sized[PRIORITIES][SIZES];
};

#define ECHOES_EACH (sizeof(struct pings) / sizeof(struct echo))

/* The two arrays run side by side. */
struct survey {
	struct path **paths;
	struct pings *pings;
	size_t count;
};

static struct echo sized_echo(const struct path *path, unsigned int priority, int halved)
{
	unsigned int mtu = path->mtu >> halved;
	unsigned int size = mtu + WRITE_HEADERS + (path->peer.family == AF_INET ? 20 : 40);

	return (struct echo){ path->peer, .link = path->vrf, .size = mtu < LEAST_MTU ? 0 : size,
			      .dscp = priority_dscp(path->gateway, priority) };
}

/* A shared peer's answer may go to the other gateway. */
static void plan_pings(const struct path *path, struct pings *pings)
{
	pings->present = (struct echo){ path->peer, .link = path->vrf, .size = SMALL_ECHO };
	if (path->is_prefix && !path->gateway->relay)
		return;
	if (!path->bridge && !number_at(path->row, "share"))
		pings->way_back = (struct echo){ path->peer, path->own, path->vrf, SMALL_ECHO };
	for (unsigned int priority = 0; priority < PRIORITIES; priority++) {
		struct echo *sized = pings->sized[priority];

		if (!(priorities_in_use(path->gateway) & 1U << priority))
			continue;
		sized[0] = sized_echo(path, priority, 0);
		for (int halved = 1; halved < SIZES; halved++) {
			sized[halved] = sized_echo(path, priority, halved);
			sized[halved].after = &pings->present;
			sized[halved].instead_of = sized;
		}
	}
}

static void report_silence(struct path *path)
{
	const struct ip_prefix *next = path->route.router.family ? &path->route.router :
								   &path->peer;
	bool missing = neighbour_is_missing(path->outside, next);

	path->reachable = !missing;
	if (path->is_prefix && !path->gateway->relay) {
		path->reachable = PROBLEM("not_a_peer", ip_text(&path->peer),
					  "It is in a prefix, but is not learned, since it does "
					  "not answer a ping.",
					  path_add_fix(path));
	} else if (path->is_prefix || text_is(path->row, "origin", "learned") || !missing) {
		NOTE("peer_silent", path->name,
		     "It does not answer a ping, so its MTU is not checked.");
	} else {
		path->faulty = true;
		PROBLEM("peer_unreachable", path->name,
			strfmt("%s does not answer address resolution on %s.", ip_text(next),
			       link_name(path->outside)),
			path_delete_fix(path),
			.by_hand =
				"Start that host. Only if the peer is gone for good, remove it.");
	}
}

static void check_presence(struct path *path, const struct pings *pings)
{
	struct ip_prefix subnet = ip_network(path->own);

	if (path->facts)
		set_text(path->facts, "ping", pings->present.answered ? "answered" : "silent");
	if (!pings->present.answered) {
		report_silence(path);
	} else if (pings->way_back.size && !pings->way_back.answered) {
		path->faulty = true;
		path->reachable = PROBLEM(
			"no_return_route", path->name,
			"It answers the gateway's Ethernet address, but not its InfiniBand one.",
			strfmt("ip route replace %s via %s", ip_text(&subnet),
			       ip_text(&path->route.source)),
			path->route.router.family ? "the peer's router" : "the peer");
	}
}

static void check_sizes(struct path *path, const struct pings *pings)
{
	unsigned int least = path->mtu, least_priority = 0;

	for (unsigned int priority = 0; priority < PRIORITIES; priority++) {
		int halved = 0;

		while (halved < SIZES && !pings->sized[priority][halved].answered)
			halved++;
		if (halved == SIZES)
			continue;
		path->pinged_mtu[priority] = path->mtu >> halved;
		if (path->pinged_mtu[priority] < least) {
			least = path->pinged_mtu[priority];
			least_priority = priority;
		}
	}
	if (least < path->mtu)
		PROBLEM("mtu_mismatch", path->name,
			strfmt("Its MTU is %u, but only packets of %u reach it%s: the host or a "
			       "switch has a lower MTU than %s.",
			       path->mtu, least,
			       least_priority ? strfmt(" at priority %u", least_priority) : "",
			       link_name(path->outside)),
			path_renew_fix(path, least));
}

/* A bridge needs an address among its hosts for it. A prefix has only the examined one to ask. */
static bool can_be_pinged(const struct path *path)
{
	if (path->is_prefix && (path->bridge || !path->facts))
		return false;
	return path->ok && !path->route.error && path->route.link == path->outside;
}

static struct survey survey_plan(void)
{
	struct survey survey = {};
	size_t most = 0;

	for_each_gateway(gateway)
		for_each_path(path, gateway)
			most++;
	survey.paths = zeroed(most, sizeof(struct path *));
	survey.pings = zeroed(most, sizeof(struct pings));
	for_each_gateway(gateway) {
		for_each_path(path, gateway) {
			path->reachable = path->ok;
			if (!can_be_pinged(path))
				continue;
			plan_pings(path, &survey.pings[survey.count]);
			survey.paths[survey.count++] = path;
		}
	}
	return survey;
}

/* For all gateways at once, so that their waits do not add up. */
void check_reach(void)
{
	struct survey survey = survey_plan();

	if (echoes_exchange((struct echo *)survey.pings, survey.count * ECHOES_EACH)) {
		for (size_t i = 0; i < survey.count; i++) {
			check_presence(survey.paths[i], &survey.pings[i]);
			check_sizes(survey.paths[i], &survey.pings[i]);
		}
	}
	free(survey.paths);
	free(survey.pings);
}
