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

struct client {
	int fd, key;
	union address address;
	int64_t paced_us;	/* when its bytes so far have had their time */
	size_t unanswered;	/* bytes since gRPC last sent it any */
};

static struct sockaddr_un inner = { .sun_family = AF_UNIX };
static struct listener *listener;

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
		log_limited("gRPC: the library names a connection `%s`, so it will count as idle",
			    peer);
	gpr_free(peer);
	return key;
}

/* Keeps the stream's connection from being evicted. Returns false if too many are busy. */
bool proxy_begin_work(struct stream *stream)
{
	stream->connection = key_of_call(stream->call);
	stream->busy = conn_begin_work(listener, stream->connection);
	return stream->busy;
}

void proxy_end_work(struct stream *stream)
{
	if (stream->busy)
		conn_end_work(listener, stream->connection);
	stream->busy = false;
}

static bool take_name(struct client *client, int server)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	socklen_t len = sizeof(name);

	if (bind(server, (struct sockaddr *)&name, sizeof(name.sun_family)) ||
	    getsockname(server, (struct sockaddr *)&name, &len))
		return false;
	client->key = key_of(name.sun_path + 1);
	conn_set_key(listener, client->fd, client->key);
	return true;
}

static void client_close(struct client *client)
{
	conn_remove(listener, client->key);
	close(client->fd);
	free(client);
}

/* Returns how many bytes, or zero at the end. A write falls short only when its time is up. */
static size_t pass_on(int from, int to, size_t most)
{
	char bytes[16384];
	ssize_t len = read(from, bytes, MIN(most, sizeof(bytes)));

	return len > 0 && write(to, bytes, len) == len ? len : 0;
}

static bool pass_request(struct client *client, int to)
{
	size_t len = pass_on(client->fd, to, PIECE_BYTES);
	char text[ADDRESS_TEXT_SIZE];

	client->paced_us = MAX(client->paced_us, now_ms() * 1000 - BURST_US) +
			    (int64_t)len * BYTE_US;
	client->unanswered += len;
	if (client->unanswered <= MAX_UNANSWERED)
		return len;
	log_limited("gRPC: %s sent more than any request has",
		    address_text(&client->address, text));
	return false;
}

/* Returns false at the end. */
static bool proxy_step(struct client *client, int server)
{
	int64_t pause_ms = client->paced_us / 1000 - now_ms();
	struct pollfd ends[] = { { server, POLLIN }, { client->fd, pause_ms > 0 ? 0 : POLLIN } };

	if (poll(ends, COUNT_OF(ends), pause_ms > 0 ? (int)pause_ms : -1) < 0)
		return false;
	/* One that was evicted must not keep its slot while its bytes are paced. */
	if (ends[1].revents & POLLHUP)
		return false;
	if (ends[0].revents) {
		client->unanswered = 0;
		if (!pass_on(server, client->fd, SIZE_MAX))
			return false;
	}
	return !ends[1].revents || pass_request(client, server);
}

static void *proxy_run(void *context)
{
	const struct timeval limit = { .tv_sec = options.timeout };
	int server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	const int on = 1, backlog = PIECE_BYTES;
	struct client *client = context;
	/* With a small buffer, pieces cannot pile up while gRPC is busy, and then come at once. */
	bool open = server >= 0 && take_name(client, server) &&
		    !connect(server, (const struct sockaddr *)&inner, sizeof(inner)) &&
		    !setsockopt(server, SOL_SOCKET, SO_SNDBUF, &backlog, sizeof(backlog)) &&
		    !setsockopt(server, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) &&
		    !setsockopt(client->fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));

	setsockopt(client->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	while (open)
		open = proxy_step(client, server);
	client_close(client);
	if (server >= 0)
		close(server);
	return NULL;
}

static void on_accept(int fd, const union address *address)
{
	struct client *client = must(malloc(sizeof(*client)));
	pthread_t thread;

	*client = (struct client){ fd, fd, *address };
	if (pthread_create(&thread, NULL, proxy_run, client))
		client_close(client);
	else
		pthread_detach(thread);
}

/* Takes gRPC's socket at @path out of the file system, so that even SIGKILL leaves nothing. */
void proxy_start(const char *path)
{
	int handle = open(path, O_PATH | O_CLOEXEC);
	char *directory = must(strndup(path, strrchr(path, '/') - path));

	if (handle < 0 || unlink(path) || rmdir(directory))
		die(EXIT_FAILURE, "cannot take over %s: %s", path, strerror(errno));
	free(directory);
	snprintf(inner.sun_path, sizeof(inner.sun_path), "/proc/self/fd/%d", handle);
	listener_open(&listener, &options.grpc, "gRPC", on_accept);
}

/* Once gRPC has closed its ends. Gives its last bytes a second to reach the clients. */
void proxy_stop(void)
{
	listener_close(listener);
	listener_await_empty(listener, 1);
}
