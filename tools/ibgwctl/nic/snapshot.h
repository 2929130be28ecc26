/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the files that take and restore a snapshot share. */
#ifndef IBGW_IBGWCTL_NIC_SNAPSHOT_H
#define IBGW_IBGWCTL_NIC_SNAPSHOT_H

#include "release.h"

/* snapshot.c */
struct saved_message {
	struct saved_message *next;
	struct nl_msg *message;
};

#define for_each_saved(each, list) \
	for (struct saved_message *(each) = (list); (each); (each) = (each)->next)

typedef bool message_filter(const struct snapshot *snapshot, struct nlmsghdr *message);
void *allocated(void *memory);
void collect(struct snapshot *snapshot, struct nl_msg *request, message_filter *is_wanted,
	     struct saved_message **list);
bool is_lost(const struct snapshot *snapshot, int index);
int index_now(const struct snapshot *snapshot, int index);
void copy_attribute(struct nl_msg *request, const struct nlattr *attr);
void note_result(struct snapshot *snapshot, int result, const char *what, const char *whose);
void note_addition(struct snapshot *snapshot, int result, const char *what, const char *whose);

/* next_hops.c */
void next_hops_save(struct snapshot *snapshot);
bool next_hop_is_saved(const struct snapshot *snapshot, uint32_t id);
void next_hops_restore(struct snapshot *snapshot);

/* routing.c */
void routing_save(struct snapshot *snapshot);
void routing_restore_settings(struct snapshot *snapshot, const struct ibgw_link *old);
void routing_restore(struct snapshot *snapshot);

/* gateways.c */
void gateways_restore(struct snapshot *snapshot);

#endif /* IBGW_IBGWCTL_NIC_SNAPSHOT_H */
