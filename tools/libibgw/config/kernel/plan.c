// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The changes from one configuration to another, in order. A gateway that has to be made anew
 * first takes all its other changes, so the kernel has accepted them before anything is lost. It
 * goes last, and the next plan builds it again.
 */
#include <errno.h>

#include "kernel.h"

static int add_default_items(struct config *config, const char *gateway)
{
	int err = 0;

	for (enum kind_id kind = 0; kind < KINDS && !err; kind++)
		err = config_add_defaults(config, kind, gateway);
	return err;
}

static int copy_present(struct config *copy, const struct config *present,
			const struct config *wanted)
{
	int err = 0;

	for_each_item(item, wanted)
		if (!err && item->kind == KIND_GATEWAY && !config_find(present, item))
			err = add_default_items(copy, item->gateway);
	for_each_item(item, present)
		err = err ?: config_add(copy, item);
	config_normalize(copy);
	return err;
}

static void add_change(struct plan *plan, enum action action, const struct item *from,
		       const struct item *to)
{
	plan->changes[plan->count++] = (struct change){ .action = action, .from = from, .to = to };
}

static void plan_wanted(struct plan *plan, const struct item *to)
{
	const struct item *from = config_find(&plan->present, to);
	bool differs = false, fixed = false;

	if (!from) {
		add_change(plan, ACTION_ADD, NULL, to);
		return;
	}
	for_each_key(key, to->kind) {
		differs |= config_differs(from, to, key);
		fixed |= config_differs(from, to, key) && key->flags & KEY_FIXED;
	}
	if (differs)
		add_change(plan, fixed ? ACTION_REPLACE : ACTION_CHANGE, from, to);
}

/* A gateway's settings need no removing. Its parts do, since another may want their interfaces. */
static void plan_unwanted(struct plan *plan, const struct item *from, const struct config *wanted)
{
	if (!config_find(wanted, from) && !config_kinds[from->kind].permanent &&
	    (from->kind != KIND_APP || config_gateway(wanted, from->gateway)))
		add_change(plan, ACTION_REMOVE, from, NULL);
}

static bool removes(const struct change *change)
{
	return change->action == ACTION_REPLACE || change->action == ACTION_REMOVE;
}

/* Whether @old has to be removed before @change can add its item. */
bool config_conflicts(const struct change *old, const struct change *change)
{
	const struct item *from = old->from, *to = change->to;

	if (!removes(old) || !to || change->action == ACTION_CHANGE)
		return false;
	if (from->kind == KIND_PARTITION && (to->kind == KIND_PEER || to->kind == KIND_PREFIX))
		return !strcmp(from->gateway, to->gateway) &&
		       (number_at(from, PARTITION_VLAN) == number_at(to, PEER_VLAN) ||
			number_at(from, PARTITION_PKEY) == number_at(to, PEER_PKEY));
	return old == change || config_clash(from, to);
}

/* Peers and DSCPs come in thousands, and conflict with no other item. */
static void list_obstacles(struct plan *plan)
{
	struct change **next = plan->obstacles;

	for_each_change(change, plan)
		if (removes(change) && config_may_clash(change->from->kind, change->from->kind))
			*next++ = change;
	*next = NULL;
}

static enum stage stage_of(const struct plan *plan, const struct change *change)
{
	if (change_item(change)->kind == KIND_GATEWAY && removes(change))
		return STAGE_GATEWAYS_GO;
	if (removes(change))
		return change->to ? STAGE_REPLACING : STAGE_REMOVING;
	for (struct change **old = plan->obstacles; *old; old++)
		if (config_conflicts(*old, change))
			return change->to->kind == KIND_GATEWAY ? STAGE_NEXT_PASS :
								  STAGE_REPLACING;
	return STAGE_HARMLESS;
}

/* A new gateway waits, with all its parts, if one that goes has its id or its place. */
static void postpone_gateways(struct plan *plan)
{
	size_t count = 0;

	for_each_item(item, &plan->present)
		count += item->kind == KIND_GATEWAY;
	for_each_change(gateway, plan) {
		if (gateway->action != ACTION_ADD || gateway->to->kind != KIND_GATEWAY)
			continue;
		if (gateway->stage != STAGE_NEXT_PASS && ++count <= config_kinds[KIND_GATEWAY].most)
			continue;
		for_each_change(change, plan)
			if (!strcmp(change_item(change)->gateway, gateway->to->gateway))
				change->stage = STAGE_NEXT_PASS;
	}
}

/* Within a stage, things are made in the order of their kinds, and removed in the reverse. */
static int compare_changes(const void *first, const void *second)
{
	const struct change *a = first, *b = second;
	const struct item *one = change_item(a), *other = change_item(b);

	if (a->stage != b->stage)
		return (int)a->stage - (int)b->stage;
	if (a->stage == STAGE_REMOVING && one->kind != other->kind)
		return (int)other->kind - (int)one->kind;
	return config_compare(one, other);
}

/* The caller frees @plan, even after a failure. It points into @wanted. */
int config_plan(struct plan *plan, const struct config *present, const struct config *wanted)
{
	size_t most;

	*plan = (struct plan){ .present.client = present->client };
	if (copy_present(&plan->present, present, wanted))
		return -ENOMEM;
	most = plan->present.count + wanted->count + 1;
	plan->changes = calloc(most, sizeof(struct change));
	plan->obstacles = calloc(most, sizeof(struct change *));
	if (!plan->changes || !plan->obstacles)
		return ibgw_fail(present->client, ENOMEM, "out of memory");
	for_each_item(item, wanted)
		plan_wanted(plan, item);
	for_each_item(item, &plan->present)
		plan_unwanted(plan, item, wanted);
	list_obstacles(plan);
	for_each_change(change, plan)
		change->stage = stage_of(plan, change);
	postpone_gateways(plan);
	qsort(plan->changes, plan->count, sizeof(struct change), compare_changes);
	list_obstacles(plan);
	return 0;
}

/* The change of the item with @item's identity, or NULL. */
struct change *config_plan_find(const struct plan *plan, const struct item *item)
{
	struct change like = { .to = item }, *found = NULL;

	for (; like.stage <= STAGE_NEXT_PASS && !found; like.stage++)
		found = bsearch(&like, plan->changes, plan->count, sizeof(like), compare_changes);
	return found;
}

void config_plan_free(struct plan *plan)
{
	for_each_change(change, plan)
		free(change->warning);
	config_free(&plan->present);
	free(plan->changes);
	plan->changes = NULL;
	free(plan->obstacles);
	plan->obstacles = NULL;
}
