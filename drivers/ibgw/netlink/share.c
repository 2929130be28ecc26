// SPDX-License-Identifier: GPL-2.0-or-later
/* Commands on the shares of the peers, for failover. */
#include "family_gen.h"
#include "gateway/control/share.h"
#include "message.h"

static int ibgw_nl_share_set(struct ibgw_gateway *gw, struct genl_info *info)
{
	const struct nlattr *share = info->attrs[IBGW_A_SHARE], *role = info->attrs[IBGW_A_ROLE];

	if (!share || !role) {
		GENL_SET_ERR_MSG(info, "the request needs a share and a role");
		return -EINVAL;
	}
	ibgw_share_set(gw, nla_get_u32(share), nla_get_u32(role) == IBGW_ROLE_OWNER);
	return 0;
}

int ibgw_nl_share_set_doit(struct sk_buff *request, struct genl_info *info)
{
	return ibgw_nl_handle(info, ibgw_nl_share_set);
}

struct share_counts {
	u32 peers;
	u32 attached;
	u32 active;
};

static struct share_counts ibgw_nl_share_count(struct ibgw_gateway *gw, u8 share)
{
	struct share_counts counts = {};
	struct ibgw_peer *peer;
	unsigned long index;

	if (!READ_ONCE(gw->peers.in_share[share]))
		return counts;
	xa_for_each(&gw->peers.all, index, peer) {
		if (peer->share != share)
			continue;
		counts.peers++;
		counts.attached += !ibgw_peer_is_away(peer);
		counts.active += ibgw_peer_state(peer) == IBGW_PEER_STATE_ACTIVE;
	}
	return counts;
}

/* A share is only a number, so the dump's own position stands for it. */
static const void *ibgw_nl_share_find(struct ibgw_gateway *gw, unsigned long *share)
{
	for (*share = max(*share, 1UL); *share <= IBGW_MAX_SHARES; ++*share)
		if (ibgw_gateway_owns_share(gw, *share) || READ_ONCE(gw->peers.in_share[*share]))
			return share;
	return NULL;
}

static int ibgw_nl_share_fill(struct sk_buff *message, struct ibgw_gateway *gw, const void *object)
{
	u8 share = *(const unsigned long *)object;
	struct share_counts counts = ibgw_nl_share_count(gw, share);

	return nla_put_u32(message, IBGW_A_SHARE, share) ||
	       nla_put_u32(message, IBGW_A_ROLE,
			   ibgw_gateway_owns_share(gw, share) ? IBGW_ROLE_OWNER :
								IBGW_ROLE_STANDBY) ||
	       nla_put_u32(message, IBGW_A_PEERS, counts.peers) ||
	       nla_put_u32(message, IBGW_A_ATTACHED, counts.attached) ||
	       nla_put_u32(message, IBGW_A_ACTIVE, counts.active);
}

int ibgw_nl_share_get_dumpit(struct sk_buff *message, struct netlink_callback *cb)
{
	return ibgw_nl_dump(message, cb, ibgw_nl_share_find, ibgw_nl_share_fill);
}
