// SPDX-License-Identifier: GPL-2.0-or-later
/* The report's sections on interfaces and routes. iproute2 would print tunnels' keys with them. */
#include <inttypes.h>
#include <netlink/route/link/vlan.h>

#include "report.h"

static void print_part(const char *label, const char *value)
{
	if (value)
		printf(" %s %s", label, value);
}

static void print_statistics(struct rtnl_link *link)
{
	char name[32];

	fputs("   ", stdout);
	for (rtnl_link_stat_id_t id = RTNL_LINK_RX_PACKETS; id <= RTNL_LINK_MULTICAST; id++)
		if (rtnl_link_get_stat(link, id))
			printf(" %s %" PRIu64, rtnl_link_stat2str((int)id, name, sizeof(name)),
			       rtnl_link_get_stat(link, id));
	putchar('\n');
}

static void print_link(struct rtnl_link *link)
{
	static const char *const settings[] = { "forwarding", "rp_filter", "arp_filter",
						"arp_ignore", NULL };
	struct nl_addr *address = rtnl_link_get_addr(link);
	char text[256];

	printf("%d: %s <%s> mtu %u tx_queues %u", rtnl_link_get_ifindex(link), link_name(link),
	       rtnl_link_flags2str((int)rtnl_link_get_flags(link), text, sizeof(text)),
	       rtnl_link_get_mtu(link), rtnl_link_get_num_tx_queues(link));
	print_part("kind", rtnl_link_get_type(link));
	print_part("id", link_is(link, "vlan") ? strfmt("%d", rtnl_link_vlan_get_id(link)) : NULL);
	print_part("on", link_name(link_parent(link)));
	print_part("master", link_name(link_at(rtnl_link_get_master(link))));
	print_part("qdisc", rtnl_link_get_qdisc(link));
	fputs("\n   ", stdout);
	print_part("link", address ? nl_addr2str(address, text, sizeof(text)) : NULL);
	for_each_item(each, link_addresses(link))
		print_part("ip", json_object_get_string(each));
	for (const char *const *name = settings; *name; name++)
		printf(" %s %ld", *name,
		       sysctl_read(strfmt("net/ipv4/conf/%s/%s", link_name(link), *name)));
	putchar('\n');
	print_statistics(link);
}

void report_interfaces(void)
{
	size_t count = 0;

	network_load();
	for_each_link(link)
		if (count++ < MAX_REPORT_ROWS)
			print_link(link);
	report_surplus(count);
}

static void print_route(struct rtnl_route *route)
{
	struct ip_prefix to = ip_of(rtnl_route_get_dst(route));
	char type[32];

	to.family = rtnl_route_get_family(route);
	printf("%s %s table %u metric %u",
	       nl_rtntype2str(rtnl_route_get_type(route), type, sizeof(type)), ip_text(&to),
	       rtnl_route_get_table(route), rtnl_route_get_priority(route));
	for (int i = 0; i < rtnl_route_get_nnexthops(route); i++) {
		struct rtnl_nexthop *hop = rtnl_route_nexthop_n(route, i);
		struct ip_prefix via =
			ip_of(rtnl_route_nh_get_gateway(hop) ?: rtnl_route_nh_get_via(hop));

		print_part("via", ip_text(&via));
		print_part("dev", link_name(link_at(rtnl_route_nh_get_ifindex(hop))));
	}
	putchar('\n');
}

void report_routing(void)
{
	static const char *const settings[] = { "net/ipv4/ip_forward",
						"net/ipv4/conf/all/rp_filter",
						"net/ipv6/conf/all/forwarding", NULL };
	size_t count = 0;

	network_load();
	for (const char *const *path = settings; *path; path++)
		report_value(*path, first_line_of(strfmt("/proc/sys/%s", *path)));
	report_program(NULL, "ip", "-4", "rule", "show");
	report_program(NULL, "ip", "-6", "rule", "show");
	report_program(NULL, "ip", "neighbour", "show");
	report_title("routes, except those into tunnels");
	for_each_route(route, network_routes())
		if (rtnl_route_get_table(route) != RT_TABLE_LOCAL && count++ < MAX_REPORT_ROWS)
			print_route(route);
	report_surplus(count);
}
