/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The Ethernet hosts beyond a bridge that are no peers. IPoIB has no place for an Ethernet address,
 * so each is shown to the subnet as a QPN of the gateway port. Packets for that QPN get the
 * station's address back.
 */
#ifndef IBGW_GATEWAY_STATE_STATION_H
#define IBGW_GATEWAY_STATE_STATION_H

#include "gateway/lib/table.h"
#include "partition.h"

struct ibgw_gateway;

#define IBGW_MAX_STATIONS	16384
#define IBGW_STATION_AGE	(300 * HZ)

struct ibgw_station {
	struct ibgw_entry entry;
	unsigned long used;	/* any CPU may write it */
	u32 qpn;
	u8 mac[ETH_ALEN];
};

bool ibgw_station_find(struct ibgw_partition *part, u32 qpn, u8 *mac);
enum ibgw_drop ibgw_station_learn(struct ibgw_partition *part, const u8 *mac, u32 *qpn);
void ibgw_stations_age(struct ibgw_gateway *gw);

#endif /* IBGW_GATEWAY_STATE_STATION_H */
