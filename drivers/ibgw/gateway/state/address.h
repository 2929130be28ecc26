/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The IP addresses of InfiniBand hosts. In a partition, an address has one owner: the host that
 * last gave it in ARP or neighbour discovery. It also has its own QPN, since the IPoIB interfaces
 * of one port share a GID. An address stays for as long as its owner answers for it.
 *
 * The table's lock is taken before that of the hosts.
 */
#ifndef IBGW_GATEWAY_STATE_ADDRESS_H
#define IBGW_GATEWAY_STATE_ADDRESS_H

#include "gateway/lib/table.h"
#include "host.h"

struct ibgw_gateway;

#define IBGW_MAX_ADDRESSES 65536

/* The table is in the order in which they were last heard or given up on. */
struct ibgw_address {
	struct ibgw_entry entry;	/* its alias is its owner */
	struct in6_addr ip;
	u8 owner[ETH_ALEN];		/* the host's MAC address; it never changes */
	/* The table's lock guards changes to the rest. */
	bool router;			/* as its last neighbour advertisement said */
	bool silent;			/* it answers no more, but a connection may need it */
	bool qpn_stale;			/* so its probes go to everybody */
	u8 probes;			/* unanswered */
	u32 ipoib_qpn;			/* zero if only RDMA has shown the address */
	unsigned long heard;
	struct list_head stale;		/* in gw->addresses.stale, or empty */
};

struct ibgw_address_table {
	struct ibgw_table table;
	struct list_head stale;		/* to probe; the table's lock guards it */
};

struct ibgw_address_probe {
	struct ibgw_partition *part;	/* NULL if there is nothing to ask */
	const struct ibgw_host *owner;	/* whom to ask; NULL for everybody */
	struct in6_addr ip;
};

const struct ibgw_address *ibgw_address_find(struct ibgw_partition *part,
					     const struct in6_addr *ip);
u32 ibgw_address_qpn(struct ibgw_partition *part, const struct ibgw_host *host,
		     const struct in6_addr *ip);
bool ibgw_address_is_hosts(struct ibgw_partition *part, const struct in6_addr *ip);
enum ibgw_drop ibgw_address_heard(struct ibgw_partition *part, const struct ibgw_host *host,
				  const struct in6_addr *ip, u32 ipoib_qpn, bool router);
void ibgw_address_used(struct ibgw_partition *part, const struct ibgw_host *host,
		       const struct in6_addr *ip);
void ibgw_address_mark_stale(struct ibgw_partition *part, const struct in6_addr *ip);
unsigned int ibgw_addresses_of(struct ibgw_gateway *gw, const struct ibgw_host *host,
			       struct in6_addr *newest, unsigned int most);
void ibgw_addresses_collect(struct ibgw_gateway *gw, struct list_head *due);
bool ibgw_address_next_probe(struct ibgw_gateway *gw, struct list_head *due,
			     struct ibgw_address_probe *probe);
void ibgw_addresses_remove(struct ibgw_partition *part);
int ibgw_addresses_init(struct ibgw_gateway *gw);

static inline bool ibgw_address_is_at(const struct ibgw_address *address,
				      const struct ibgw_host *host)
{
	return address && ether_addr_equal(address->owner, host->mac);
}

#endif /* IBGW_GATEWAY_STATE_ADDRESS_H */
