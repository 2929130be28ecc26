// SPDX-License-Identifier: GPL-2.0-or-later
/* HTTP responses. Every error is a JSON object. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "http.h"

static void respond(struct exchange *exchange, unsigned int status, const char *type,
		    struct MHD_Response *response)
{
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
	MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
	/* A name may look like markup, and no browser may take it for that. */
	MHD_add_response_header(response, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff");
	MHD_add_response_header(response, "Content-Security-Policy", "default-src 'none'");
	exchange->status = status;
	exchange->response = response;
}

void respond_text(struct exchange *exchange, unsigned int status, const char *type,
		  const char *text, size_t len)
{
	respond(exchange, status, type,
		must(MHD_create_response_from_buffer(len, (void *)text, MHD_RESPMEM_MUST_COPY)));
}

void body_open(struct body *body, const char *head)
{
	*body = (struct body){ .head = head };
	body->out = must(open_memstream(&body->text, &body->len));
	fputs(head, body->out);
}

/* A row_handler. A row is ten times as large as its text, so only the text is kept. */
void body_add_row(struct json_object *row, void *context)
{
	struct body *body = context;

	if (!row) {
		body_discard(body);
		body_open(body, body->head);
		return;
	}
	if (body->rows++)
		fputc(',', body->out);
	fputs(must((void *)json_object_to_json_string_ext(row, JSON_C_TO_STRING_NOSLASHESCAPE)),
	      body->out);
	json_object_put(row);
}

void body_discard(struct body *body)
{
	fclose(body->out);
	free(body->text);
}

/* Sends it as a success. */
void respond_body(struct exchange *exchange, struct body *body, const char *type,
		  const char *tail)
{
	fputs(tail, body->out);
	must(ferror(body->out) || fclose(body->out) ? NULL : body->text);
	respond(exchange, MHD_HTTP_OK, type,
		must(MHD_create_response_from_buffer(body->len, body->text,
						     MHD_RESPMEM_MUST_FREE)));
}

/* Frees @value. */
void respond_json(struct exchange *exchange, unsigned int status, struct json_object *value)
{
	size_t len = 0;
	const char *text = json_object_to_json_string_length(value, JSON_C_TO_STRING_NOSLASHESCAPE,
							     &len);

	respond_text(exchange, status, JSON_TYPE, must((void *)text), len);
	json_object_put(value);
}

void refuse(struct exchange *exchange, unsigned int status, const char *format, ...)
{
	struct json_object *error = must(json_object_new_object());
	char reason[sizeof(exchange->client.reason)];
	va_list values;

	va_start(values, format);
	vsnprintf(reason, sizeof(reason), format, values);
	va_end(values);
	json_object_object_add(error, "status", json_object_new_uint64(status));
	json_object_object_add(error, "error", ibgw_text(reason, sizeof(reason)));
	respond_json(exchange, status, error);
}

unsigned int status_of_failure(const struct exchange *exchange)
{
	switch (exchange->client.code) {
	case EINVAL:
	case ERANGE:
	case EAFNOSUPPORT:
	case EADDRNOTAVAIL:
		return MHD_HTTP_BAD_REQUEST;
	case EPERM:
		return MHD_HTTP_FORBIDDEN;
	case ENODEV:
	case ENOENT:
		return MHD_HTTP_NOT_FOUND;
	case EEXIST:
	case EBUSY:
	case EADDRINUSE:
	case ENOSPC:
	case EOPNOTSUPP:
		return MHD_HTTP_CONFLICT;
	case EAGAIN:
	case EPROTONOSUPPORT:
		return MHD_HTTP_SERVICE_UNAVAILABLE;
	default:
		return MHD_HTTP_INTERNAL_SERVER_ERROR;
	}
}

/* With the reason that the netlink client holds. */
void respond_failure(struct exchange *exchange)
{
	refuse(exchange, status_of_failure(exchange), "%s", exchange->client.reason);
}
