// SPDX-License-Identifier: GPL-2.0-or-later
/* Whether a RoCEv2 packet meets a condition of nftables. What is not understood is unknown. */
#include <stdlib.h>
#include <string.h>

#include "firewall.h"

/* A field of the packet. At most one member is set, but a number may have a name too. */
struct datum {
	bool absent;
	const char *name;
	long number;
	struct ip_prefix address;
};

static enum answer answer_of(bool yes)
{
	return yes ? ANSWER_YES : ANSWER_NO;
}

static struct datum interface(struct rtnl_link *link)
{
	return (struct datum){ .name = link_name(link),
			       .number = link ? rtnl_link_get_ifindex(link) : 0 };
}

static struct datum meta_datum(const struct packet *packet, const char *key)
{
	bool ipv4 = packet->family == AF_INET;

	if (same_text(key, "iif") || same_text(key, "iifname"))
		return interface(packet->in);
	if (same_text(key, "oif") || same_text(key, "oifname"))
		return same_text(packet->hook, "prerouting") ? (struct datum){ .name = "" } :
							       interface(packet->out);
	if (same_text(key, "l4proto"))
		return (struct datum){ .name = "udp", .number = IPPROTO_UDP };
	if (same_text(key, "nfproto"))
		return (struct datum){ .name = ipv4 ? "ipv4" : "ipv6" };
	if (same_text(key, "protocol"))
		return (struct datum){ .name = ipv4 ? "ip" : "ip6" };
	return (struct datum){};
}

static struct datum payload_datum(const struct packet *packet, const char *header,
				  const char *field)
{
	if (same_text(header, "udp") || same_text(header, "th"))
		return (struct datum){ .number = same_text(field, "dport") ? ROCE_PORT : 0 };
	if (same_text(header, "ether") && same_text(field, "type"))
		return meta_datum(packet, "protocol");
	if (!*header || same_text(header, "ether") || same_text(header, "vlan"))
		return (struct datum){};
	if (!same_text(header, packet->family == AF_INET ? "ip" : "ip6"))
		return (struct datum){ .absent = true };
	if (same_text(field, "saddr"))
		return (struct datum){ .address = packet->source };
	if (same_text(field, "daddr"))
		return (struct datum){ .address = packet->destination };
	if (same_text(field, "protocol") || same_text(field, "nexthdr"))
		return meta_datum(packet, "l4proto");
	return (struct datum){};
}

/* Both directions go to port 4791, so to conntrack no packet is ever another's reply. */
static struct datum datum_of(const struct packet *packet, struct json_object *field)
{
	struct json_object *payload = value_at(field, "payload");

	if (payload)
		return payload_datum(packet, text_at(payload, "protocol"),
				     text_at(payload, "field"));
	if (text_is(value_at(field, "ct"), "key", "state"))
		return (struct datum){ .name = packet->untracked ? "untracked" : "new" };
	return meta_datum(packet, text_at(value_at(field, "meta"), "key"));
}

static int compare(const struct datum *datum, struct json_object *bound)
{
	struct ip_prefix address;

	if (!datum->address.family)
		return (datum->number > json_object_get_int64(bound)) -
		       (datum->number < json_object_get_int64(bound));
	ip_parse(json_object_get_string(bound) ?: "", &address);
	return memcmp(datum->address.bytes, address.bytes, sizeof(address.bytes));
}

static enum answer datum_is(const struct datum *datum, struct json_object *value)
{
	struct json_object *prefix = value_at(value, "prefix"), *low, *high;
	const char *text = json_object_get_string(value) ?: "";
	size_t len = strlen(text);
	struct ip_prefix network;

	if (datum->absent)
		return ANSWER_NO;
	if (!datum->name && !datum->number && !datum->address.family)
		return ANSWER_UNKNOWN;
	if (item_at(value_at(value, "range"), 0, &low) &&
	    item_at(value_at(value, "range"), 1, &high))
		return answer_of(compare(datum, low) >= 0 && compare(datum, high) <= 0);
	if (prefix)
		text = strfmt("%s/%s", text_at(prefix, "addr"), text_at(prefix, "len"));
	if (datum->address.family)
		return ip_parse(text, &network) ? answer_of(ip_within(&datum->address, &network)) :
						  ANSWER_UNKNOWN;
	if (json_object_is_type(value, json_type_int) && datum->number)
		return answer_of(!compare(datum, value));
	if (!json_object_is_type(value, json_type_string) || !datum->name)
		return ANSWER_UNKNOWN;
	if (len && text[len - 1] == '*')
		return answer_of(!strncmp(datum->name, text, len - 1));
	return answer_of(same_text(datum->name, text));
}

/* NULL unless @value is a set, a map, the name of either, or a list of flags. */
struct json_object *set_elements(const struct packet *packet, struct json_object *value)
{
	const char *name = json_object_is_type(value, json_type_string) ?
				   json_object_get_string(value) : "";
	struct json_object *set =
		*name == '@' ? value_at(value_at(packet->table, "sets"), name + 1) : NULL;

	if (set)
		return value_at(set, "elem") ?: json_object_new_array();
	return json_object_is_type(value, json_type_array) ? value : value_at(value, "set");
}

/* The answers are in order, so the least of them is their "and", and the greatest their "or". */
/* NOLINTNEXTLINE(misc-no-recursion): json-c bounds the depth, and sets hold no sets' names. */
enum answer packet_is(const struct packet *packet, struct json_object *field,
		      struct json_object *value)
{
	struct json_object *elements = set_elements(packet, value), *part, *wanted;
	enum answer all = ANSWER_YES, any = ANSWER_NO, one;
	struct datum datum = datum_of(packet, field);
	struct packet setless = *packet;

	setless.table = NULL;
	for_each_item(element, elements) {
		one = packet_is(&setless, field, element);
		if (one > any)
			any = one;
	}
	if (elements)
		return any;
	value = value_at(value_at(value, "elem"), "val") ?: value;
	if (!value_at(field, "concat"))
		return datum_is(&datum, value);
	for (size_t i = 0; item_at(value_at(field, "concat"), i, &part); i++) {
		item_at(value_at(value, "concat"), i, &wanted);
		one = packet_is(&setless, part, wanted);
		all = one < all ? one : all;
	}
	return all;
}

enum answer packet_matches(const struct packet *packet, struct json_object *match)
{
	struct json_object *field = value_at(match, "left"), *value = value_at(match, "right");
	struct datum datum = datum_of(packet, field);
	const char *operator = text_at(match, "op");
	int order;

	if (datum.absent)
		return ANSWER_NO;
	if (same_text(operator, "==") || same_text(operator, "in"))
		return packet_is(packet, field, value);
	if (same_text(operator, "!="))
		return ANSWER_YES - packet_is(packet, field, value);
	if (!datum.number || !json_object_is_type(value, json_type_int) || !strpbrk(operator, "<>"))
		return ANSWER_UNKNOWN;
	order = compare(&datum, value);
	return answer_of(strchr(operator, order < 0 ? '<' : order > 0 ? '>' : '='));
}
