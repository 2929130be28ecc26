// SPDX-License-Identifier: GPL-2.0-or-later
/* In place of libnl's cache, which lacks an interface's device. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "config/kernel/kernel.h"
#include "links.h"

#define ROCE_PORT 4791

struct reader {
	struct ibgw_link **end;
	bool failed;
};

const struct ifinfomsg *ibgw_link_header(const struct ibgw_link *link)
{
	return nlmsg_data(nlmsg_hdr(link->message));
}

struct nlattr *ibgw_link_attribute(const struct ibgw_link *link, int type)
{
	return nlmsg_find_attr(nlmsg_hdr(link->message), sizeof(struct ifinfomsg), type);
}

struct nlattr *ibgw_link_info(const struct ibgw_link *link, int type)
{
	return attribute_in(ibgw_link_attribute(link, IFLA_LINKINFO), type);
}

static const char *text_of(const struct nlattr *attr)
{
	return attr ? nla_get_string(attr) : "";
}

/* A veth names its other end in the same way. */
static struct nlattr *find_lower(const struct ibgw_link *link)
{
	if (ibgw_link_attribute(link, IFLA_LINK_NETNSID) || !strcmp(link->kind, "veth"))
		return NULL;
	if (!strcmp(link->kind, "vxlan"))
		return attribute_in(ibgw_link_info(link, IFLA_INFO_DATA), IFLA_VXLAN_LINK);
	return ibgw_link_attribute(link, IFLA_LINK);
}

static void parse(struct ibgw_link *link)
{
	link->index = ibgw_link_header(link)->ifi_index;
	link->name = text_of(ibgw_link_attribute(link, IFLA_IFNAME));
	link->kind = text_of(ibgw_link_info(link, IFLA_INFO_KIND));
	link->bus = text_of(ibgw_link_attribute(link, IFLA_PARENT_DEV_BUS_NAME));
	link->device = text_of(ibgw_link_attribute(link, IFLA_PARENT_DEV_NAME));
	link->master = (int)attribute_number(ibgw_link_attribute(link, IFLA_MASTER));
	link->lower = (int)attribute_number(find_lower(link));
	if (!strcmp(link->kind, "vlan"))
		link->vlan = attribute_number(
			attribute_in(ibgw_link_info(link, IFLA_INFO_DATA), IFLA_VLAN_ID));
}

static void keep_link(struct nlmsghdr *message, void *context)
{
	struct ibgw_link *link = calloc(1, sizeof(*link));
	struct reader *reader = context;

	if (link)
		link->message = nlmsg_convert(message);
	if (!link || !link->message) {
		free(link);
		reader->failed = true;
		return;
	}
	parse(link);
	*reader->end = link;
	reader->end = &link->next;
}

int ibgw_links_load(struct ibgw_client *client, struct ibgw_link **links)
{
	const struct ifinfomsg all = {};
	struct reader reader = { links };
	int err;

	ibgw_links_free(links);
	err = config_rtnl_send(client,
			       config_rtnl_request(RTM_GETLINK, NLM_F_DUMP, &all, sizeof(all)),
			       keep_link, &reader);
	return !err && reader.failed ? ibgw_fail(client, ENOMEM, "out of memory") : err;
}

void ibgw_links_free(struct ibgw_link **links)
{
	while (*links) {
		struct ibgw_link *first = *links;

		*links = first->next;
		nlmsg_free(first->message);
		free(first);
	}
}

struct ibgw_link *ibgw_link_at(struct ibgw_link *links, int index)
{
	for_each_ibgw_link(link, links)
		if (link->index == index)
			return link;
	return NULL;
}

struct ibgw_link *ibgw_link_named(struct ibgw_link *links, const char *name)
{
	for_each_ibgw_link(link, links)
		if (!strcmp(link->name, name))
			return link;
	return NULL;
}

struct ibgw_link *ibgw_link_master(struct ibgw_link *links, const struct ibgw_link *link,
				   const char *kind)
{
	struct ibgw_link *master = link ? ibgw_link_at(links, link->master) : NULL;

	return master && !strcmp(master->kind, kind) ? master : NULL;
}

/* Beneath a tunnel or MACsec, a NIC does not see the UDP port. */
static bool is_transparent(const struct ibgw_link *link)
{
	static const char *const kinds[] = {
		"vlan", "macvlan", "macvtap", "ipvlan", "ipvtap", NULL
	};

	for (const char *const *kind = kinds; *kind; kind++)
		if (!strcmp(link->kind, *kind))
			return true;
	return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): the kernel bounds the nesting of interfaces. */
void ibgw_links_use(struct ibgw_link *links, struct ibgw_link *link)
{
	if (!link || link->used)
		return;
	link->used = true;
	if (is_transparent(link))
		ibgw_links_use(links, ibgw_link_at(links, link->lower));
	if (!strcmp(link->kind, "vrf"))
		return;
	for_each_ibgw_link(port, links)
		if (port->master == link->index)
			ibgw_links_use(links, port);
}

static void use_next_hops(struct nlmsghdr *message, void *links)
{
	struct nlattr *only = nlmsg_find_attr(message, sizeof(struct rtmsg), RTA_OIF);
	struct nlattr *many = nlmsg_find_attr(message, sizeof(struct rtmsg), RTA_MULTIPATH);
	struct rtnexthop *hop;
	int left;

	ibgw_links_use(links, ibgw_link_at(links, (int)attribute_number(only)));
	for_each_next_hop(hop, many, left)
		ibgw_links_use(links, ibgw_link_at(links, hop->rtnh_ifindex));
}

/* RTM_F_FIB_MATCH gives every next hop, since flows spread over them all. */
static void use_route(struct ibgw_link *links, const struct ibgw_link *vrf, const void *peer,
		      size_t size)
{
	const struct rtmsg header = { size == sizeof(struct in_addr) ? AF_INET : AF_INET6, size * 8,
				      .rtm_flags = RTM_F_FIB_MATCH };
	struct nl_msg *request = config_rtnl_request(RTM_GETROUTE, 0, &header, sizeof(header));
	struct ibgw_client unheard = {};

	if (request) {
		nla_put(request, RTA_DST, (int)size, peer);
		nla_put_u8(request, RTA_IP_PROTO, IPPROTO_UDP);
		nla_put_u16(request, RTA_DPORT, htons(ROCE_PORT));
		if (vrf)
			nla_put_u32(request, RTA_OIF, vrf->index);
	}
	/* A peer without a route uses no interface. */
	config_rtnl_send(&unheard, request, use_next_hops, links);
}

/* @gateway need not exist yet. @peer is an IPv4 or IPv6 address of @size bytes. */
void ibgw_links_use_toward(struct ibgw_link *links, const char *gateway, unsigned int vlan,
			   const void *peer, size_t size)
{
	struct ibgw_link *whole = ibgw_link_named(links, gateway), *inside = whole, *bridge;

	for_each_ibgw_link(link, whole && vlan ? links : NULL)
		if (link->lower == whole->index && link->vlan == vlan)
			inside = link;
	bridge = ibgw_link_master(links, inside, "bridge");
	if (bridge)
		ibgw_links_use(links, bridge);
	else
		use_route(links, ibgw_link_master(links, inside, "vrf"), peer, size);
}
