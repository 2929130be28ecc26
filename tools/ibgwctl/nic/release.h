/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The parts of `ibgwctl nic release`. It runs once, so nobody frees what they return. */
#ifndef IBGW_IBGWCTL_NIC_RELEASE_H
#define IBGW_IBGWCTL_NIC_RELEASE_H

#include "ibgwctl.h"
#include "nic/links.h"

/* devlink.c. A failure leaves its reason in the client, which must be connected to devlink. */
struct roce_parameter {
	bool exists;
	bool enabled;	/* without @runtime, from the next reload on */
	bool runtime;
};

int devlink_read_roce(struct ibgw_client *devlink, const struct ibgw_link *nic,
		      struct roce_parameter *parameter);
int devlink_set_roce(struct ibgw_client *devlink, const struct ibgw_link *nic,
		     struct roce_parameter parameter);
int devlink_read_switchdev(struct ibgw_client *devlink, const struct ibgw_link *nic,
			   bool *switchdev);
int devlink_reload(struct ibgw_client *devlink, const struct ibgw_link *nic);

/* restore.c */
struct snapshot {
	struct ibgw_link *links, *nic;
	struct saved_message *bridge_ports, *addresses, *next_hops, *routes;
	struct config *gateways;	/* NULL without the module */
	int new_index;			/* the NIC's */
	bool incomplete;
};

void snapshot_take(struct snapshot *snapshot);
void snapshot_restore(struct snapshot *snapshot);
int link_set_master(int index, int master);

/* gateways.c. It would load the module. */
void gateways_save(struct snapshot *snapshot);

/* snapshot.c */
void nap(void);

#endif /* IBGW_IBGWCTL_NIC_RELEASE_H */
