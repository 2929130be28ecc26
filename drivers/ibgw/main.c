// SPDX-License-Identifier: GPL-2.0-or-later
#include <ibgw_version.h>
#include <linux/module.h>
#include <net/pkt_sched.h>
#include <rdma/rdma_netlink.h>

#include "gateway/setup.h"
#include "hca/hca.h"
#include "link/carrier.h"
#include "link/lib/crc32.h"
#include "netlink/family.h"
#include "qos/uplink.h"
#include "relay/relay.h"

static int __init ibgw_module_init(void)
{
	int err;

	ibgw_crc32_init();
	err = ibgw_carrier_init();
	if (err)
		goto exit_crc;
	err = ibgw_hca_module_init();
	if (err)
		goto exit_carrier;
	err = ibgw_qos_module_init();
	if (err)
		goto exit_hca;
	err = ibgw_relay_module_init();
	if (err)
		goto exit_qos;
	err = ibgw_gateway_module_init();
	if (err)
		goto exit_relay;
	err = ibgw_netlink_init();
	if (err)
		goto exit_gateway;
	return 0;

exit_gateway:
	ibgw_gateway_module_exit();
exit_relay:
	ibgw_relay_module_exit();
exit_qos:
	ibgw_qos_module_exit();
exit_hca:
	ibgw_hca_module_exit();
exit_carrier:
	ibgw_carrier_exit();
exit_crc:
	ibgw_crc32_exit();
	return err;
}

static void __exit ibgw_module_exit(void)
{
	ibgw_netlink_exit();
	ibgw_gateway_module_exit();
	ibgw_relay_module_exit();
	ibgw_qos_module_exit();
	ibgw_hca_module_exit();
	ibgw_carrier_exit();
	ibgw_crc32_exit();
}

module_init(ibgw_module_init);
module_exit(ibgw_module_exit);

MODULE_DESCRIPTION("Software InfiniBand, and a gateway between it and RoCEv2");
MODULE_LICENSE("GPL");
MODULE_VERSION(IBGW_VERSION);
/*
 * Not every ib_core loads ib_uverbs for a device that programs open. rdma_cm must see a new device
 * before a relay does, since it gives the device up if a wildcard listener's port is taken.
 */
MODULE_SOFTDEP("pre: ib_uverbs rdma_cm");
MODULE_ALIAS_RDMA_LINK("ibgw");
MODULE_ALIAS_GENL_FAMILY(IBGW_FAMILY_NAME);
MODULE_ALIAS_NET_SCH("ibgw");
