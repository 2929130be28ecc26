// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * RDMA that congestion has made lose packets. A priority is lossless only if it has PFC and the
 * peers are reached through uplinks, so a fix must see to both.
 */
#include <inttypes.h>
#include <limits.h>
#include <linux/pkt_sched.h>
#include <netlink/route/qdisc.h>
#include <string.h>

#include "checks.h"

/* Telemetry forgets a flow after this long too, unless it is told otherwise. */
#define RECENT_MS	300000

static struct rtnl_qdisc *root_qdisc(struct rtnl_link *link)
{
	static struct nl_cache *qdiscs;

	if (!qdiscs && rtnl_qdisc_alloc_cache(kernel_socket(NETLINK_ROUTE), &qdiscs))
		return NULL;
	return rtnl_qdisc_get_by_parent(qdiscs, rtnl_link_get_ifindex(link), TC_H_ROOT);
}

/* Whether it is a NIC that leads to peers, and is no uplink. */
static bool is_missing_uplink(const struct gateway *gateway, struct rtnl_link *phy)
{
	struct rtnl_link *previous = NULL;

	for_each_path(path, gateway) {
		if (path->outside && path->outside != previous && phy != path->bridge &&
		    link_carries(phy, path->outside) && !has_uplink_below(gateway, path->outside))
			return !link_has_lower(phy);
		previous = path->outside;
	}
	return false;
}

/* A qdisc that somebody configured has a handle, and is in the way of an uplink's. Or NULL. */
static const char *configured_qdisc(struct rtnl_link *link)
{
	struct rtnl_qdisc *root = root_qdisc(link);

	return root && rtnl_tc_get_handle(TC_CAST(root)) ? rtnl_tc_get_kind(TC_CAST(root)) : NULL;
}

struct shaper {
	int ifindex;
	uint64_t rate;	/* in bytes a second */
};

static void read_shaper(struct nlmsghdr *message, void *context)
{
	static const struct nla_policy policy[TCA_TBF_MAX + 1] = {
		[TCA_TBF_PARMS] = { .minlen = sizeof(struct tc_tbf_qopt) },
		[TCA_TBF_RATE64] = { .type = NLA_U64 },
	};
	struct nlattr *nest = nlmsg_find_attr(message, sizeof(struct tcmsg), TCA_OPTIONS);
	const struct tcmsg *qdisc = nlmsg_data(message);
	struct nlattr *attrs[TCA_TBF_MAX + 1];
	struct shaper *shaper = context;

	if (!nest || qdisc->tcm_ifindex != shaper->ifindex || qdisc->tcm_parent != TC_H_ROOT ||
	    nla_parse_nested(attrs, TCA_TBF_MAX, nest, policy))
		return;
	if (attrs[TCA_TBF_RATE64])
		shaper->rate = nla_get_u64(attrs[TCA_TBF_RATE64]);
	else if (attrs[TCA_TBF_PARMS])
		shaper->rate = ((struct tc_tbf_qopt *)nla_data(attrs[TCA_TBF_PARMS]))->rate.rate;
}

/* In bit/s. libnl keeps a tbf's rate in an int, which ends at 17 Gbit/s. */
static uint64_t tbf_rate(struct rtnl_link *link)
{
	struct nl_msg *request = nlmsg_alloc_simple(RTM_GETQDISC, NLM_F_DUMP);
	struct shaper shaper = { rtnl_link_get_ifindex(link) };
	struct tcmsg header = {};

	if (!request || nlmsg_append(request, &header, sizeof(header), NLMSG_ALIGNTO))
		fail("out of memory");
	kernel_request(NETLINK_ROUTE, request, read_shaper, &shaper);
	return shaper.rate * CHAR_BIT;
}

static const char *uplink_fix(const struct gateway *gateway, struct rtnl_link *link)
{
	const char *fix = strfmt("ibgwctl uplink add %s %s", gateway->quoted, link_quoted(link));
	const char *kind = configured_qdisc(link);
	uint64_t rate;

	if (!kind)
		return fix;
	rate = same_text(kind, "tbf") ? tbf_rate(link) : 0;
	return strfmt("tc qdisc del dev %s root && %s%s", link_quoted(link), fix,
		      rate ? strfmt(" rate %" PRIu64 "bit", rate) : "");
}

