// SPDX-License-Identifier: GPL-2.0-or-later
/* What the device says about itself: its limits, which are enforced here too, and its counters. */
#include "objects.h"
#include "wire/frame.h"

#define HCA_COUNTERS	IBGW_FIRST_GATEWAY_COUNTER
#define DROP_COUNTERS	(IBGW_DROP_COUNT - 1)
#define PAGE_SIZES	GENMASK(31, 12)
#define ACK_DELAY	15	/* 4.096 us << 15: the engine shares its CPU */

/* There is no firmware. The link protocol stands in, as that has to match across a cable. */
#define FIRMWARE_MAJOR	IBGW_FRAME_VERSION

static const int limits[IBGW_OBJECT_KINDS] = {
	[IBGW_OBJECT_PD]		= 1 << 16,
	[IBGW_OBJECT_AH]		= 1 << 18,
	[IBGW_OBJECT_CQ]		= 1 << 17,
	[IBGW_OBJECT_SRQ]		= 1 << 16,
	[IBGW_OBJECT_QP]		= 1 << 16,
	[IBGW_OBJECT_KEY]		= 1 << 20,
	[IBGW_OBJECT_ATTACHMENT]	= 1 << 13,
};

static struct rdma_stat_desc counter_names[HCA_COUNTERS + DROP_COUNTERS] __ro_after_init;
static char drop_names[DROP_COUNTERS][32] __ro_after_init;

int ibgw_object_take(struct ib_device *ibdev, enum ibgw_object kind)
{
	return atomic_add_unless(&to_hca(ibdev)->objects[kind], 1, limits[kind]) ? 0 : -ENOMEM;
}

void ibgw_object_give(struct ib_device *ibdev, enum ibgw_object kind)
{
	atomic_dec(&to_hca(ibdev)->objects[kind]);
}

/* A receiver that is not reliable loses the message that finds a page missing. */
static void offer_paging(struct ib_device_attr *attr)
{
	attr->kernel_cap_flags |= IBK_ON_DEMAND_PAGING;
	attr->odp_caps.general_caps = IB_ODP_SUPPORT;
	attr->odp_caps.per_transport_caps.rc_odp_caps =
		IB_ODP_SUPPORT_SEND | IB_ODP_SUPPORT_RECV | IB_ODP_SUPPORT_SRQ_RECV |
		IB_ODP_SUPPORT_WRITE | IB_ODP_SUPPORT_READ | IB_ODP_SUPPORT_ATOMIC;
	attr->odp_caps.per_transport_caps.uc_odp_caps = IB_ODP_SUPPORT_SEND;
	attr->odp_caps.per_transport_caps.ud_odp_caps = IB_ODP_SUPPORT_SEND;
}

static int query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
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
		.max_pd = limits[IBGW_OBJECT_PD],
		.max_ah = limits[IBGW_OBJECT_AH],
		.max_cq = limits[IBGW_OBJECT_CQ],
		.max_srq = limits[IBGW_OBJECT_SRQ],
		.max_qp = limits[IBGW_OBJECT_QP],
		.max_mr = limits[IBGW_OBJECT_KEY],
		.max_mw = limits[IBGW_OBJECT_KEY],
		.max_mcast_grp = limits[IBGW_OBJECT_ATTACHMENT],
		.max_mcast_qp_attach = limits[IBGW_OBJECT_ATTACHMENT],
		.max_total_mcast_qp_attach = limits[IBGW_OBJECT_ATTACHMENT],
		.max_qp_wr = IBGW_MAX_WR,
		.max_srq_wr = IBGW_MAX_WR,
		.max_cqe = IBGW_MAX_CQE,
		.max_send_sge = IBGW_MAX_SGE,
		.max_recv_sge = IBGW_MAX_SGE,
		.max_sge_rd = IBGW_MAX_SGE,
		.max_srq_sge = IBGW_MAX_SGE,
		.max_qp_rd_atom = IBGW_MAX_RD_ATOMIC,
		.max_qp_init_rd_atom = IBGW_MAX_RD_ATOMIC,
		.max_res_rd_atom = IBGW_MAX_RD_ATOMIC * limits[IBGW_OBJECT_QP],
		.atomic_cap = IB_ATOMIC_GLOB,
		.max_fast_reg_page_list_len = IBGW_MAX_FAST_PAGES,
		.max_pkeys = IBGW_PKEYS,
		.local_ca_ack_delay = ACK_DELAY,
	};
	if (IS_ENABLED(CONFIG_MMU_NOTIFIER))
		offer_paging(attr);
	return 0;
}

static void get_firmware(struct ib_device *ibdev, char *text)
{
	snprintf(text, IB_FW_VERSION_NAME_MAX, "%d.0.0", FIRMWARE_MAJOR);
}

/* ib_core leaves these to drivers, and yet node_exporter reports no device if one lacks them. */
static ssize_t hca_type_show(struct device *dev, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "%s\n", KBUILD_MODNAME);
}
static DEVICE_ATTR_RO(hca_type);

static ssize_t board_id_show(struct device *dev, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "software\n");
}
static DEVICE_ATTR_RO(board_id);

static ssize_t hw_rev_show(struct device *dev, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "%x\n", rdma_device_to_ibdev(dev)->attrs.hw_ver);
}
static DEVICE_ATTR_RO(hw_rev);

static struct attribute *device_attributes[] = {
	&dev_attr_hca_type.attr, &dev_attr_board_id.attr, &dev_attr_hw_rev.attr, NULL
};

static const struct attribute_group device_group = { .attrs = device_attributes };

void ibgw_query_init(void)
{
	int i;

	for (i = 0; i < HCA_COUNTERS; i++)
		counter_names[i].name = ibgw_counter_name(i);
	for (i = 0; i < DROP_COUNTERS; i++) {
		scnprintf(drop_names[i], sizeof(drop_names[i]), "drop_%s", ibgw_drop_name(i + 1));
		counter_names[HCA_COUNTERS + i].name = drop_names[i];
	}
}

static struct rdma_hw_stats *alloc_port_stats(struct ib_device *ibdev, u32 port)
{
	return rdma_alloc_hw_stats_struct(counter_names, ARRAY_SIZE(counter_names), 0);
}

static int get_stats(struct ib_device *ibdev, struct rdma_hw_stats *out, u32 port, int index)
{
	struct ibgw_stats __percpu *stats = to_hca(ibdev)->stats;
	int i;

	for (i = 0; i < ARRAY_SIZE(counter_names); i++)
		out->value[i] = i < HCA_COUNTERS ? ibgw_stats_counter(stats, i) :
						   ibgw_stats_drops(stats, i - HCA_COUNTERS + 1);
	return i;
}

const struct ib_device_ops ibgw_query_ops = {
	.alloc_hw_port_stats = alloc_port_stats,
	.device_group = &device_group,
	.get_dev_fw_str = get_firmware,
	.get_hw_stats = get_stats,
	.query_device = query_device,
};
