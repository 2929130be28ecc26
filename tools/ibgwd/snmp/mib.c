// SPDX-License-Identifier: GPL-2.0-or-later
/* The tables of IBGW-MIB.txt. A table's and a column's number are its place here: only append. */
#include "mib.h"
#include "snapshot.h"

#include <stdlib.h>
#include <string.h>

#define MAX_INDEX_TEXT	64
#define MAX_KEYS	2
#define MAX_COLUMNS	12
#define OBJECTS		1
#define READABLE	1
#define FIRST_TABLE	2
#define ENTRY		1
#define TRUTH_TRUE	1
#define TRUTH_FALSE	2

struct name {
	oid parts[MAX_OID_LEN];
	size_t len;
};

struct column {
	const char *key;
	uint8_t type;		/* an INTEGER is a state, counted from 1 */
	const char *listing;	/* for a gateway's one row in another than the table's */
};

/* Each is indexed by the gateway's ifIndex, and then by @keys. */
struct table {
	const char *listing;
	const char *keys[MAX_KEYS + 1];
	void (*add)(struct mib_view *view, const struct table *table, const struct name *index,
		    struct json_object *gateway, struct json_object *row);
	struct column columns[MAX_COLUMNS + 1];
};

static const struct name root = { { MIB_ROOT, OBJECTS }, COUNT_OF(((oid[]){ MIB_ROOT, OBJECTS })) };

static unsigned int table_number(const struct table *table);

static void append_text(struct name *name, const char *text)
{
	size_t len = strnlen(text, MAX_INDEX_TEXT);

	name->parts[name->len++] = len;
	for (size_t i = 0; i < len; i++)
		name->parts[name->len++] = (unsigned char)text[i];
}

static struct mib_variable *add_variable(struct mib_view *view, const struct name *name,
					 uint8_t type, uint64_t number)
{
	struct mib_variable *variable;

	if (view->count == view->room) {
		view->room = 2 * view->room + 256;
		view->variables = must(reallocarray(view->variables, view->room,
						    sizeof(*variable)));
	}
	variable = &view->variables[view->count++];
	*variable = (struct mib_variable){ must(snmp_duplicate_objid(name->parts, name->len)),
					   name->len, type, number };
	return variable;
}

static struct mib_variable *add_cell(struct mib_view *view, const struct table *table,
				     unsigned int column, const struct name *index, uint8_t type,
				     uint64_t number)
{
	struct name name = root;

	name.parts[name.len++] = table_number(table);
	name.parts[name.len++] = ENTRY;
	name.parts[name.len++] = column;
	memcpy(name.parts + name.len, index->parts, index->len * sizeof(oid));
	name.len += index->len;
	return add_variable(view, &name, type, number);
}

static uint64_t state_number(const char *listing, const char *key, const char *state)
{
	const char *const *states = states_of(listing, key);

	for (size_t i = 0; state && states[i]; i++)
		if (!strcmp(state, states[i]))
			return i + 1;
	return 0;
}

/* The first column, or the first two, are an index and cannot be read. */
static void add_columns(struct mib_view *view, const struct table *table, const struct name *index,
			struct json_object *gateway, struct json_object *row)
{
	unsigned int number = table->keys[1] ? 3 : 2;

	for (const struct column *column = table->columns; column->key; column++) {
		struct json_object *source =
			column->listing ? row_at(member(gateway, column->listing), 0) : row;
		struct json_object *value = member(source, column->key);
		const char *text = json_object_get_string(value);
		struct mib_variable *cell = add_cell(view, table, number++, index, column->type,
						     json_object_get_uint64(value));

		if (column->type == ASN_OCTET_STR)
			cell->text = printable(text ?: "");
		else if (column->type == ASN_INTEGER)
			cell->number = state_number(table->listing, column->key, text);
	}
}

/* A row for each, indexed by its name too. A peak is no counter. */
static void add_counters(struct mib_view *view, const struct table *table, const struct name *index,
			 struct json_object *gateway, struct json_object *row)
{
	struct json_object_iter entry;

	json_object_object_foreachC(row, entry) {
		struct name longer = *index;

		if (!is_counter(table->listing, entry.key) || is_peak(entry.key))
			continue;
		append_text(&longer, entry.key);
		add_cell(view, table, 2, &longer, ASN_COUNTER64, json_object_get_uint64(entry.val));
	}
}

