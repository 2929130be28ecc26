// SPDX-License-Identifier: GPL-2.0-or-later
/* From a document to items. */
#include <errno.h>

#include "file.h"

#define MAX_NAMES (MAX_KEYS + KINDS)
#define HOW_TO_EMPTY "to remove everything, write `version: 2` and `gateways: []`"

struct parser {
	struct config *config;
	struct document document;
	unsigned int version;
};

/* The keys that a mapping may have, and what it has for each. */
struct mapping {
	const char *names[MAX_NAMES + 1];
	const struct node *keys[MAX_NAMES], *values[MAX_NAMES];
	size_t count;
};

#define fault_at(parser, node, ...) config_fault((parser)->config, (node)->line, __VA_ARGS__)
#define for_each_member(each, parent) \
	for (const struct node *(each) = (parent) + 1; (each) < after(parent); (each) = after(each))
/* The value of a key is after() it. */
#define for_each_pair(key, parent) \
	for (const struct node *(key) = (parent) + 1; (key) < after(parent); \
	     (key) = after(after(key)))

static bool is_scalar(const struct node *node)
{
	return node->type == NODE_TEXT || node->type == NODE_BYTES;
}

/* Past @node and all that it holds. */
static const struct node *after(const struct node *node)
{
	return node + 1 + (is_scalar(node) ? 0 : node->descendants);
}

/* NULL for a list, a mapping, or text that holds a zero byte. */
static const char *text_of(const struct parser *parser, const struct node *node)
{
	return node->type == NODE_TEXT ? parser->document.texts + node->offset : NULL;
}

static bool is_absent(const struct parser *parser, const struct node *node)
{
	static const char *const nulls[] = { "", "~", "null", NULL };

	return !node || (node->type == NODE_TEXT && node->plain &&
			 config_match(text_of(parser, node), nulls) >= 0);
}

static void allow_sections(struct mapping *mapping, bool top)
{
	for (enum kind_id kind = 0; kind < KINDS; kind++)
		if (config_kinds[kind].top == top)
			mapping->names[mapping->count++] = config_kinds[kind].section;
}

static struct mapping mapping_for(enum kind_id kind)
{
	struct mapping mapping = {};

	for_each_key(key, kind)
		if (!(key->flags & KEY_DERIVED))
			mapping.names[mapping.count++] = key->name;
	if (kind == KIND_GATEWAY)
		allow_sections(&mapping, false);
	return mapping;
}

static const struct node *value_for(const struct mapping *mapping, const char *name)
{
	int found = config_match(name, mapping->names);

	return found < 0 ? NULL : mapping->values[found];
}

/* The only section that takes @word as a key, or NULL. */
static const char *home_of(const char *word)
{
	const char *home = NULL;

	for (enum kind_id kind = 0; kind < KINDS; kind++) {
		struct mapping mapping = mapping_for(kind);

		if (config_match(word, mapping.names) < 0)
			continue;
		if (home)
			return NULL;
		home = config_kinds[kind].section;
	}
	return home;
}

static int refuse_key(struct parser *parser, const struct node *key, const char *where,
		      const struct mapping *mapping)
{
	const char *word = text_of(parser, key), *home = home_of(word);
	struct text advice = config_suggest(word, mapping->names);

	if (home && !strchr(advice.chars, '?'))
		snprintf(advice.chars, sizeof(advice.chars),
			 "it belongs under `%s`, so check the indentation", home);
	return fault_at(parser, key, "there is no key `%s` in %s; %s", config_name(word).chars,
			where, advice.chars);
}

static int read_mapping(struct parser *parser, const struct node *node, const char *where,
			struct mapping *mapping)
{
	if (node->type != NODE_MAPPING)
		return fault_at(parser, node, "expected keys and values in %s, like `%s: ...`",
				where, mapping->names[0]);
	for_each_pair(key, node) {
		const char *word = text_of(parser, key);
		int found = word ? config_match(word, mapping->names) : -1;

		if (!word)
			return fault_at(parser, key, "a key must be a word");
		if (found < 0)
			return refuse_key(parser, key, where, mapping);
		if (mapping->keys[found])
			return fault_at(parser, key, "`%s` is given twice, first on line %u",
					mapping->names[found], mapping->keys[found]->line);
		mapping->keys[found] = key;
		mapping->values[found] = after(key);
	}
	return 0;
}

