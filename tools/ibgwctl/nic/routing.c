// SPDX-License-Identifier: GPL-2.0-or-later
/* The lost interfaces' IP settings and addresses, and the routes that depend on them. */
#include <arpa/inet.h>
#include <linux/ipv6.h>
#include <string.h>

#include "config/kernel/kernel.h"
#include "file/line.h"
#include "nic/sysfs.h"
#include "snapshot.h"

static struct nlattr *route_attribute(struct nlmsghdr *route, int type)
{
	return nlmsg_find_attr(route, sizeof(struct rtmsg), type);
}

/* Gives each next hop its new index, if there is one yet. Returns true if any is lost. */
static bool visit_next_hops(const struct snapshot *snapshot, struct nlmsghdr *route)
{
	struct nlattr *only = route_attribute(route, RTA_OIF);
	struct nlattr *many = route_attribute(route, RTA_MULTIPATH);
	bool lost = only && is_lost(snapshot, nla_get_s32(only));
	struct rtnexthop *hop;
	int left;

	if (only && snapshot->new_index)
		*(int *)nla_data(only) = index_now(snapshot, nla_get_s32(only));
	for_each_next_hop(hop, many, left) {
		lost |= is_lost(snapshot, hop->rtnh_ifindex);
		hop->rtnh_flags &= RTNH_F_ONLINK;
		if (snapshot->new_index)
			hop->rtnh_ifindex = index_now(snapshot, hop->rtnh_ifindex);
	}
	return lost;
}

static bool is_lost_address(const struct snapshot *snapshot, struct nlmsghdr *address)
{
	return is_lost(snapshot, (int)((struct ifaddrmsg *)nlmsg_data(address))->ifa_index);
}

/* With its source address, IPv4 removes a route through any interface. IPv6 clears the source. */
static bool loses_source(const struct snapshot *snapshot, struct nlmsghdr *route)
{
	struct nlattr *source = route_attribute(route, RTA_PREFSRC);

	for_each_saved(saved, source ? snapshot->addresses : NULL) {
		struct nlmsghdr *address = nlmsg_hdr(saved->message);
		struct nlattr *own =
			nlmsg_find_attr(address, sizeof(struct ifaddrmsg), IFA_LOCAL) ?:
			nlmsg_find_attr(address, sizeof(struct ifaddrmsg), IFA_ADDRESS);

		if (own && !nla_memcmp(own, nla_data(source), nla_len(source)))
			return true;
	}
	return false;
}

/* The kernel and the routing daemons add their own routes again. */
static bool is_wanted_route(const struct snapshot *snapshot, struct nlmsghdr *route)
{
	struct nlattr *object = route_attribute(route, RTA_NH_ID);
	const struct rtmsg *header = nlmsg_data(route);

	if ((header->rtm_protocol != RTPROT_BOOT && header->rtm_protocol != RTPROT_STATIC &&
	     header->rtm_protocol != RTPROT_DHCP) ||
	    header->rtm_flags & RTM_F_CLONED)
		return false;
	return loses_source(snapshot, route) ||
	       (object ? next_hop_is_saved(snapshot, nla_get_u32(object)) :
			 visit_next_hops(snapshot, route));
}

void routing_save(struct snapshot *snapshot)
{
	const struct ifaddrmsg addresses = {};
	const struct rtmsg routes = {};

	collect(snapshot,
		config_rtnl_request(RTM_GETADDR, NLM_F_DUMP, &addresses, sizeof(addresses)),
		is_lost_address, &snapshot->addresses);
	next_hops_save(snapshot);
	collect(snapshot, config_rtnl_request(RTM_GETROUTE, NLM_F_DUMP, &routes, sizeof(routes)),
		is_wanted_route, &snapshot->routes);
}

/* The kernel gives an array, and takes attributes that are numbered from 1. */
static int set_ipv4_settings(int index, const struct nlattr *values)
{
	const struct ifinfomsg header = { .ifi_index = index };
	struct nl_msg *request =
		allocated(config_rtnl_request(RTM_SETLINK, 0, &header, sizeof(header)));
	struct nlattr *families = nla_nest_start(request, IFLA_AF_SPEC);
	struct nlattr *family = nla_nest_start(request, AF_INET);
	struct nlattr *settings = nla_nest_start(request, IFLA_INET_CONF);

	for (int i = 0; i < nla_len(values) / sizeof(uint32_t); i++)
		request_put_u32(request, i + 1, ((uint32_t *)nla_data(values))[i]);
	nla_nest_end(request, settings);
	nla_nest_end(request, family);
	nla_nest_end(request, families);
	return ibgw_route(&client, request);
}

/* Netlink cannot set it. Any write of 1 makes Linux forget the routers that it has heard of. */
static int set_ipv6_forwarding(int index, const struct nlattr *values)
{
	const char *wanted = ((int32_t *)nla_data(values))[DEVCONF_FORWARDING] ? "1" : "0";
	char name[IF_NAMESIZE] = "", present[sizeof("1")];
	struct ibgw_path path;
	int err;

	if_indextoname(index, name);
	snprintf(path.chars, sizeof(path.chars), "/proc/sys/net/ipv6/conf/%s/forwarding", name);
	err = ibgw_line_read(AT_FDCWD, path.chars, present, sizeof(present));
	if (!err && strcmp(present, wanted) != 0)
		err = ibgw_line_write(path.chars, wanted);
	return err ? ibgw_fail(&client, err, "%s", strerror(err)) : 0;
}

