// SPDX-License-Identifier: GPL-2.0-or-later
/* What the device says about itself: its limits and its counters. */
#include "hca/core/device.h"
#include "hca/core/quota.h"
#include "link/lib/stats.h"
#include "mgmt/node.h"
#include "query.h"
#include "transport/transport.h"
#include "wire/drop.h"
#include "wire/frame.h"

#define HCA_COUNTERS	IBGW_FIRST_GATEWAY_COUNTER
#define DROP_COUNTERS	(IBGW_DROP_COUNT - 1)
#define PAGE_SIZES	GENMASK(31, 12)
#define ACK_DELAY	15	/* 4.096 us << 15: the engine shares its CPU */

/*
 * There is no firmware. The link protocol's version is reported, as that has to match across a
 * link.
 */
#define FIRMWARE_MAJOR	IBGW_FRAME_VERSION

static struct rdma_stat_desc counter_names[HCA_COUNTERS + DROP_COUNTERS] __ro_after_init;
static char drop_names[DROP_COUNTERS][32] __ro_after_init;

/* A receiver that is not reliable loses the message that finds a page missing. */
static void ibgw_hca_set_odp_caps(struct ib_device_attr *attr)
{
	attr->kernel_cap_flags |= IBK_ON_DEMAND_PAGING;
	attr->odp_caps.general_caps = IB_ODP_SUPPORT;
	attr->odp_caps.per_transport_caps.rc_odp_caps =
		IB_ODP_SUPPORT_SEND | IB_ODP_SUPPORT_RECV | IB_ODP_SUPPORT_SRQ_RECV |
		IB_ODP_SUPPORT_WRITE | IB_ODP_SUPPORT_READ | IB_ODP_SUPPORT_ATOMIC;
	attr->odp_caps.per_transport_caps.uc_odp_caps = IB_ODP_SUPPORT_SEND;
	attr->odp_caps.per_transport_caps.ud_odp_caps = IB_ODP_SUPPORT_SEND;
}

static int ibgw_hca_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
				 struct ib_udata *udata)
{
	if (udata && (udata->inlen || udata->outlen))
		return -EINVAL;

	*attr = (struct ib_device_attr) {
		.fw_ver = (u64)FIRMWARE_MAJOR << 32,
		.sys_image_guid = cpu_to_be64(to_hca(ibdev)->node.system_guid),
		.vendor_id = IBGW_VENDOR_ID,
		.device_cap_flags = IB_DEVICE_BAD_PKEY_CNTR | IB_DEVICE_BAD_QKEY_CNTR |
				    IB_DEVICE_PORT_ACTIVE_EVENT | IB_DEVICE_SYS_IMAGE_GUID |
				    IB_DEVICE_RC_RNR_NAK_GEN | IB_DEVICE_MEM_MGT_EXTENSIONS |
				    IB_DEVICE_MEM_WINDOW | IB_DEVICE_MEM_WINDOW_TYPE_2B |
				    IB_DEVICE_SRQ_RESIZE | IB_DEVICE_ATOMIC_WRITE |
				    IB_DEVICE_FLUSH_GLOBAL,
		.kernel_cap_flags = IBK_ALLOW_USER_UNREG,
		.max_mr_size = U64_MAX,
		.page_size_cap = PAGE_SIZES,
		.max_pd = ibgw_hca_limits[IBGW_OBJECT_PD],
		.max_ah = ibgw_hca_limits[IBGW_OBJECT_AH],
		.max_cq = ibgw_hca_limits[IBGW_OBJECT_CQ],
		.max_srq = ibgw_hca_limits[IBGW_OBJECT_SRQ],
		.max_qp = ibgw_hca_limits[IBGW_OBJECT_QP],
		.max_mr = ibgw_hca_limits[IBGW_OBJECT_KEY],
		.max_mw = ibgw_hca_limits[IBGW_OBJECT_KEY],
		.max_mcast_grp = ibgw_hca_limits[IBGW_OBJECT_ATTACHMENT],
		.max_mcast_qp_attach = ibgw_hca_limits[IBGW_OBJECT_ATTACHMENT],
		.max_total_mcast_qp_attach = ibgw_hca_limits[IBGW_OBJECT_ATTACHMENT],
		.max_qp_wr = IBGW_MAX_WR,
		.max_srq_wr = IBGW_MAX_WR,
		.max_cqe = IBGW_MAX_CQE,
		.max_send_sge = IBGW_MAX_SGE,
		.max_recv_sge = IBGW_MAX_SGE,
		.max_sge_rd = IBGW_MAX_SGE,
		.max_srq_sge = IBGW_MAX_SGE,
		.max_qp_rd_atom = IBGW_MAX_RD_ATOMIC,
		.max_qp_init_rd_atom = IBGW_MAX_RD_ATOMIC,
		.max_res_rd_atom = IBGW_MAX_RD_ATOMIC * ibgw_hca_limits[IBGW_OBJECT_QP],
		.atomic_cap = IB_ATOMIC_GLOB,
		.max_fast_reg_page_list_len = IBGW_MAX_FAST_PAGES,
		.max_pkeys = IBGW_PKEYS,
		.local_ca_ack_delay = ACK_DELAY,
	};
	if (IS_ENABLED(CONFIG_MMU_NOTIFIER))
		ibgw_hca_set_odp_caps(attr);
	return 0;
}

