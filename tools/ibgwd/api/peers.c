// SPDX-License-Identifier: GPL-2.0-or-later
/* Adds and removes single peers and prefixes. The kernel checks the numbers' ranges. */
#include <arpa/inet.h>
#include <errno.h>
#include <string.h>

#include "api.h"

#define MAX_JSON_DEPTH	4
#define MAX_JSON_PARTS	32

/* A list of them ends with a NULL key. All but the address are numbers. */
struct setting {
	const char *key;
	int attribute;
	bool required;
};

static const struct setting peer_settings[] = {
	{ "address", IBGW_A_ADDRESS, true },
	{ "vlan", IBGW_A_VLAN },
	{ "share", IBGW_A_SHARE },
	{ "mtu", IBGW_A_MTU },
	{}
};

static const struct setting prefix_settings[] = {
	{ "address", IBGW_A_ADDRESS, true },
	{ "length", IBGW_A_PREFIX_LEN, true },
	{ "max", IBGW_A_LIMIT },
	{ "age", IBGW_A_AGE },
	{ "vlan", IBGW_A_VLAN },
	{ "share", IBGW_A_SHARE },
	{ "mtu", IBGW_A_MTU },
	{}
};

static int put_address(struct ibgw_client *client, struct nl_msg *request, const char *text)
{
	struct in6_addr address;

	if (inet_pton(AF_INET, text, &address))
		return nla_put(request, IBGW_A_ADDRESS, sizeof(struct in_addr), &address);
	if (inet_pton(AF_INET6, text, &address))
		return nla_put(request, IBGW_A_ADDRESS, sizeof(address), &address);
	return ibgw_fail(client, EINVAL, "`%.64s` is not an IP address", text);
}

static int put_number(struct ibgw_client *client, struct nl_msg *request, const char *key,
		      int attribute, const char *text)
{
	uint32_t number;

	if (!parse_number(text, UINT32_MAX, &number))
		return ibgw_fail(client, EINVAL, "`%s` must be a whole number below 2^32, not %s",
				 key, text);
	return nla_put_u32(request, attribute, number);
}

static int put_setting(struct ibgw_client *client, struct nl_msg *request,
		       const struct setting *setting, struct json_object *value)
{
	const char *text = json_object_get_string(value);

	if (!value)
		return setting->required ?
			       ibgw_fail(client, EINVAL, "`%s` is missing", setting->key) : 0;
	if (setting->attribute == IBGW_A_ADDRESS &&
	    strlen(text) == json_object_get_string_len(value))
		return put_address(client, request, text);
	if (setting->attribute == IBGW_A_ADDRESS)
		return ibgw_fail(client, EINVAL, "%.64s is not an IP address",
				 json_object_to_json_string(value));
	return put_number(client, request, setting->key, setting->attribute,
			  json_object_to_json_string(value));
}

static int check_keys(struct ibgw_client *client, struct json_object *body,
		      const struct setting *settings)
{
	struct json_object_iter entry;

	json_object_object_foreachC(body, entry) {
		const struct setting *setting = settings;

		while (setting->key && strcmp(setting->key, entry.key) != 0)
			setting++;
		if (!setting->key)
			return ibgw_fail(client, EINVAL, "did not expect the key `%s`", entry.key);
	}
	return 0;
}

/*
 * json-c takes 800 bytes for the two of `{}`, so they are counted first. Each value but the first
 * in its list comes after a comma, and no good string has one.
 */
static bool has_too_many_parts(const char *body)
{
	for (int parts = 0; (body = strchr(body, ',')); body++)
		if (++parts == MAX_JSON_PARTS)
			return true;
	return false;
}

static int put_body(struct exchange *exchange, struct nl_msg *request,
		    const struct setting *settings)
{
	struct ibgw_client *client = &exchange->client;
	const char *text = exchange->body ?: "";
	struct json_tokener *parser;
	struct json_object *body;
	int err;

	if (has_too_many_parts(text))
		return ibgw_fail(client, EINVAL,
				 "the body must be one JSON object, of at most %d values",
				 MAX_JSON_PARTS);
	parser = must(json_tokener_new_ex(MAX_JSON_DEPTH));
	json_tokener_set_flags(parser, JSON_TOKENER_STRICT);
	body = json_tokener_parse_ex(parser, text, (int)exchange->body_len + 1);
	/* json-c 0.18 gives one error for both. */
	if (json_tokener_get_error(parser) == json_tokener_error_parse_number)
		err = ibgw_fail(client, EINVAL,
				"the body is not JSON, or has a number beyond 64 bits");
	else if (json_tokener_get_error(parser))
		err = ibgw_fail(client, EINVAL, "the body is not JSON: %s",
				json_tokener_error_desc(json_tokener_get_error(parser)));
	else if (!json_object_is_type(body, json_type_object) ||
		 json_tokener_get_parse_end(parser) < exchange->body_len)
		err = ibgw_fail(client, EINVAL, "the body must be one JSON object");
	else
		err = check_keys(client, body, settings);
	for (const struct setting *setting = settings; setting->key && !err; setting++)
		err = put_setting(client, request, setting, member(body, setting->key));
	json_object_put(body);
	json_tokener_free(parser);
	return err;
}

/* Frees @request. @err is from filling it. */
static void change(struct exchange *exchange, struct nl_msg *request, int err, uint8_t command,
		   unsigned int status)
{
	struct ibgw_client *client = &exchange->client;
	char name[IF_NAMESIZE];

	err = err ?: locking_begin_change(exchange) ?:
	      find_gateway(client, exchange->values[0], name);
	if (err) {
		nlmsg_free(request);
	} else {
		nla_put_u32(request, IBGW_A_IFINDEX, if_nametoindex(name));
		err = ibgw_send(client, request, command, 0, NULL, NULL);
	}
	if (err)
		respond_failure(exchange);
	else
		respond_json(exchange, status, must(json_object_new_object()));
}

static void add(struct exchange *exchange, const struct setting *settings, uint8_t command)
{
	struct nl_msg *request = must(ibgw_request());

	change(exchange, request, put_body(exchange, request, settings), command, MHD_HTTP_CREATED);
}

static void delete(struct exchange *exchange, const char *length, uint8_t command)
{
	const char *vlan = request_parameter(exchange);
	struct ibgw_client *client = &exchange->client;
	struct nl_msg *request = must(ibgw_request());
	int err = put_address(client, request, exchange->values[1]);

	if (!err && length)
		err = put_number(client, request, "length", IBGW_A_PREFIX_LEN, length);
	if (!err && vlan)
		err = put_number(client, request, "vlan", IBGW_A_VLAN, vlan);
	change(exchange, request, err, command, MHD_HTTP_OK);
}

void post_peer(struct exchange *exchange)
{
	add(exchange, peer_settings, IBGW_CMD_PEER_NEW);
}

void delete_peer(struct exchange *exchange)
{
	delete(exchange, NULL, IBGW_CMD_PEER_DEL);
}

void post_prefix(struct exchange *exchange)
{
	add(exchange, prefix_settings, IBGW_CMD_PREFIX_NEW);
}

void delete_prefix(struct exchange *exchange)
{
	delete(exchange, exchange->values[2], IBGW_CMD_PREFIX_DEL);
}
