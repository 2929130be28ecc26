// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds a request's route, and decides from its headers alone whether it may go on. */
#include <string.h>

#include "http.h"

const char *request_header(const struct exchange *exchange, const char *name)
{
	return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

/* NULL if it is absent, and "" if it has no value. */
const char *request_parameter(const struct exchange *exchange)
{
	const char *name = exchange->route->parameter, *value = NULL;

	if (!name || !MHD_lookup_connection_value_n(exchange->connection, MHD_GET_ARGUMENT_KIND,
						    name, strlen(name), &value, NULL))
		return NULL;
	return value ?: "";
}

bool route_changes(const struct route *route)
{
	return strcmp(route->method, MHD_HTTP_METHOD_GET) != 0;
}

/* A page can make a browser send requests to loopback, and by DNS rebinding read the answers. */
static void refuse_browsers(struct exchange *exchange)
{
	const char *host = request_header(exchange, MHD_HTTP_HEADER_HOST);
	const char *site = request_header(exchange, "Sec-Fetch-Site");

	if (!options.exposed && host && !host_is_loopback(host))
		refuse(exchange, MHD_HTTP_FORBIDDEN,
		       "the Host must be localhost or a loopback address, not `%s`", host);
	else if (request_header(exchange, MHD_HTTP_HEADER_ORIGIN) ||
		 (site && strcmp(site, "none") != 0))
		refuse(exchange, MHD_HTTP_FORBIDDEN, "requests from web pages are refused");
}

static void require_token(struct exchange *exchange)
{
	const char *given = request_header(exchange, MHD_HTTP_HEADER_AUTHORIZATION);

	if (!token_exists()) {
		refuse(exchange, MHD_HTTP_FORBIDDEN,
		       "nothing can be changed, since ibgwd was started without --token-file");
	} else if (!given || !token_matches(given, strlen(given))) {
		refuse(exchange, MHD_HTTP_UNAUTHORIZED, "%s",
		       given ? "the token is wrong" : "this needs `Authorization: Bearer TOKEN`");
		MHD_add_response_header(exchange->response, MHD_HTTP_HEADER_WWW_AUTHENTICATE,
					"Bearer realm=\"ibgwd\"");
	}
}

static bool path_matches(struct exchange *exchange, const char *pattern, const char *path)
{
	char *rest = exchange->path;
	const char **value = exchange->values;

	if (strlen(path) >= sizeof(exchange->path))
		return false;
	memcpy(exchange->path, path, strlen(path) + 1);
	for (;;) {
		const char *segment = strsep(&rest, "/");
		size_t len = strcspn(pattern, "/");

		if (!strcmp(pattern, "{listing}")) {
			exchange->listing = ibgw_listing(segment);
			return exchange->listing && exchange->listing != ibgw_listing("gateway") &&
			       !rest;
		}
		if (*pattern == '{' && *segment)
			*value++ = segment;
		else if (strlen(segment) != len || strncmp(segment, pattern, len) != 0)
			return false;
		if (!rest || !pattern[len])
			return !rest && !pattern[len];
		pattern += len + 1;
	}
}

static void find_route(struct exchange *exchange, const struct route *routes, const char *method,
		       const char *path)
{
	char allowed[sizeof("GET, HEAD, PUT, POST, DELETE")] = "";

	if (!strcmp(method, MHD_HTTP_METHOD_HEAD))
		method = MHD_HTTP_METHOD_GET;
	for (const struct route *route = routes; route->method; route++) {
		size_t len = strlen(allowed);

		if (!path_matches(exchange, route->path, path))
			continue;
		if (!strcmp(method, route->method)) {
			exchange->route = route;
			return;
		}
		snprintf(allowed + len, sizeof(allowed) - len, "%s%s", len ? ", " : "",
			 route_changes(route) ? route->method : "GET, HEAD");
	}
	if (!*allowed) {
		refuse(exchange, MHD_HTTP_NOT_FOUND, "there is no `%s`; /v1 lists the routes",
		       path);
		return;
	}
	refuse(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, "`%s` takes only %s", path, allowed);
	MHD_add_response_header(exchange->response, MHD_HTTP_HEADER_ALLOW, allowed);
}

/* A misspelt dry_run must not be taken for none. */
static void check_query(struct exchange *exchange)
{
	int count = MHD_get_connection_values(exchange->connection, MHD_GET_ARGUMENT_KIND, NULL,
					      NULL);

	if (count == (request_parameter(exchange) ? 1 : 0))
		return;
	if (exchange->route->parameter)
		refuse(exchange, MHD_HTTP_BAD_REQUEST, "the query may have only `%s`, once",
		       exchange->route->parameter);
	else
		refuse(exchange, MHD_HTTP_BAD_REQUEST, "this route takes no query");
}

static void check_body_type(struct exchange *exchange)
{
	const char *given = request_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE) ?: "";
	const char *const *types = exchange->route->body_types;
	size_t len = strcspn(given, "; ");

	for (const char *const *type = types; *type; type++)
		if (strlen(*type) == len && !strncasecmp(given, *type, len))
			return;
	refuse(exchange, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE, "the Content-Type must be %s", types[0]);
}

/* Leaves either a response, or a route to serve once the body has come. */
void route_request(struct exchange *exchange, const struct route *routes, const char *method,
		   const char *path)
{
	refuse_browsers(exchange);
	if (!exchange->status && options.exposed)
		require_token(exchange);
	if (!exchange->status)
		find_route(exchange, routes, method, path);
	if (!exchange->status && route_changes(exchange->route))
		require_token(exchange);
	if (!exchange->status)
		check_query(exchange);
	if (!exchange->status && exchange->route->body_types)
		check_body_type(exchange);
}
