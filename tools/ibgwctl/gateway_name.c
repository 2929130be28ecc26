// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The gateway's name, which may be left out where there is only one gateway. It counts as left out
 * only if the word in its place is what the command takes next, and is no gateway's name. Any other
 * word is taken for a name, so that a mistyped one is refused.
 */
#include <ctype.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ibgwctl.h"

static struct json_object *fetch_gateways(void)
{
	static const struct field fields[] = {
		{ "index", IBGW_A_IFINDEX, FIELD_NUMBER },
		{ "name", IBGW_A_NAME, FIELD_TEXT },
		{}
	};
	struct json_object *rows = ibgw_fetch(&client, request_new(), IBGW_CMD_GATEWAY_GET,
					      NLM_F_DUMP, fields);

	check(rows ? 0 : -1);
	return rows;
}

/* Linux would look up only what precedes a colon, and so take fd00::1 for a gateway named fd00. */
static bool names_gateway(const char *word)
{
	uint32_t index = strchr(word, ':') ? 0 : if_nametoindex(word);
	struct json_object *rows;
	bool found = false;

	if (!index)
		return false;
	rows = fetch_gateways();
	for (size_t i = 0; i < json_object_array_length(rows); i++)
		found |= row_number(json_object_array_get_idx(rows, i), "index") == index;
	json_object_put(rows);
	return found;
}

__attribute__((__noreturn__)) static void fail_ambiguous(struct json_object *rows)
{
	char *names = NULL;
	size_t size;
	FILE *list = open_memstream(&names, &size);

	for (size_t i = 0; list && i < json_object_array_length(rows); i++) {
		fputs(i ? ", " : "", list);
		print_safely(list, row_text(json_object_array_get_idx(rows, i), "name"));
	}
	if (!list || fclose(list))
		fail("out of memory");
	fail_usage("the gateway's name is missing, and there are several gateways: %s", names);
}

const char *only_gateway(void)
{
	struct json_object *rows = fetch_gateways();
	static char name[IF_NAMESIZE];

	if (json_object_array_length(rows) > 1)
		fail_ambiguous(rows);
	/* By its index, since a row's name has lost any bytes that are not UTF-8. */
	if (!if_indextoname(row_number(json_object_array_get_idx(rows, 0), "index"), name))
		fail("there is no gateway in this network namespace");
	json_object_put(rows);
	return name;
}

bool starts_with_number(char *const *words)
{
	return isdigit((unsigned char)words[0][0]);
}

/* Roughly, so that a wrong address is refused as an address. */
bool starts_with_address(char *const *words)
{
	return starts_with_number(words) || strchr(words[0], ':');
}

/* An interface or a file may have any name, so only what follows it can tell. */
bool starts_with_last_name(char *const *words)
{
	return !words[1] || command_has_keyword(words[1]);
}

/* @is_next knows the argument that follows the name, unless that is a keyword of the usage. */
const char *take_gateway_before(bool (*is_next)(char *const *words))
{
	char *const *words = arguments_peek();

	if (!words[0])
		return only_gateway();
	if ((command_has_keyword(words[0]) || (is_next && is_next(words))) &&
	    !names_gateway(words[0]))
		return only_gateway();
	return take_word("the gateway's name");
}

const char *take_gateway(void)
{
	return take_gateway_before(NULL);
}
