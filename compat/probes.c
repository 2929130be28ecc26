// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What differs between kernels, for ibgw_compat.h. compat/probe defines the name of each block that
 * compiles. A version number would not do, since vendors and OFED backport single changes.
 */
#include <linux/ethtool.h>
#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/netdevice.h>
#include <linux/timer.h>
#include <linux/workqueue.h>
#include <net/genetlink.h>
#include <net/pkt_sched.h>
#include <rdma/ib_sa.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>
#include <uapi/rdma/rdma_user_rxe.h>

#define PROBE(name, ...) static __maybe_unused void probe_##name(__VA_ARGS__)

/* The compat header cannot ask for these itself, because sparse does not know __has_include. */

#ifdef IBGW_HAVE_LINUX_UNALIGNED_H
#if !__has_include("linux/unaligned.h")
#error
#endif
#endif

#ifdef IBGW_HAVE_PAGE_POOL_HELPERS_H
#if !__has_include("net/page_pool/helpers.h")
#error
#endif
#endif

#ifdef IBGW_HAVE_NETDEV_RX_QUEUE_H
#if !__has_include("net/netdev_rx_queue.h")
#error
#endif
#endif

#ifdef IBGW_HAVE_NETDEV_LOCK_H
#if !__has_include("net/netdev_lock.h")
#error
#endif
#endif

#ifdef IBGW_HAVE_IPV6_STUBS_H
#if !__has_include("net/ipv6_stubs.h")
#error
#endif
#endif

#ifdef IBGW_HAVE_PAGE_POOL_REF
#include <net/page_pool/helpers.h>

PROBE(page_pool_ref, struct page *page)
{
	if (page_pool_page_is_pp(page))
		page_pool_ref_page(page);
}
#endif

#ifdef IBGW_HAVE_TIMER_DELETE_SYNC
PROBE(timer_delete_sync, struct timer_list *timer)
{
	timer_delete_sync(timer);
}
#endif

#ifdef IBGW_HAVE_HRTIMER_SETUP
PROBE(hrtimer_setup, struct hrtimer *timer)
{
	hrtimer_setup(timer, NULL, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
}
#endif

#ifdef IBGW_HAVE_SYSTEM_DFL_WQ
PROBE(system_dfl_wq, struct work_struct *work)
{
	queue_work(system_dfl_wq, work);
}
#endif

#ifdef IBGW_HAVE_GUP_WITHOUT_VMAS
PROBE(gup_without_vmas, struct mm_struct *mm)
{
	get_user_pages_remote(mm, 0, 0, 0, NULL, NULL);
}
#endif

#ifdef IBGW_HAVE_ALLOC_NETDEV_DUMMY
PROBE(alloc_netdev_dummy, void)
{
	alloc_netdev_dummy(0);
}
#endif

#ifdef IBGW_HAVE_NETIF_GET_FLAGS
PROBE(netif_get_flags, struct net_device *dev)
{
	netif_get_flags(dev);
}
#endif

#ifdef IBGW_HAVE_NETIF_GET_LINK_KSETTINGS
PROBE(netif_get_link_ksettings, struct net_device *dev)
{
	netif_get_link_ksettings(dev, NULL);
}
#endif

#ifdef IBGW_HAVE_NETNS_IMMUTABLE
PROBE(netns_immutable, struct net_device *dev)
{
	dev->netns_immutable = true;
}
#endif

#ifdef IBGW_HAVE_NETNS_LOCAL
PROBE(netns_local, struct net_device *dev)
{
	dev->netns_local = true;
}
#endif

#ifdef IBGW_HAVE_LLTX
PROBE(lltx, struct net_device *dev)
{
	dev->lltx = true;
}
#endif

#ifdef IBGW_HAVE_GENL_INFO_DUMP
PROBE(genl_info_dump, struct netlink_callback *cb)
{
	genl_info_dump(cb);
}
#endif

#ifdef IBGW_HAVE_GENL_SPLIT_OPS
PROBE(genl_split_ops, struct genl_family *family)
{
	family->split_ops = NULL;
}
#endif

#ifdef IBGW_HAVE_NAME_ASSIGNED_BY_USER
PROBE(name_assigned_by_user, struct ib_device *device)
{
	ib_mark_name_assigned_by_user(device);
}
#endif

#ifdef IBGW_HAVE_ATOMIC_WRITE
PROBE(atomic_write, struct ib_send_wr *wr)
{
	wr->opcode = IB_WR_ATOMIC_WRITE;
}
#endif

#ifdef IBGW_HAVE_FLUSH
PROBE(flush, struct rxe_send_wr *wr)
{
	wr->opcode = IB_WR_FLUSH;
	wr->wr.flush.type = IB_FLUSH_GLOBAL;
}
#endif

#ifdef IBGW_HAVE_SPEED_XDR
PROBE(speed_xdr, struct ib_port_attr *attr)
{
	attr->active_speed = IB_SPEED_XDR;
}
#endif

#ifdef IBGW_HAVE_CREATE_CQ_BUNDLE
PROBE(create_cq_bundle, struct ib_device *device, struct uverbs_attr_bundle *request)
{
	device->ops.create_cq(NULL, NULL, request);
}
#endif

#ifdef IBGW_HAVE_RESIZE_USER_CQ
PROBE(resize_user_cq, struct ib_device *device)
{
	device->ops.resize_user_cq = NULL;
}
#endif

#ifdef IBGW_HAVE_UNSIGNED_CQ_SIZE
PROBE(unsigned_cq_size, struct ib_device *device)
{
	int (*resize)(struct ib_cq *cq, unsigned int size, struct ib_udata *udata) = NULL;

	device->ops.resize_user_cq = resize;
}
#endif

#ifdef IBGW_HAVE_REG_MR_DMAH
PROBE(reg_mr_dmah, struct ib_device *device, struct ib_dmah *dmah)
{
	device->ops.reg_user_mr(NULL, 0, 0, 0, 0, dmah, NULL);
}
#endif

#ifdef IBGW_HAVE_UMEM_GET_VA
PROBE(umem_get_va, struct ib_device *device)
{
	ib_umem_get_va(device, 0, 0, 0);
}
#endif

#ifdef IBGW_HAVE_UNSIGNED_PATH_COUNT
PROBE(unsigned_path_count, struct ib_device *device)
{
	void (*done)(int status, struct sa_path_rec *path, unsigned int count, void *data) = NULL;

	ib_sa_path_rec_get(NULL, device, 1, NULL, 0, 0, GFP_KERNEL, done, NULL, NULL);
}
#endif
