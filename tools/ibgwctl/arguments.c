// SPDX-License-Identifier: GPL-2.0-or-later
/* The words of the command line. */
#include <arpa/inet.h>
#include <ctype.h>
#include <math.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>

#include "ibgwctl.h"
#include "quantity.h"

#define MAX_VLAN 4094

static char **next;

void arguments_set(char **words)
{
	next = words;
}

bool arguments_left(void)
{
	return *next;
}

char *const *arguments_peek(void)
{
	return next;
}

void arguments_end(void)
{
	if (*next)
		fail_usage("did not expect `%s`", *next);
}

const char *take_word(const char *what)
{
	if (!*next)
		fail_usage("%s is missing", what);
	return *next++;
}

bool take_keyword(const char *keyword)
{
	bool found = *next && !strcmp(*next, keyword);

	next += found;
	return found;
}

bool take_option(const char *keyword, bool *seen)
{
	if (!take_keyword(keyword))
		return false;
	if (*seen)
		fail_usage("`%s` is given twice", keyword);
	*seen = true;
	return true;
}

/* Decimal, or hexadecimal after 0x. A leading zero does not mean octal. */
static uint32_t parse_number(const char *word, const char *what, uint32_t largest)
{
	char *end;
	unsigned long long value = strtoull(word, &end, strncasecmp(word, "0x", 2) ? 10 : 16);

	if (!isdigit((unsigned char)word[0]) || *end)
		fail_usage("%s must be a number, not `%s`", what, word);
	if (value > largest)
		fail_usage("%s must be at most %u, not %s", what, largest, word);
	return value;
}

uint32_t take_number(const char *what, uint32_t largest)
{
	return parse_number(take_word(what), what, largest);
}

double take_decimal(const char *what, double least, double largest)
{
	const char *word = take_word(what);
	double value;

	if (!quantity_read(word, plain_units, &value) || value < least || value > largest)
		fail_usage("%s must be a number from %g to %g, not `%s`", what, least, largest,
			   word);
	return value;
}

static uint64_t take_quantity(const char *what, const struct unit *units, const char *example,
			      double largest)
{
	const char *word = take_word(what);
	double value;

	if (!quantity_read(word, units, &value))
		fail_usage("%s must be like %s, not `%s`", what, example, word);
	if (value > largest || (value > 0 && value < 1))
		fail_usage("%s is out of range: %s", what, word);
	return llround(value);
}

/* `auto` is zero. */
uint32_t take_size(const char *what)
{
	if (take_keyword("auto"))
		return 0;
	return take_quantity(what, size_units, "4096, 64k or 2m", UINT32_MAX);
}

/* In bit/s. `none` is zero. */
uint64_t take_rate(void)
{
	if (take_keyword("none"))
		return 0;
	return take_quantity("the rate", rate_units, "100mbit or 2.5gbit", 1e18);
}

uint32_t take_choice(const char *what, const char *const *choices)
{
	const char *word = take_word(what);

	for (uint32_t i = 0; choices[i]; i++)
		if (!strcasecmp(word, choices[i]))
			return i;
	fail_usage("%s cannot be `%s`", what, word);
}

/* Returns true if it is a prefix. */
bool take_address(struct nl_msg *request)
{
	const char *word = take_word("the peer's address"), *slash = strchrnul(word, '/');
	const char *text = strndupa(word, slash - word);
	struct in6_addr address;

	if (inet_pton(AF_INET, text, &address))
		request_put(request, IBGW_A_ADDRESS, &address, sizeof(struct in_addr));
	else if (inet_pton(AF_INET6, text, &address))
		request_put(request, IBGW_A_ADDRESS, &address, sizeof(address));
	else
		fail_usage("`%s` is not an IP address or prefix", word);
	if (*slash)
		request_put_u32(request, IBGW_A_PREFIX_LEN,
				parse_number(slash + 1, "the prefix's length",
					     strchr(text, ':') ? 128 : 32));
	return *slash;
}

bool put_number(struct nl_msg *request, const char *keyword, bool *seen, int attribute,
		uint32_t least, uint32_t largest)
{
	uint32_t value;

	if (!take_option(keyword, seen))
		return false;
	value = take_number(keyword, largest);
	if (value < least)
		fail_usage("%s must be at least %u", keyword, least);
	request_put_u32(request, attribute, value);
	return true;
}

bool put_size(struct nl_msg *request, const char *keyword, bool *seen, int attribute)
{
	if (!take_option(keyword, seen))
		return false;
	request_put_u32(request, attribute, take_size(keyword));
	return true;
}

bool put_choice(struct nl_msg *request, const char *keyword, bool *seen, int attribute,
		const char *const *choices)
{
	if (!take_option(keyword, seen))
		return false;
	request_put_u32(request, attribute, take_choice(keyword, choices));
	return true;
}

bool put_rate(struct nl_msg *request, bool *seen)
{
	uint64_t rate;

	if (!take_option("rate", seen))
		return false;
	rate = take_rate();
	request_put(request, IBGW_A_RATE, &rate, sizeof(rate));
	return true;
}

bool put_vlan(struct nl_msg *request, bool *seen)
{
	return put_number(request, "vlan", seen, IBGW_A_VLAN, 0, MAX_VLAN);
}

void put_enabled(struct nl_msg *request)
{
	if (take_keyword("on"))
		request_put_u32(request, IBGW_A_ENABLED, 1);
	else if (take_keyword("off"))
		request_put_u32(request, IBGW_A_ENABLED, 0);
}

uint32_t interface_index(const char *name)
{
	uint32_t index = if_nametoindex(name);

	if (!index)
		fail("there is no interface `%s` in this network namespace", name);
	return index;
}
