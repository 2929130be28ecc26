// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Registering and removing HCAs.
 *
 * Removal can start in ib_core (`rdma link delete`, or `rmmod rdma_rxe`, whose driver ID we share)
 * or here, often under RTNL, where unregistering would deadlock. Every way ends in ibgw_hca_reap().
 */
#include <linux/module.h>
#include <linux/random.h>
#include <linux/rtnetlink.h>
#include <linux/utsname.h>
#include <net/addrconf.h>
#include <rdma/rdma_netlink.h>

#include "engine.h"
#include "hca.h"
#include "hca/core/quota.h"
#include "hca/core/ring.h"
#include "hca/memory/mr.h"
#include "hca/memory/mw.h"
#include "hca/memory/odp.h"
#include "hca/queue/ah.h"
#include "hca/queue/cq.h"
#include "hca/queue/receive_queue.h"
#include "hca/queue/send_queue.h"
#include "link/carrier.h"
#include "link/lib/stats.h"
#include "link/link.h"
#include "mgmt/node.h"
#include "mgmt/vl.h"
#include "modify.h"
#include "multicast.h"
#include "port.h"
#include "qp.h"
#include "query.h"

#define RXE_ABI_VERSION 2

static const char *const speed_names[] = { "any", "edr", "hdr", "ndr", "xdr" };
static u8 hca_speed;

static int ibgw_hca_set_speed(const char *text, const struct kernel_param *param)
{
	int speed = __sysfs_match_string(speed_names, IBGW_LINK_FASTEST + 1, text);

	if (speed >= 0)
		WRITE_ONCE(hca_speed, speed);
	return min(speed, 0);
}

static int ibgw_hca_get_speed(char *text, const struct kernel_param *param)
{
	return sprintf(text, "%s\n", speed_names[READ_ONCE(hca_speed)]);
}

/* `rdma link add` takes no options. */
module_param_call(hca_speed, ibgw_hca_set_speed, ibgw_hca_get_speed, NULL, 0644);
MODULE_PARM_DESC(hca_speed, "The speed of HCAs added from now on: any, edr, hdr, ndr or xdr");

static LIST_HEAD(all_hcas);
static DEFINE_MUTEX(all_hcas_lock);	/* guards all_hcas */
static struct workqueue_struct *reaper;

/* IPoIB dereferences an HCA's parent, and a carrier's PCI device would attract other drivers. */
static struct device *parent;

static void ibgw_hca_free_resources(struct ibgw_hca *hca)
{
	ibgw_link_destroy(&hca->link);
	ibgw_engines_destroy(hca);
	xa_destroy(&hca->qps);
	xa_destroy(&hca->keys);
	xa_destroy(&hca->user_ahs);
	free_percpu(hca->port.traffic);
	free_percpu(hca->stats);
}

static void ibgw_hca_reap(struct work_struct *work)
{
	struct ibgw_hca *hca = container_of(work, struct ibgw_hca, reap);

	wait_for_completion(&hca->created);
	/* If somebody else is unregistering it, this waits for them. */
	ib_unregister_device(&hca->ibdev);
	ibgw_hca_free_resources(hca);

	mutex_lock(&all_hcas_lock);
	list_del(&hca->all);
	mutex_unlock(&all_hcas_lock);
	ibgw_hca_put(hca);
}

/**
 * ibgw_hca_remove() - start removing an HCA
 * @hca: an HCA that the caller has a reference to
 *
 * A work item finishes the removal. The call may be repeated.
 *
 * Context: Any context; RTNL may be held.
 */
void ibgw_hca_remove(struct ibgw_hca *hca)
{
	if (!test_and_set_bit(0, &hca->reaping))
		queue_work(reaper, &hca->reap);
}

/**
 * ibgw_hca_wait_removed() - unregister an HCA, or wait for whoever is doing so
 * @hca: an HCA that the caller has a reference to
 *
 * Afterwards its name is free.
 *
 * Context: Process context, without RTNL.
 */
void ibgw_hca_wait_removed(struct ibgw_hca *hca)
{
	ib_unregister_device(&hca->ibdev);
}

/* Frees the carrier at once, so that the next command can use it. */
static void ibgw_hca_dealloc_driver(struct ib_device *ibdev)
{
	struct ibgw_hca *hca = to_hca(ibdev);

	rtnl_lock();
	ibgw_link_unplug(&hca->link);
	rtnl_unlock();
	ibgw_hca_remove(hca);
}

static int ibgw_hca_alloc_ucontext(struct ib_ucontext *context, struct ib_udata *udata)
{
	return 0;
}

