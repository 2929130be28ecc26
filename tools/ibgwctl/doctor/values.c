// SPDX-License-Identifier: GPL-2.0-or-later
/* Text, shell words, JSON and IP addresses. */
#include <arpa/inet.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "doctor.h"
#include "shell/quote.h"

void *zeroed(size_t count, size_t size)
{
	void *memory = calloc(count ?: 1, size);

	if (!memory)
		fail("out of memory");
	return memory;
}

const char *strfmt(const char *format, ...)
{
	va_list values;
	char *text;
	int len;

	va_start(values, format);
	len = vasprintf(&text, format, values);
	va_end(values);
	if (len < 0)
		fail("out of memory");
	return text;
}

/* @list starts as NULL. */
const char *joined(const char *list, const char *separator, const char *item)
{
	return list ? strfmt("%s%s%s", list, separator, item) : item;
}

/* The same for a long list, which joined() would copy at every step. NULL if it is empty. */
const char *all_joined(const char *const *items, size_t count, const char *separator)
{
	size_t size = 0;
	char *list, *end;

	if (!count)
		return NULL;
	for (size_t i = 0; i < count; i++)
		size += strlen(items[i]) + strlen(separator);
	end = list = zeroed(size + 1, 1);
	for (size_t i = 0; i < count; i++)
		end = stpcpy(stpcpy(end, i ? separator : ""), items[i]);
	return list;
}

const char *shell_quote(const char *bytes)
{
	const char *word = ibgw_shell_quote(bytes);

	if (!word)
		fail("out of memory");
	return word;
}

bool same_text(const char *a, const char *b)
{
	return !strcmp(a ?: "", b ?: "");
}

/* An item may be null, so the result says whether there is one. */
bool item_at(struct json_object *array, size_t index, struct json_object **item)
{
	bool found = json_object_is_type(array, json_type_array) &&
		     index < json_object_array_length(array);

	*item = found ? json_object_array_get_idx(array, index) : NULL;
	return found;
}

static void free_index(struct json_object *owner, void *index)
{
	json_object_put(index);
}

/* A hash table, empty at first, that goes with the array @owner and is no part of its JSON. */
struct json_object *index_of(struct json_object *owner)
{
	if (!json_object_get_userdata(owner))
		json_object_set_userdata(owner, json_object_new_object(), free_index);
	return json_object_get_userdata(owner);
}

struct json_object *value_at(struct json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

const char *text_at(struct json_object *object, const char *key)
{
	return json_object_get_string(value_at(object, key)) ?: "";
}

uint64_t number_at(struct json_object *object, const char *key)
{
	return json_object_get_uint64(value_at(object, key));
}

bool text_is(struct json_object *object, const char *key, const char *text)
{
	return same_text(text_at(object, key), text);
}

void set_text(struct json_object *object, const char *key, const char *bytes)
{
	json_object_object_add(object, key, bytes ? ibgw_text(bytes, strlen(bytes)) : NULL);
}

void set_number(struct json_object *object, const char *key, uint64_t number)
{
	json_object_object_add(object, key, json_object_new_uint64(number));
}

/* A counter that was cleared meanwhile, or that one sample lacks, has not risen. */
uint64_t rise_of(struct json_object *const samples[2], const char *key)
{
	uint64_t before = number_at(samples[0], key), after = number_at(samples[1], key);

	return value_at(samples[0], key) && after > before ? after - before : 0;
}

static int full_length(int family)
{
	return family == AF_INET ? 32 : 128;
}

struct ip_prefix ip_from(int family, const void *bytes)
{
	struct ip_prefix address = { family, full_length(family) };

	memcpy(address.bytes, bytes, address.length / 8);
	return address;
}

bool ip_parse(const char *text, struct ip_prefix *prefix)
{
	const char *slash = strchrnul(text, '/');
	int family = strchr(text, ':') ? AF_INET6 : AF_INET;
	char address[INET6_ADDRSTRLEN] = "", *end = "";
	unsigned long length = *slash ? strtoul(slash + 1, &end, 10) : full_length(family);

	*prefix = (struct ip_prefix){ family, (int)length };
	if (slash - text >= sizeof(address) || *end || length > full_length(family))
		return false;
	memcpy(address, text, slash - text);
	return inet_pton(family, address, prefix->bytes) == 1;
}

struct ip_prefix ip_network(struct ip_prefix prefix)
{
	for (int bit = prefix.length; bit < 128; bit++)
		prefix.bytes[bit / 8] &= ~(0x80 >> bit % 8);
	return prefix;
}

bool ip_within(const struct ip_prefix *address, const struct ip_prefix *prefix)
{
	struct ip_prefix cut = *address, network = ip_network(*prefix);

	cut.length = prefix->length;
	cut = ip_network(cut);
	return cut.family == network.family && !memcmp(cut.bytes, network.bytes, sizeof(cut.bytes));
}

const char *ip_text(const struct ip_prefix *prefix)
{
	char text[INET6_ADDRSTRLEN];

	if (!inet_ntop(prefix->family, prefix->bytes, text, sizeof(text)))
		return NULL;
	if (prefix->length == full_length(prefix->family))
		return strfmt("%s", text);
	return strfmt("%s/%d", text, prefix->length);
}
