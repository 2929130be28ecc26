// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Carrying plans out until the system matches. The kernel judges each step by the settings of the
 * moment, so one that it refuses may only be early, and is tried again after those that bear on it.
 */
#include <errno.h>

#include "kernel.h"

/* Before and after gateways go, each of the eight may be relaxed. A last pass verifies. */
#define MAX_PASSES	20
#define PLAN_AGAIN	1

static int remove_old(struct run *run, struct change *change)
{
	int err = change->removed ? 0 : config_remove(run->client, change->from);

	change->removed = !err;
	run->touched |= !err;
	run->gateway_gone |= !err && change->from->kind == KIND_GATEWAY;
	/* A relay ends its connections before it finds that it cannot deliver all that it holds. */
	run->relay_closed |= err == -EBUSY && (change->from->kind == KIND_RELAY ||
					       change->from->kind == KIND_GATEWAY);
	return err;
}

/* Each pass has a plan of its own, and only the first is reported. */
static void note_warning(const struct run *run, const struct item *item, const char *warning)
{
	struct change *change = config_plan_find(run->reported, item);

	if (change && !change->warning)
		change->warning = strdup(warning);
}

static int make_new(struct run *run, const struct plan *plan, struct change *change)
{
	struct text warning = {};
	int err = 0;

	if (change->stage == STAGE_REPLACING)
		for (struct change **old = plan->obstacles; *old && !err; old++)
			if (!(*old)->removed && config_conflicts(*old, change))
				err = remove_old(run, *old);
	if (!err && change->action == ACTION_REPLACE)
		err = remove_old(run, change);
	err = err ?: config_make(run->client, change->to, &warning);
	if (*warning.chars && run->reported)
		note_warning(run, change->to, warning.chars);
	return err;
}

static int perform(struct run *run, const struct plan *plan, struct change *change)
{
	int err;

	if (change->action == ACTION_CHANGE)
		err = config_set(run->client, change->from, change->to);
	else if (change->action == ACTION_REMOVE || change->stage == STAGE_GATEWAYS_GO)
		err = remove_old(run, change);
	else
		err = make_new(run, plan, change);
	change->done = !err;
	run->touched |= !err;
	return err;
}

static bool has_rate(const struct item *port)
{
	return port && number_at(port, PORT_RATE);
}

/* Whether the kernel, which refused @change with @err, might take it after @other. */
static bool may_help(const struct change *other, const struct change *change, int err)
{
	const struct item *item = change_item(change), *helper = change_item(other);

	if (other == change || other->done || strcmp(helper->gateway, item->gateway) != 0 ||
	    helper->kind == KIND_GATEWAY)
		return false;
	/* A prefix's learned peers count among the peers. */
	if (err == -ENOSPC)
		return other->action == ACTION_REMOVE &&
		       (helper->kind == item->kind ||
			(helper->kind == KIND_PREFIX && item->kind == KIND_PEER));
	if (helper->kind == KIND_PORT && !has_rate(other->from) && !has_rate(other->to))
		return false;
	return err == -EINVAL && config_kinds[item->kind].depends & 1U << helper->kind;
}

/* For steps that wait for each other: wide buffers and automatic values suit any others. */
static void relax(struct run *run, const struct plan *plan, const char *gateway)
{
	memcpy(run->relaxed, gateway, sizeof(run->relaxed));
	run->touched = true;
	config_dcb_widen(run->client, gateway);
	for_each_change(change, plan) {
		struct item relaxed = config_copy(change_item(change));

		if (change->done || strcmp(relaxed.gateway, gateway) != 0 ||
		    (relaxed.kind != KIND_PRIORITY && relaxed.kind != KIND_CONGESTION))
			continue;
		for_each_key(key, relaxed.kind)
			if (key->keyword && !strcmp(key->keyword, "auto"))
				number_of(&relaxed, key) = 0;
		config_set(run->client, change->from, &relaxed);
	}
}

static int explain(struct run *run, const struct change *change, int err, const char *why)
{
	const struct item *item = change_item(change);
	const struct item *place = change->to && change->to->line ?
					   change->to :
					   config_gateway(run->wanted, item->gateway);

	if (run->undoing)
		return ibgw_fail(run->client, -err, "cannot %s %s: %s",
				 config_actions[change->action], config_label(item).chars, why);
	return ibgw_fail(run->client, -err, "%s:%u: cannot %s %s: %s", run->wanted->name,
			 place ? place->line : 1, config_actions[change->action],
			 config_label(item).chars, why);
}

/* Returns zero once one of the steps that may help is done. Counts those that are @stuck too. */
static int perform_prerequisite(struct run *run, const struct plan *plan,
				const struct change *change, int err, int *stuck)
{
	for_each_change(other, plan) {
		if (!may_help(other, change, err))
			continue;
		if (!perform(run, plan, other))
			return 0;
		*stuck += run->client->code == EINVAL;
	}
	return err;
}

static int perform_with_retry(struct run *run, const struct plan *plan, struct change *change)
{
	const char *gateway = change_item(change)->gateway;
	char why[sizeof(run->client->reason)];
	int err, stuck;

	do {
		err = perform(run, plan, change);
		if (!err)
			return 0;
		memcpy(why, run->client->reason, sizeof(why));
		stuck = 0;
	} while (!perform_prerequisite(run, plan, change, err, &stuck));
	if (!stuck || !strcmp(run->relaxed, gateway))
		return explain(run, change, err, why);
	relax(run, plan, gateway);
	return PLAN_AGAIN;
}

static int perform_plan(struct run *run, const struct plan *plan)
{
	int failure = 0;

	for_each_change(change, plan) {
		struct ibgw_client before = *run->client;
		int result = change->done || change->stage == STAGE_NEXT_PASS ?
				     0 :
				     perform_with_retry(run, plan, change);

		if (result == PLAN_AGAIN || (result && !run->undoing))
			return result;
		/* The first failure is the one to report. */
		if (failure)
			ibgw_fail(run->client, before.code, "%s", before.reason);
		failure = failure ?: result;
	}
	return failure ?: PLAN_AGAIN;
}

/* Returns zero only after reading back what was wanted. */
int config_converge(struct run *run)
{
	int result = PLAN_AGAIN;

	for (int pass = 0; pass < MAX_PASSES && result == PLAN_AGAIN; pass++) {
		struct config present = { run->client };
		struct plan plan = {};

		result = config_read(&present) ?: config_plan(&plan, &present, run->wanted);
		if (!result && plan.count && pass == MAX_PASSES - 1)
			result = explain(run, plan.changes, -EBUSY,
					 "it does not hold, as if another program undid it");
		else if (!result && plan.count)
			result = perform_plan(run, &plan);
		config_plan_free(&plan);
		config_free(&present);
	}
	return result;
}