/* A context holds nothing. As disassociate_ucontext, this lets removal go ahead of close(). */
static void ibgw_hca_release_ucontext(struct ib_ucontext *context)
{
}

static int ibgw_hca_alloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	return ibgw_hca_quota_charge(pd->device, IBGW_OBJECT_PD);
}

static int ibgw_hca_dealloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	ibgw_hca_quota_uncharge(pd->device, IBGW_OBJECT_PD);
	return 0;
}

static const struct ib_device_ops device_ops = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_RXE,
	.uverbs_abi_ver = RXE_ABI_VERSION,

	.alloc_pd = ibgw_hca_alloc_pd,
	.alloc_ucontext = ibgw_hca_alloc_ucontext,
	.dealloc_driver = ibgw_hca_dealloc_driver,
	.dealloc_pd = ibgw_hca_dealloc_pd,
	.dealloc_ucontext = ibgw_hca_release_ucontext,
	.disassociate_ucontext = ibgw_hca_release_ucontext,

	INIT_RDMA_OBJ_SIZE(ib_pd, ibgw_pd, ib),
	INIT_RDMA_OBJ_SIZE(ib_ucontext, ibgw_ucontext, ib),
};

static const struct ib_device_ops *const all_ops[] = {
	&device_ops,  &ibgw_query_ops, &ibgw_hca_port_ops, &ibgw_ring_ops, &ibgw_ah_ops,
	&ibgw_cq_ops, &ibgw_rq_ops,    &ibgw_sq_ops,	   &ibgw_qp_ops,   &ibgw_modify_ops,
	&ibgw_mr_ops, &ibgw_mw_ops,    &ibgw_mcast_ops,
};

static void ibgw_hca_init_device(struct ibgw_hca *hca, const char *name, u64 guid)
{
	struct ib_device *ibdev = &hca->ibdev;
	int i;

	ibgw_node_init(&hca->node, &ibgw_hca_node_ops, guid, &hca->port, 1, NULL);
	ibgw_node_init_sl_maps(&hca->node, &hca->sl_map);
	hca->port.arbitration = &hca->arbitration;
	hca->node.capabilities |= IB_PORT_TRAP_SUP | IB_PORT_CAP_MASK_NOTICE_SUP |
				  IB_PORT_CLIENT_REG_SUP | IB_PORT_OTHER_LOCAL_CHANGES_SUP;
	scnprintf(hca->node.description, sizeof(hca->node.description), "%s %s",
		  utsname()->nodename, name);

	memcpy(ibdev->node_desc, hca->node.description, sizeof(ibdev->node_desc));
	ibdev->node_type = RDMA_NODE_IB_CA;
	ibdev->node_guid = cpu_to_be64(guid);
	ibdev->phys_port_cnt = 1;
	ibdev->num_comp_vectors = 1;
	ibdev->dev.parent = parent;
	ibdev->uverbs_cmd_mask |= BIT_ULL(IB_USER_VERBS_CMD_POST_SEND) |
				  BIT_ULL(IB_USER_VERBS_CMD_REQ_NOTIFY_CQ);
	for (i = 0; i < ARRAY_SIZE(all_ops); i++)
		ib_set_device_ops(ibdev, all_ops[i]);
	if (IS_ENABLED(CONFIG_MMU_NOTIFIER))
		ib_set_device_ops(ibdev, &ibgw_odp_ops);
	ib_mark_name_assigned_by_user(ibdev);
}

static struct ibgw_hca *ibgw_hca_alloc(const char *name, u64 guid)
{
	struct ibgw_hca *hca = ib_alloc_device(ibgw_hca, ibdev);
	struct ibgw_traffic __percpu *traffic;

	if (!hca)
		return NULL;
	hca->stats = ibgw_stats_alloc(hca->ibdev.name);
	traffic = alloc_percpu(struct ibgw_traffic);
	if (!hca->stats || !traffic || ibgw_link_init(&hca->link, &ibgw_hca_link_ops, hca->stats))
		goto free;
	if (ibgw_engines_create(hca))
		goto destroy_link;

	spin_lock_init(&hca->lock);
	xa_init_flags(&hca->qps, XA_FLAGS_ALLOC);
	xa_init_flags(&hca->keys, XA_FLAGS_ALLOC1);
	xa_init_flags(&hca->user_ahs, XA_FLAGS_ALLOC1);
	hca->attachment_seed = get_random_u32();
	init_completion(&hca->created);
	INIT_WORK(&hca->reap, ibgw_hca_reap);
	ibgw_hca_init_device(hca, name, guid);
	hca->port.traffic = traffic;

