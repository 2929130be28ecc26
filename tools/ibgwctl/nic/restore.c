// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What a NIC loses when its driver makes the interface anew. The kernel's own descriptions are sent
 * back to it with the new index. A network manager may do the same meanwhile, so EEXIST is success.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <linux/if_bridge.h>
#include <linux/if_vlan.h>
#include <linux/rtnetlink.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config/kernel/kernel.h"
#include "release.h"

#define NAP_US		100000
#define RETURN_NAPS	300
#define MAX_NESTING	8	/* as in the kernel */

struct saved_message {
	struct saved_message *next;
	struct nl_msg *message;
};

#define for_each_saved(each, list) \
	for (struct saved_message *(each) = (list); (each); (each) = (each)->next)

struct collector {
	struct snapshot *snapshot;
	struct saved_message **end;
};

void nap(void)
{
	usleep(NAP_US);
}

static void *allocated(void *memory)
{
	if (!memory)
		fail("out of memory");
	return memory;
}

static struct nl_msg *link_request(int type, int flags, struct ifinfomsg header)
{
	return allocated(config_rtnl_request(type, flags, &header, sizeof(header)));
}

int link_set_master(int index, int master)
{
	struct nl_msg *request =
		link_request(RTM_SETLINK, 0, (struct ifinfomsg){ .ifi_index = index });

	request_put_u32(request, IFLA_MASTER, master);
	return ibgw_route(&client, request);
}

/* Of the interfaces that go with the NIC's: those that are marked as used. */
static bool is_lost(const struct snapshot *snapshot, int index)
{
	const struct ibgw_link *link = ibgw_link_at(snapshot->links, index);

	return link && link->used;
}

/* Those above the NIC are made with their old indexes. */
static int index_now(const struct snapshot *snapshot, int index)
{
	return index == snapshot->nic->index ? snapshot->new_index : index;
}

