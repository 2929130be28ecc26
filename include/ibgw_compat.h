/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The differences between kernels. The sources use the newest kernel's names, and this supplies
 * them to the others. Kbuild forces it in. compat/probes.c has the IBGW_HAVE_ macros.
 */
#ifndef IBGW_COMPAT_H
#define IBGW_COMPAT_H

#include <linux/ethtool.h>
#include <linux/hrtimer.h>
#include <linux/netdevice.h>
#include <net/genetlink.h>
#include <net/pkt_sched.h>
#include <rdma/ib_verbs.h>

#include "ibgw_features.h"

#ifndef __uninitialized
#if __has_attribute(__uninitialized__)
#define __uninitialized __attribute__((__uninitialized__))
#else
#define __uninitialized
#endif
#endif

/* Headers that have moved. */

#ifdef IBGW_HAVE_LINUX_UNALIGNED_H
#include <linux/unaligned.h>
#else
#include <asm/unaligned.h>
#endif

#ifdef IBGW_HAVE_PAGE_POOL_HELPERS_H
#include <net/page_pool/helpers.h>
#else
#include <net/page_pool.h>
#endif

#ifdef IBGW_HAVE_NETDEV_RX_QUEUE_H
#include <net/netdev_rx_queue.h>
#endif

#ifdef IBGW_HAVE_NETDEV_LOCK_H
#include <net/netdev_lock.h>
#endif

/* Timers and work. */

#ifndef IBGW_HAVE_TIMER_DELETE_SYNC
#define timer_delete_sync del_timer_sync
#endif

#ifndef timer_container_of
#define timer_container_of from_timer
#endif

#ifndef IBGW_HAVE_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

#ifndef IBGW_HAVE_SYSTEM_DFL_WQ
#define system_dfl_wq system_unbound_wq
#endif

/* Memory. */

#ifdef IBGW_HAVE_GUP_WITHOUT_VMAS
#define ibgw_get_user_pages_remote(...)	get_user_pages_remote(__VA_ARGS__, NULL)
#else
#define ibgw_get_user_pages_remote(...)	get_user_pages_remote(__VA_ARGS__, NULL, NULL)
#endif

/* The network. */

#if defined(IBGW_HAVE_NETNS_IMMUTABLE)
#define ibgw_netdev_pin_namespace(dev)	((dev)->netns_immutable = true)
#elif defined(IBGW_HAVE_NETNS_LOCAL)
#define ibgw_netdev_pin_namespace(dev)	((dev)->netns_local = true)
#else
#define ibgw_netdev_pin_namespace(dev)	((dev)->features |= NETIF_F_NETNS_LOCAL)
#endif

#ifdef IBGW_HAVE_LLTX
#define ibgw_netdev_transmit_unlocked(dev)	((dev)->lltx = true)
#define ibgw_netdev_is_lltx(dev)		((dev)->lltx)
#else
#define ibgw_netdev_transmit_unlocked(dev)	((dev)->features |= NETIF_F_LLTX)
#define ibgw_netdev_is_lltx(dev)		((dev)->features & NETIF_F_LLTX)
#endif

/* tc's, BPF's or netfilter's. */
static inline bool ibgw_netdev_has_egress_filter(const struct net_device *dev)
{
#ifdef CONFIG_NETFILTER_EGRESS
	if (rcu_access_pointer(dev->nf_hooks_egress))
		return true;
#endif
#if defined(CONFIG_NET_XGRESS)
	return rcu_access_pointer(dev->tcx_egress);
#elif defined(CONFIG_NET_CLS_ACT)
	return rcu_access_pointer(dev->miniq_egress);
#else
	return false;
#endif
}

static inline bool ibgw_netdev_has_tc_ingress(const struct net_device *dev)
{
#if defined(CONFIG_NET_XGRESS)
	return rcu_access_pointer(dev->tcx_ingress);
#elif defined(CONFIG_NET_CLS_ACT)
	return rcu_access_pointer(dev->miniq_ingress);
#else
	return false;
#endif
}

/* For a fragment of @to. An ordinary reference would take a pool's page out of its pool. */
static inline void ibgw_skb_share_page(struct sk_buff *to, const struct sk_buff *from,
				       struct page *page)
{
#ifdef IBGW_HAVE_PAGE_POOL_REF
	if (from->pp_recycle && page_pool_page_is_pp(compound_head(page))) {
		page_pool_ref_page(compound_head(page));
		skb_mark_for_recycle(to);
		return;
	}
#endif
	get_page(page);
}

#ifndef IBGW_HAVE_NETIF_GET_FLAGS
#define netif_get_flags dev_get_flags
#endif

#ifdef IBGW_HAVE_NETIF_GET_LINK_KSETTINGS
#define ibgw_lock_for_ethtool(dev)	netdev_lock_ops(dev)
#define ibgw_unlock_for_ethtool(dev)	netdev_unlock_ops(dev)
#else
#define netif_get_link_ksettings	__ethtool_get_link_ksettings
#define ibgw_lock_for_ethtool(dev)	((void)(dev))
#define ibgw_unlock_for_ethtool(dev)	((void)(dev))
#endif

#ifdef IBGW_HAVE_ALLOC_NETDEV_DUMMY
#define ibgw_free_netdev_dummy free_netdev
#else
#define ibgw_free_netdev_dummy kfree

static inline struct net_device *alloc_netdev_dummy(int unused)
{
	struct net_device *dev = kzalloc(sizeof(*dev), GFP_KERNEL);

	if (dev)
		init_dummy_netdev(dev);
	return dev;
}
#endif

