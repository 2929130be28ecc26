// SPDX-License-Identifier: GPL-2.0-or-later
/* Registering the family. `make ynl` generates its operations and policies, in family_gen.c. */
#include "family.h"

#include "capture.h"
#include "event.h"
#include "family_gen.h"
#include "gateway/rdma/cm_probe.h"
#include "probe.h"
#include "relay/relay.h"

static_assert(IBGW_NL_MAX_DOMAIN == IBGW_MAX_DOMAIN);
static_assert(IBGW_NL_MAX_ID == IBGW_MAX_ID);
static_assert(IBGW_NL_MAX_CARRIER_PORT == IBGW_EXTPORTS);
static_assert(IBGW_NL_MAX_LIMIT == IBGW_MAX_PEERS);
static_assert(IBGW_NL_MAX_CONNECTIONS == IBGW_MAX_RELAY_CONNECTIONS);
static_assert(IBGW_PRIORITIES - 1 == IBGW_NL_MAX_PRIORITY);
static_assert(IBGW_NL_MAX_SHARE == IBGW_MAX_SHARES);

static const struct genl_multicast_group groups[] = { { .name = IBGW_MCGRP_EVENTS } };

struct genl_family ibgw_family __ro_after_init = {
	.name = IBGW_FAMILY_NAME,
	.version = IBGW_FAMILY_VERSION,
	.module = THIS_MODULE,
	.netnsok = true,
	.parallel_ops = true,
	.mcgrps = groups,
	.n_mcgrps = ARRAY_SIZE(groups),
};

/**
 * ibgw_netlink_init() - Register the family, and start to send events
 *
 * Commands may arrive at once, so every other layer must be ready.
 *
 * Return: 0, or an error after which nothing is registered.
 */
int __init ibgw_netlink_init(void)
{
	int err = netlink_register_notifier(&ibgw_capture_notifier);

	if (err)
		return err;
	ibgw_genl_set_ops(&ibgw_family, ibgw_nl_ops, ARRAY_SIZE(ibgw_nl_ops));
	err = genl_register_family(&ibgw_family);
	if (err) {
		netlink_unregister_notifier(&ibgw_capture_notifier);
		return err;
	}
	atomic_notifier_chain_register(&ibgw_events, &ibgw_event_notifier);
	atomic_notifier_chain_register(&ibgw_cm_probe_answers, &ibgw_probe_notifier);
	return 0;
}

void ibgw_netlink_exit(void)
{
	atomic_notifier_chain_unregister(&ibgw_cm_probe_answers, &ibgw_probe_notifier);
	atomic_notifier_chain_unregister(&ibgw_events, &ibgw_event_notifier);
	genl_unregister_family(&ibgw_family);
	netlink_unregister_notifier(&ibgw_capture_notifier);
}
