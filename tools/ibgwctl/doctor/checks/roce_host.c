// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The command that makes a RoCE host answer. From afar, a firewall looks the same as a missing
 * device, so it mends whichever it finds. It needs nothing of ibgw on that host.
 */
#include "checks.h"

/* SoftRoCE's QP1 fails for good when its own firewall refuses a packet. */
#define DELETE_FAILED_DEVICES                                                                      \
	"rdma resource show qp | "                                                                 \
	"awk '/ type GSI state ERR/ { sub(\"/.*\", \"\", $2); print $2 }' | "                      \
	"xargs -rn1 rdma link del"

static const char *device_fix(const struct ip_prefix *host)
{
	return strfmt("modprobe rdma_cm && " DELETE_FAILED_DEVICES " && "
		      "dev=$(ip -o route get %s | sed 's/.* dev //; s/ .*//') && "
		      "{ grep -qsxF \"$dev\" /sys/class/infiniband/*/ports/*/gid_attrs/ndevs/* || "
		      "rdma link add \"rxe_$dev\" type rxe netdev \"$dev\"; }",
		      ip_text(host));
}

/* In nftables, a packet must pass every chain of a hook, so each gets the rule. */
static const char *firewall_fix(const struct ip_prefix *subnet)
{
	const char *ip = subnet->family == AF_INET ? "ip" : "ip6";

	return strfmt("{ ! command -v %1$stables || "
		      "%1$stables -I INPUT -s %2$s -p udp --dport %3$d -j ACCEPT; } && "
		      "{ ! command -v nft || nft list chains | "
		      "awk '$1 == \"table\" { t = $2 \" \" $3 } $1 == \"chain\" { c = $2 } "
		      "t ~ /^(%1$s|inet) / && /type filter hook (prerouting|input|output)/ { "
		      "print \"insert rule\", t, c, \"%1$s\", /output/ ? \"daddr\" : \"saddr\", "
		      "\"%2$s udp dport %3$d accept\" }' | nft -f -; }",
		      ip, ip_text(subnet), ROCE_PORT);
}

/* A bridge without an address does not know the subnet, so its fix admits any sender. */
static struct ip_prefix subnet_of(const struct path *path, const struct ip_prefix *host)
{
	struct ip_prefix subnet = *host;

	if (ip_within(host, &path->own) || ip_within(host, &path->route.source))
		subnet = path->own;
	else if (path->bridge)
		subnet.length = 0;
	return ip_network(subnet);
}

/* A shared peer may answer the doctor only at the uplink's address. */
const char *roce_host_fix(const struct path *path, const struct ip_prefix *host)
{
	const struct ip_prefix subnet = subnet_of(path, host);
	const char *fix = firewall_fix(&subnet);

	if (number_at(path->row, "share") && path->route.source.family)
		fix = joined(fix, " && ", firewall_fix(&path->route.source));
	return joined(fix, " && ", device_fix(host));
}
