/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Whose packets have lately shown a mistake in the network's set-up. A counter cannot say that, and
 * the operator looks only after a connection has failed. Nothing in the data path depends on these.
 */
#ifndef IBGW_GATEWAY_IO_INCIDENT_H
#define IBGW_GATEWAY_IO_INCIDENT_H

#include <uapi/linux/ibgw.h>

#include "gateway/lib/table.h"
#include "gateway/state/partition.h"

struct ibgw_gateway;

#define IBGW_MAX_INCIDENTS	256
#define IBGW_INCIDENT_AGE	(3600 * HZ)

/* A partition has one for each type and address. */
struct ibgw_incident_report {
	enum ibgw_incident_type type;
	struct in6_addr address;
	struct in6_addr host;		/* the InfiniBand end's address; zero for `contested` */
	u64 guids[2];			/* for `contested`: the owner's, and the claimant's */
};

/* The table is in the order in which they began, and its lock guards every member. */
struct ibgw_incident {
	struct ibgw_entry entry;
	struct ibgw_incident_report report;	/* the latest */
	unsigned long serial;			/* rises along the table */
	unsigned long first;
	unsigned long last;
	u64 packets;
	u16 vlan;
};

void ibgw_incident_report(struct ibgw_partition *part, const struct ibgw_incident_report *report);
void ibgw_incident_no_peer(struct ibgw_partition *part, enum ibgw_incident_type type,
			   const struct in6_addr *address, const struct in6_addr *host);
void ibgw_incident_end(struct ibgw_partition *part, enum ibgw_incident_type type,
		       const struct in6_addr *address);
void ibgw_incidents_end_for_peer(struct ibgw_partition *part, const struct in6_addr *address);
const struct ibgw_incident *ibgw_incident_next(struct ibgw_gateway *gw, unsigned long *serial);
void ibgw_incidents_age(struct ibgw_gateway *gw, unsigned long now);

#endif /* IBGW_GATEWAY_IO_INCIDENT_H */
