// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * gRPC 1.51 cannot limit its connections, so it listens on a socket that has no name left, and this
 * passes it the bytes of those connections that are within the limits. TLS is still gRPC's.
 *
 * Nor does it limit what a client's frames cost: fifteen bytes start a call of 10 KiB, and it takes
 * a message or a header in whole before it looks at the size. So a client's bytes are paced here.
 */
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "rpc.h"

#define ACCEPT_RETRY_US	100000
/* A client's bytes go on in pieces, at 16 KiB a second, and a second's worth may go at once. */
#define PIECE_BYTES	1024
#define BYTE_US		61
#define BURST_US	1000000
/* Several times the largest request. */
#define MAX_UNANSWERED	65536

struct visitor {
	bool in_use;
	int fd;
	union address address;
	int64_t paced_us;	/* when its bytes so far have had their time */
	size_t unanswered;	/* bytes since gRPC last sent it any */
};

static struct sockaddr_un inner = { .sun_family = AF_UNIX };
static int listener;
static struct visitor visitors[MAX_CONNECTIONS];
static unsigned int present;
static pthread_mutex_t visitors_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t visitor_left = PTHREAD_COND_INITIALIZER;

static struct visitor *enter(int fd, const union address *address)
{
	struct visitor *vacant = NULL;
	unsigned int from_host = 0;

	pthread_mutex_lock(&visitors_lock);
	for (uint32_t i = 0; i < options.max_connections; i++) {
		if (visitors[i].in_use)
			from_host += address_same_host(&visitors[i].address, address);
		else
			vacant = &visitors[i];
	}
	if (from_host >= options.max_per_host)
		vacant = NULL;
	if (vacant) {
		*vacant = (struct visitor){ true, fd, *address };
		present++;
	}
	pthread_mutex_unlock(&visitors_lock);
	return vacant;
}

static void leave(struct visitor *visitor)
{
	pthread_mutex_lock(&visitors_lock);
	close(visitor->fd);
	visitor->in_use = false;
	present--;
	pthread_cond_signal(&visitor_left);
	pthread_mutex_unlock(&visitors_lock);
}

/* Returns how many bytes, or zero at the end. A write falls short only when its time is up. */
static size_t pass_on(int from, int to, size_t most)
{
	char bytes[16384];
	ssize_t len = read(from, bytes, MIN(most, sizeof(bytes)));

	return len > 0 && write(to, bytes, len) == len ? len : 0;
}

static bool pass_request(struct visitor *visitor, int to)
{
	size_t len = pass_on(visitor->fd, to, PIECE_BYTES);
	char text[ADDRESS_TEXT_SIZE];

	visitor->paced_us = MAX(visitor->paced_us, now_ms() * 1000 - BURST_US) +
			    (int64_t)len * BYTE_US;
	visitor->unanswered += len;
	if (visitor->unanswered <= MAX_UNANSWERED)
		return len;
	complain("gRPC: %s sent more than any request has", address_text(&visitor->address, text));
	return false;
}

/* Returns false at the end. */
static bool relay_step(struct visitor *visitor, int server)
{
	int64_t pause_ms = visitor->paced_us / 1000 - now_ms();
	struct pollfd ends[] = { { server, POLLIN }, { pause_ms > 0 ? -1 : visitor->fd, POLLIN } };

	if (poll(ends, COUNT_OF(ends), pause_ms > 0 ? (int)pause_ms : -1) < 0)
		return false;
	if (ends[0].revents) {
		visitor->unanswered = 0;
		if (!pass_on(server, visitor->fd, SIZE_MAX))
			return false;
	}
	return !ends[1].revents || pass_request(visitor, server);
}

static void *relay(void *context)
{
	const struct timeval limit = { .tv_sec = options.timeout };
	int server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	const int on = 1, backlog = PIECE_BYTES;
	struct visitor *visitor = context;
	/* With a small buffer, pieces cannot pile up while gRPC is busy, and then come at once. */
	bool open = server >= 0 &&
		    !connect(server, (const struct sockaddr *)&inner, sizeof(inner)) &&
		    !setsockopt(server, SOL_SOCKET, SO_SNDBUF, &backlog, sizeof(backlog)) &&
		    !setsockopt(server, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) &&
		    !setsockopt(visitor->fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));

	setsockopt(visitor->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	while (open)
		open = relay_step(visitor, server);
	if (server >= 0)
		close(server);
	leave(visitor);
	return NULL;
}

static void welcome(int fd, const union address *address)
{
	struct visitor *visitor = enter(fd, address);
	char text[ADDRESS_TEXT_SIZE];
	pthread_t thread;

	if (!visitor) {
		complain("gRPC: refused %s; see --max-connections", address_text(address, text));
		close(fd);
	} else if (pthread_create(&thread, NULL, relay, visitor)) {
		leave(visitor);
	} else {
		pthread_detach(thread);
	}
}

static void *accept_visitors(void *unused)
{
	for (;;) {
		union address address = { .v6 = {} };
		socklen_t len = sizeof(address);
		int fd = accept4(listener, &address.any, &len, SOCK_CLOEXEC);

		if (fd >= 0)
			welcome(fd, &address);
		else if (errno == EINVAL)	/* shut down */
			return NULL;
		else
			usleep(ACCEPT_RETRY_US);
	}
}

/* Takes gRPC's socket at @path out of the file system, so that even SIGKILL leaves nothing. */
void relay_start(const char *path)
{
	int handle = open(path, O_PATH | O_CLOEXEC);
	char *directory = must(strndup(path, strrchr(path, '/') - path));
	pthread_t thread;

	if (handle < 0 || unlink(path) || rmdir(directory))
		die(EXIT_FAILURE, "cannot take over %s: %s", path, strerror(errno));
	free(directory);
	snprintf(inner.sun_path, sizeof(inner.sun_path), "/proc/self/fd/%d", handle);
	listener = address_listen(&options.grpc, "gRPC");
	if (pthread_create(&thread, NULL, accept_visitors, NULL))
		die(EXIT_FAILURE, "cannot start a thread");
}

/* Once gRPC has closed its ends. Gives its last words a second to reach the clients. */
void relay_stop(void)
{
	struct timespec limit;

	shutdown(listener, SHUT_RDWR);
	clock_gettime(CLOCK_REALTIME, &limit);
	limit.tv_sec++;
	pthread_mutex_lock(&visitors_lock);
	while (present && !pthread_cond_timedwait(&visitor_left, &visitors_lock, &limit))
		continue;
	pthread_mutex_unlock(&visitors_lock);
}
