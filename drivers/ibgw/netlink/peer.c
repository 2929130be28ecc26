// SPDX-License-Identifier: GPL-2.0-or-later
/* Commands on RoCE peers, and on the prefixes in which they are learned. */
#include "family_gen.h"
#include "gateway/control/peer_ops.h"
#include "gateway/control/prefix_ops.h"
#include "gateway/io/unanswered.h"
#include "message.h"
#include "partition.h"

#define IPV4_MAPPED_BITS 96

static int ibgw_nl_peer_get_settings(struct genl_info *info, struct ibgw_peer_settings *settings)
{
	const struct nlattr *bytes = info->attrs[IBGW_A_MTU], *share = info->attrs[IBGW_A_SHARE];

	settings->share = share ? nla_get_u32(share) : 0;
	settings->mtu = bytes ? ib_mtu_int_to_enum(nla_get_u32(bytes)) : 0;
	if (bytes && ibgw_mtu_bytes(settings->mtu) != nla_get_u32(bytes)) {
		GENL_SET_ERR_MSG(info, "the MTU must be 256, 512, 1024, 2048 or 4096");
		return -EINVAL;
	}
	return 0;
}

static int ibgw_nl_peer_put_place(struct sk_buff *message, const struct ibgw_partition *part,
				  u8 share)
{
	return nla_put_u32(message, IBGW_A_VLAN, part->vlan) ||
	       (share && nla_put_u32(message, IBGW_A_SHARE, share));
}

static int ibgw_nl_peer_new(struct ibgw_gateway *gw, struct genl_info *info)
{
	struct ibgw_peer_settings settings = { .forced = info->attrs[IBGW_A_FORCE] };
	struct ibgw_partition *part;
	struct in6_addr address;
	int err = ibgw_nl_get_address(info, &address) ?: ibgw_nl_get_vlan(gw, info, &part) ?:
		  ibgw_nl_peer_get_settings(info, &settings);

	if (err)
		return err;
	return ibgw_peer_add(part, &address, &settings, info->extack);
}

int ibgw_nl_peer_new_doit(struct sk_buff *request, struct genl_info *info)
{
	return ibgw_nl_handle(info, ibgw_nl_peer_new);
}

static int ibgw_nl_peer_del(struct ibgw_gateway *gw, struct genl_info *info)
{
	struct ibgw_partition *part;
	struct in6_addr address;
	int err = ibgw_nl_get_address(info, &address) ?: ibgw_nl_get_vlan(gw, info, &part);

	if (err)
		return err;
	err = ibgw_peer_del(part, &address);
	if (err)
		GENL_SET_ERR_MSG(info, "the gateway has no such peer");
	return err;
}

int ibgw_nl_peer_del_doit(struct sk_buff *request, struct genl_info *info)
{
	return ibgw_nl_handle(info, ibgw_nl_peer_del);
}

static const void *ibgw_nl_peer_find(struct ibgw_gateway *gw, unsigned long *index)
{
	return xa_find(&gw->peers.all, index, ULONG_MAX, XA_PRESENT);
}

static int ibgw_nl_peer_put(struct sk_buff *message, const struct ibgw_peer *peer)
{
	return ibgw_nl_put_address(message, &peer->address) ||
	       ibgw_nl_peer_put_place(message, peer->part, peer->share) ||
	       nla_put_u8(message, IBGW_A_ORIGIN,
			  READ_ONCE(peer->prefix) ? IBGW_ORIGIN_LEARNED : IBGW_ORIGIN_ADDED);
}

static int ibgw_nl_peer_fill(struct sk_buff *message, struct ibgw_gateway *gw, const void *object)
{
	struct ibgw_peer *peer = (struct ibgw_peer *)object;
	const struct ibgw_unanswered_peer *record =
		ibgw_unanswered_find(peer->part, &peer->address);
	struct ibgw_ib_path source;
	bool known = ibgw_peer_source(peer, &source);

	if (!known && !ibgw_peer_is_away(peer))
		source.slid = READ_ONCE(peer->vca.node.lid);
	return ibgw_nl_peer_put(message, peer) ||
	       (known && ibgw_nl_put_membership(message, source.pkey)) ||
	       nla_put_u64_64bit(message, IBGW_A_GUID, peer->vca.node.guid, IBGW_A_PAD) ||
	       nla_put_u16(message, IBGW_A_LID, source.slid) ||
	       nla_put_u32(message, IBGW_A_MTU, ibgw_mtu_bytes(ibgw_peer_mtu(peer))) ||
	       nla_put_u8(message, IBGW_A_PEER_STATE, ibgw_peer_state(peer)) ||
	       nla_put_u64_64bit(message, IBGW_A_UNANSWERED,
				 record ? READ_ONCE(record->requests) : 0, IBGW_A_PAD);
}

static int ibgw_nl_peer_fill_as_set(struct sk_buff *message, struct ibgw_gateway *gw,
				    const void *object)
{
	const struct ibgw_peer *peer = object;

	return ibgw_nl_peer_put(message, peer) ||
	       (peer->mtu_given &&
		nla_put_u32(message, IBGW_A_MTU, ibgw_mtu_bytes(ibgw_peer_mtu(peer))));
}

int ibgw_nl_peer_get_dumpit(struct sk_buff *message, struct netlink_callback *cb)
{
	return ibgw_nl_dump(message, cb, ibgw_nl_peer_find,
			    ibgw_nl_as_set(ibgw_dump_attrs(cb)) ? ibgw_nl_peer_fill_as_set :
								  ibgw_nl_peer_fill);
}

static const void *ibgw_nl_unanswered_find(struct ibgw_gateway *gw, unsigned long *index)
{
	return ibgw_unanswered_next(gw, index);
}