static void add_drops(struct mib_view *view, const struct table *table, const struct name *index,
		      struct json_object *gateway, struct json_object *row)
{
	add_counters(view, table, index, gateway, member(row, "drops"));
}

static void add_buckets(struct mib_view *view, const struct table *table, const struct name *index,
			struct json_object *gateway, struct json_object *row)
{
	struct json_object *bucket;

	for_each_row(bucket, member(row, "buckets")) {
		struct json_object *bound = row_at(member(row, "bounds_ns"), bucket_number);
		struct name longer = *index;

		longer.parts[longer.len++] = bucket_number + 1;
		add_cell(view, table, 3, &longer, ASN_GAUGE,
			 bound ? json_object_get_uint64(bound) : UINT32_MAX);
		add_cell(view, table, 4, &longer, ASN_COUNTER64, json_object_get_uint64(bucket));
	}
}

static const struct table tables[] = {
	{ "gateway", {}, add_columns, {
		{ "name", ASN_OCTET_STR }, { "guid", ASN_OCTET_STR }, { "lid", ASN_GAUGE },
		{ "sm_lid", ASN_GAUGE }, { "peers", ASN_GAUGE }, { "hosts", ASN_GAUGE },
		{ "flows", ASN_GAUGE, "telemetry" },
		{ "to_roce_packets", ASN_COUNTER64, "stats" },
		{ "to_roce_bytes", ASN_COUNTER64, "stats" },
		{ "to_ib_packets", ASN_COUNTER64, "stats" },
		{ "to_ib_bytes", ASN_COUNTER64, "stats" } } },
	{ "stats", {}, add_counters },
	{ "stats", {}, add_drops },
	{ "port", { "port" }, add_columns, {
		{ "carrier", ASN_OCTET_STR }, { "state", ASN_INTEGER },
		{ "speed", ASN_INTEGER } } },
	{ "port-stats", { "port" }, add_counters },
	{ "priority", { "priority" }, add_columns, {
		{ "to_ib", ASN_GAUGE }, { "to_eth", ASN_GAUGE } } },
	{ "priority-stats", { "priority" }, add_counters },
	{ "peer", { "vlan", "address" }, add_columns, {
		{ "guid", ASN_OCTET_STR }, { "lid", ASN_GAUGE }, { "state", ASN_INTEGER } } },
	{ "latency", { "direction" }, add_buckets },
};

static unsigned int table_number(const struct table *table)
{
	return FIRST_TABLE + (table - tables);
}

static void add_row(struct mib_view *view, const struct table *table, struct json_object *gateway,
		    struct json_object *row)
{
	struct name index = { { json_object_get_uint64(member(gateway, "index")) }, 1 };

	for (const char *const *key = table->keys; *key; key++) {
		struct json_object *value = member(row, *key);
		const char *text = json_object_get_string(value);

		if (states_of(table->listing, *key))
			index.parts[index.len++] = state_number(table->listing, *key, text);
		else if (json_object_is_type(value, json_type_string))
			append_text(&index, text);
		else
			index.parts[index.len++] = json_object_get_uint64(value);
	}
	table->add(view, table, &index, gateway, row);
}

static int by_name(const void *a, const void *b)
{
	const struct mib_variable *first = a, *second = b;

	return snmp_oid_compare(first->name, first->name_len, second->name, second->name_len);
}

/* @view is empty. */
void mib_read(struct mib_view *view)
{
	static const char *const listings[] = {
		"gateway", "telemetry", "stats", "port", "port-stats", "priority", "priority-stats",
		"peer", "latency", NULL
	};
	struct ibgw_client client = {};
	struct json_object *gateways = snapshot(&client, NULL, listings, 0), *gateway, *row;
	struct name readable = root;

	ibgw_close(&client);
	readable.parts[readable.len++] = READABLE;
	readable.parts[readable.len++] = 0;
	add_variable(view, &readable, ASN_INTEGER, gateways ? TRUTH_TRUE : TRUTH_FALSE);
	for_each_row(gateway, gateways)
		for (size_t i = 0; i < COUNT_OF(tables); i++)
			for_each_row(row, member(gateway, tables[i].listing))
				add_row(view, &tables[i], gateway, row);
	json_object_put(gateways);
	qsort(view->variables, view->count, sizeof(*view->variables), by_name);
}

void mib_free(struct mib_view *view)
{
	for (size_t i = 0; i < view->count; i++) {
		free(view->variables[i].name);
		free(view->variables[i].text);
	}
	free(view->variables);
	*view = (struct mib_view){};
}
