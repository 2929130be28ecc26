// SPDX-License-Identifier: GPL-2.0-or-later
/* Whom to ask, and in whose name: a gateway's own peers and hosts, or else the address given. */
#include <stdlib.h>

#include "requests.h"

/* So many tries are made in one host's name, and one more in another's. */
#define FIRST_TRIES 2

static void add(struct request_set *set, enum request_way way, struct path *path,
		const struct ip_prefix *from, const struct ip_prefix *to)
{
	/* rdma_cm takes the SL that the SA gives, so it cannot ask for a priority. */
	unsigned int priorities = way == WAY_RDMA_CM ? 1 : priorities_in_use(path->gateway);

	for (unsigned int priority = 0; priority < PRIORITIES; priority++) {
		if (!(priorities & 1U << priority))
			continue;
		set->requests = reallocarray(set->requests, set->count + 1, sizeof(*set->requests));
		if (!set->requests)
			fail("out of memory");
		set->requests[set->count++] = (struct request){ way, path, *from, *to, priority };
	}
}

static bool share_hosts(const struct path *a, const struct path *b)
{
	return a->gateway == b->gateway && a->vlan == b->vlan &&
	       a->target.family == b->target.family;
}

/* A relay takes every address of a prefix for a peer, so only the one given is asked. */
static bool is_asked(const struct path *path)
{
	if (!path->reachable || (options.address.family && !path->facts))
		return false;
	return path->is_prefix ? path->facts != NULL : text_is(path->row, "state", "active");
}

/* The peers have a route to the subnet, and perhaps to no other address that a host has. */
static bool is_in_subnet(const struct path *path, const struct ip_prefix *address)
{
	struct ip_prefix single = ip_from(path->own.family, path->own.bytes);

	if (address->family != path->target.family ||
	    (address->family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(address->bytes)))
		return false;
	return path->bridge || path->own.length == single.length || ip_within(address, &path->own);
}

static struct ip_prefix address_of_host(const struct path *path, struct json_object *host)
{
	struct ip_prefix address;

	for_each_item(text, number_at(host, "vlan") == path->vlan ? value_at(host, "addresses") :
								    NULL)
		if (ip_parse(json_object_get_string(text), &address) &&
		    is_in_subnet(path, &address) && !path_owns(path, &address))
			return address;
	return (struct ip_prefix){};
}

/* A peer's virtual CA if there is one that every host may talk to, or else the gateway port. */
static struct ip_prefix sender_to_hosts(const struct path *first)
{
	for_each_path(path, first->gateway)
		if (share_hosts(path, first) && text_is(path->row, "state", "active") &&
		    text_is(path->row, "membership", "full"))
			return path->peer;
	return first->own.family ? first->own : (struct ip_prefix){ first->target.family };
}

static void add_host(struct request_set *set, struct path *path, const struct ip_prefix *address)
{
	const struct request *last = set->count ? &set->requests[set->count - 1] : NULL;
	struct ip_prefix from;

	if (!address->family)
		return;
	/* The search may go through all peers, so it is made once for all hosts. */
	if (last && last->path == path)
		from = last->from;
	else
		from = path->gateway->relay ? path->own : sender_to_hosts(path);
	from = ip_from(from.family, from.bytes);
	add(set, path->gateway->relay ? WAY_RDMA_CM : WAY_TO_HOST, path, &from, address);
}

/* A relay's hosts are the neighbours of its IPoIB interface. */
static void add_hosts(struct request_set *set, struct path *path)
{
	struct rtnl_link *ipoib = subnet_link(path->gateway, path->vlan, path->inside);

	for_each_item(host, path->gateway->relay ? NULL : path->gateway->hosts) {
		struct ip_prefix address = address_of_host(path, host);

		add_host(set, path, &address);
	}
	for_each_item(text, path->gateway->relay ? neighbours_known(ipoib) : NULL) {
		struct ip_prefix address;

		if (ip_parse(json_object_get_string(text), &address) &&
		    ip_within(&address, &path->own))
			add_host(set, path, &address);
	}
}

/* One path stands for its partition and family. */
static bool is_first_usable(const struct path *wanted)
{
	for_each_path(path, wanted->gateway)
		if (path->ok && share_hosts(path, wanted))
			return path == wanted;
	return false;
}

void requests_add_hosts(struct request_set *set, struct gateway *gateway)
{
	for_each_path(path, gateway) {
		if (path->facts || !path->ok || !is_first_usable(path))
			continue;
		if (!options.address.family)
			add_hosts(set, path);
		else if (!route_to(&options.address, path->vrf).local)
			add_host(set, path, &options.address);
	}
}

void requests_add_peers(struct request_set *set, struct gateway *gateway)
{
	for_each_path(path, gateway)
		if (is_asked(path))
			add(set, WAY_TO_PEER, path, &(struct ip_prefix){}, &path->peer);
}

void requests_add_own(struct request_set *set, const struct ip_prefix *source)
{
	add(set, WAY_RDMA_CM, NULL, source, &options.address);
}

/* Goes through the candidates for a source, and stops at the one that is wanted, or the last. */
struct pick {
	unsigned int skip;
	struct ip_prefix address;
};

static bool offer(struct pick *pick, struct ip_prefix address)
{
	if (!address.family || (pick->address.family && ip_within(&address, &pick->address)))
		return false;
	pick->address = address;
	return !pick->skip--;
}

/* The host that was left without an answer is best, and then one that has itself answered. */
static struct ip_prefix host_for(const struct request_set *set, const struct path *path,
				 unsigned int skip)
{
	struct json_object *silence = path_unanswered(path);
	struct pick pick = { skip };
	struct ip_prefix address;

	if (number_at(silence, "silent") && ip_parse(text_at(silence, "host"), &address) &&
	    gateway_knows_host(path, &address) && offer(&pick, address))
		return address;
	for (int answered = true; answered >= false; answered--)
		for_each_request(request, set)
			if (request->way != WAY_TO_PEER && request->answered == answered &&
			    share_hosts(request->path, path) && offer(&pick, request->to))
				return pick.address;
	for_each_item(host, path->gateway->hosts)
		if (offer(&pick, address_of_host(path, host)))
			break;
	return pick.address;
}

/*
 * In a host's name, a request and its answer take the path of real ones. But the host may have
 * given its address up, and a shared peer may answer it through the other gateway. So if requests
 * leave and nothing comes back, the last are in the gateway's own name. So are those to an address
 * that an answer would make a learned peer.
 */
bool requests_choose_source(const struct request_set *set, struct request *request)
{
	const struct path *path = request->path;
	struct ip_prefix own = number_at(path->row, "share") ? path->route.source : path->own;
	unsigned int skip = request->tries > FIRST_TRIES ? request->tries - FIRST_TRIES : 0;
	bool lost = skip > 1 && request->left_by && !request->answer_at && own.family;
	bool learnable = path->is_prefix && !path->gateway->relay;
	struct ip_prefix source = {};

	if (!lost && !learnable)
		source = host_for(set, path, skip);
	request->local = !source.family;
	if (request->local)
		source = own;
	if (source.family)
		request->from = ip_from(source.family, source.bytes);
	else
		request->unsent = "the gateway has no address, and knows no host to speak for";
	return source.family;
}
