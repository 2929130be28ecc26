// SPDX-License-Identifier: GPL-2.0-or-later
/* Linux's neighbours, as of the doctor's last pings. */
#include <netlink/route/neighbour.h>

#include "probes.h"

#define UNRESOLVED (NUD_INCOMPLETE | NUD_FAILED)

#define for_each_neighbour(each, link) \
	for (struct rtnl_neigh *(each) = neighbour_after(NULL, link); (each); \
	     (each) = neighbour_after(each, link))

static struct nl_cache *neighbours;

void neighbours_forget(void)
{
	nl_cache_free(neighbours);
	neighbours = NULL;
}

static struct rtnl_neigh *neighbour_after(struct rtnl_neigh *entry, struct rtnl_link *link)
{
	struct nl_object *next;

	if (!neighbours && rtnl_neigh_alloc_cache(kernel_socket(NETLINK_ROUTE), &neighbours))
		return NULL;
	next = entry ? nl_cache_get_next(OBJ_CAST(entry)) : nl_cache_get_first(neighbours);
	while (next &&
	       rtnl_neigh_get_ifindex((struct rtnl_neigh *)next) != rtnl_link_get_ifindex(link))
		next = nl_cache_get_next(next);
	return (struct rtnl_neigh *)next;
}

/* It was asked for, and has not answered. */
bool neighbour_is_missing(struct rtnl_link *link, const struct ip_prefix *address)
{
	for_each_neighbour(entry, link) {
		struct ip_prefix known = ip_of(rtnl_neigh_get_dst(entry));

		if (ip_within(&known, address))
			return rtnl_neigh_get_state(entry) & UNRESOLVED;
	}
	return false;
}

/* An array of the addresses that have answered on @link. */
struct json_object *neighbours_known(struct rtnl_link *link)
{
	struct json_object *known = json_object_new_array();

	for_each_neighbour(entry, link) {
		struct ip_prefix address = ip_of(rtnl_neigh_get_dst(entry));
		int state = rtnl_neigh_get_state(entry);

		if (state > 0 && !(state & (UNRESOLVED | NUD_NOARP)) && ip_text(&address))
			json_object_array_add(known, json_object_new_string(ip_text(&address)));
	}
	return known;
}
