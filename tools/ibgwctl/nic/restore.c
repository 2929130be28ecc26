// SPDX-License-Identifier: GPL-2.0-or-later
/* What a NIC loses when its driver makes the interface anew: first of all, the interfaces. */
#include <errno.h>
#include <linux/if_bridge.h>
#include <linux/if_vlan.h>
#include <string.h>

#include "config/kernel/kernel.h"
#include "snapshot.h"

#define RETURN_NAPS	300
#define MAX_NESTING	8	/* as in the kernel */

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

static bool is_lost_port(const struct snapshot *snapshot, struct nlmsghdr *port)
{
	return is_lost(snapshot, ((struct ifinfomsg *)nlmsg_data(port))->ifi_index);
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

static bool same_device(const struct ibgw_link *a, const struct ibgw_link *b)
{
	return !strcmp(a->bus, b->bus) && !strcmp(a->device, b->device);
}

/* Fails, before anything has changed, if it could not put an interface back. */
void snapshot_take(struct snapshot *snapshot)
{
	struct nl_msg *ports =
		link_request(RTM_GETLINK, NLM_F_DUMP, (struct ifinfomsg){ AF_BRIDGE });

	mark_lost(snapshot);
	for_each_ibgw_link(link, snapshot->links) {
		if (link == snapshot->nic)
			continue;
		if (same_device(link, snapshot->nic))
			fail("reloading the driver would remove `%s` too, which belongs to the "
			     "same device", link->name);
		if (link->used && !can_be_made(link))
			fail("reloading the driver would remove `%s`, which is no VLAN or macvlan; "
			     "remove it first, or enable ibgw-nic@.service and reboot", link->name);
	}
	request_put_u32(ports, IFLA_EXT_MASK, RTEXT_FILTER_BRVLAN_COMPRESSED);
	collect(snapshot, ports, is_lost_port, &snapshot->bridge_ports);
	routing_save(snapshot);
}

static bool same_attribute(const struct ibgw_link *a, const struct ibgw_link *b, int type)
{
	const struct nlattr *in_a = ibgw_link_attribute(a, type),
			    *in_b = ibgw_link_attribute(b, type);

	return in_a && in_b ? !nla_memcmp(in_a, nla_data(in_b), nla_len(in_b)) : in_a == in_b;
}

/* Its name may be another. */
static struct ibgw_link *await_nic(const struct ibgw_link *old, struct ibgw_link **links)
{
	for (int naps = 0; naps < RETURN_NAPS; naps++, nap()) {
		check(ibgw_links_load(&client, links));
		for_each_ibgw_link(link, *links)
			if (same_device(link, old))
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
	routing_restore_settings(snapshot, old);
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
		note_addition(snapshot, ibgw_route(&client, request), "the interface", link->name);
		/* If a network manager has made it first, the rest is its business too. */
		if (!if_indextoname(link->index, (char[IF_NAMESIZE]){}))
			continue;
		routing_restore_settings(snapshot, link);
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

/* After a refusal, the interface is still the old one, but may have left its bond for a while. */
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
	}
	routing_restore(snapshot);
	if (snapshot->gateways && now->index != snapshot->nic->index)
		gateways_restore(snapshot);
	ibgw_links_free(&links);
}
