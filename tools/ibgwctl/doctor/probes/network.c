// SPDX-License-Identifier: GPL-2.0-or-later
/* What Linux knows of interfaces, addresses and routes. */
#include <errno.h>
#include <netlink/route/addr.h>
#include <stdlib.h>
#include <string.h>

#include "probes.h"

static struct nl_cache *links, *addresses;

void network_load(void)
{
	struct nl_sock *socket = kernel_socket(NETLINK_ROUTE);
	int err = socket ? rtnl_link_alloc_cache(socket, AF_UNSPEC, &links) : -NLE_BAD_SOCK;

	if (!err)
		err = rtnl_addr_alloc_cache(socket, &addresses);
	if (err)
		fail("cannot list the interfaces: %s", nl_geterror(err));
}

/* Read only if a check needs them, since a router may have a great many. */
const struct ibgw_routes *network_routes(void)
{
	static struct ibgw_routes *routes;
	int err = routes ? 0 : ibgw_routes_load(&routes);

	if (err)
		fail("cannot list the routes: %s", nl_geterror(err));
	return routes;
}

struct nl_cache *network_addresses(void)
{
	return addresses;
}

/* The first, after NULL. */
struct rtnl_link *link_after(struct rtnl_link *link)
{
	return (struct rtnl_link *)(link ? nl_cache_get_next(OBJ_CAST(link)) :
					   nl_cache_get_first(links));
}

struct rtnl_link *link_at(uint64_t index)
{
	return rtnl_link_get(links, (int)index);
}

const char *link_name(struct rtnl_link *link)
{
	return link ? rtnl_link_get_name(link) : NULL;
}

const char *link_quoted(struct rtnl_link *link)
{
	return shell_quote(rtnl_link_get_name(link));
}

bool link_is(struct rtnl_link *link, const char *kind)
{
	return link && same_text(rtnl_link_get_type(link), kind);
}

struct rtnl_link *link_master(struct rtnl_link *link, const char *kind)
{
	struct rtnl_link *master = link ? link_at(rtnl_link_get_master(link)) : NULL;

	return link_is(master, kind) ? master : NULL;
}

struct ip_prefix ip_of(struct nl_addr *address)
{
	struct ip_prefix prefix = {};

	if (!address || nl_addr_get_len(address) > sizeof(prefix.bytes))
		return prefix;
	prefix.family = nl_addr_get_family(address);
	prefix.length = (int)nl_addr_get_prefixlen(address);
	memcpy(prefix.bytes, nl_addr_get_binary_addr(address), nl_addr_get_len(address));
	return prefix;
}

/* Its first global one, or the first in whose subnet @near lies. The family may be zero for any. */
struct ip_prefix link_address(struct rtnl_link *link, int family, const struct ip_prefix *near)
{
	for (struct nl_object *each = nl_cache_get_first(addresses); each && link;
	     each = nl_cache_get_next(each)) {
		struct rtnl_addr *entry = (struct rtnl_addr *)each;
		struct ip_prefix address = ip_of(rtnl_addr_get_local(entry));

		if (rtnl_addr_get_ifindex(entry) == rtnl_link_get_ifindex(link) &&
		    rtnl_addr_get_scope(entry) < RT_SCOPE_LINK &&
		    (!family || address.family == family) && (!near || ip_within(near, &address)))
			return address;
	}
	return (struct ip_prefix){};
}

/* All its global ones, as text. */
struct json_object *link_addresses(struct rtnl_link *link)
{
	struct json_object *texts = json_object_new_array();

	for (struct nl_object *each = nl_cache_get_first(addresses); each;
	     each = nl_cache_get_next(each)) {
		struct rtnl_addr *entry = (struct rtnl_addr *)each;
		struct ip_prefix address = ip_of(rtnl_addr_get_local(entry));

		if (rtnl_addr_get_ifindex(entry) == rtnl_link_get_ifindex(link) &&
		    rtnl_addr_get_scope(entry) < RT_SCOPE_LINK && ip_text(&address))
			json_object_array_add(texts, json_object_new_string(ip_text(&address)));
	}
	return texts;
}

