// SPDX-License-Identifier: GPL-2.0-or-later
/* Values as a file has them, and items as messages name them. */
#include <arpa/inet.h>
#include <inttypes.h>
#include <stdarg.h>

#include "model.h"

__attribute__((__format__(printf, 2, 3)))
static void append(struct text *text, const char *format, ...)
{
	size_t len = strlen(text->chars);
	va_list values;

	va_start(values, format);
	vsnprintf(text->chars + len, sizeof(text->chars) - len, format, values);
	va_end(values);
}

/* In the largest unit that loses nothing. */
static void append_quantity(struct text *text, uint64_t number, unsigned int step,
			    const char *const *units)
{
	for (; number && number % step == 0 && units[1]; units++)
		number /= step;
	append(text, "%" PRIu64 "%s", number, *units);
}

static const char *choice_name(const char *const *choices, uint64_t number)
{
	for (uint64_t i = 0; choices[i]; i++)
		if (i == number)
			return choices[i];
	return "unknown";
}

struct text config_format_number(const struct key *key, uint64_t number)
{
	static const char *const rates[] = { "bit", "kbit", "mbit", "gbit", NULL };
	static const char *const sizes[] = { "", "k", "m", "g", NULL };
	struct text text = {};

	if (key->keyword && number == key->keyword_value)
		append(&text, "%s", key->keyword);
	else if (key->type == TYPE_RATE)
		append_quantity(&text, number, 1000, rates);
	else if (key->type == TYPE_SIZE)
		append_quantity(&text, number, 1024, sizes);
	else if (key->type == TYPE_PKEY)
		append(&text, "0x%04" PRIx64, number);
	else if (key->type == TYPE_FLAG)
		append(&text, "%s", number ? "true" : "false");
	else if (key->type == TYPE_CHOICE)
		append(&text, "%s", choice_name(key->choices, number));
	else
		append(&text, "%" PRIu64, number);
	return text;
}

/* Not for a key that takes a list. */
struct text config_format(const struct key *key, const union value *value)
{
	struct text text = {};

	if (key->type == TYPE_NAME || key->type == TYPE_DEVICE)
		return config_name(value->name);
	if (key->type != TYPE_ADDRESS && key->type != TYPE_PREFIX)
		return config_format_number(key, value->number);
	inet_ntop(value->address.size == sizeof(struct in_addr) ? AF_INET : AF_INET6,
		  value->address.bytes, text.chars, sizeof(text.chars));
	if (key->type == TYPE_PREFIX)
		append(&text, "/%u", value->address.length);
	return text;
}

/* Like `2`, `198.51.100.2 vlan 10` or `dscp 26 priority 3`. Empty if a gateway has only one. */
struct text config_identity(const struct item *item)
{
	struct text text = {};

	if (item->kind == KIND_PORT && !number_at(item, PORT_NUMBER)) {
		append(&text, "on %s", config_name(name_at(item, PORT_CARRIER)).chars);
		return text;
	}
	for_each_key(key, item->kind) {
		union value value = config_get(item, key);
		bool first = !*text.chars;

		if (!(key->flags & KEY_IDENTITY) ||
		    (!first && !(key->flags & KEY_REQUIRED) && config_is_default(item, key)))
			continue;
		if (!first || item->kind == KIND_APP)
			append(&text, "%s%s ", first ? "" : " ", key->name);
		append(&text, "%s", config_format(key, &value).chars);
	}
	return text;
}

/* Like `port 2 of ibgw0`. */
struct text config_label(const struct item *item)
{
	struct text text = {}, identity = config_identity(item);

	append(&text, "%s%s%s", config_kinds[item->kind].name, *identity.chars ? " " : "",
	       identity.chars);
	if (!config_kinds[item->kind].top)
		append(&text, " of %s", config_name(item->gateway).chars);
	return text;
}
