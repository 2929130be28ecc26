// SPDX-License-Identifier: GPL-2.0-or-later
/* Saving and applying as whole jobs: one at a time, uninterrupted, and all or nothing. */
#include <errno.h>
#include <signal.h>

#include "config/file/file.h"
#include "kernel.h"
#include "nic/warn.h"
#include "steering/steering.h"

struct json_object *ibgw_config_read(struct ibgw_client *client)
{
	struct config present = { client };
	struct json_object *tree = config_read_whole(&present) ? NULL : config_tree(&present);

	config_free(&present);
	return tree;
}

char *ibgw_config_save(struct ibgw_client *client)
{
	struct config present = { client };
	char *text = config_read_whole(&present) ?
			     NULL :
			     ibgw_config_yaml(client, config_outline(&present));

	config_free(&present);
	return text;
}

/* Also those that stay as they are, since their partitions or prefixes may be others now. */
static int steer_relays(const struct config *wanted)
{
	struct ibgw_client *client = wanted->client;

	for_each_item(item, wanted) {
		if (item->kind != KIND_RELAY || !ibgw_steer(client, item->gateway))
			continue;
		if (item->line)
			ibgw_fail(client, client->code, "%s:%u: %s", wanted->name, item->line,
				  client->reason);
		return -client->code;
	}
	return 0;
}

/* After a failure, whose reason stays in the client. */
static void steer_remaining_relays(const struct config *former)
{
	struct ibgw_client other = {};

	for_each_of_kind(item, former, KIND_RELAY)
		ibgw_steer(&other, item->gateway);
	ibgw_close(&other);
}

/* Going back is applying what was there, so it finds its own order. */
static int roll_back(const struct run *failed, const struct config *former)
{
	struct ibgw_client *client = failed->client, first = *client;
	struct run run = { client, former, .undoing = true };
	int err = config_converge(&run);

	if (err)
		steer_remaining_relays(former);
	else if (failed->touched || run.touched)
		err = steer_relays(former);
	if (err)
		return ibgw_fail(client, ENOTRECOVERABLE,
				 "%s; and the former configuration is not fully restored: %s",
				 first.reason, client->reason);
	if (failed->gateway_gone)
		return ibgw_fail(client, first.code,
				 "%s; the former configuration is restored, but a gateway had to be "
				 "made anew, and its interface is down and has no addresses",
				 first.reason);
	if (failed->relay_closed)
		return ibgw_fail(client, first.code,
				 "%s; the former configuration is restored, but the relay's "
				 "connections were ended",
				 first.reason);
	return ibgw_fail(client, first.code, "%s; %s", first.reason,
			 failed->touched || run.touched ? "the former configuration is restored" :
							  "nothing was changed");
}

static int commit(const struct config *former, const struct config *wanted,
		  const struct plan *plan)
{
	struct run run = { wanted->client, wanted, plan };
	sigset_t all, before;
	int err;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	err = config_converge(&run) || steer_relays(wanted) ? roll_back(&run, former) : 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return err;
}

static int prepare(struct plan *plan, const struct config *former, struct config *wanted)
{
	return config_resolve(wanted, former) ?: config_plan(plan, former, wanted);
}

static int plan_only(struct plan *plan, struct config *former, struct config *wanted)
{
	return config_read_whole(former) ?: prepare(plan, former, wanted);
}

static int apply(struct plan *plan, struct config *former, struct config *wanted)
{
	int err, lock = config_lock(wanted->client);

	if (lock < 0)
		return lock;
	err = config_read(former);
	if (!err) {
		config_publish(former);
		err = prepare(plan, former, wanted) ?:
		      plan->count ? commit(former, wanted, plan) : steer_relays(wanted);
		config_publish(NULL);
	}
	config_unlock(wanted->client, lock);
	return err;
}

int ibgw_config_apply_each(struct ibgw_client *client, const char *name, const char *text,
			   size_t len, bool dry_run, row_handler *handler, void *context)
{
	struct config wanted = { client, name }, former = { client };
	struct plan plan = {};
	int err = config_parse(&wanted, text, len) ?:
		  dry_run ? plan_only(&plan, &former, &wanted) : apply(&plan, &former, &wanted);

	config_free(&former);
	if (!err) {
		config_report(&plan, handler, context);
		ibgw_warn_of_config(&wanted);
	}
	config_plan_free(&plan);
	config_free(&wanted);
	return err;
}

struct json_object *ibgw_config_apply(struct ibgw_client *client, const char *name,
				      const char *text, size_t len, bool dry_run)
{
	struct json_object *changes = json_object_new_array();

	if (!ibgw_config_apply_each(client, name, text, len, dry_run, ibgw_collect_row, changes))
		return changes;
	json_object_put(changes);
	return NULL;
}
