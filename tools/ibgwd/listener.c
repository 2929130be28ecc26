// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Accepts connections and limits their number. At most --max-connections are busy, and a few more
 * may be open. So there is always an idle one to evict for a new one, and it is not the newest.
 */
#include <errno.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "listener.h"

#define SPARE_CONNECTIONS	16
/* For evicted connections, until their threads have seen it. */
#define CLOSING_CONNECTIONS	4
/* Beyond loopback, one host gets one part in so many. On it, all clients have one address. */
#define HOST_PARTS		4
#define STALL_MS		1000
#define ACCEPT_RETRY_US		100000

struct conn {
	enum { CONN_FREE, CONN_OPEN, CONN_CLOSING } state;
	int fd, key;
	union address address;
	unsigned int work;	/* requests or streams; without any it is idle */
	bool responding;	/* its work is done, and the response is being sent */
	int64_t since_ms;	/* when its state last changed */
	uint64_t sequence;	/* orders those changes, for eviction */
};

struct listener {
	const char *service;
	accept_handler *on_accept;
	int fd;
	pthread_t thread;
	/* Guards all below. No connection's descriptor is closed while this lock is held. */
	pthread_mutex_t lock;
	pthread_cond_t conn_removed;
	unsigned int conn_count;
	uint64_t next_sequence;
	struct conn conns[MAX_CONNECTIONS + SPARE_CONNECTIONS + CLOSING_CONNECTIONS];
};

#define for_each_conn(conn, listener) \
	for (struct conn *(conn) = (listener)->conns; \
	     (conn) < (listener)->conns + COUNT_OF((listener)->conns); (conn)++)

static struct conn *conn_find(struct listener *listener, int key)
{
	for_each_conn(conn, listener)
		if (conn->state != CONN_FREE && conn->key == key)
			return conn;
	return NULL;
}

static void restart_clock(struct listener *listener, struct conn *conn)
{
	conn->since_ms = now_ms();
	conn->sequence = listener->next_sequence++;
}

static void conn_shutdown(struct conn *conn)
{
	shutdown(conn->fd, SHUT_RDWR);
	conn->state = CONN_CLOSING;
}

/* Whether the client has stopped reading its response. With @for_work, being slow is enough. */
static bool is_stalled(const struct conn *conn, bool for_work)
{
	struct tcp_info info;
	socklen_t len = sizeof(info);

	return conn->responding && now_ms() - conn->since_ms >= STALL_MS &&
	       (for_work || (!getsockopt(conn->fd, IPPROTO_TCP, TCP_INFO, &info, &len) &&
			     info.tcpi_last_data_sent >= STALL_MS));
}

/*
 * Makes room for one more among those of @host, or without one among all: for a connection, or
 * @for_work. Returns false if it cannot. @evicted gets the address of one that it closed.
 */
static bool make_room_among(struct listener *listener, const union address *host, bool for_work,
			    union address *evicted)
{
	unsigned int most = options.max_connections + (for_work ? 0 : SPARE_CONNECTIONS), count = 0;
	struct conn *oldest = NULL;

	for_each_conn(conn, listener) {
		if (conn->state != CONN_OPEN || (for_work && !conn->work) ||
		    (host && !address_same_host(&conn->address, host)))
			continue;
		count++;
		if ((!oldest || conn->sequence < oldest->sequence) &&
		    (!conn->work || is_stalled(conn, for_work)))
			oldest = conn;
	}
	if (count < (host ? howmany(most, HOST_PARTS) : most))
		return true;
	if (oldest) {
		*evicted = oldest->address;
		conn_shutdown(oldest);
	}
	return oldest;
}

/* A host at its limit gives up one of its own, which is then enough for all. */
static bool make_room(struct listener *listener, const union address *host, bool for_work,
		      union address *evicted)
{
	return (!options.exposed || make_room_among(listener, host, for_work, evicted)) &&
	       make_room_among(listener, NULL, for_work, evicted);
}

/* Not under the lock, since the log may be slow. */
static void log_eviction(const struct listener *listener, const union address *evicted)
{
	char text[ADDRESS_TEXT_SIZE];

	if (evicted->any.sa_family)
		log_limited("%s: closed the idle %s to make room; see --max-connections",
			    listener->service, address_text(evicted, text));
}

static void conn_add(struct listener *listener, int fd, const union address *address)
{
	union address evicted = { .v6 = {} };
	struct conn *conn = listener->conns;

	pthread_mutex_lock(&listener->lock);
	make_room(listener, address, false, &evicted);
	while (listener->conn_count ==
	       options.max_connections + SPARE_CONNECTIONS + CLOSING_CONNECTIONS)
		pthread_cond_wait(&listener->conn_removed, &listener->lock);
	while (conn->state != CONN_FREE)
		conn++;
	*conn = (struct conn){ CONN_OPEN, fd, fd, *address };
	restart_clock(listener, conn);
	listener->conn_count++;
	pthread_mutex_unlock(&listener->lock);
	log_eviction(listener, &evicted);
}

