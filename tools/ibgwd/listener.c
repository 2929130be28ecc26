// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Which connections may stay. At most --max-connections are at work, and a few more may be open. So
 * there is always an idle one to close for a newcomer, and it is not the one that came last.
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
/* For those that were dismissed, until their threads have seen it. */
#define LEAVING_CONNECTIONS	4
/* Beyond loopback, one host gets one part in so many. On it, all clients have one address. */
#define HOST_PARTS		4
#define STALL_MS		1000
#define ACCEPT_RETRY_US		100000

struct seat {
	enum { VACANT, PRESENT, DISMISSED } state;
	int fd, key;
	union address address;
	unsigned int work;	/* requests or streams; without any it is idle */
	bool answering;		/* its work is done, and the answer is on its way */
	int64_t since_ms;	/* of the last of those changes */
	uint64_t turn;		/* their order */
};

struct door {
	const char *service;
	door_welcome *welcome;
	int listener;
	pthread_t thread;
	/* Guards all below. A seat's descriptor stays open while it is held. */
	pthread_mutex_t lock;
	pthread_cond_t left;
	unsigned int occupied;
	uint64_t turns;
	struct seat seats[MAX_CONNECTIONS + SPARE_CONNECTIONS + LEAVING_CONNECTIONS];
};

#define for_each_seat(seat, door) \
	for (struct seat *(seat) = (door)->seats; \
	     (seat) < (door)->seats + COUNT_OF((door)->seats); (seat)++)

static struct seat *find(struct door *door, int key)
{
	for_each_seat(seat, door)
		if (seat->state != VACANT && seat->key == key)
			return seat;
	return NULL;
}

static void restart_clock(struct door *door, struct seat *seat)
{
	seat->since_ms = now_ms();
	seat->turn = door->turns++;
}

static void dismiss(struct seat *seat)
{
	shutdown(seat->fd, SHUT_RDWR);
	seat->state = DISMISSED;
}

/* Whether the client has stopped taking its answer. @for_work, being slow to take it is enough. */
static bool is_stalled(const struct seat *seat, bool for_work)
{
	struct tcp_info info;
	socklen_t len = sizeof(info);

	return seat->answering && now_ms() - seat->since_ms >= STALL_MS &&
	       (for_work || (!getsockopt(seat->fd, IPPROTO_TCP, TCP_INFO, &info, &len) &&
			     info.tcpi_last_data_sent >= STALL_MS));
}

/*
 * Makes room for one more among those of @host, or without one among all: for a connection, or
 * @for_work. Returns false if it cannot. @dismissed gets the address of one that had to go.
 */
static bool make_room_among(struct door *door, const union address *host, bool for_work,
			    union address *dismissed)
{
	unsigned int most = options.max_connections + (for_work ? 0 : SPARE_CONNECTIONS), count = 0;
	struct seat *oldest = NULL;

	for_each_seat(seat, door) {
		if (seat->state != PRESENT || (for_work && !seat->work) ||
		    (host && !address_same_host(&seat->address, host)))
			continue;
		count++;
		if ((!oldest || seat->turn < oldest->turn) &&
		    (!seat->work || is_stalled(seat, for_work)))
			oldest = seat;
	}
	if (count < (host ? howmany(most, HOST_PARTS) : most))
		return true;
	if (oldest) {
		*dismissed = oldest->address;
		dismiss(oldest);
	}
	return oldest;
}

/* A host that has its share gives up one of its own, which is then enough for all. */
static bool make_room(struct door *door, const union address *host, bool for_work,
		      union address *dismissed)
{
	return (!options.exposed || make_room_among(door, host, for_work, dismissed)) &&
	       make_room_among(door, NULL, for_work, dismissed);
}

/* Not under the lock, since the log may be slow. */
static void log_dismissal(const struct door *door, const union address *dismissed)
{
	char text[ADDRESS_TEXT_SIZE];

	if (dismissed->any.sa_family)
		complain("%s: closed the idle %s to make room; see --max-connections",
			 door->service, address_text(dismissed, text));
}

static void enter(struct door *door, int fd, const union address *address)
{
	union address dismissed = { .v6 = {} };
	struct seat *seat = door->seats;

	pthread_mutex_lock(&door->lock);
	make_room(door, address, false, &dismissed);
	while (door->occupied == options.max_connections + SPARE_CONNECTIONS + LEAVING_CONNECTIONS)
		pthread_cond_wait(&door->left, &door->lock);
	while (seat->state != VACANT)
		seat++;
	*seat = (struct seat){ PRESENT, fd, fd, *address };
	restart_clock(door, seat);
	door->occupied++;
	pthread_mutex_unlock(&door->lock);
	log_dismissal(door, &dismissed);
}

