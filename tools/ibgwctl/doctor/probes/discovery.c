// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A search of the subnet for a GUID that two nodes have. The SA lists such a GUID once, so this
 * goes by directed routes, as a subnet manager does. A port has one cable, and so a GUID is
 * duplicated if the same port of it seems to lead to two places.
 */
#include <endian.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "mads.h"

#define NODE_INFO	0x11
#define PORT_INFO	0x15
#define PORT_STATE_AT	32
#define PORT_DOWN	1
#define PORT_ACTIVE	4
#define MAX_NODES	49152	/* a subnet has no more LIDs */
/* For all searches of a run together. */
#define SEARCH_SECONDS	3

/* Where a port leads. */
struct far_end {
	struct node *node;
	uint8_t port;
	bool down, active;
};

struct node {
	struct node *next;
	uint64_t guid;
	bool is_switch;
	uint8_t ports, arrival;		/* the port by which it was first reached */
	uint8_t hops, path[MAD_MAX_HOPS + 1];
	struct far_end ends[];
};

struct search {
	struct mad_agent agent;
	double deadline;
	struct node *first, **last;
	void *by_guid;			/* for tsearch() */
	size_t count;
	struct twins *twins;
};

/* For @node, or for its neighbour at @exit if that is not zero. */
static union mad smp_for(const struct node *node, uint8_t exit, uint16_t attribute,
			 uint32_t modifier)
{
	union mad mad = { .smp.header = { .method = MAD_GET, .hop_count = node->hops,
					  .attribute = htons(attribute),
					  .modifier = htonl(modifier) } };

	memcpy(mad.smp.path, node->path, sizeof(mad.smp.path));
	if (exit)
		mad.smp.path[++mad.header.hop_count] = exit;
	return mad;
}

static int compare_guids(const void *first, const void *second)
{
	const struct node *a = first, *b = second;

	return (a->guid > b->guid) - (a->guid < b->guid);
}

static struct node *node_add(struct search *search, const struct mad_query *query)
{
	const struct node_info *info = (const void *)query->reply->smp.data;
	struct node *node = zeroed(1, sizeof(*node) + (info->ports + 1) * sizeof(*node->ends));

	node->guid = be64toh(info->guid);
	node->is_switch = info->type == NODE_SWITCH;
	node->ports = info->ports;
	node->arrival = info->local_port;
	node->hops = query->request.header.hop_count;
	memcpy(node->path, query->request.smp.path, sizeof(node->path));
	if (!tsearch(node, &search->by_guid, compare_guids))
		fail("out of memory");
	*search->last = node;
	search->last = &node->next;
	search->count++;
	return node;
}

static struct node *node_find(const struct search *search, uint64_t guid)
{
	struct node **found =
		tfind(&(struct node){ .guid = guid }, &search->by_guid, compare_guids);

	return found ? *found : NULL;
}

static struct place place_beyond(const struct node *node, uint8_t port)
{
	struct place place = { node->guid, port, node->hops + 1, "0", node->ends[port].active };

	for (int hop = 1; hop <= node->hops; hop++)
		place.route = strfmt("%s,%u", place.route, node->path[hop]);
	return place;
}

/* @node has been found again, beyond @port of @from. Returns false, to end the search. */
static bool found_twin(struct search *search, const struct node *node, const struct node *from,
		       uint8_t port)
{
	const struct far_end *back = &node->ends[node->arrival];

	search->twins->guid = node->guid;
	search->twins->is_switch = node->is_switch;
	search->twins->places[0] = node->hops ? place_beyond(back->node, back->port) :
						(struct place){ .active = back->active };
	search->twins->places[1] = place_beyond(from, port);
	return false;
}

static bool follow_cable(struct search *search, struct node *node, uint8_t port,
			 const struct mad_query *query)
{
	const struct node_info *info = (const void *)query->reply->smp.data;
	struct node *far = node_find(search, be64toh(info->guid));
	struct far_end *here = &node->ends[port], *there;

	if (info->local_port > info->ports)
		return true;
	if (here->node)
		return (here->node == far && here->port == info->local_port) ||
		       found_twin(search, node, here->node, here->port);
	far = far ?: node_add(search, query);
	there = info->local_port <= far->ports ? &far->ends[info->local_port] : NULL;
	if (!there || there == here || there->node || there->down)
		return found_twin(search, far, node, port);
	here->node = far;
	here->port = info->local_port;
	there->node = node;
	there->port = port;
	return true;
}

/* A question through a port that is down would only time out, so their states come first. */
static bool explore(struct search *search, struct node *node, int first, int last)
{
	struct mad_query queries[UINT8_MAX];
	size_t count = 0;
	bool more = true;

	for (int port = first; port <= last; port++)
		queries[port - first] = (struct mad_query){ smp_for(node, 0, PORT_INFO, port) };
	mads_exchange(&search->agent, queries, last - first + 1, search->deadline);
	for (int port = first; port <= last; port++) {
		const union mad *reply = queries[port - first].reply;
		int state = reply ? reply->smp.data[PORT_STATE_AT] & 0xf : 0;
		struct far_end *end = &node->ends[port];

		end->down = state == PORT_DOWN;
		end->active = state == PORT_ACTIVE;
		if (end->down && end->node)
			return found_twin(search, node, end->node, end->port);
		if (state > PORT_DOWN)
			queries[count++] = (struct mad_query){ smp_for(node, port, NODE_INFO, 0) };
	}
	mads_exchange(&search->agent, queries, count, search->deadline);
	for (const struct mad_query *query = queries; query < queries + count && more; query++)
		if (query->reply)
			more = follow_cable(search, node, query->request.smp.path[node->hops + 1],
					    query);
	return more;
}

static bool search_once(struct search *search)
{
	struct mad_query own = { smp_for(&(struct node){}, 0, NODE_INFO, 0) };
	struct node *origin;

	tdestroy(search->by_guid, free);
	search->by_guid = NULL;
	search->first = NULL;
	search->last = &search->first;
	search->count = 0;
	mads_exchange(&search->agent, &own, 1, search->deadline);
	origin = own.reply ? node_add(search, &own) : NULL;
	if (!origin || !origin->arrival || origin->arrival > origin->ports)
		return false;
	if (!explore(search, origin, origin->arrival, origin->arrival))
		return true;
	for (struct node *node = origin->next; node && search->count < MAX_NODES; node = node->next)
		if (node->is_switch && node->hops < MAD_MAX_HOPS &&
		    !explore(search, node, 1, node->ports))
			return true;
	return false;
}

/* It must find them twice, since a node that moves meanwhile is seen in two places too. */
bool twins_find(const struct hca_port *port, struct twins *twins)
{
	static double seconds_left = SEARCH_SECONDS;
	struct search search = { .deadline = seconds_now() + seconds_left, .twins = twins };
	bool found;

	if (seconds_left <= 0 || !mad_agent_open(&search.agent, port, MAD_CLASS_DIRECTED))
		return false;
	found = search_once(&search);
	if (found) {
		uint64_t guid = twins->guid;

		found = search_once(&search) && twins->guid == guid;
	}
	mad_agent_close(&search.agent);
	seconds_left = search.deadline - seconds_now();
	return found;
}