	ibgw_hca_get(hca);	/* for ibgw_hca_reap() */
	mutex_lock(&all_hcas_lock);
	list_add(&hca->all, &all_hcas);
	mutex_unlock(&all_hcas_lock);
	return hca;

destroy_link:
	ibgw_link_destroy(&hca->link);
free:
	free_percpu(traffic);
	free_percpu(hca->stats);
	ib_dealloc_device(&hca->ibdev);
	return NULL;
}

/* `rdma link add` has no way to pass on a message, so the reason goes to the log. */
static int ibgw_hca_attach(struct ibgw_hca *hca, const char *name, struct net_device *carrier)
{
	struct netlink_ext_ack extack = {};
	int err;

	hca->link.wanted_speed = READ_ONCE(hca_speed);
	rtnl_lock();
	err = ibgw_link_attach(&hca->link, carrier, &extack);
	if (err)
		net_warn_ratelimited("ibgw: %s on %s: %s\n", name, carrier->name, extack._msg);
	rtnl_unlock();
	return err;
}

/**
 * ibgw_hca_create() - make an HCA and register it with ib_core
 * @name: of the RDMA device
 * @guid: its node GUID
 * @carrier: the netdev that carries its link, or NULL if the caller connects the link itself
 *
 * Context: Process context, without RTNL, which registering takes.
 * Return: the HCA with a reference for the caller, or an ERR_PTR(): -EEXIST if the name is taken.
 */
struct ibgw_hca *ibgw_hca_create(const char *name, u64 guid, struct net_device *carrier)
{
	struct ibgw_hca *hca;
	int err;

	/* An HCA whose carrier or gateway has just gone may still hold the name. */
	flush_workqueue(reaper);
	hca = ibgw_hca_alloc(name, guid);
	if (!hca)
		return ERR_PTR(-ENOMEM);
	ibgw_hca_get(hca);

	err = carrier ? ibgw_hca_attach(hca, name, carrier) : 0;
	if (!err)
		err = ib_register_device(&hca->ibdev, name, NULL);
	/* Only now is QP0 there to answer the sweep that a new link sets off. */
	if (err)
		ib_dealloc_device(&hca->ibdev);
	else
		ibgw_link_enable(&hca->link, true);
	complete(&hca->created);

	if (!err)
		return hca;
	ibgw_hca_put(hca);
	return ERR_PTR(err == -ENFILE ? -EEXIST : err);
}

static int ibgw_hca_newlink(const char *name, struct net_device *carrier)
{
	struct ibgw_hca *hca;
	u8 guid[sizeof(u64)];

	addrconf_addr_eui48(guid, carrier->dev_addr);
	hca = ibgw_hca_create(name, get_unaligned_be64(guid), carrier);
	if (IS_ERR(hca))
		return PTR_ERR(hca);
	ibgw_hca_put(hca);
	return 0;
}

static struct rdma_link_ops link_ops = {
	.type = KBUILD_MODNAME,
	.newlink = ibgw_hca_newlink,
};

/**
 * ibgw_hca_module_init() - make `rdma link add` know the type ibgw
 *
 * Return: 0 or a negative errno.
 */
int ibgw_hca_module_init(void)
{
	int err;

	ibgw_hca_counters_init();
	reaper = alloc_workqueue("ibgw_reap", WQ_UNBOUND, 0);
	if (!reaper)
		return -ENOMEM;
	err = ibgw_odp_module_init();
	if (err)
		goto destroy_reaper;
	parent = root_device_register(KBUILD_MODNAME);
	err = PTR_ERR_OR_ZERO(parent);
	if (err)
		goto exit_odp;
	rdma_link_register(&link_ops);
	return 0;

exit_odp:
	ibgw_odp_module_exit();
destroy_reaper:
	destroy_workqueue(reaper);
	return err;
}

/**
 * ibgw_hca_module_exit() - remove the remaining HCAs, and wait until they are gone
 *
 * ib_unregister_driver() would take rxe's own devices too.
 */
void ibgw_hca_module_exit(void)
{
	struct ibgw_hca *hca;

	rdma_link_unregister(&link_ops);
	mutex_lock(&all_hcas_lock);
	list_for_each_entry(hca, &all_hcas, all)
		ibgw_hca_remove(hca);
	mutex_unlock(&all_hcas_lock);

	/* Whoever else marked an HCA for reaping may not have queued the work yet. */
	while (!list_empty_careful(&all_hcas)) {
		flush_workqueue(reaper);
		cond_resched();
	}
	ibgw_odp_module_exit();
	destroy_workqueue(reaper);
	root_device_unregister(parent);
}
