// SPDX-License-Identifier: GPL-2.0-or-later
/* The HTTP server: a thread for each connection, and limits on their number, size and time. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "config.h"
#include "http.h"

#define MAX_HEADER_BYTES	32768
#define TLS_VERSIONS		"NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

/* The library's own timeout starts again with each byte, so a trickle would outlast it. */
struct deadline {
	bool in_use;
	int fd;
	int64_t at_ms;
};

static struct MHD_Daemon *server;
static struct deadline deadlines[MAX_CONNECTIONS];
/* Guards the deadlines. */
static pthread_mutex_t deadlines_lock = PTHREAD_MUTEX_INITIALIZER;

static int64_t next_deadline(void)
{
	return now_ms() + options.timeout * 1000L;
}

static void set_deadline(struct MHD_Connection *connection, int64_t at_ms)
{
	struct deadline *deadline =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
			->socket_context;

	pthread_mutex_lock(&deadlines_lock);
	if (deadline)
		deadline->at_ms = at_ms;
	pthread_mutex_unlock(&deadlines_lock);
}

/* The library reports an end before it closes the socket. */
static void track_connection(void *unused, struct MHD_Connection *connection, void **context,
			     enum MHD_ConnectionNotificationCode what)
{
	int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
	struct deadline *deadline = *context;

	pthread_mutex_lock(&deadlines_lock);
	if (what == MHD_CONNECTION_NOTIFY_STARTED) {
		for (size_t i = 0; i < COUNT_OF(deadlines) && !deadline; i++)
			if (!deadlines[i].in_use)
				deadline = &deadlines[i];
		if (deadline)
			*deadline = (struct deadline){ true, fd, next_deadline() };
		else
			shutdown(fd, SHUT_RDWR);
		*context = deadline;
	} else if (deadline) {
		deadline->in_use = false;
	}
	pthread_mutex_unlock(&deadlines_lock);
}

void http_expire(void)
{
	int64_t now = now_ms();

	pthread_mutex_lock(&deadlines_lock);
	for (size_t i = 0; i < COUNT_OF(deadlines); i++)
		if (deadlines[i].in_use && now > deadlines[i].at_ms)
			shutdown(deadlines[i].fd, SHUT_RDWR);
	pthread_mutex_unlock(&deadlines_lock);
}

static void refuse_size(struct exchange *exchange)
{
	refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE, "a body may have at most %d bytes",
	       IBGW_CONFIG_MAX_BYTES);
}

static void check_length(struct exchange *exchange)
{
	const char *length = request_header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);

	if (length && strtoull(length, NULL, 10) > IBGW_CONFIG_MAX_BYTES)
		refuse_size(exchange);
}

/* Past the limit it only counts, since the library cannot answer in the middle of a body. */
static void take_body(struct exchange *exchange, const char *bytes, size_t len)
{
	size_t at = exchange->body_len;

	exchange->body_len += len;
	if (exchange->body_len > IBGW_CONFIG_MAX_BYTES || !exchange->route->body_types)
		return;
	exchange->body = must(realloc(exchange->body, exchange->body_len + 1));
	memcpy(exchange->body + at, bytes, len);
	exchange->body[exchange->body_len] = '\0';
}

static void log_change(const struct exchange *exchange, const char *path)
{
	const union MHD_ConnectionInfo *info =
		MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
	const char *parameter = request_parameter(exchange);
	char client[ADDRESS_TEXT_SIZE], query[64] = "";

	if (parameter)
		snprintf(query, sizeof(query), "?%s=%s", exchange->route->parameter, parameter);
	say("%s %s%s from %s: %u", exchange->route->method, path, query,
	    address_text((const union address *)info->client_addr, client), exchange->status);
}

static void serve(struct exchange *exchange, const char *path)
{
	if (exchange->body_len > IBGW_CONFIG_MAX_BYTES) {
		refuse_size(exchange);
		return;
	}
	set_deadline(exchange->connection, INT64_MAX);
	exchange->client.on_lock = locking_step;
	exchange->route->serve(exchange);
	locking_end(exchange);
	ibgw_close(&exchange->client);
	if (route_changes(exchange->route))
		log_change(exchange, path);
}

/* Called with the headers, with each piece of the body, and then with none. */
static enum MHD_Result handle(void *unused, struct MHD_Connection *connection, const char *path,
			      const char *method, const char *version, const char *bytes,
			      size_t *len, void **context)
{
	struct exchange *exchange = *context;

	if (*len) {
		if (!exchange->status)
			take_body(exchange, bytes, *len);
		*len = 0;
		return MHD_YES;
	}
	if (!exchange) {
		exchange = must(calloc(1, sizeof(*exchange)));
		exchange->connection = connection;
		*context = exchange;
		route_request(exchange, method, path);
		if (!exchange->status)
			check_length(exchange);
	} else if (!exchange->status) {
		serve(exchange, path);
	}
	set_deadline(connection, next_deadline());
	if (!exchange->status)
		return MHD_YES;
	return MHD_queue_response(connection, exchange->status, exchange->response);
}

static void finish(void *unused, struct MHD_Connection *connection, void **context,
		   enum MHD_RequestTerminationCode why)
{
	struct exchange *exchange = *context;

	if (!exchange)
		return;
	if (exchange->response)
		MHD_destroy_response(exchange->response);
	free(exchange->body);
	free(exchange);
	*context = NULL;
}

/* A NUL would cut the path short, and so make it another. */
static size_t unescape(void *unused, struct MHD_Connection *connection, char *text)
{
	return strstr(text, "%00") ? strlen(text) : MHD_http_unescape(text);
}

__attribute__((__format__(printf, 2, 0)))
static void log_library(void *unused, const char *format, va_list values)
{
	char line[512];

	vsnprintf(line, sizeof(line), format, values);
	complain("HTTP: %s", line);
}

void http_start(void)
{
	struct MHD_OptionItem tls[] = {
		{ options.key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, (void *)options.key },
		{ MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)options.certificate },
		{ MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_VERSIONS },
		{ MHD_OPTION_END }
	};
	unsigned int flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION |
			     MHD_USE_ITC | MHD_USE_ERROR_LOG | (options.key ? MHD_USE_TLS : 0);

	server = MHD_start_daemon(flags, 0, NULL, NULL, handle, NULL,
				  MHD_OPTION_EXTERNAL_LOGGER, log_library, NULL,
				  MHD_OPTION_LISTEN_SOCKET, address_listen(&options.http, "HTTP"),
				  MHD_OPTION_CONNECTION_LIMIT, options.max_connections,
				  MHD_OPTION_PER_IP_CONNECTION_LIMIT, options.max_per_host,
				  MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)MAX_HEADER_BYTES,
				  MHD_OPTION_NOTIFY_CONNECTION, track_connection, NULL,
				  MHD_OPTION_NOTIFY_COMPLETED, finish, NULL,
				  MHD_OPTION_UNESCAPE_CALLBACK, unescape, NULL,
				  MHD_OPTION_ARRAY, tls, MHD_OPTION_END);
	if (!server)
		die(EXIT_FAILURE, "cannot start the HTTP server");
}

/* It waits for the requests that are being served, so no change is left half made. */
void http_stop(void)
{
	MHD_stop_daemon(server);
}
