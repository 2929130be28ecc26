// SPDX-License-Identifier: GPL-2.0-or-later
/* The only waits that a request has: for the configuration's lock, and for a change to end. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>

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

/* A request that waits keeps its connection, so half of them are left for other requests. */
static int go_on_waiting(struct exchange *exchange)
{
	bool crowded = !exchange->waiting && waiters++ >= (options.max_connections + 1) / 2;

	exchange->waiting = true;
	if (crowded)
		return ibgw_fail(&exchange->client, EAGAIN,
				 "the configuration is locked, and too many requests wait for it");
	if (client_has_left(exchange))
		return ibgw_fail(&exchange->client, EAGAIN,
				 "the configuration is locked, and the connection is closing");
	return 0;
}

/* The on_lock of an exchange's client. */
int locking_step(struct ibgw_client *client, bool taken)
{
	struct exchange *exchange = (void *)((char *)client - offsetof(struct exchange, client));

	if (!taken)
		return go_on_waiting(exchange);
	stop_waiting(exchange);
	if (exchange->replaces) {
		pthread_rwlock_wrlock(&changes_lock);
		exchange->changing = true;
	}
	return 0;
}

/* For a change that does not take the configuration's lock. */
void locking_begin_change(struct exchange *exchange)
{
	pthread_rwlock_rdlock(&changes_lock);
	exchange->changing = true;
}

void locking_end(struct exchange *exchange)
{
	stop_waiting(exchange);
	if (exchange->changing)
		pthread_rwlock_unlock(&changes_lock);
	exchange->changing = false;
}
