/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The gateways and their listings as one tree, which metrics, gRPC and SNMP each render. */
#ifndef IBGW_IBGWD_SNAPSHOT_H
#define IBGW_IBGWD_SNAPSHOT_H

#include "ibgwd.h"

/* Among the listings, it stands for an object with the number of peers in each state. */
#define PEER_COUNTS "peer-counts"

#define for_each_row(row, rows)                                                                    \
	for (size_t row##_number = 0; ((row) = row_at(rows, row##_number)); row##_number++)

struct json_object *row_at(struct json_object *rows, size_t at);
struct json_object *member(struct json_object *row, const char *key);
uint64_t module_instance(void);
void notice_other_module(void);
int require_module(struct ibgw_client *client);
int find_gateway(struct ibgw_client *client, const char *wanted, char name[IF_NAMESIZE]);
struct json_object *snapshot(struct ibgw_client *client, const char *wanted,
			     const char *const *listings, uint32_t flows);
const char *const *states_of(const char *listing, const char *key);
bool is_counter(const char *listing, const char *key);
bool is_peak(const char *counter);

#endif /* IBGW_IBGWD_SNAPSHOT_H */
