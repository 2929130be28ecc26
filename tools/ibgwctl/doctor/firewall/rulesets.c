// SPDX-License-Identifier: GPL-2.0-or-later
/* Gathering the tables of nftables, and of iptables in both its kinds. */
#include <ctype.h>
#include <unistd.h>

#include "firewall.h"

#define MAX_JSON_DEPTH 64

static struct json_object *table_named(struct json_object *tables, const char *family,
				       const char *name)
{
	for_each_item(table, tables)
		if (text_is(table, "family", family) && text_is(table, "name", name))
			return table;
	return NULL;
}

static void put_in(struct json_object *table, const char *list, struct json_object *member)
{
	if (table)
		json_object_object_add(value_at(table, list), text_at(member, "name"), member);
}

/* nft lists everything side by side, each after what it belongs to. */
static void sort_in(struct json_object *tables, const char *kind, struct json_object *item)
{
	struct json_object *table =
		table_named(tables, text_at(item, "family"), text_at(item, "table"));
	struct json_object *chain = value_at(value_at(table, "chains"), text_at(item, "chain"));

	if (same_text(kind, "table")) {
		json_object_object_add(item, "chains", json_object_new_object());
		json_object_object_add(item, "sets", json_object_new_object());
		json_object_array_add(tables, item);
	} else if (same_text(kind, "chain")) {
		json_object_object_add(item, "rules", json_object_new_array());
		put_in(table, "chains", item);
	} else if (same_text(kind, "set") || same_text(kind, "map")) {
		put_in(table, "sets", item);
	} else if (same_text(kind, "rule") && chain) {
		json_object_array_add(value_at(chain, "rules"), item);
	}
}

static void note_unread(const char *why)
{
	NOTE("not_checked", "firewall",
	     strfmt("Its rules could not be read: %s.", geteuid() ? "that needs root" : why));
}

static struct json_object *read_nftables(void)
{
	struct program_result result = program_run("nft", "-j", "list", "ruleset");
	struct json_object *tables = json_object_new_array(), *listed;
	struct json_tokener *parser = json_tokener_new_ex(MAX_JSON_DEPTH);
	struct json_object_iter entry;

	listed = result.ok && parser ? json_tokener_parse_ex(parser, result.output, -1) : NULL;
	if (!listed)
		note_unread(result.ok ? "nft printed no JSON" : result.error);
	for_each_item(item, value_at(listed, "nftables"))
		if (json_object_is_type(item, json_type_object))
			json_object_object_foreachC(item, entry)
				if (json_object_is_type(entry.val, json_type_object))
					sort_in(tables, entry.key, entry.val);
	return listed ? tables : NULL;
}

static void read_iptables(struct json_object *tables, const char *program, bool wanted)
{
	struct program_result result = program_run(strfmt("%s-save", program));

	if (result.ok)
		iptables_read(tables, program, result.output);
	else if (wanted)
		note_unread(result.error);
}

/* iptables names its chains in capitals. */
static bool has_iptables_table(struct json_object *tables, const char *family)
{
	struct json_object_iter chain;

	for_each_item(table, tables)
		json_object_object_foreachC(value_at(table, "chains"), chain)
			if (text_is(table, "family", family) && isupper((unsigned char)*chain.key))
				return true;
	return false;
}

/* A table that iptables-nft made is read through it, since nft cannot show all of its matches. */
static void read_modern(struct json_object *tables)
{
	struct json_object *native = read_nftables();

	if (!native || has_iptables_table(native, "ip"))
		read_iptables(tables, "iptables-nft", false);
	if (!native || has_iptables_table(native, "ip6"))
		read_iptables(tables, "ip6tables-nft", false);
	for_each_item(table, native)
		if (!table_named(tables, text_at(table, "family"), text_at(table, "name")))
			json_object_array_add(tables, table);
}

static bool has_legacy_tables(const char *list)
{
	return !access(list, F_OK) && (access(list, R_OK) || *first_line_of(list));
}

struct json_object *firewall_tables(void)
{
	static struct json_object *tables;

	if (tables)
		return tables;
	tables = json_object_new_array();
	if (module_present("nf_tables"))
		read_modern(tables);
	if (has_legacy_tables("/proc/net/ip_tables_names"))
		read_iptables(tables, "iptables-legacy", true);
	if (has_legacy_tables("/proc/net/ip6_tables_names"))
		read_iptables(tables, "ip6tables-legacy", true);
	return tables;
}
