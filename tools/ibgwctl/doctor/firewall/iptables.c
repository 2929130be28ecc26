// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Converts iptables-save's output to nft's JSON, so that one evaluator serves both.
 *
 * netfilter's own tools cannot do this. nft does not see legacy tables, and of iptables-nft's
 * extensions it shows only the names. iptables-restore-translate prints text, which nft turns into
 * JSON only by loading it. Its version 1.8.9 also loses the negation of `! --dport`, and makes
 * comments of the rules that it cannot translate.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "firewall.h"

/* In a field, "ip" stands for the table's family. */
static const struct {
	const char *option, *kind, *header, *key;
} conditions[] = {
	{ "-s", "payload", "ip", "saddr" },
	{ "-d", "payload", "ip", "daddr" },
	{ "--src-range", "payload", "ip", "saddr" },
	{ "--dst-range", "payload", "ip", "daddr" },
	{ "--dport", "payload", "th", "dport" },
	{ "--dports", "payload", "th", "dport" },
	{ "-i", "meta", NULL, "iifname" },
	{ "-o", "meta", NULL, "oifname" },
	{ "-p", "meta", NULL, "l4proto" },
	{ "--ctstate", "ct", NULL, "state" },
	{ "--state", "ct", NULL, "state" },
	{}
};

/* Any other target is one of the table's chains, or lets the packet go on. */
static const char *const targets[][2] = {
	{ "ACCEPT", "accept" },
	{ "DROP", "drop" },
	{ "REJECT", "reject" },
	{ "RETURN", "return" },
	{ "NFQUEUE", "queue" },
	{ "NOTRACK", "notrack" },
	{ "SNAT", "snat" },
	{ "DNAT", "dnat" },
	{ "MASQUERADE", "masquerade" },
	{ "NETMAP", "snat" },
	{ "REDIRECT", "redirect" },
	{}
};

/* These only load the options that follow them. */
static const char *const plain_modules[] = {
	"udp", "tcp", "multiport", "conntrack", "state", "comment", "iprange", NULL
};

static struct json_object *wrapped(const char *key, struct json_object *value)
{
	struct json_object *object = json_object_new_object();

	json_object_object_add(object, key, value);
	return object;
}

/* Empty at the end of the line. */
static char *next_word(char **line)
{
	char *word = *line + strspn(*line, " "), *end = word;
	bool quoted = false;

	for (; *end && (quoted || *end != ' '); end++) {
		quoted ^= *end == '"';
		end += quoted && *end == '\\' && end[1];
	}
	*line = end + (*end != '\0');
	*end = '\0';
	return word;
}

static char *lower_case(char *text)
{
	for (char *each = text; *each; each++)
		*each = (char)tolower((unsigned char)*each);
	return text;
}

static struct json_object *scalar(const char *text)
{
	return text[strspn(text, "0123456789")] ? json_object_new_string(text) :
						  json_object_new_int64(strtol(text, NULL, 10));
}

/* Like `1:9,4791`. */
static struct json_object *list_of(char *text, const char *dash)
{
	struct json_object *items = json_object_new_array(), *range;

	while (text) {
		char *high = strsep(&text, ","), *low = strsep(&high, dash);

		if (!high) {
			json_object_array_add(items, scalar(low));
			continue;
		}
		range = json_object_new_array();
		json_object_array_add(range, scalar(low));
		json_object_array_add(range, scalar(high));
		json_object_array_add(items, wrapped("range", range));
	}
	return items;
}

static struct json_object *value_of(const char *key, char *text)
{
	size_t len = strlen(text);

	if (!strstr(key, "ifname"))
		return list_of(lower_case(text), same_text(key, "dport") ? ":" : "-");
	if (len && text[len - 1] == '+')
		text[len - 1] = '*';
	return json_object_new_string(text);
}

/* An option that is not known gives a match on nothing, whose result is unknown. */
static struct json_object *condition(struct json_object *table, const char *option, bool negated,
				     char **line)
{
	struct json_object *match = json_object_new_object(), *field;
	const char *header;
	size_t i = 0;

	while (conditions[i].option && !same_text(option, conditions[i].option))
		i++;
	if (!conditions[i].option)
		return wrapped("match", match);
	header = conditions[i].header;
	field = json_object_new_object();
	set_text(field, header ? "field" : "key", conditions[i].key);
	set_text(field, "protocol", same_text(header, "ip") ? text_at(table, "family") : header);
	set_text(match, "op", negated ? "!=" : "==");
	json_object_object_add(match, "left", wrapped(conditions[i].kind, field));
	json_object_object_add(match, "right", value_of(conditions[i].key, next_word(line)));
	return wrapped("match", match);
}

static struct json_object *verdict(const char *option, char **line)
{
	const char *target = next_word(line);

	if (same_text(target, "CT") && strstr(*line, "--notrack"))
		target = "NOTRACK";
	for (size_t i = 0; targets[i][0]; i++)
		if (same_text(target, targets[i][0]))
			return wrapped(targets[i][1], NULL);
	return wrapped(same_text(option, "-g") ? "goto" : "jump",
		       wrapped("target", json_object_new_string(target)));
}

static bool is_plain(const char *module)
{
	for (const char *const *each = plain_modules; *each; each++)
		if (same_text(module, *each))
			return true;
	return false;
}

static void read_rule(struct json_object *table, char *line)
{
	struct json_object *chain = value_at(value_at(table, "chains"), next_word(&line));
	struct json_object *steps, *rule;
	bool negated = false;

	if (!chain)
		return;
	steps = json_object_new_array();
	rule = wrapped("expr", steps);
	set_number(rule, "handle", json_object_array_length(value_at(chain, "rules")) + 1);
	json_object_array_add(value_at(chain, "rules"), rule);
	for (const char *word; *(word = next_word(&line)); negated = same_text(word, "!")) {
		if (same_text(word, "-j") || same_text(word, "-g")) {
			json_object_array_add(steps, verdict(word, &line));
			return;
		}
		if (same_text(word, "--comment"))
			next_word(&line);
		else if (same_text(word, "-m") ? !is_plain(next_word(&line)) : *word == '-')
			json_object_array_add(steps, condition(table, word, negated, &line));
	}
}

/* Only a built-in chain has a policy, and it is named after its hook. */
static void read_chain(struct json_object *table, char *line)
{
	struct json_object *chain = wrapped("rules", json_object_new_array());
	char *name = next_word(&line), *policy = next_word(&line);

	json_object_object_add(value_at(table, "chains"), name, chain);
	set_text(chain, "name", name);
	if (same_text(policy, "-"))
		return;
	set_text(chain, "policy", lower_case(policy));
	set_text(chain, "hook", lower_case(name));
}

void iptables_read(struct json_object *tables, const char *program, char *saved)
{
	struct json_object *table = NULL;

	while (saved) {
		char *line = strsep(&saved, "\n");

		if (*line == '*') {
			table = wrapped("chains", json_object_new_object());
			set_text(table, "name", line + 1);
			set_text(table, "family", strchr(program, '6') ? "ip6" : "ip");
			set_text(table, "program", program);
			json_object_array_add(tables, table);
		} else if (table && *line == ':') {
			read_chain(table, line + 1);
		} else if (table && same_text(next_word(&line), "-A")) {
			read_rule(table, line);
		}
	}
}
