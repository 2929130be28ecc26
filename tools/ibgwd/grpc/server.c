// SPDX-License-Identifier: GPL-2.0-or-later
/* The gRPC server, and the thread that runs it. */
#include <errno.h>
#include <grpc/grpc_security.h>
#include <grpc/support/log.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rpc.h"
#include "server.h"

#define MAX_REQUEST_BYTES	4096
#define MAX_METADATA_BYTES	8192
#define LONGEST_WAIT_MS		250
#define SHUTDOWN_MS		1000
#define MAX_COMPLETIONS		1024
#define NUMBER(name, number)	{ GRPC_ARG_INTEGER, (char *)(name), { .integer = (int)(number) } }

static grpc_server *server;
static grpc_completion_queue *queue;
static pthread_t thread;
static atomic_bool stopping;

static grpc_event next_completion(int64_t until_ms)
{
	int64_t wait_ms = until_ms - now_ms();
	gpr_timespec wait = gpr_time_from_millis(wait_ms > LONGEST_WAIT_MS ? LONGEST_WAIT_MS :
									     wait_ms, GPR_TIMESPAN);

	return grpc_completion_queue_next(queue, gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), wait),
					  NULL);
}

/* Waits for one, and takes those behind it. Returns false for the one that ends the server. */
static bool take_completions(int64_t until_ms)
{
	for (int i = 0; i < MAX_COMPLETIONS; i++) {
		grpc_event event = next_completion(i ? now_ms() : until_ms);

		if (event.type != GRPC_OP_COMPLETE)
			break;
		if (event.tag == server)
			return false;
		streams_complete(event.tag, event.success);
	}
	return true;
}

static void *run(void *unused)
{
	int64_t shutdown_end;

	streams_accept(server, queue);
	while (!stopping)
		take_completions(streams_advance());
	streams_end_all();
	grpc_server_shutdown_and_notify(server, queue, server);
	shutdown_end = now_ms() + SHUTDOWN_MS;
	while (now_ms() < shutdown_end && take_completions(shutdown_end))
		continue;
	grpc_server_cancel_all_calls(server);
	return NULL;
}

static void log_library(gpr_log_func_args *entry)
{
	log_limited("gRPC: %s", entry->message);
}

static grpc_server *new_server(void)
{
	uint32_t timeout_ms = options.timeout * 1000;
	grpc_arg limits[] = {
		NUMBER(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, MAX_REQUEST_BYTES),
		NUMBER(GRPC_ARG_MAX_METADATA_SIZE, MAX_METADATA_BYTES),
		/* Nothing compressed, since it would be unpacked before its size is checked. */
		NUMBER(GRPC_COMPRESSION_CHANNEL_ENABLED_ALGORITHMS_BITSET, 1 << GRPC_COMPRESS_NONE),
		/* One more, so that it is refused with a reason, and not left to wait. */
		NUMBER(GRPC_ARG_MAX_CONCURRENT_STREAMS, options.max_streams + 1),
		NUMBER(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, timeout_ms),
		NUMBER(GRPC_ARG_MAX_CONNECTION_IDLE_MS, timeout_ms),
		NUMBER(GRPC_ARG_KEEPALIVE_TIME_MS, timeout_ms),
		NUMBER(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, timeout_ms),
		NUMBER(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1),
		NUMBER(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0),
	};

	return grpc_server_create(&(grpc_channel_args){ COUNT_OF(limits), limits }, NULL);
}

static grpc_server_credentials *new_credentials(void)
{
	grpc_ssl_pem_key_cert_pair pair = { options.key, options.certificate };

	if (options.key)
		return grpc_ssl_server_credentials_create(NULL, &pair, 1, 0, NULL);
	return grpc_insecure_server_credentials_create();
}

static void listen_behind_proxy(void)
{
	char directory[] = "/tmp/ibgwd-XXXXXX", target[sizeof(directory) + sizeof("unix:/grpc")];
	grpc_server_credentials *credentials = new_credentials();

	if (!mkdtemp(directory))
		die(EXIT_FAILURE, "cannot make a directory in /tmp: %s", strerror(errno));
	snprintf(target, sizeof(target), "unix:%s/grpc", directory);
	if (!grpc_server_add_http2_port(server, target, credentials)) {
		rmdir(directory);
		die(EXIT_FAILURE, "cannot start the gRPC server");
	}
	grpc_server_credentials_release(credentials);
	proxy_start(target + strlen("unix:"));
}

void rpc_start(void)
{
	gpr_set_log_function(log_library);
	grpc_init();
	queue = grpc_completion_queue_create_for_next(NULL);
	server = new_server();
	grpc_server_register_completion_queue(server, queue, NULL);
	listen_behind_proxy();
	grpc_server_start(server);
	if (pthread_create(&thread, NULL, run, NULL))
		die(EXIT_FAILURE, "cannot start a thread");
}

void rpc_stop(void)
{
	stopping = true;
	pthread_join(thread, NULL);
	proxy_stop();
}
