// SPDX-License-Identifier: GPL-2.0-or-later
/* The HTTP server: a thread for each connection, and limits on a request's size and time. */
#include <stdlib.h>
#include <string.h>

#include "config/config.h"
#include "http.h"
#include "listener.h"

#define MAX_HEADER_BYTES	32768
/* Less than a file may have, since every connection may hold one. */
#define MAX_BODY_BYTES		(1 << 20)
#define TLS_VERSIONS		"NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

static struct MHD_Daemon *server;
static struct listener *listener;

static int key_of(struct MHD_Connection *connection)
{
	return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

/* The library closes the socket even if it fails. */
static void on_accept(int fd, const union address *address)
{
	if (MHD_add_connection(server, fd, &address->any,
			       address->any.sa_family == AF_INET6 ? sizeof(address->v6) :
								    sizeof(address->v4)) != MHD_YES)
		conn_remove(listener, fd);
}

/* The library reports an end before it closes the socket. */
static void track_connection(void *unused, struct MHD_Connection *connection, void **context,
			     enum MHD_ConnectionNotificationCode what)
{
	if (what == MHD_CONNECTION_NOTIFY_CLOSED)
		conn_remove(listener, key_of(connection));
}

/* The library's own timeout starts again with each byte, so a trickle would outlast it. */
void http_expire(void)
{
	if (listener)
		listener_expire(listener);
}

static void refuse_size(struct exchange *exchange)
{
	refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE, "a body may have at most %d bytes",
	       MAX_BODY_BYTES);
}

static void check_length(struct exchange *exchange)
{
	const char *length = request_header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);

	if (length && strtoull(length, NULL, 10) > MAX_BODY_BYTES)
		refuse_size(exchange);
}

/* Past the limit it only counts, since the library cannot answer in the middle of a body. */
static void take_body(struct exchange *exchange, const char *bytes, size_t len)
{
	size_t at = exchange->body_len;

	exchange->body_len += len;
	if (exchange->body_len > MAX_BODY_BYTES || !exchange->route->body_types)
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
	log_info("%s %s%s from %s: %u", exchange->route->method, path, query,
		 address_text((const union address *)info->client_addr, client), exchange->status);
}

static void log_warning(const char *text)
{
	log_info("%s", text);
}

static void serve(struct exchange *exchange, const char *path)
{
	if (exchange->body_len > MAX_BODY_BYTES) {
		refuse_size(exchange);
		return;
	}
	if (!conn_begin_work(listener, key_of(exchange->connection))) {
		refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, ALL_BUSY);
		return;
	}
	exchange->client.on_lock = locking_step;
	exchange->client.on_warning = log_warning;
	exchange->route->serve(exchange);
	locking_end(exchange);
	ibgw_close(&exchange->client);
	if (route_changes(exchange->route))
		log_change(exchange, path);
}

/* Called with the headers, with each piece of the body, and then with none. */
static enum MHD_Result handle(void *routes, struct MHD_Connection *connection, const char *path,
			      const char *method, const char *version, const char *bytes,
			      size_t *len, void **context)
{
	struct exchange *exchange = *context;

	if (*len) {
		if (!exchange->status) {
			take_body(exchange, bytes, *len);
			conn_note_progress(listener, key_of(connection));
		}
		*len = 0;
		return MHD_YES;
	}
	if (!exchange) {
		exchange = must(calloc(1, sizeof(*exchange)));
		exchange->connection = connection;
		*context = exchange;
		route_request(exchange, routes, method, path);
		if (!exchange->status)
			check_length(exchange);
	} else if (!exchange->status) {
		serve(exchange, path);
	}
	if (!exchange->status) {
		/* The body has a timeout of its own. */
		conn_end_work(listener, key_of(connection));
		return MHD_YES;
	}
	conn_begin_response(listener, key_of(connection));
	return MHD_queue_response(connection, exchange->status, exchange->response);
}

static void finish(void *unused, struct MHD_Connection *connection, void **context,
		   enum MHD_RequestTerminationCode why)
{
	struct exchange *exchange = *context;

	if (!exchange)
		return;
	conn_end_work(listener, key_of(connection));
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
	log_limited("HTTP: %s", line);
}

void http_start(const struct route *routes)
{
	struct MHD_OptionItem tls[] = {
		{ options.key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, (void *)options.key },
		{ MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)options.certificate },
		{ MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_VERSIONS },
		{ MHD_OPTION_END }
	};
	unsigned int flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION |
			     MHD_USE_NO_LISTEN_SOCKET | MHD_USE_ITC | MHD_USE_ERROR_LOG |
			     (options.key ? MHD_USE_TLS : 0);

	server = MHD_start_daemon(flags, 0, NULL, NULL, handle, (void *)routes,
				  MHD_OPTION_EXTERNAL_LOGGER, log_library, NULL,
				  MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)MAX_HEADER_BYTES,
				  MHD_OPTION_NOTIFY_CONNECTION, track_connection, NULL,
				  MHD_OPTION_NOTIFY_COMPLETED, finish, NULL,
				  MHD_OPTION_UNESCAPE_CALLBACK, unescape, NULL,
				  MHD_OPTION_ARRAY, tls, MHD_OPTION_END);
	if (!server)
		die(EXIT_FAILURE, "cannot start the HTTP server");
	listener_open(&listener, &options.http, "HTTP", on_accept);
}

/* It waits for the requests that are being served, so no change is left half made. */
void http_stop(void)
{
	listener_close(listener);
	MHD_stop_daemon(server);
}