/* Gives each next hop its new index, if there is one yet. Returns true if any is lost. */
static bool visit_next_hops(const struct snapshot *snapshot, struct nlmsghdr *route)
{
	struct nlattr *only = nlmsg_find_attr(route, sizeof(struct rtmsg), RTA_OIF);
	struct nlattr *many = nlmsg_find_attr(route, sizeof(struct rtmsg), RTA_MULTIPATH);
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

/* The kernel and the routing daemons add their own routes again. */
static bool is_wanted(const struct snapshot *snapshot, struct nlmsghdr *message)
{
	const struct rtmsg *route = nlmsg_data(message);

	switch (message->nlmsg_type) {
	case RTM_NEWLINK:
		return is_lost(snapshot, ((struct ifinfomsg *)nlmsg_data(message))->ifi_index);
	case RTM_NEWADDR:
		return is_lost(snapshot, (int)((struct ifaddrmsg *)nlmsg_data(message))->ifa_index);
	default:
		return (route->rtm_protocol == RTPROT_BOOT ||
			route->rtm_protocol == RTPROT_STATIC ||
			route->rtm_protocol == RTPROT_DHCP) &&
		       !(route->rtm_flags & RTM_F_CLONED) && visit_next_hops(snapshot, message);
	}
}

static void keep_message(struct nlmsghdr *message, void *context)
{
	struct collector *collector = context;
	struct saved_message *saved;

	if (!is_wanted(collector->snapshot, message))
		return;
	saved = allocated(calloc(1, sizeof(*saved)));
	saved->message = allocated(nlmsg_convert(message));
	*collector->end = saved;
	collector->end = &saved->next;
}

static void collect(struct snapshot *snapshot, struct nl_msg *request, struct saved_message **list)
{
	struct collector collector = { snapshot, list };

	check(config_rtnl_send(&client, request, keep_message, &collector));
}

static void mark_lost(struct snapshot *snapshot)
{
	snapshot->nic->used = true;
	for (int depth = 0; depth < MAX_NESTING; depth++)
		for_each_ibgw_link(link, snapshot->links)
			link->used |= is_lost(snapshot, link->lower);
}

static bool can_be_made(const struct ibgw_link *link)
{
	return !strcmp(link->kind, "vlan") || !strcmp(link->kind, "macvlan");
}

/* Fails, before anything has changed, if it could not put an interface back. */
void snapshot_take(struct snapshot *snapshot)
{
	struct nl_msg *ports =
		link_request(RTM_GETLINK, NLM_F_DUMP, (struct ifinfomsg){ AF_BRIDGE });
	const struct ifaddrmsg addresses = {};
	const struct rtmsg routes = {};

	mark_lost(snapshot);
	for_each_ibgw_link(link, snapshot->links)
		if (link->used && link != snapshot->nic && !can_be_made(link))
			fail("reloading the driver would remove `%s`, which is no VLAN or macvlan; "
			     "remove it first, or enable ibgw-nic@.service and reboot", link->name);
	request_put_u32(ports, IFLA_EXT_MASK, RTEXT_FILTER_BRVLAN_COMPRESSED);
	collect(snapshot, ports, &snapshot->bridge_ports);
	collect(snapshot,
		config_rtnl_request(RTM_GETADDR, NLM_F_DUMP, &addresses, sizeof(addresses)),
		&snapshot->addresses);
	collect(snapshot, config_rtnl_request(RTM_GETROUTE, NLM_F_DUMP, &routes, sizeof(routes)),
		&snapshot->routes);
	/* Asking would load the module. */
	if (access("/sys/module/" IBGW_FAMILY_NAME, F_OK))
		return;
	snapshot->gateways = ibgw_config_save(&client);
	check(snapshot->gateways ? 0 : -1);
}

static void note_result(struct snapshot *snapshot, int result, const char *what, const char *whose)
{
	if (!result || result == -EEXIST)
		return;
	ibgw_warn(&client, "cannot restore %s `%s`: %s", what, whose, client.reason);
	snapshot->incomplete = true;
}

static bool same_attribute(const struct ibgw_link *a, const struct ibgw_link *b, int type)
{
	const struct nlattr *in_a = ibgw_link_attribute(a, type),
			    *in_b = ibgw_link_attribute(b, type);

	return in_a && in_b ? !nla_memcmp(in_a, nla_data(in_b), nla_len(in_b)) : in_a == in_b;
}

static void copy_attribute(struct nl_msg *request, const struct nlattr *attr)
{
	if (attr)
		request_put(request, nla_type(attr), nla_data(attr), nla_len(attr));
}

/* Its name may be another, and in switchdev mode a device has several interfaces. */
static struct ibgw_link *await_nic(const struct ibgw_link *old, struct ibgw_link **links)
{
	for (int naps = 0; naps < RETURN_NAPS; naps++, nap()) {
		check(ibgw_links_load(&client, links));
		for_each_ibgw_link(link, *links)
			if (!strcmp(link->bus, old->bus) && !strcmp(link->device, old->device) &&
			    same_attribute(link, old, IFLA_PHYS_PORT_NAME))
				return link;
	}
	return NULL;
}

static int set_up_or_down(int index, unsigned int flags)
{
	const struct ifinfomsg change = { .ifi_index = index, .ifi_flags = flags,
					  .ifi_change = IFF_UP };

	return ibgw_route(&client, link_request(RTM_SETLINK, 0, change));
}

/* A bond takes only a slave that is down. */
static void restore_master(struct snapshot *snapshot, const struct ibgw_link *old, int master_now)
{
	const struct ifinfomsg *header = ibgw_link_header(old);
	int index = index_now(snapshot, old->index);

	if (old->master && old->master != master_now)
		note_result(snapshot,
			    set_up_or_down(index, 0) ?: link_set_master(index, old->master),
			    "the master of", old->name);
	note_result(snapshot, set_up_or_down(index, header->ifi_flags), "the state of", old->name);
}

/* A slave's address is its bond's, and the bond gives it that. */
static void restore_nic(struct snapshot *snapshot, const struct ibgw_link *now)
{
	struct nl_msg *request =
		link_request(RTM_SETLINK, 0, (struct ifinfomsg){ .ifi_index = now->index });
	const struct ibgw_link *old = snapshot->nic;

	if (!same_attribute(old, now, IFLA_IFNAME))
		copy_attribute(request, ibgw_link_attribute(old, IFLA_IFNAME));
	if (!same_attribute(old, now, IFLA_ADDRESS) &&
	    !ibgw_link_master(snapshot->links, old, "bond"))
		copy_attribute(request, ibgw_link_attribute(old, IFLA_ADDRESS));
	copy_attribute(request, ibgw_link_attribute(old, IFLA_MTU));
	note_result(snapshot, ibgw_route(&client, request), "the name, address or MTU of",
		    old->name);
	restore_master(snapshot, old, now->master);
}

/* The kernel's mask of the flags has bits that it would refuse. */
static void put_vlan_data(struct nl_msg *request, struct nlattr *data)
{
	struct ifla_vlan_flags flags = {};

	nla_memcpy(&flags, attribute_in(data, IFLA_VLAN_FLAGS), sizeof(flags));
	flags.mask = flags.flags | VLAN_FLAG_REORDER_HDR;
	request_put(request, IFLA_VLAN_FLAGS, &flags, sizeof(flags));
	copy_attribute(request, attribute_in(data, IFLA_VLAN_ID));
	copy_attribute(request, attribute_in(data, IFLA_VLAN_PROTOCOL));
	copy_attribute(request, attribute_in(data, IFLA_VLAN_INGRESS_QOS));
	copy_attribute(request, attribute_in(data, IFLA_VLAN_EGRESS_QOS));
}

static void put_kind(struct nl_msg *request, const struct ibgw_link *link)
{
	struct nlattr *info = nla_nest_start(request, IFLA_LINKINFO), *nest;
	struct nlattr *data = ibgw_link_info(link, IFLA_INFO_DATA);

	copy_attribute(request, ibgw_link_info(link, IFLA_INFO_KIND));
	nest = nla_nest_start(request, IFLA_INFO_DATA);
	if (!strcmp(link->kind, "vlan")) {
		put_vlan_data(request, data);
	} else {
		copy_attribute(request, attribute_in(data, IFLA_MACVLAN_MODE));
		copy_attribute(request, attribute_in(data, IFLA_MACVLAN_FLAGS));
	}
	nla_nest_end(request, nest);
	nla_nest_end(request, info);
}

/* NOLINTNEXTLINE(misc-no-recursion): the kernel bounds the nesting of interfaces. */
static void restore_above(struct snapshot *snapshot, const struct ibgw_link *lower)
{
	for_each_ibgw_link(link, snapshot->links) {
		struct nl_msg *request;

		if (link->lower != lower->index || link == lower)
			continue;
		request = link_request(RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL,
				       (struct ifinfomsg){ .ifi_index = link->index });
		request_put_u32(request, IFLA_LINK, index_now(snapshot, lower->index));
		copy_attribute(request, ibgw_link_attribute(link, IFLA_IFNAME));
		copy_attribute(request, ibgw_link_attribute(link, IFLA_MTU));
		if (!same_attribute(link, lower, IFLA_ADDRESS))
			copy_attribute(request, ibgw_link_attribute(link, IFLA_ADDRESS));
		put_kind(request, link);
		note_result(snapshot, ibgw_route(&client, request), "the interface", link->name);
		/* If a network manager has made it first, the rest is its business too. */
		if (!if_indextoname(link->index, (char[IF_NAMESIZE]){}))
			continue;
		restore_master(snapshot, link, 0);
		restore_above(snapshot, link);
	}
}

static void restore_bridge_vlans(struct snapshot *snapshot, struct nlmsghdr *port)
{
	struct nlattr *vlans = nlmsg_find_attr(port, sizeof(struct ifinfomsg), IFLA_AF_SPEC);
	int index = ((struct ifinfomsg *)nlmsg_data(port))->ifi_index;
	const struct ifinfomsg header = { AF_BRIDGE, .ifi_index = index_now(snapshot, index) };
	const struct bridge_vlan_info usual = { .vid = 1 };
	struct nl_msg *request;
	struct nlattr *nest;

	if (!attribute_in(vlans, IFLA_BRIDGE_VLAN_INFO))
		return;
	/* A new port is usually in VLAN 1, which the old one may have left. */
	request = link_request(RTM_DELLINK, 0, header);
	nest = nla_nest_start(request, IFLA_AF_SPEC);
	request_put(request, IFLA_BRIDGE_VLAN_INFO, &usual, sizeof(usual));
	nla_nest_end(request, nest);
	ibgw_route(&client, request);

	request = link_request(RTM_SETLINK, 0, header);
	copy_attribute(request, vlans);
	note_result(snapshot, ibgw_route(&client, request), "the bridge's VLANs on",
		    ibgw_link_at(snapshot->links, index)->name);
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
	note_result(snapshot, send_back(message, NLM_F_EXCL), "an address of", name);
}

static struct nlattr *route_attribute(struct nl_msg *route, int type)
{
	return nlmsg_find_attr(nlmsg_hdr(route), sizeof(struct rtmsg), type);
}

/* Of an IPv6 route with several next hops, the others are still there. */
static void restore_route(struct snapshot *snapshot, struct nl_msg *route)
{
	int flags = route_attribute(route, RTA_MULTIPATH) ? NLM_F_REPLACE : NLM_F_APPEND;
	struct nlattr *destination = route_attribute(route, RTA_DST);
	struct rtmsg *header = nlmsg_data(nlmsg_hdr(route));
	char text[INET6_ADDRSTRLEN] = "default";

	if (destination)
		inet_ntop(header->rtm_family, nla_data(destination), text, sizeof(text));
	header->rtm_flags &= RTNH_F_ONLINK;
	visit_next_hops(snapshot, nlmsg_hdr(route));
	note_result(snapshot, send_back(route, flags), "the route to", text);
}

/* A router must be reachable before a route can name it. */
static void restore_routes(struct snapshot *snapshot)
{
	for_each_saved(saved, snapshot->routes) {
		if (route_attribute(saved->message, RTA_GATEWAY) ||
		    route_attribute(saved->message, RTA_VIA) ||
		    route_attribute(saved->message, RTA_MULTIPATH))
			continue;
		restore_route(snapshot, saved->message);
		saved->message = NULL;
	}
	for_each_saved(saved, snapshot->routes)
		if (saved->message)
			restore_route(snapshot, saved->message);
}

static void restore_gateways(struct snapshot *snapshot)
{
	struct json_object *changes = ibgw_config_apply(&client, "the former configuration",
							snapshot->gateways,
							strlen(snapshot->gateways), false);

	note_result(snapshot, changes ? 0 : -EIO, "the gateways' use of", snapshot->nic->name);
	json_object_put(changes);
}

/* After a refusal, the interface is still the old one, and has at most left its bond. */
void snapshot_restore(struct snapshot *snapshot)
{
	struct ibgw_link *links = NULL, *now = await_nic(snapshot->nic, &links);

	if (!now) {
		note_result(snapshot,
			    ibgw_fail(&client, ENODEV, "its driver has not made it again"),
			    "the interface", snapshot->nic->name);
		return;
	}
	snapshot->new_index = now->index;
	restore_nic(snapshot, now);
	if (now->index != snapshot->nic->index) {
		restore_above(snapshot, snapshot->nic);
		for_each_saved(saved, snapshot->bridge_ports)
			restore_bridge_vlans(snapshot, nlmsg_hdr(saved->message));
		for_each_saved(saved, snapshot->addresses)
			restore_address(snapshot, saved->message);
		restore_routes(snapshot);
		if (snapshot->gateways)
			restore_gateways(snapshot);
	}
	ibgw_links_free(&links);
}
