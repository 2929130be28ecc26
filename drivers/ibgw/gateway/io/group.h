/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The multicast groups that the gateway port is in, for listeners and for senders on Ethernet. */
#ifndef IBGW_GATEWAY_IO_GROUP_H
#define IBGW_GATEWAY_IO_GROUP_H

#include "gateway/lib/table.h"
#include "gateway/state/partition.h"

struct ibgw_gateway;

#define IBGW_MAX_GROUPS		4096
/* The top bit keeps a process without privileges from sending with it. */
#define IBGW_ADVERT_QKEY	0x800088b5

/* The groups that wait to be joined or left. Partitions take turns. */
struct ibgw_group_queues {
	struct list_head waiting[IBGW_MAX_PARTITIONS];
	unsigned long busy;	/* a bit for each list that is in use */
	unsigned long last_walk;
	u8 turn;
};

struct ibgw_groups {
	struct ibgw_gateway *gw;
	struct ibgw_table table;
	struct ibgw_group_queues queues;	/* the table's lock guards them */
};

bool ibgw_group_listen_mgid(struct ibgw_partition *part, const struct in6_addr *mgid,
			    unsigned long time, bool at_most);
bool ibgw_group_listen(struct ibgw_partition *part, const struct in6_addr *group,
		       unsigned long time, bool at_most);
bool ibgw_group_has_listener(struct ibgw_partition *part, const struct in6_addr *mgid);
void ibgw_group_path(struct ibgw_partition *part, const struct in6_addr *mgid, u16 mlid,
		     struct ibgw_ib_path *path);
enum ibgw_drop ibgw_group_send_path(struct ibgw_partition *part, const struct in6_addr *mgid,
				    struct ibgw_ib_path *path);
void ibgw_groups_rejoin(struct ibgw_gateway *gw);
void ibgw_groups_allow_more(struct ibgw_gateway *gw, unsigned int more);
void ibgw_groups_work(struct ibgw_gateway *gw);
int ibgw_groups_init(struct ibgw_gateway *gw);

#endif /* IBGW_GATEWAY_IO_GROUP_H */
