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
#include <grpc/support/alloc.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/un.h>
#include <unistd.h>

#include "listener.h"
#include "rpc.h"

#define PEER_SCHEME	"unix-abstract:"
/* A client's bytes go on in pieces, at 16 KiB a second, and a second's worth may go at once. */
#define PIECE_BYTES	1024
#define BYTE_US		61
#define BURST_US	1000000
/* Several times the largest request. */
#define MAX_UNANSWERED	65536

struct visitor {
	int fd, key;
	union address address;
	int64_t paced_us;	/* when its bytes so far have had their time */
	size_t unanswered;	/* bytes since gRPC last sent it any */
};

static struct sockaddr_un inner = { .sun_family = AF_UNIX };
static struct door *door;

/* The kernel names a socket by five hexadecimal digits, and gRPC shows them as a call's peer. */
static int key_of(const char *name)
{
	return -1 - (int)strtol(name, NULL, 16);
}

static int key_of_call(grpc_call *call)
{
	char *peer = grpc_call_get_peer(call);
	int key = INT_MIN;

	if (strncmp(peer, PEER_SCHEME, strlen(PEER_SCHEME)) == 0)
		key = key_of(peer + strlen(PEER_SCHEME));
	else
		complain("gRPC: the library names a connection `%s`, so it will count as idle", peer);
	gpr_free(peer);
	return key;
}

/* Keeps the stream's connection from being closed for a newcomer. False if too many are kept. */
bool relay_hold(struct stream *stream)
{
	stream->connection = key_of_call(stream->call);
	stream->holding = door_begin_work(door, stream->connection);
	return stream->holding;
}

void relay_release(struct stream *stream)
{
	if (stream->holding)
		door_end_work(door, stream->connection);
	stream->holding = false;
}

static bool take_name(struct visitor *visitor, int server)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	socklen_t len = sizeof(name);

	if (bind(server, (struct sockaddr *)&name, sizeof(name.sun_family)) ||
	    getsockname(server, (struct sockaddr *)&name, &len))
		return false;
	visitor->key = key_of(name.sun_path + 1);
	door_rename(door, visitor->fd, visitor->key);
	return true;
}

static void leave(struct visitor *visitor)
{
	door_leave(door, visitor->key);
	close(visitor->fd);
	free(visitor);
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
	struct pollfd ends[] = { { server, POLLIN }, { visitor->fd, pause_ms > 0 ? 0 : POLLIN } };

	if (poll(ends, COUNT_OF(ends), pause_ms > 0 ? (int)pause_ms : -1) < 0)
		return false;
	/* One that was closed for a newcomer must not keep its place while its bytes are paced. */
	if (ends[1].revents & POLLHUP)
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
	bool open = server >= 0 && take_name(visitor, server) &&
		    !connect(server, (const struct sockaddr *)&inner, sizeof(inner)) &&
		    !setsockopt(server, SOL_SOCKET, SO_SNDBUF, &backlog, sizeof(backlog)) &&
		    !setsockopt(server, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) &&
		    !setsockopt(visitor->fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));

	setsockopt(visitor->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	while (open)
		open = relay_step(visitor, server);
	leave(visitor);
	if (server >= 0)
		close(server);
	return NULL;
}

static void welcome(int fd, const union address *address)
{
	struct visitor *visitor = must(malloc(sizeof(*visitor)));
	pthread_t thread;

	*visitor = (struct visitor){ fd, fd, *address };
	if (pthread_create(&thread, NULL, relay, visitor))
		leave(visitor);
	else
		pthread_detach(thread);
}

/* Takes gRPC's socket at @path out of the file system, so that even SIGKILL leaves nothing. */
void relay_start(const char *path)
{
	int handle = open(path, O_PATH | O_CLOEXEC);
	char *directory = must(strndup(path, strrchr(path, '/') - path));

	if (handle < 0 || unlink(path) || rmdir(directory))
		die(EXIT_FAILURE, "cannot take over %s: %s", path, strerror(errno));
	free(directory);
	snprintf(inner.sun_path, sizeof(inner.sun_path), "/proc/self/fd/%d", handle);
	door_open(&door, &options.grpc, "gRPC", welcome);
}

/* Once gRPC has closed its ends. Gives its last words a second to reach the clients. */
void relay_stop(void)
{
	door_close(door);
	door_await_empty(door, 1);
}
