// SPDX-License-Identifier: GPL-2.0-or-later
/* Whether a peer's MTU agrees with those of the interfaces on the way to it. */
#include "checks.h"

#define LEAST_MTU	256
#define LARGEST_MTU	4096
#define GATEWAY_MTU	4200

/* What a RoCE host chooses on such a link. */
unsigned int roce_mtu(unsigned int link_mtu)
{
	unsigned int mtu = LARGEST_MTU;

	while (mtu > LEAST_MTU && mtu + ROCE_HEADERS > link_mtu)
		mtu /= 2;
	return mtu;
}

static unsigned int outside_mtu(const struct path *path)
{
	return path->bridge ? rtnl_link_get_mtu(path->bridge) : path->route.mtu;
}

/* Zero if it is just what the route gives. */
unsigned int path_given_mtu(const struct path *path)
{
	return path->outside && path->mtu == roce_mtu(outside_mtu(path)) ? 0 : path->mtu;
}

static const char *raise_fix(struct rtnl_link *link)
{
	return strfmt("ip link set dev %s mtu %d", link_quoted(link), GATEWAY_MTU);
}

/* An MTU that was given to make the peer's smaller is the operator's choice. */
static bool check_inside(const struct path *path, unsigned int outside)
{
	unsigned int inside = roce_mtu(rtnl_link_get_mtu(path->inside));
	struct rtnl_link *own = path->gateway->link;
	const char *fix = raise_fix(path->inside);

	if (inside >= outside || (path->mtu && path->mtu < inside))
		return true;
	if (own != path->inside && rtnl_link_get_mtu(own) < GATEWAY_MTU)
		fix = strfmt("%s && %s", raise_fix(own), fix);
	return PROBLEM("mtu_mismatch", link_name(path->inside),
		       strfmt("Its MTU of %u allows RDMA packets of %u bytes, but RoCE hosts on "
			      "%s ask for %u and are rejected.",
			      rtnl_link_get_mtu(path->inside), inside, link_name(path->outside),
			      outside),
		       fix);
}

bool check_mtu(const struct path *path)
{
	unsigned int outside = roce_mtu(outside_mtu(path));

	if (path->mtu <= outside)
		return check_inside(path, outside);
	/* A learned peer has its prefix's, and the fault is named there. */
	if (text_is(path->row, "origin", "learned") && !options.address.family)
		return false;
	return PROBLEM("mtu_mismatch", path->name,
		       strfmt("Its MTU is %u, but %s carries only %u, so larger packets are lost.",
			      path->mtu, link_name(path->outside), outside),
		       path_renew_fix(path, 0));
}