static int read_scalar(struct parser *parser, const struct node *node, const struct key *key,
		       union value *value)
{
	if (!text_of(parser, node))
		return fault_at(parser, node, "`%s` takes a single value here", key->name);
	return config_read_value(parser->config, node->line, key, text_of(parser, node), value);
}

static size_t length_of(const struct node *list)
{
	size_t length = 0;

	for_each_member(member, list)
		length++;
	return length;
}

static int read_list(struct parser *parser, const struct node *node, const struct key *key,
		     union value *value)
{
	bool eight = key->flags & KEY_EIGHT, services = key->type == TYPE_SERVICES;
	struct ibgw_client *client = parser->config->client;
	size_t i = 0;

	if (node->type != NODE_LIST || (eight && length_of(node) != PRIORITIES))
		return fault_at(parser, node, "`%s` takes a list of %s", key->name,
				eight	 ? "eight values" :
				services ? "ports, like [4420/nvme, 7471, 32768-60999]" :
					   "priorities, like [3, 5] or []");
	if (services && length_of(node) > IBGW_MAX_SERVICES)
		return fault_at(parser, node, "`%s` takes at most %d", key->name,
				IBGW_MAX_SERVICES);
	memset(value, 0, sizeof(*value));
	for_each_member(member, node) {
		union value one = {};

		if (read_scalar(parser, member, key, &one))
			return -EINVAL;
		if (eight)
			value->eight[i++] = one.number;
		else if (!services)
			value->number |= 1U << one.number;
		else if (ibgw_services_add(client, &value->services, one.services.list))
			return fault_at(parser, member, "%s", client->reason);
	}
	return 0;
}

static union value default_for(const struct parser *parser, const struct item *item,
			       const struct key *key)
{
	if (parser->version == 1 && key->default_v1)
		return (union value){ .number = key->default_v1 };
	return config_default(item, key);
}

static int read_keys(struct parser *parser, const struct mapping *mapping, struct item *item)
{
	for_each_key(key, item->kind) {
		const struct node *node = value_for(mapping, key->name);
		union value value = default_for(parser, item, key);
		int err = 0;

		if (node && is_absent(parser, node) && !*text_of(parser, node))
			err = fault_at(parser, node, "`%s` has no value", key->name);
		else if (is_absent(parser, node) && key->flags & KEY_REQUIRED)
			err = config_fault(parser->config, item->line, "this %s has no `%s`",
					   config_kinds[item->kind].name, key->name);
		else if (!is_absent(parser, node))
			err = config_takes_list(key) ? read_list(parser, node, key, &value) :
						       read_scalar(parser, node, key, &value);
		if (err)
			return err;
		config_put(item, key, value);
	}
	return 0;
}

/* An item that needs only a name or an address may be written as just that. */
static bool take_short_form(const struct node *node, enum kind_id kind, struct mapping *mapping)
{
	for_each_key(key, kind) {
		if (is_scalar(node) &&
		    (key->type == TYPE_NAME || key->type == TYPE_ADDRESS ||
		     key->type == TYPE_PREFIX)) {
			mapping->values[config_match(key->name, mapping->names)] = node;
			return true;
		}
	}
	return false;
}

/* Leaves in @mapping what the item has, which for a gateway includes its sections. */
static int read_item(struct parser *parser, const struct node *node, struct item *item,
		     struct mapping *mapping)
{
	struct text where;
	int err = 0;

	snprintf(where.chars, sizeof(where.chars), "`%s`", config_kinds[item->kind].section);
	*mapping = mapping_for(item->kind);
	item->line = node->line;
	if (!take_short_form(node, item->kind, mapping))
		err = read_mapping(parser, node, where.chars, mapping);
	err = err ?: read_keys(parser, mapping, item);
	if (!err && item->kind == KIND_GATEWAY)
		memcpy(item->gateway, name_at(item, GATEWAY_NAME), sizeof(item->gateway));
	return err ?: config_add(parser->config, item);
}

