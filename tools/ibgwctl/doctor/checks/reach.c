// SPDX-License-Identifier: GPL-2.0-or-later
/* What only the peers can show: that they are there, take their MTU, and know the way back. */
#include <stdlib.h>

#include "checks.h"

#define LEAST_MTU 256
/* UDP, the BTH, an RETH and the ICRC: the first packet of a write. */
#define WRITE_HEADERS 40

/* The two arrays run side by side. */
struct survey {
	struct path **paths;
	struct echo *echoes;
	size_t count;
};

static unsigned int packet_size(const struct path *path, unsigned int mtu)
{
	return mtu + WRITE_HEADERS + (path->peer.family == AF_INET ? 20 : 40);
}

static void report_silence(const struct path *path)
{
	const struct ip_prefix *next = path->route.router.family ? &path->route.router :
								   &path->peer;

	if (path->is_prefix)
		PROBLEM("not_a_peer", ip_text(&path->peer),
			"It is in a prefix, but is not learned, since it does not answer a ping.",
			path_add_fix(path));
	else if (text_is(path->row, "origin", "learned") ||
		 !neighbour_is_missing(path->outside, next))
		NOTE("peer_silent", path->name,
		     "It does not answer a ping, so its MTU and its route back are not checked.");
	else
		PROBLEM("peer_unreachable", path->name,
			strfmt("%s does not answer address resolution on %s.", ip_text(next),
			       link_name(path->outside)),
			path_delete_fix(path),
			.by_hand =
				"Start that host. Only if the peer is gone for good, remove it.");
}

/* Leaves out, from here on, those that do not answer. */
static bool check_presence(struct survey *survey)
{
	if (!echoes_exchange(survey->echoes, survey->count))
		return false;
	for (size_t i = 0; i < survey->count; i++) {
		struct path *path = survey->paths[i];

		if (path->facts)
			set_text(path->facts, "ping",
				 survey->echoes[i].answered ? "answered" : "silent");
		path->ok = survey->echoes[i].answered && !path->is_prefix;
		if (!survey->echoes[i].answered)
			report_silence(path);
	}
	return true;
}

/* A shared peer's answer may go to the other gateway. */
static void check_return_routes(struct survey *survey)
{
	for (size_t i = 0; i < survey->count; i++) {
		const struct path *path = survey->paths[i];

		survey->echoes[i].from = path->own;
		survey->echoes[i].size = path->ok && !path->bridge &&
							 !number_at(path->row, "share") ?
						 SMALL_ECHO :
						 0;
	}
	echoes_exchange(survey->echoes, survey->count);
	for (size_t i = 0; i < survey->count; i++) {
		const struct path *path = survey->paths[i];
		struct ip_prefix subnet = ip_network(path->own);

		survey->echoes[i].from = (struct ip_prefix){};
		if (survey->echoes[i].size && !survey->echoes[i].answered)
			PROBLEM("no_return_route", path->name,
				"It answers the gateway's Ethernet address, but not its InfiniBand "
				"one.",
				strfmt("ip route replace %s via %s", ip_text(&subnet),
				       ip_text(&path->route.source)),
				path->route.router.family ? "the peer's router" : "the peer");
	}
}

/* Halves the size of each echo that is lost, until one is answered. */
static void check_sizes(struct survey *survey)
{
	for (size_t i = 0; i < survey->count; i++)
		survey->echoes[i].size =
			survey->paths[i]->ok ?
				packet_size(survey->paths[i], survey->paths[i]->mtu) :
				0;
	for (int halved = 0; LEAST_MTU << halved <= roce_mtu(UINT16_MAX); halved++) {
		echoes_exchange(survey->echoes, survey->count);
		for (size_t i = 0; i < survey->count; i++) {
			const struct path *path = survey->paths[i];
			struct echo *echo = &survey->echoes[i];
			unsigned int mtu = path->mtu >> halved;

			if (echo->answered && halved)
				PROBLEM("mtu_mismatch", path->name,
					strfmt("Its MTU is %u, but only packets of %u reach it: "
					       "the host or a switch has a lower MTU than %s.",
					       path->mtu, mtu, link_name(path->outside)),
					path_renew_fix(path, mtu));
			echo->size = echo->size && !echo->answered && mtu > LEAST_MTU ?
					     packet_size(path, mtu / 2) : 0;
		}
	}
}

/* A bridge needs an address among its hosts for it. A prefix has only the examined one to ask. */
static bool can_be_asked(const struct path *path)
{
	if (path->is_prefix && (path->bridge || !path->facts))
		return false;
	return path->ok && !path->route.error &&
	       path->route.link == path->outside;
}

void check_reach(struct gateway *gateway)
{
	size_t most = 0;
	struct survey survey = {};

	for_each_path(path, gateway)
		most++;
	survey.paths = zeroed(most, sizeof(struct path *));
	survey.echoes = zeroed(most, sizeof(struct echo));
	for_each_path(path, gateway) {
		if (!can_be_asked(path))
			continue;
		survey.paths[survey.count] = path;
		survey.echoes[survey.count++] =
			(struct echo){ path->peer, .link = path->vrf, .size = SMALL_ECHO };
	}
	if (check_presence(&survey)) {
		check_return_routes(&survey);
		check_sizes(&survey);
	}
	free(survey.paths);
	free(survey.echoes);
}