static void ibgw_hca_get_fw_str(struct ib_device *ibdev, char *text)
{
	snprintf(text, IB_FW_VERSION_NAME_MAX, "%d.0.0", FIRMWARE_MAJOR);
}

/* ib_core leaves these to drivers, and yet node_exporter reports no device if one lacks them. */
static ssize_t ibgw_hca_show_type(struct device *dev, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "%s\n", KBUILD_MODNAME);
}

static ssize_t ibgw_hca_show_board_id(struct device *dev, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "software\n");
}

static ssize_t ibgw_hca_show_hw_rev(struct device *dev, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "%x\n", rdma_device_to_ibdev(dev)->attrs.hw_ver);
}

static struct device_attribute hca_type = __ATTR(hca_type, 0444, ibgw_hca_show_type, NULL);
static struct device_attribute board_id = __ATTR(board_id, 0444, ibgw_hca_show_board_id, NULL);
static struct device_attribute hw_rev = __ATTR(hw_rev, 0444, ibgw_hca_show_hw_rev, NULL);

static struct attribute *device_attributes[] = {
	&hca_type.attr, &board_id.attr, &hw_rev.attr, NULL
};

static const struct attribute_group device_group = { .attrs = device_attributes };

void ibgw_hca_counters_init(void)
{
	int i;

	for (i = 0; i < HCA_COUNTERS; i++)
		counter_names[i].name = ibgw_counter_name(i);
	for (i = 0; i < DROP_COUNTERS; i++) {
		scnprintf(drop_names[i], sizeof(drop_names[i]), "drop_%s", ibgw_drop_name(i + 1));
		counter_names[HCA_COUNTERS + i].name = drop_names[i];
	}
}

static struct rdma_hw_stats *ibgw_hca_alloc_port_stats(struct ib_device *ibdev, u32 port)
{
	return rdma_alloc_hw_stats_struct(counter_names, ARRAY_SIZE(counter_names), 0);
}

static int ibgw_hca_get_stats(struct ib_device *ibdev, struct rdma_hw_stats *out, u32 port,
			      int index)
{
	struct ibgw_stats __percpu *stats = to_hca(ibdev)->stats;
	int i;

	for (i = 0; i < ARRAY_SIZE(counter_names); i++)
		out->value[i] = i < HCA_COUNTERS ? ibgw_stats_counter(stats, i) :
						   ibgw_stats_drops(stats, i - HCA_COUNTERS + 1);
	return i;
}

const struct ib_device_ops ibgw_query_ops = {
	.alloc_hw_port_stats = ibgw_hca_alloc_port_stats,
	.device_group = &device_group,
	.get_dev_fw_str = ibgw_hca_get_fw_str,
	.get_hw_stats = ibgw_hca_get_stats,
	.query_device = ibgw_hca_query_device,
};
