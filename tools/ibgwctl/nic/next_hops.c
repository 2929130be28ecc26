// SPDX-License-Identifier: GPL-2.0-or-later
/* Nexthop objects. The kernel removes one, with its routes, once its interface has no carrier. */
#include <errno.h>
#include <linux/nexthop.h>
#include <string.h>

#include "config/kernel/kernel.h"
#include "snapshot.h"

#define CARRIER_NAPS 300

static struct nlattr *attribute_of(struct nlmsghdr *hop, int type)
{
	return nlmsg_find_attr(hop, sizeof(struct nhmsg), type);
}

/* `ip nexthop` states no protocol. A routing daemon adds its own again. */
static bool is_static(struct nlmsghdr *hop)
{
	int protocol = ((struct nhmsg *)nlmsg_data(hop))->nh_protocol;

	return protocol == RTPROT_UNSPEC || protocol == RTPROT_BOOT ||
	       protocol == RTPROT_STATIC || protocol == RTPROT_DHCP;
}

/* NOLINTNEXTLINE(misc-no-recursion): the kernel bounds the nesting of interfaces. */
static bool may_lose_carrier(const struct snapshot *snapshot, int index)
{
	const struct ibgw_link *link = ibgw_link_at(snapshot->links, index);

	if (!link || is_lost(snapshot, index))
		return link;
	for_each_ibgw_link(below, snapshot->links)
		if (below != link && (below->master == index || below->index == link->lower) &&
		    may_lose_carrier(snapshot, below->index))
			return true;
	return false;
}

static bool is_wanted_hop(const struct snapshot *snapshot, struct nlmsghdr *hop)
{
	return is_static(hop) &&
	       may_lose_carrier(snapshot, (int)attribute_number(attribute_of(hop, NHA_OIF)));
}

bool next_hop_is_saved(const struct snapshot *snapshot, uint32_t id)
{
	for_each_saved(saved, snapshot->next_hops)
		if (attribute_number(attribute_of(nlmsg_hdr(saved->message), NHA_ID)) == id)
			return true;
	return false;
}

static bool is_wanted_group(const struct snapshot *snapshot, struct nlmsghdr *group)
{
	struct nlattr *members = attribute_of(group, NHA_GROUP);

	if (!members || !is_static(group))
		return false;
	for (size_t i = 0; i < nla_len(members) / sizeof(struct nexthop_grp); i++)
		if (next_hop_is_saved(snapshot, ((struct nexthop_grp *)nla_data(members))[i].id))
			return true;
	return false;
}

/* The groups come after their members. */
void next_hops_save(struct snapshot *snapshot)
{
	const struct nhmsg all = {};

	collect(snapshot, config_rtnl_request(RTM_GETNEXTHOP, NLM_F_DUMP, &all, sizeof(all)),
		is_wanted_hop, &snapshot->next_hops);
	collect(snapshot, config_rtnl_request(RTM_GETNEXTHOP, NLM_F_DUMP, &all, sizeof(all)),
		is_wanted_group, &snapshot->next_hops);
}

static void put_resilience(struct nl_msg *request, const struct nlattr *old)
{
	struct nlattr *nest = nla_nest_start(request, NHA_RES_GROUP | NLA_F_NESTED);

	copy_attribute(request, attribute_in(old, NHA_RES_GROUP_BUCKETS));
	copy_attribute(request, attribute_in(old, NHA_RES_GROUP_IDLE_TIMER));
	copy_attribute(request, attribute_in(old, NHA_RES_GROUP_UNBALANCED_TIMER));
	nla_nest_end(request, nest);
}

/* The kernel refuses the state that its own description has. A group may have kept some members. */
static int add_next_hop(const struct snapshot *snapshot, struct nlmsghdr *old)
{
	struct nlattr *interface = attribute_of(old, NHA_OIF);
	struct nlattr *encap = attribute_of(old, NHA_ENCAP);
	struct nhmsg header = *(struct nhmsg *)nlmsg_data(old);
	int flags = NLM_F_CREATE | (interface ? NLM_F_EXCL : NLM_F_REPLACE);
	struct nl_msg *request;

	header.nh_scope = 0;
	header.nh_flags &= RTNH_F_ONLINK;
	request = allocated(config_rtnl_request(RTM_NEWNEXTHOP, flags, &header, sizeof(header)));
	copy_attribute(request, attribute_of(old, NHA_ID));
	copy_attribute(request, attribute_of(old, NHA_GATEWAY));
	copy_attribute(request, attribute_of(old, NHA_GROUP));
	copy_attribute(request, attribute_of(old, NHA_GROUP_TYPE));
	copy_attribute(request, attribute_of(old, NHA_ENCAP_TYPE));
	if (interface)
		request_put_u32(request, NHA_OIF, index_now(snapshot, nla_get_s32(interface)));
	if (encap)
		request_put(request, NHA_ENCAP | NLA_F_NESTED, nla_data(encap), nla_len(encap));
	if (attribute_of(old, NHA_RES_GROUP))
		put_resilience(request, attribute_of(old, NHA_RES_GROUP));
	return ibgw_route(&client, request);
}

/* A NIC's link takes seconds to come up. */
void next_hops_restore(struct snapshot *snapshot)
{
	int naps = 0;

	for_each_saved(saved, snapshot->next_hops) {
		struct nlmsghdr *hop = nlmsg_hdr(saved->message);
		int err = add_next_hop(snapshot, hop);
		char id[sizeof("4294967295")];

		for (; err == -ENETDOWN && naps < CARRIER_NAPS; naps++) {
			nap();
			err = add_next_hop(snapshot, hop);
		}
		snprintf(id, sizeof(id), "%u", nla_get_u32(attribute_of(hop, NHA_ID)));
		note_addition(snapshot, err, "the nexthop", id);
	}
}
