// SPDX-License-Identifier: GPL-2.0-or-later
/* The routes. openapi.yaml describes each. */
#include <stdlib.h>
#include <string.h>

#include "api.h"
#include "config/config.h"
#include "metrics/metrics.h"

#define YAML_TYPE	"application/yaml"
#define METRICS_TYPE	"text/plain; version=0.0.4; charset=utf-8"

extern const char openapi_text[];
__asm__(".pushsection .rodata\n"
	"openapi_text: .incbin \"tools/ibgwd/api/openapi.yaml\"\n"
	".byte 0\n"
	".popsection");

static void get_openapi(struct exchange *exchange)
{
	respond_text(exchange, MHD_HTTP_OK, YAML_TYPE, openapi_text, strlen(openapi_text));
}

static void add_route(struct json_object *index, const struct route *route, const char *listing)
{
	char line[MAX_PATH_BYTES];

	snprintf(line, sizeof(line), "%s %.*s%s", route->method,
		 (int)(strlen(route->path) - (listing ? strlen("{listing}") : 0)), route->path,
		 listing ?: "");
	json_object_array_add(index, json_object_new_string(line));
}

static void get_index(struct exchange *exchange)
{
	struct json_object *index = must(json_object_new_array());

	for (const struct route *route = api_routes; route->method; route++) {
		if (!strstr(route->path, "{listing}")) {
			add_route(index, route, NULL);
			continue;
		}
		for (const struct listing *listing = ibgw_listings; listing->name; listing++)
			if (listing != ibgw_listing("gateway"))
				add_route(index, route, listing->name);
	}
	respond_json(exchange, MHD_HTTP_OK, index);
}

static void get_metrics(struct exchange *exchange)
{
	struct body body;

	body_open(&body, "");
	metrics_write(body.out, &exchange->client);
	respond_body(exchange, &body, METRICS_TYPE, "");
}

/* Without @gateway, the whole namespace's. */
static void respond_listing(struct exchange *exchange, const struct listing *listing,
			    const char *gateway)
{
	bool one = gateway && !(listing->flags & NLM_F_DUMP);
	struct ibgw_client *client = &exchange->client;
	char name[IF_NAMESIZE];
	struct body body;
	int err = gateway ? find_gateway(client, gateway, name) : require_module(client);

	body_open(&body, one ? "" : "[");
	if (err || ibgw_list_each(client, listing->name, gateway ? name : NULL, body_add_row,
				  &body)) {
		body_discard(&body);
		respond_failure(exchange);
		return;
	}
	respond_body(exchange, &body, JSON_TYPE, one ? "" : "]");
}

static void get_gateway(struct exchange *exchange)
{
	respond_listing(exchange, ibgw_listing("gateway"), exchange->values[0]);
}

static void get_gateways(struct exchange *exchange)
{
	respond_listing(exchange, ibgw_listing("gateway"), NULL);
}

static void get_qdiscs(struct exchange *exchange)
{
	respond_listing(exchange, ibgw_listing("uplink"), NULL);
}

static void get_listing(struct exchange *exchange)
{
	respond_listing(exchange, exchange->listing, exchange->values[0]);
}

static void get_config(struct exchange *exchange)
{
	char *text = require_module(&exchange->client) ? NULL : ibgw_config_save(&exchange->client);

	if (text)
		respond_text(exchange, MHD_HTTP_OK, YAML_TYPE, text, strlen(text));
	else
		respond_failure(exchange);
	free(text);
}

static void apply_config(struct exchange *exchange, bool dry_run)
{
	struct body body;

	exchange->replaces = !dry_run;
	body_open(&body, dry_run ? "{\"dry_run\":true,\"changes\":[" :
				     "{\"dry_run\":false,\"changes\":[");
	if (ibgw_config_apply_each(&exchange->client, "body", exchange->body ?: "",
				   exchange->body_len, dry_run, body_add_row, &body)) {
		unsigned int status = status_of_failure(exchange);

		body_discard(&body);
		/* What is missing is something that the text names, and not the resource. */
		refuse(exchange, status == MHD_HTTP_NOT_FOUND ? MHD_HTTP_CONFLICT : status, "%s",
		       exchange->client.reason);
		return;
	}
	respond_body(exchange, &body, JSON_TYPE, "]}");
}

static void put_config(struct exchange *exchange)
{
	const char *dry_run = request_parameter(exchange) ?: "false";

	if (!*dry_run || !strcasecmp(dry_run, "true") || !strcmp(dry_run, "1"))
		apply_config(exchange, true);
	else if (!strcasecmp(dry_run, "false") || !strcmp(dry_run, "0"))
		apply_config(exchange, false);
	else
		refuse(exchange, MHD_HTTP_BAD_REQUEST, "dry_run must be true or false, not `%s`",
		       dry_run);
}

static const char *const json[] = { JSON_TYPE, NULL };
static const char *const yaml[] = {
	YAML_TYPE, "application/x-yaml", "text/yaml", JSON_TYPE, NULL
};

const struct route api_routes[] = {
	{ "GET", "/metrics", get_metrics },
	{ "GET", "/openapi.yaml", get_openapi },
	{ "GET", "/v1", get_index },
	{ "GET", "/v1/config", get_config },
	{ "PUT", "/v1/config", put_config, "dry_run", yaml },
	{ "GET", "/v1/qdisc", get_qdiscs },
	{ "GET", "/v1/gateway", get_gateways },
	{ "GET", "/v1/gateway/{gateway}", get_gateway },
	{ "GET", "/v1/gateway/{gateway}/{listing}", get_listing },
	{ "POST", "/v1/gateway/{gateway}/peer", post_peer, NULL, json },
	{ "DELETE", "/v1/gateway/{gateway}/peer/{address}", delete_peer, "vlan" },
	{ "POST", "/v1/gateway/{gateway}/prefix", post_prefix, NULL, json },
	{ "DELETE", "/v1/gateway/{gateway}/prefix/{address}/{length}", delete_prefix, "vlan" },
	{}
};