void routing_restore_settings(struct snapshot *snapshot, const struct ibgw_link *old)
{
	struct nlattr *families = ibgw_link_attribute(old, IFLA_AF_SPEC);
	struct nlattr *ipv4 = attribute_in(attribute_in(families, AF_INET), IFLA_INET_CONF);
	struct nlattr *ipv6 = attribute_in(attribute_in(families, AF_INET6), IFLA_INET6_CONF);
	int index = index_now(snapshot, old->index);

	if (ipv4)
		note_result(snapshot, set_ipv4_settings(index, ipv4), "the IPv4 settings of",
			    old->name);
	if (ipv6)
		note_result(snapshot, set_ipv6_forwarding(index, ipv6), "IPv6 forwarding on",
			    old->name);
}

static int send_back(struct nl_msg *message, int flags)
{
	struct nlmsghdr *header = nlmsg_hdr(message);

	*header = (struct nlmsghdr){ header->nlmsg_len, header->nlmsg_type, NLM_F_CREATE | flags };
	return ibgw_route(&client, message);
}

/* The address was this interface's a moment ago, and a route cannot use a tentative one. */
static void restore_address(struct snapshot *snapshot, struct nl_msg *message)
{
	struct ifaddrmsg *header = nlmsg_data(nlmsg_hdr(message));
	struct nlattr *flags = nlmsg_find_attr(nlmsg_hdr(message), sizeof(*header), IFA_FLAGS);
	const char *name = ibgw_link_at(snapshot->links, (int)header->ifa_index)->name;

	header->ifa_index = index_now(snapshot, (int)header->ifa_index);
	if (flags && header->ifa_family == AF_INET6)
		*(uint32_t *)nla_data(flags) |= IFA_F_NODAD;
	note_addition(snapshot, send_back(message, NLM_F_EXCL), "an address of", name);
}

/* The kernel describes a nexthop object beside its ID, but takes only one or the other. */
static struct nl_msg *without_next_hops(struct nlmsghdr *route)
{
	struct rtmsg header = *(struct rtmsg *)nlmsg_data(route);
	struct nl_msg *request;
	struct nlattr *attr;
	int left;

	header.rtm_flags = 0;
	request = allocated(config_rtnl_request(RTM_NEWROUTE, 0, &header, sizeof(header)));
	nlmsg_for_each_attr(attr, route, sizeof(header), left) {
		int type = nla_type(attr);

		if (type != RTA_OIF && type != RTA_GATEWAY && type != RTA_VIA &&
		    type != RTA_MULTIPATH && type != RTA_ENCAP && type != RTA_ENCAP_TYPE)
			copy_attribute(request, attr);
	}
	return request;
}

/* An IPv6 route is still there if it has lost only its source, or only some of its next hops. */
static int add_route(const struct snapshot *snapshot, struct nl_msg *message)
{
	struct nlmsghdr *route = nlmsg_hdr(message);
	struct rtmsg *header = nlmsg_data(route);
	bool remains;

	if (route_attribute(route, RTA_NH_ID))
		return send_back(without_next_hops(route), NLM_F_APPEND);
	header->rtm_flags &= RTNH_F_ONLINK;
	remains = !visit_next_hops(snapshot, route) && header->rtm_family == AF_INET6;
	return send_back(message, remains || route_attribute(route, RTA_MULTIPATH) ? NLM_F_REPLACE :
										     NLM_F_APPEND);
}

/* A router must be reachable before a nexthop object or a route can name it. */
enum route_kind { ROUTE_DIRECT, ROUTE_BY_OBJECT, ROUTE_BY_ROUTER };

static enum route_kind kind_of(struct nlmsghdr *route)
{
	if (route_attribute(route, RTA_NH_ID))
		return ROUTE_BY_OBJECT;
	if (route_attribute(route, RTA_GATEWAY) || route_attribute(route, RTA_VIA) ||
	    route_attribute(route, RTA_MULTIPATH))
		return ROUTE_BY_ROUTER;
	return ROUTE_DIRECT;
}

static void restore_routes(struct snapshot *snapshot, enum route_kind kind)
{
	for_each_saved(saved, snapshot->routes) {
		struct nlmsghdr *route = saved->message ? nlmsg_hdr(saved->message) : NULL;
		char text[INET6_ADDRSTRLEN] = "default";

		if (!route || kind_of(route) != kind)
			continue;
		if (route_attribute(route, RTA_DST))
			inet_ntop(((struct rtmsg *)nlmsg_data(route))->rtm_family,
				  nla_data(route_attribute(route, RTA_DST)), text, sizeof(text));
		note_addition(snapshot, add_route(snapshot, saved->message), "the route to", text);
		saved->message = NULL;
	}
}

void routing_restore(struct snapshot *snapshot)
{
	for_each_saved(saved, snapshot->addresses)
		restore_address(snapshot, saved->message);
	restore_routes(snapshot, ROUTE_DIRECT);
	next_hops_restore(snapshot);
	restore_routes(snapshot, ROUTE_BY_OBJECT);
	restore_routes(snapshot, ROUTE_BY_ROUTER);
}