#ifdef PP_FLAG_PAGE_FRAG
#define IBGW_PP_FLAG_PAGE_FRAG		PP_FLAG_PAGE_FRAG
#else
#define IBGW_PP_FLAG_PAGE_FRAG		0
#endif

/* Kernels that have the stubs do not export the function. */
#ifdef IBGW_HAVE_IPV6_STUBS_H
#include <net/ipv6_stubs.h>
#define ibgw_ip6_route_input(skb)	ipv6_stub->ipv6_route_input(skb)
#else
#define ibgw_ip6_route_input(skb)	ip6_route_input(skb)
#endif

#ifdef IBGW_HAVE_GENL_INFO_DUMP
#define ibgw_dump_attrs(cb)		(genl_info_dump(cb)->attrs)
#else
#define ibgw_dump_attrs(cb)		(genl_dumpit_info(cb)->attrs)
#endif

#ifdef IBGW_HAVE_GENL_SPLIT_OPS
static inline void ibgw_genl_set_ops(struct genl_family *family, const struct genl_split_ops *ops,
				     unsigned int count)
{
	family->split_ops = ops;
	family->n_split_ops = count;
}
#else
#define genl_split_ops			genl_ops

/* A command has one entry here. Its dump gets the policy and flags of its do, which must fit. */
static inline void ibgw_genl_join_ops(struct genl_family *family, struct genl_ops *joined,
				      const struct genl_ops *split, unsigned int count)
{
	unsigned int i, used = 0;

	for (i = 0; i < count; i++) {
		if (used && joined[used - 1].cmd == split[i].cmd)
			joined[used - 1].dumpit = split[i].dumpit;
		else
			joined[used++] = split[i];
	}
	family->ops = joined;
	family->n_ops = used;
}

#define ibgw_genl_set_ops(family, ops, count) do { \
	static struct genl_ops joined[count] __ro_after_init; \
	ibgw_genl_join_ops(family, joined, ops, ARRAY_SIZE(joined)); \
} while (0)
#endif

/* Where a message cannot be formatted, it is the fixed one. */
#ifdef NL_SET_ERR_MSG_FMT
#define ibgw_nl_set_err_msg_fmt(extack, fixed, ...) do { \
	(void)(fixed); \
	NL_SET_ERR_MSG_FMT(extack, __VA_ARGS__); \
} while (0)
#else
#define ibgw_nl_set_err_msg_fmt(extack, fixed, ...)	NL_SET_ERR_MSG(extack, fixed)
#endif

#ifndef MODULE_ALIAS_NET_SCH
#define MODULE_ALIAS_NET_SCH(id)	MODULE_ALIAS("sch_" id)
#endif

/* RDMA. */

#ifdef IBGW_HAVE_CREATE_CQ_BUNDLE
#define ibgw_cq_request			uverbs_attr_bundle
#define ibgw_cq_request_udata(request) \
	({ struct uverbs_attr_bundle *bundle = (request); bundle ? &bundle->driver_udata : NULL; })
#else
#define ibgw_cq_request			ib_udata
#define ibgw_cq_request_udata(request)	(request)
#endif

#ifndef IBGW_HAVE_RESIZE_USER_CQ
#define resize_user_cq			resize_cq
#endif

#ifdef IBGW_HAVE_UNSIGNED_CQ_SIZE
#define ibgw_cq_size			unsigned int
#else
#define ibgw_cq_size			int
#endif

/* The last parameters of reg_user_mr(). There is no handle without an alloc_dmah(). */
#ifdef IBGW_HAVE_REG_MR_DMAH
#define IBGW_REG_MR_REQUEST		struct ib_dmah *dmah, struct ib_udata *udata
#else
#define IBGW_REG_MR_REQUEST		struct ib_udata *udata
#endif

#ifndef IBGW_HAVE_UMEM_GET_VA
#define ib_umem_get_va			ib_umem_get
#endif

#ifndef IBGW_HAVE_NAME_ASSIGNED_BY_USER
#define ib_mark_name_assigned_by_user(device) ((void)(device))
#endif

/* The user ABI has these numbers whether or not the kernel names them. */
#ifndef IBGW_HAVE_ATOMIC_WRITE
#define IB_WR_ATOMIC_WRITE		((enum ib_wr_opcode)15)
#define IB_WC_ATOMIC_WRITE		((enum ib_wc_opcode)9)
#define IB_DEVICE_ATOMIC_WRITE		BIT_ULL(40)
#endif

/* Without it, the RDMA core lets no region be flushed, but a far end's still can be. */
#ifdef IBGW_HAVE_FLUSH
#define ibgw_flush_of(request)		(&(request)->wr.flush)
#else
#define IB_WR_FLUSH			((enum ib_wr_opcode)14)
#define IB_WC_FLUSH			((enum ib_wc_opcode)8)
#define IB_ACCESS_FLUSH_GLOBAL		BIT(8)
#define IB_DEVICE_FLUSH_GLOBAL		0
#define ibgw_flush_of(request) \
	((const struct { u64 remote_addr; u32 length, rkey; u8 type, level; } *)&(request)->wr)
#endif

#ifdef IBGW_HAVE_SPEED_XDR
#define IBGW_LINK_FASTEST		IBGW_LINK_XDR
#else
#define IBGW_LINK_FASTEST		IBGW_LINK_NDR
#endif

#ifdef IBGW_HAVE_UNSIGNED_PATH_COUNT
#define ibgw_path_count			unsigned int
#else
#define ibgw_path_count			int
#endif

#endif /* IBGW_COMPAT_H */