static struct ip_prefix address_in(const struct nlattr *attr)
{
	if (attr && nla_len(attr) == sizeof(struct in_addr))
		return ip_from(AF_INET, nla_data(attr));
	if (attr && nla_len(attr) == sizeof(struct in6_addr))
		return ip_from(AF_INET6, nla_data(attr));
	return (struct ip_prefix){};
}

static void read_route(struct nlmsghdr *message, void *context)
{
	struct nlattr *attrs[RTA_MAX + 1], *metrics;
	struct route *route = context;

	if (nlmsg_parse(message, sizeof(struct rtmsg), attrs, RTA_MAX, NULL))
		return;
	route->local = ((struct rtmsg *)nlmsg_data(message))->rtm_type != RTN_UNICAST;
	route->link = link_at(attribute_number(attrs[RTA_OIF]));
	route->router = address_in(attrs[RTA_GATEWAY]);
	route->source = address_in(attrs[RTA_PREFSRC]);
	metrics = attrs[RTA_METRICS];
	if (metrics)
		route->mtu =
			attribute_number(nla_find(nla_data(metrics), nla_len(metrics), RTAX_MTU));
	if (!route->mtu && route->link)
		route->mtu = rtnl_link_get_mtu(route->link);
}

/* Linux itself answers, for a RoCEv2 packet, so that its rules, VRFs and filters all count. */
static struct route look_up(const struct ip_prefix *from, const struct ip_prefix *to, int attribute,
			    struct rtnl_link *link)
{
	size_t len = to->family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
	struct rtmsg header = { to->family, len * 8, from ? len * 8 : 0 };
	struct nl_msg *request = nlmsg_alloc_simple(RTM_GETROUTE, 0);
	uint16_t port = htons(ROCE_PORT);
	uint8_t protocol = IPPROTO_UDP;
	struct route route = {};

	if (!request || nlmsg_append(request, &header, sizeof(header), NLMSG_ALIGNTO))
		fail("out of memory");
	request_put(request, RTA_DST, to->bytes, len);
	request_put(request, RTA_IP_PROTO, &protocol, sizeof(protocol));
	request_put(request, RTA_DPORT, &port, sizeof(port));
	if (from)
		request_put(request, RTA_SRC, from->bytes, len);
	if (link)
		request_put_u32(request, attribute, rtnl_link_get_ifindex(link));
	route.error = kernel_request(NETLINK_ROUTE, request, read_route, &route);
	if (!route.error && !route.link)
		route.error = ENETUNREACH;
	return route;
}

/* One peer after another asks for the same host's. */
struct route route_to(const struct ip_prefix *to, struct rtnl_link *vrf)
{
	static struct {
		struct ip_prefix to;
		struct rtnl_link *vrf;
		struct route route;
	} last;

	if (!to->family || memcmp(to, &last.to, sizeof(*to)) != 0 || vrf != last.vrf)
		last = (typeof(last)){ *to, vrf, look_up(NULL, to, RTA_OIF, vrf) };
	return last.route;
}

/* For a packet that arrives on @in. */
struct route route_through(const struct ip_prefix *from, const struct ip_prefix *to,
			   struct rtnl_link *in)
{
	return look_up(from, to, RTA_IIF, in);
}

/* @path is below /proc/sys. Zero if there is no such setting. Every peer needs the same few. */
long sysctl_read(const char *path)
{
	static struct json_object *known;

	known = known ?: json_object_new_object();
	if (!value_at(known, path))
		set_text(known, path, first_line_of(strfmt("/proc/sys/%s", path)));
	return strtol(text_at(known, path), NULL, 10);
}

/* sysctl gives some characters of an interface's name a meaning, even in quotes. */
const char *sysctl_fix(const char *path, int value)
{
	if (same_text(shell_quote(path), path))
		return strfmt("sysctl -w %s=%d", path, value);
	return strfmt("echo %d > %s", value, shell_quote(strfmt("/proc/sys/%s", path)));
}
