// SPDX-License-Identifier: GPL-2.0-or-later
/* The only waits that a request has: for the configuration's lock, and for a change to end. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "http.h"

/*
 * Held alone to apply a configuration, and shared to add or remove a peer, which the former would
 * take away again if it went back. It is taken inside the configuration's lock, never around it.
 */
static pthread_rwlock_t changes_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static atomic_uint waiters;

static void stop_waiting(struct exchange *exchange)
{
	if (exchange->waiting)
		waiters--;
	exchange->waiting = false;
}

/* The server shuts every connection down when it stops, so that shows here too. */
static bool client_has_left(const struct exchange *exchange)
{
	struct pollfd connection = {
		MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
			->connect_fd,
		POLLRDHUP
	};

	return poll(&connection, 1, 0) > 0;
}

/* A request that waits counts as busy, so half of the connections are left for others. */
static int go_on_waiting(struct exchange *exchange)
{
	bool too_many = !exchange->waiting && waiters++ >= (options.max_connections + 1) / 2;

	exchange->waiting = true;
	if (too_many)
		return ibgw_fail(&exchange->client, EAGAIN,
				 "the configuration is locked, and too many requests wait for it");
	if (client_has_left(exchange))
		return ibgw_fail(&exchange->client, EAGAIN,
				 "the configuration is locked, and the connection is closing");
	return 0;
}

/* The on_lock of an exchange's client. */
int locking_step(struct ibgw_client *client, enum ibgw_lock_step step)
{
	struct exchange *exchange = (void *)((char *)client - offsetof(struct exchange, client));

	if (step == IBGW_LOCK_AWAITED)
		return go_on_waiting(exchange);
	locking_end(exchange);
	if (step == IBGW_LOCK_TAKEN && exchange->replaces) {
		pthread_rwlock_wrlock(&changes_lock);
		exchange->changing = true;
	}
	return 0;
}

/* For a change that does not take the configuration's lock. */
int locking_begin_change(struct exchange *exchange)
{
	struct timespec limit;
	int err = 0;

	if (pthread_rwlock_tryrdlock(&changes_lock)) {
		do {
			err = go_on_waiting(exchange);
			clock_gettime(CLOCK_MONOTONIC, &limit);
			limit.tv_sec++;
		} while (!err &&
			 pthread_rwlock_clockrdlock(&changes_lock, CLOCK_MONOTONIC, &limit));
		/* The client may have left in the last second. */
		if (!err && go_on_waiting(exchange)) {
			pthread_rwlock_unlock(&changes_lock);
			err = -EAGAIN;
		}
		stop_waiting(exchange);
	}
	exchange->changing = !err;
	return err;
}

void locking_end(struct exchange *exchange)
{
	stop_waiting(exchange);
	if (exchange->changing)
		pthread_rwlock_unlock(&changes_lock);
	exchange->changing = false;
}