/* What goes with lossless_fix(). Of the qdiscs that it deletes, only a tbf leaves its rate. */
const char *lossless_by_hand(const struct gateway *gateway)
{
	const char *text = NULL;

	for_each_link(link) {
		const char *kind = configured_qdisc(link);

		if (kind && !same_text(kind, "tbf") && is_missing_uplink(gateway, link))
			text = joined(text, " ",
				      strfmt("The command deletes the %s qdisc of %s, with any "
					     "classes, rates and filters that it has.",
					     kind, link_name(link)));
	}
	return joined(text, " ",
		      "An Ethernet switch on the way, and a RoCE host's hardware NIC, need PFC on "
		      "the same priority. A SoftRoCE host obeys pauses after "
		      "`ibgwctl qdisc add IFACE`.");
}

/* @priorities has a bit for each. NULL if they are lossless already. */
const char *lossless_fix(const struct gateway *gateway, unsigned int priorities)
{
	const char *fix = NULL, *settings = NULL;

	for_each_link(link)
		if (priorities && is_missing_uplink(gateway, link))
			fix = joined(fix, " && ", uplink_fix(gateway, link));
	for_each_item(row, gateway->priorities)
		if (!number_at(row, "pfc") && priorities >> number_at(row, "priority") & 1)
			settings = joined(settings, " ", strfmt("%s:on", text_at(row, "priority")));
	if (!settings)
		return fix;
	return joined(fix, " && ",
		      strfmt("dcb pfc set dev %s prio-pfc %s", gateway->quoted, settings));
}

/* The priorities for which a full queue here may be to blame. An ordinary qdisc does not say. */
static unsigned int congested_priorities(const struct gateway *gateway)
{
	unsigned int priorities = 0;

	for_each_link(link) {
		struct rtnl_qdisc *root = root_qdisc(link);

		if (root && rtnl_tc_get_stat(TC_CAST(root), RTNL_TC_DROPS) &&
		    is_missing_uplink(gateway, link))
			return (1 << PRIORITIES) - 1;
	}
	if (!number_at(gateway->drops[1], "buffer_full") &&
	    !number_at(gateway->drops[1], "headroom_full"))
		return 0;
	for_each_item(row, gateway->counters[1])
		if (number_at(row, "drops"))
			priorities |= 1 << number_at(row, "priority") % PRIORITIES;
	return priorities;
}

static void count_resent(struct json_object *flow, void *context)
{
	uint64_t *resent = context;

	if (!flow)
		memset(resent, 0, PRIORITIES * sizeof(*resent));
	else if (number_at(flow, "idle_ms") < RECENT_MS)
		resent[number_at(flow, "priority") % PRIORITIES] +=
			number_at(flow, "retransmissions");
	json_object_put(flow);
}

/* The counters do not tell RDMA from TCP, nor when. The flows do, but there may be very many. */
void check_loss(const struct gateway *gateway)
{
	unsigned int suspects = congested_priorities(gateway), lossy = 0;
	uint64_t resent[PRIORITIES] = {}, total = 0;
	const char *names = NULL;

	if (!lossless_fix(gateway, suspects) ||
	    ibgw_list_each(&client, "flow", gateway->name, count_resent, resent))
		return;
	for (int priority = 0; priority < PRIORITIES; priority++) {
		if (!(suspects >> priority & 1) || !resent[priority] ||
		    !lossless_fix(gateway, 1 << priority))
			continue;
		lossy |= 1 << priority;
		total += resent[priority];
		names = joined(names, " and ", strfmt("%d", priority));
	}
	if (lossy)
		PROBLEM("lossy_priority", strfmt("%s priority %s", gateway->name, names),
			strfmt("It is not lossless, and a full queue has dropped packets. RDMA "
			       "packets that were sent again: %" PRIu64 ".%s", total,
			       lossy & 1 ? " Programs that set no type of service use it." : ""),
			lossless_fix(gateway, lossy), .by_hand = lossless_by_hand(gateway));
}
