/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A client of the subnet administrator for a virtual CA. ib_core's own needs a registered device,
 * and the gateway has to outlive its HCA.
 */
#ifndef IBGW_MGMT_SA_CLIENT_H
#define IBGW_MGMT_SA_CLIENT_H

#include <rdma/ib_sa.h>

#include "node.h"

#define IBGW_SA_QUERIES		16
#define IBGW_SA_NO_RECORDS	0x0300

struct ibgw_path_record {
	__be64 service_id;
	u8 dgid[16];
	u8 sgid[16];
	__be16 dlid;
	__be16 slid;
	__be32 flow_hops;
	u8 traffic_class;
	u8 reversible_paths;
	__be16 pkey;
	__be16 qos_sl;
	u8 mtu;
	u8 rate;
	u8 life_time;
	u8 rest[7];
} __packed;

struct ibgw_member_record {
	u8 mgid[16];
	u8 port_gid[16];
	__be32 qkey;
	__be16 mlid;
	u8 mtu;
	u8 traffic_class;
	__be16 pkey;
	u8 rate;
	u8 life_time;
	__be32 sl_flow_hops;
	u8 scope_state;
	u8 rest[3];
} __packed;

#define IBGW_SA_MTU		0x3f	/* each below its selector */
#define IBGW_SA_RATE		0x3f
#define IBGW_PATH_SL		0x000f
#define IBGW_MEMBER_SL		0xf0000000
#define IBGW_MEMBER_FLOW	0x0fffff00
#define IBGW_MEMBER_HOPS	0x000000ff

struct ibgw_node_record {
	__be16 lid;
	__be16 reserved;
	struct ib_node_info info;
} __packed;

union ibgw_sa_record {
	struct ibgw_node_record node;
	struct ibgw_path_record path;
	struct ibgw_member_record member;
};

struct ibgw_sa_client;

/* @response is NULL if the SA refused, for the reason in sa->status, or never answered. */
typedef void ibgw_sa_done(struct ibgw_sa_client *sa, const union ibgw_sa_record *request,
			  const union ibgw_sa_record *response);

struct ibgw_sa_query {
	ibgw_sa_done *done;	/* NULL in a free slot */
	u64 tid;
	unsigned long deadline;
	u8 tries;
	u8 method;
	u16 attribute;
	ib_sa_comp_mask mask;
	union ibgw_sa_record record;
};

struct ibgw_sa_client {
	struct ibgw_node *node;
	void (*send)(struct ibgw_sa_client *sa, struct sk_buff *skb);
	unsigned int outstanding;
	u16 status;		/* of the query that has just ended; zero if it timed out */
	struct ibgw_sa_query queries[IBGW_SA_QUERIES];
};

bool ibgw_sa_path(struct ibgw_sa_client *sa, const struct in6_addr *gid, u16 pkey,
		  ibgw_sa_done *done);
bool ibgw_sa_node(struct ibgw_sa_client *sa, u64 port_guid, ibgw_sa_done *done);
bool ibgw_sa_join(struct ibgw_sa_client *sa, const struct in6_addr *mgid, u16 pkey,
		  ibgw_sa_done *done);

bool ibgw_sa_create(struct ibgw_sa_client *sa, const struct ibgw_member_record *group,
		    ibgw_sa_done *done);
bool ibgw_sa_leave(struct ibgw_sa_client *sa, const struct in6_addr *mgid, ibgw_sa_done *done);

bool ibgw_sa_receive(struct ibgw_sa_client *sa, const struct ib_sa_mad *mad, u16 slid);
void ibgw_sa_tick(struct ibgw_sa_client *sa);

#endif /* IBGW_MGMT_SA_CLIENT_H */
