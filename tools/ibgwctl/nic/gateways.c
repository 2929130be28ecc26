// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The ports, uplinks, shortcuts and qdiscs on the lost interfaces. Nothing else of the former
 * configuration is applied: commands such as `peer add` take no lock, and may have changed it.
 */
#include <stdlib.h>

#include "config/kernel/kernel.h"
#include "snapshot.h"
#include "steering/steering.h"

void gateways_save(struct snapshot *snapshot)
{
	snapshot->gateways = allocated(calloc(1, sizeof(*snapshot->gateways)));
	snapshot->gateways->client = &client;
	check(config_read_whole(snapshot->gateways));
}

static void restore_item(struct snapshot *snapshot, const struct config *present, struct item *item)
{
	char *name = config_interface(item);
	const struct ibgw_link *link = name ? ibgw_link_named(snapshot->links, name) : NULL;
	struct text warning = {};
	struct item *found;

	if (!link || !is_lost(snapshot, link->index) ||
	    (*item->gateway && !config_gateway(present, item->gateway)))
		return;
	/* Another interface may have taken the NIC's name. */
	if (link == snapshot->nic) {
		memset(name, 0, IF_NAMESIZE);
		if_indextoname(snapshot->new_index, name);
	}
	found = config_find(present, item);
	if (!found || strcmp(config_interface(found), name) != 0)
		note_result(snapshot, config_make(&client, item, &warning), "ibgw's use of",
			    link->name);
}

static int restore_items(struct snapshot *snapshot)
{
	struct config present = { &client };
	int err = config_read(&present);

	if (!err) {
		for_each_item(item, snapshot->gateways)
			restore_item(snapshot, &present, item);
		for_each_of_kind(relay, &present, KIND_RELAY)
			note_result(snapshot, ibgw_steer(&client, relay->gateway),
				    "the steering of", relay->gateway);
	}
	config_free(&present);
	return err;
}

void gateways_restore(struct snapshot *snapshot)
{
	int lock = config_lock(&client);

	note_result(snapshot, lock < 0 ? lock : restore_items(snapshot), "ibgw's use of",
		    snapshot->nic->name);
	if (lock >= 0)
		config_unlock(&client, lock);
}