void door_leave(struct door *door, int key)
{
	struct seat *seat;

	pthread_mutex_lock(&door->lock);
	seat = find(door, key);
	if (seat) {
		seat->state = VACANT;
		door->occupied--;
		pthread_cond_broadcast(&door->left);
	}
	pthread_mutex_unlock(&door->lock);
}

/* @new_key is negative, so that it is no other's descriptor. */
void door_rename(struct door *door, int key, int new_key)
{
	struct seat *seat;

	pthread_mutex_lock(&door->lock);
	seat = find(door, key);
	if (seat)
		seat->key = new_key;
	pthread_mutex_unlock(&door->lock);
}

/* False if too many are at work, or if this one has been dismissed and could get no answer. */
bool door_begin_work(struct door *door, int key)
{
	union address dismissed = { .v6 = {} };
	struct seat *seat;
	bool allowed;

	pthread_mutex_lock(&door->lock);
	seat = find(door, key);
	allowed = !seat || (seat->state == PRESENT &&
			    (seat->work || make_room(door, &seat->address, true, &dismissed)));
	if (seat && allowed)
		seat->work++;
	pthread_mutex_unlock(&door->lock);
	log_dismissal(door, &dismissed);
	return allowed;
}

/* It sends a body that will be used, so others are closed before it. Its timeout still runs. */
void door_progress(struct door *door, int key)
{
	struct seat *seat;

	pthread_mutex_lock(&door->lock);
	seat = find(door, key);
	if (seat)
		seat->turn = door->turns++;
	pthread_mutex_unlock(&door->lock);
}

/* The rest of its work is up to the client. */
void door_answer(struct door *door, int key)
{
	struct seat *seat;

	pthread_mutex_lock(&door->lock);
	seat = find(door, key);
	if (seat) {
		seat->answering = true;
		restart_clock(door, seat);
	}
	pthread_mutex_unlock(&door->lock);
}

/* For one that had no work, this only starts its idle time again. */
void door_end_work(struct door *door, int key)
{
	struct seat *seat;

	pthread_mutex_lock(&door->lock);
	seat = find(door, key);
	if (seat) {
		seat->work -= seat->work > 0;
		seat->answering = false;
		restart_clock(door, seat);
	}
	pthread_mutex_unlock(&door->lock);
}

/* Closes those that have waited for their clients for --timeout. */
void door_expire(struct door *door)
{
	int64_t limit_ms = now_ms() - options.timeout * 1000L;

	pthread_mutex_lock(&door->lock);
	for_each_seat(seat, door)
		if (seat->state == PRESENT && (!seat->work || seat->answering) &&
		    seat->since_ms < limit_ms)
			dismiss(seat);
	pthread_mutex_unlock(&door->lock);
}

static void *accept_all(void *context)
{
	struct door *door = context;

	for (;;) {
		union address address = { .v6 = {} };
		socklen_t len = sizeof(address);
		int fd = accept4(door->listener, &address.any, &len, SOCK_CLOEXEC);

		if (fd >= 0) {
			enter(door, fd, &address);
			door->welcome(fd, &address);
		} else if (errno == EINVAL) {	/* shut down */
			return NULL;
		} else {
			usleep(ACCEPT_RETRY_US);
		}
	}
}

/* Sets *@place first, since @welcome needs it at once. */
void door_open(struct door **place, const union address *address, const char *service,
	       door_welcome *welcome)
{
	struct door *door = must(calloc(1, sizeof(*door)));

	door->service = service;
	door->welcome = welcome;
	door->listener = address_listen(address, service);
	pthread_mutex_init(&door->lock, NULL);
	pthread_cond_init(&door->left, NULL);
	*place = door;
	if (pthread_create(&door->thread, NULL, accept_all, door))
		die(EXIT_FAILURE, "cannot start a thread");
}

/* Nobody is welcomed after this. Those that are in may stay. */
void door_close(struct door *door)
{
	shutdown(door->listener, SHUT_RDWR);
	pthread_join(door->thread, NULL);
}

void door_await_empty(struct door *door, int seconds)
{
	struct timespec limit;

	clock_gettime(CLOCK_REALTIME, &limit);
	limit.tv_sec += seconds;
	pthread_mutex_lock(&door->lock);
	while (door->occupied && !pthread_cond_timedwait(&door->left, &door->lock, &limit))
		continue;
	pthread_mutex_unlock(&door->lock);
}
