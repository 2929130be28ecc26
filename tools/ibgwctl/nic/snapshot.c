// SPDX-License-Identifier: GPL-2.0-or-later
/* A snapshot holds the kernel's own descriptions, which are sent back to it with the new index. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "config/kernel/kernel.h"
#include "snapshot.h"

#define NAP_US 100000

struct collector {
	struct snapshot *snapshot;
	message_filter *is_wanted;
	struct saved_message **end;
};

void nap(void)
{
	usleep(NAP_US);
}

void *allocated(void *memory)
{
	if (!memory)
		fail("out of memory");
	return memory;
}

static void keep_message(struct nlmsghdr *message, void *context)
{
	struct collector *collector = context;
	struct saved_message *saved;

	if (!collector->is_wanted(collector->snapshot, message))
		return;
	saved = allocated(calloc(1, sizeof(*saved)));
	saved->message = allocated(nlmsg_convert(message));
	*collector->end = saved;
	collector->end = &saved->next;
}

/* Appends to @list. */
void collect(struct snapshot *snapshot, struct nl_msg *request, message_filter *is_wanted,
	     struct saved_message **list)
{
	struct collector collector = { snapshot, is_wanted, list };

	while (*collector.end)
		collector.end = &(*collector.end)->next;
	check(config_rtnl_send(&client, request, keep_message, &collector));
}

/* Of the interfaces that go with the NIC's: those that are marked as used. */
bool is_lost(const struct snapshot *snapshot, int index)
{
	const struct ibgw_link *link = ibgw_link_at(snapshot->links, index);

	return link && link->used;
}

/* Those above the NIC are made with their old indexes. */
int index_now(const struct snapshot *snapshot, int index)
{
	return index == snapshot->nic->index ? snapshot->new_index : index;
}

void copy_attribute(struct nl_msg *request, const struct nlattr *attr)
{
	if (attr)
		request_put(request, nla_type(attr), nla_data(attr), nla_len(attr));
}

void note_result(struct snapshot *snapshot, int result, const char *what, const char *whose)
{
	if (!result)
		return;
	ibgw_warn(&client, "cannot restore %s `%s`: %s", what, whose, client.reason);
	snapshot->incomplete = true;
}

/* It may have survived, or a network manager may have added it first. */
void note_addition(struct snapshot *snapshot, int result, const char *what, const char *whose)
{
	note_result(snapshot, result == -EEXIST ? 0 : result, what, whose);
}
