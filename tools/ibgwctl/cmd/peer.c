// SPDX-License-Identifier: GPL-2.0-or-later
/* The commands on peers, prefixes and hosts. */
#include <netlink/genl/genl.h>

#include "cmd.h"
#include "nic/warn.h"

#define MAX_PEERS 16000

static void warn_of_nic(const char *gateway, struct nlmsghdr *request)
{
	struct nlattr *address = nlmsg_find_attr(request, GENL_HDRLEN, IBGW_A_ADDRESS);
	struct nlattr *vlan = nlmsg_find_attr(request, GENL_HDRLEN, IBGW_A_VLAN);

	ibgw_warn_of_peer(&client, gateway, attribute_number(vlan), nla_data(address),
			  nla_len(address));
}

void peer_add(void)
{
	bool vlan = false, share = false, mtu = false, max = false, age = false;
	const char *gateway = take_gateway_before(starts_with_address);
	struct nl_msg *request = request_on(gateway);
	bool prefix = take_address(request);

	while (put_vlan(request, &vlan) ||
	       put_number(request, "share", &share, IBGW_A_SHARE, 1, MAX_SHARES) ||
	       put_number(request, "mtu", &mtu, IBGW_A_MTU, 0, UINT32_MAX) ||
	       put_number(request, "max", &max, IBGW_A_LIMIT, 1, MAX_PEERS) ||
	       put_number(request, "age", &age, IBGW_A_AGE, 1, MAX_AGE))
		continue;
	if (!prefix && (max || age))
		fail_usage("`%s` is only for a prefix", max ? "max" : "age");
	change(request_copy(request), prefix ? IBGW_CMD_PREFIX_NEW : IBGW_CMD_PEER_NEW);
	warn_of_nic(gateway, nlmsg_hdr(request));
	nlmsg_free(request);
}

void peer_del(void)
{
	struct nl_msg *request = request_on(take_gateway_before(starts_with_address));
	bool prefix = take_address(request), vlan = false;

	while (put_vlan(request, &vlan))
		continue;
	change(request, prefix ? IBGW_CMD_PREFIX_DEL : IBGW_CMD_PEER_DEL);
}

void prefix_show(void)
{
	list("prefix");
}

void peer_show(void)
{
	list("peer");
}

void unanswered_show(void)
{
	list("unanswered");
}

void host_show(void)
{
	list("host");
}

void incident_show(void)
{
	list("incident");
}