static int check_list(struct parser *parser, const struct node *node, const struct kind *kind)
{
	size_t count = 0;

	if (node->type != NODE_LIST)
		return fault_at(parser, node, "`%s` takes a list, whose entries start with `- `",
				kind->section);
	for_each_member(member, node)
		if (++count > kind->most)
			return fault_at(parser, member, "`%s` takes at most %u entries",
					kind->section, kind->most);
	return 0;
}

static int add_absent_section(struct parser *parser, enum kind_id id, const char *gateway)
{
	struct config *config = parser->config;
	size_t at = config->count;
	int err = config_add_defaults(config, id, gateway);

	for (; at < config->count; at++)
		for_each_key(key, id)
			if (key->default_v1)
				config_put(config->items[at], key,
					   default_for(parser, config->items[at], key));
	return err;
}

static int read_section(struct parser *parser, const struct node *node, enum kind_id id,
			const char *gateway)
{
	const struct kind *kind = &config_kinds[id];
	struct item item = config_blank(id, gateway);
	struct mapping mapping;
	int err;

	if (is_absent(parser, node))
		return add_absent_section(parser, id, gateway);
	if (!kind->most)
		return read_item(parser, node, &item, &mapping);
	err = check_list(parser, node, kind);
	for_each_member(member, node)
		err = err ?: read_item(parser, member, &item, &mapping);
	return err || !kind->permanent ? err : config_add_defaults(parser->config, id, gateway);
}

static int read_sections(struct parser *parser, const struct mapping *mapping, const char *gateway)
{
	int err = 0;

	for (enum kind_id kind = KIND_GATEWAY + 1; kind < KINDS && !err; kind++)
		if (config_kinds[kind].top == !*gateway)
			err = read_section(parser, value_for(mapping, config_kinds[kind].section),
					   kind, gateway);
	return err;
}

static int read_gateways(struct parser *parser, const struct node *node)
{
	int err = check_list(parser, node, &config_kinds[KIND_GATEWAY]);

	for_each_member(member, node) {
		struct item item = config_blank(KIND_GATEWAY, "");
		struct mapping mapping;

		if (err)
			break;
		err = read_item(parser, member, &item, &mapping) ?:
		      read_sections(parser, &mapping, item.gateway);
	}
	return err;
}

/* Before any other key, since a later version may have keys that this one lacks. */
static int read_version(struct parser *parser, const struct node *root)
{
	static const struct key key = { "version", TYPE_NUMBER, .least = 1, .most = UINT32_MAX };
	static const char *const names[] = { "version", NULL };

	if (root->type != NODE_MAPPING)
		return 0;
	for_each_pair(word, root) {
		const struct node *node = after(word);
		const char *name = text_of(parser, word);
		union value version = {};

		if (!name || config_match(name, names) < 0)
			continue;
		if (read_scalar(parser, node, &key, &version))
			return -EINVAL;
		if (version.number > CONFIG_VERSION)
			return fault_at(parser, node,
					"the file is of version %u, and this ibgw reads only "
					"up to version %d; upgrade ibgw",
					(unsigned int)version.number, CONFIG_VERSION);
		parser->version = version.number;
	}
	return 0;
}

/* A file that is empty, or was cut short after its first lines, must not remove everything. */
static int read_root(struct parser *parser, const struct node *root)
{
	struct mapping mapping = { .names = { "version" }, .count = 1 };

	if (!root)
		return config_fault(parser->config, 1, "the file is empty; " HOW_TO_EMPTY);
	allow_sections(&mapping, true);
	if (read_version(parser, root) || read_mapping(parser, root, "the file", &mapping))
		return -EINVAL;
	if (!value_for(&mapping, "version"))
		return fault_at(parser, root, "`version: %d` is missing", CONFIG_VERSION);
	if (is_absent(parser, value_for(&mapping, "gateways")))
		return fault_at(
			parser, root,
			"the list of `gateways` is missing; for none, write `gateways: []`");
	return read_gateways(parser, value_for(&mapping, "gateways")) ?:
	       read_sections(parser, &mapping, "");
}

int config_parse(struct config *config, const char *text, size_t len)
{
	struct parser parser = { config };
	int err = config_load(config, text, len, &parser.document) ?:
		  read_root(&parser, parser.document.nodes);

	config_unload(&parser.document);
	return err ?: config_check(config);
}