static int ibgw_nl_unanswered_fill(struct sk_buff *message, struct ibgw_gateway *gw,
				   const void *object)
{
	const struct ibgw_unanswered_peer *record = object;
	spinlock_t *lock = &gw->unanswered->peers.lock;
	int err;

	spin_lock_bh(lock);
	err = ibgw_nl_put_address(message, &record->address) ||
	      nla_put_u32(message, IBGW_A_VLAN, gw->partitions[record->entry.slot].vlan) ||
	      nla_put_u64_64bit(message, IBGW_A_UNANSWERED, record->requests, IBGW_A_PAD) ||
	      nla_put_u8(message, IBGW_A_SILENT, READ_ONCE(record->silent)) ||
	      ibgw_nl_put_ip(message, IBGW_A_SOURCE, &record->host) ||
	      nla_put_u32(message, IBGW_A_AGE, (jiffies - record->last) / HZ);
	spin_unlock_bh(lock);
	return err;
}

int ibgw_nl_unanswered_get_dumpit(struct sk_buff *message, struct netlink_callback *cb)
{
	return ibgw_nl_dump(message, cb, ibgw_nl_unanswered_find, ibgw_nl_unanswered_fill);
}

static unsigned int ibgw_nl_prefix_mapped_bits(const struct ibgw_prefix *prefix)
{
	return ipv6_addr_v4mapped(&prefix->address) ? IPV4_MAPPED_BITS : 0;
}

static int ibgw_nl_prefix_parse(struct ibgw_gateway *gw, struct genl_info *info,
				struct ibgw_prefix *prefix)
{
	struct nlattr *len = info->attrs[IBGW_A_PREFIX_LEN];
	int err = ibgw_nl_get_address(info, &prefix->address) ?:
		  ibgw_nl_get_vlan(gw, info, &prefix->part);

	if (err)
		return err;
	if (!len || nla_get_u32(len) + ibgw_nl_prefix_mapped_bits(prefix) >
			    sizeof(prefix->address) * BITS_PER_BYTE) {
		GENL_SET_ERR_MSG(info,
				 "the prefix's length is missing, or too long for its address");
		return -EINVAL;
	}
	prefix->len = nla_get_u32(len) + ibgw_nl_prefix_mapped_bits(prefix);
	return 0;
}

static int ibgw_nl_prefix_new(struct ibgw_gateway *gw, struct genl_info *info)
{
	struct nlattr *limit = info->attrs[IBGW_A_LIMIT], *age = info->attrs[IBGW_A_AGE];
	struct ibgw_prefix prefix = {
		.limit = limit ? nla_get_u32(limit) : IBGW_MAX_PEERS,
		.age = age ? nla_get_u32(age) : IBGW_DEFAULT_AGE,
	};
	int err = ibgw_nl_prefix_parse(gw, info, &prefix) ?:
		  ibgw_nl_peer_get_settings(info, &prefix.settings);

	if (err)
		return err;
	/* A policy could refuse it too, but would not name the limit. */
	if (prefix.age > IBGW_MAX_AGE) {
		GENL_SET_ERR_MSG(info, "the age is more than a day");
		return -ERANGE;
	}
	return ibgw_prefix_add(&prefix, info->extack);
}

int ibgw_nl_prefix_new_doit(struct sk_buff *request, struct genl_info *info)
{
	return ibgw_nl_handle(info, ibgw_nl_prefix_new);
}

static int ibgw_nl_prefix_del(struct ibgw_gateway *gw, struct genl_info *info)
{
	struct ibgw_prefix prefix;
	int err = ibgw_nl_prefix_parse(gw, info, &prefix);

	if (err)
		return err;
	err = ibgw_prefix_del(&prefix);
	if (err)
		GENL_SET_ERR_MSG(info, "the gateway has no such prefix");
	return err;
}

int ibgw_nl_prefix_del_doit(struct sk_buff *request, struct genl_info *info)
{
	return ibgw_nl_handle(info, ibgw_nl_prefix_del);
}

static const void *ibgw_nl_prefix_find(struct ibgw_gateway *gw, unsigned long *slot)
{
	for (; *slot < IBGW_MAX_PREFIXES; ++*slot)
		if (rcu_access_pointer(gw->prefixes[*slot]))
			return rcu_dereference(gw->prefixes[*slot]);
	return NULL;
}

static int ibgw_nl_prefix_fill(struct sk_buff *message, struct ibgw_gateway *gw, const void *object)
{
	const struct ibgw_prefix *prefix = object;
	u8 mtu = prefix->settings.mtu;

	return ibgw_nl_put_address(message, &prefix->address) ||
	       nla_put_u32(message, IBGW_A_PREFIX_LEN,
			   prefix->len - ibgw_nl_prefix_mapped_bits(prefix)) ||
	       ibgw_nl_peer_put_place(message, prefix->part, prefix->settings.share) ||
	       (ipv6_addr_v4mapped(&prefix->address) &&
		nla_put_u64_64bit(message, IBGW_A_GUID,
				  ibgw_peer_guid(prefix->part, &prefix->address), IBGW_A_PAD)) ||
	       (mtu && nla_put_u32(message, IBGW_A_MTU, ibgw_mtu_bytes(mtu))) ||
	       nla_put_u32(message, IBGW_A_LIMIT, prefix->limit) ||
	       nla_put_u32(message, IBGW_A_AGE, prefix->age) ||
	       nla_put_u32(message, IBGW_A_PEERS, READ_ONCE(prefix->peers));
}

int ibgw_nl_prefix_get_dumpit(struct sk_buff *message, struct netlink_callback *cb)
{
	return ibgw_nl_dump(message, cb, ibgw_nl_prefix_find, ibgw_nl_prefix_fill);
}
