// SPDX-License-Identifier: GPL-2.0-or-later
/* Saving and applying as whole jobs: one at a time, uninterrupted, and all or nothing. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <unistd.h>

#include "relay.h"
#include "system.h"

#define NAMESPACE	"/proc/thread-self/ns/net"
#define LOCK_WAIT_S	60
#define LOCK_POLL_US	20000

/*
 * flock() lets readers that overlap keep a writer out for good. So a writer shows that it waits by
 * a record lock, which is apart from flock()'s, and readers give way. Returns an errno.
 */
static int try_lock(int fd, int operation)
{
	struct flock mark = { .l_type = operation == LOCK_EX ? F_RDLCK : F_WRLCK };

	if (operation == LOCK_EX)
		fcntl(fd, F_OFD_SETLK, &mark);
	else if (!fcntl(fd, F_OFD_GETLK, &mark) && mark.l_type != F_UNLCK)
		return EWOULDBLOCK;
	return flock(fd, operation | LOCK_NB) ? errno : 0;
}

static int await_lock(struct ibgw_client *client, int fd, int operation)
{
	for (int tries = 0; tries < LOCK_WAIT_S * (1000000 / LOCK_POLL_US); tries++) {
		int code = try_lock(fd, operation), err;

		if (code && code != EWOULDBLOCK)
			return ibgw_fail(client, code, "cannot lock " NAMESPACE ": %s",
					 strerror(code));
		err = client->on_lock ? client->on_lock(client, !code) : 0;
		if (err || !code)
			return err;
		usleep(LOCK_POLL_US);
	}
	return ibgw_fail(client, EBUSY,
			 "the configuration has been locked for %d s; `lslocks` says by whom",
			 LOCK_WAIT_S);
}

/* The lock is the namespace itself, so it needs no writable place. Returns what to close. */
static int lock_namespace(struct ibgw_client *client, int operation)
{
	int err, fd = open(NAMESPACE, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return ibgw_fail(client, errno, "cannot lock " NAMESPACE ": %s", strerror(errno));
	err = await_lock(client, fd, operation);
	if (err)
		close(fd);
	return err ?: fd;
}

static int read_locked(struct config *present)
{
	int err, lock = lock_namespace(present->client, LOCK_SH);

	if (lock < 0)
		return lock;
	err = config_read(present);
	close(lock);
	return err;
}

struct json_object *ibgw_config_read(struct ibgw_client *client)
{
	struct config present = { client };
	struct json_object *tree = read_locked(&present) ? NULL : config_tree(&present);

	config_free(&present);
	return tree;
}

char *ibgw_config_save(struct ibgw_client *client)
{
	struct config present = { client };
	char *text = read_locked(&present) ? NULL :
					     ibgw_config_yaml(client, config_outline(&present));

	config_free(&present);
	return text;
}

/* Going back is applying what was there, so it finds its own order. */
static int roll_back(const struct run *failed, const struct config *former)
{
	struct ibgw_client *client = failed->client, first = *client;
	struct run run = { client, former, .undoing = true };

	if (config_converge(&run))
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

/* Also those that stay as they are, since their IPoIB interfaces may have other prefixes now. */
static int steer_relays(const struct config *wanted)
{
	struct ibgw_client *client = wanted->client;

	for_each_item(item, wanted)
		if (item->kind == KIND_RELAY && ibgw_relay_steer(client, item->gateway) < 0)
			return ibgw_fail(client, client->code, "%s:%u: %s", wanted->name,
					 item->line, client->reason);
	return 0;
}

static int commit(const struct config *former, const struct config *wanted)
{
	struct run run = { wanted->client, wanted };
	sigset_t all, before;
	int err;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	err = config_converge(&run) || steer_relays(wanted) ? roll_back(&run, former) : 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return err;
}

static int apply_locked(struct config *wanted, bool dry_run, row_handler *handler, void *context)
{
	struct config former = { wanted->client };
	struct plan plan = {};
	int err = config_read(&former) ?: config_resolve(wanted, &former) ?:
		  config_plan(&plan, &former, wanted);

	if (!err && !dry_run)
		err = plan.count ? commit(&former, wanted) : steer_relays(wanted);
	if (!err)
		config_report(&plan, handler, context);
	config_plan_free(&plan);
	config_free(&former);
	return err;
}

int ibgw_config_apply_each(struct ibgw_client *client, const char *name, const char *text,
			   size_t len, bool dry_run, row_handler *handler, void *context)
{
	struct config wanted = { client, name };
	int lock = config_parse(&wanted, text, len) ?:
		   lock_namespace(client, dry_run ? LOCK_SH : LOCK_EX);
	int err = lock < 0 ? lock : apply_locked(&wanted, dry_run, handler, context);

	if (lock >= 0)
		close(lock);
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
