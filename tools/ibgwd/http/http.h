/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A request on its way from the HTTP server to a route, and the response on its way back. */
#ifndef IBGW_IBGWD_HTTP_HTTP_H
#define IBGW_IBGWD_HTTP_HTTP_H

#include <microhttpd.h>

#include "ibgwd.h"

#define MAX_PATH_VALUES	3
#define MAX_PATH_BYTES	256
#define JSON_TYPE	"application/json"

struct exchange {
	struct MHD_Connection *connection;
	const struct route *route;
	char path[MAX_PATH_BYTES];		/* cut into the values */
	const char *values[MAX_PATH_VALUES];	/* what stood for the route's {names} */
	const struct listing *listing;
	char *body;				/* with a NUL after it */
	size_t body_len;
	struct ibgw_client client;
	bool waiting;				/* for the configuration's lock, or for a PUT */
	bool replaces;				/* it applies a configuration, and in earnest */
	bool changing;				/* it holds locking.c's lock on changes */
	unsigned int status;			/* 0 until there is a response */
	struct MHD_Response *response;
};

struct route {
	const char *method;
	const char *path;	/* {listing} stands for the name of each listing */
	void (*serve)(struct exchange *exchange);
	const char *parameter;	/* the one that its query may have */
	const char *const *body_types;
};

/* A response's body while it is written. It must not be moved after body_open(). */
struct body {
	FILE *out;
	char *text;
	size_t len;
	const char *head;	/* what the text starts with */
	size_t rows;
};

/* response.c */
void body_open(struct body *body, const char *head);
void body_add_row(struct json_object *row, void *body);
void body_discard(struct body *body);
void respond_body(struct exchange *exchange, struct body *body, const char *type,
		  const char *tail);
void respond_text(struct exchange *exchange, unsigned int status, const char *type,
		  const char *text, size_t len);
void respond_json(struct exchange *exchange, unsigned int status, struct json_object *value);
__attribute__((__format__(printf, 3, 4)))
void refuse(struct exchange *exchange, unsigned int status, const char *format, ...);
unsigned int status_of_failure(const struct exchange *exchange);
void respond_failure(struct exchange *exchange);

/* locking.c */
int locking_step(struct ibgw_client *client, enum ibgw_lock_step step);
int locking_begin_change(struct exchange *exchange);
void locking_end(struct exchange *exchange);

/* router.c */
const char *request_header(const struct exchange *exchange, const char *name);
const char *request_parameter(const struct exchange *exchange);
bool route_changes(const struct route *route);
void route_request(struct exchange *exchange, const struct route *routes, const char *method,
		   const char *path);

/* server.c. @routes end with a NULL method. If the server cannot start, the daemon exits. */
void http_start(const struct route *routes);
void http_expire(void);
void http_stop(void);

#endif /* IBGW_IBGWD_HTTP_HTTP_H */