void conn_remove(struct listener *listener, int key)
{
	struct conn *conn;

	pthread_mutex_lock(&listener->lock);
	conn = conn_find(listener, key);
	if (conn) {
		conn->state = CONN_FREE;
		listener->conn_count--;
		pthread_cond_broadcast(&listener->conn_removed);
	}
	pthread_mutex_unlock(&listener->lock);
}

/* @new_key is negative, so that it is no other's descriptor. */
void conn_set_key(struct listener *listener, int key, int new_key)
{
	struct conn *conn;

	pthread_mutex_lock(&listener->lock);
	conn = conn_find(listener, key);
	if (conn)
		conn->key = new_key;
	pthread_mutex_unlock(&listener->lock);
}

/* False if too many are busy, or if this one has been evicted and could get no response. */
bool conn_begin_work(struct listener *listener, int key)
{
	union address evicted = { .v6 = {} };
	struct conn *conn;
	bool allowed;

	pthread_mutex_lock(&listener->lock);
	conn = conn_find(listener, key);
	allowed = !conn || (conn->state == CONN_OPEN &&
			    (conn->work || make_room(listener, &conn->address, true, &evicted)));
	if (conn && allowed)
		conn->work++;
	pthread_mutex_unlock(&listener->lock);
	log_eviction(listener, &evicted);
	return allowed;
}

/* It sends a body that will be used, so others are closed before it. Its timeout still runs. */
void conn_note_progress(struct listener *listener, int key)
{
	struct conn *conn;

	pthread_mutex_lock(&listener->lock);
	conn = conn_find(listener, key);
	if (conn)
		conn->sequence = listener->next_sequence++;
	pthread_mutex_unlock(&listener->lock);
}

/* The rest of its work is up to the client. */
void conn_begin_response(struct listener *listener, int key)
{
	struct conn *conn;

	pthread_mutex_lock(&listener->lock);
	conn = conn_find(listener, key);
	if (conn) {
		conn->responding = true;
		restart_clock(listener, conn);
	}
	pthread_mutex_unlock(&listener->lock);
}

/* For one that had no work, this only starts its idle time again. */
void conn_end_work(struct listener *listener, int key)
{
	struct conn *conn;

	pthread_mutex_lock(&listener->lock);
	conn = conn_find(listener, key);
	if (conn) {
		conn->work -= conn->work > 0;
		conn->responding = false;
		restart_clock(listener, conn);
	}
	pthread_mutex_unlock(&listener->lock);
}

/* Closes those that have waited for their clients for --timeout. */
void listener_expire(struct listener *listener)
{
	int64_t limit_ms = now_ms() - options.timeout * 1000L;

	pthread_mutex_lock(&listener->lock);
	for_each_conn(conn, listener)
		if (conn->state == CONN_OPEN && (!conn->work || conn->responding) &&
		    conn->since_ms < limit_ms)
			conn_shutdown(conn);
	pthread_mutex_unlock(&listener->lock);
}

static void *accept_all(void *context)
{
	struct listener *listener = context;

	for (;;) {
		union address address = { .v6 = {} };
		socklen_t len = sizeof(address);
		int fd = accept4(listener->fd, &address.any, &len, SOCK_CLOEXEC);

		if (fd >= 0) {
			conn_add(listener, fd, &address);
			listener->on_accept(fd, &address);
		} else if (errno == EINVAL) {	/* shut down */
			return NULL;
		} else {
			usleep(ACCEPT_RETRY_US);
		}
	}
}

/* Sets *@place first, since @on_accept needs it at once. */
void listener_open(struct listener **place, const union address *address, const char *service,
		   accept_handler *on_accept)
{
	struct listener *listener = must(calloc(1, sizeof(*listener)));

	listener->service = service;
	listener->on_accept = on_accept;
	listener->fd = address_listen(address, service);
	pthread_mutex_init(&listener->lock, NULL);
	pthread_cond_init(&listener->conn_removed, NULL);
	*place = listener;
	if (pthread_create(&listener->thread, NULL, accept_all, listener))
		die(EXIT_FAILURE, "cannot start a thread");
}

/* Stops accepting. The connections that are open stay open. */
void listener_close(struct listener *listener)
{
	shutdown(listener->fd, SHUT_RDWR);
	pthread_join(listener->thread, NULL);
}

void listener_await_empty(struct listener *listener, int seconds)
{
	struct timespec limit;

	clock_gettime(CLOCK_REALTIME, &limit);
	limit.tv_sec += seconds;
	pthread_mutex_lock(&listener->lock);
	while (listener->conn_count &&
	       !pthread_cond_timedwait(&listener->conn_removed, &listener->lock, &limit))
		continue;
	pthread_mutex_unlock(&listener->lock);
}
