// SPDX-License-Identifier: GPL-2.0-or-later
/* Finding gateways, and reading their listings from the kernel. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "module/version.h"
#include "snapshot.h"

/* NULL past the end, and for a listing that is absent. */
struct json_object *row_at(struct json_object *rows, size_t at)
{
	return rows ? json_object_array_get_idx(rows, at) : NULL;
}

struct json_object *member(struct json_object *row, const char *key)
{
	return json_object_object_get(row, key);
}

/* A number that changes when the module is reloaded, or 0 while it is not loaded. */
uint64_t module_instance(void)
{
	struct stat status;

	return stat("/sys/module/ibgw", &status) ? 0 : status.st_ino;
}

/* Once for each time that it is loaded. Only the main thread calls it. */
void notice_other_module(void)
{
	uint64_t instance = module_instance();
	struct ibgw_module_version module;
	static uint64_t examined;

	if (instance == examined)
		return;
	module = ibgw_module_version();
	if (!*module.text || instance != module_instance())
		return;
	examined = instance;
	if (*module.warning)
		log_info("%s", module.warning);
}

/* Asking the kernel would load it, and so the next scrape would undo an rmmod. */
int require_module(struct ibgw_client *client)
{
	if (module_instance())
		return 0;
	return ibgw_fail(client, EPROTONOSUPPORT, "the ibgw module is not loaded");
}

/* By index, since a name that is not UTF-8 does not survive in JSON. */
static struct json_object *list_gateways(struct ibgw_client *client)
{
	static const struct field fields[] = {
		{ "name", IBGW_A_NAME, FIELD_TEXT },
		{ "index", IBGW_A_IFINDEX, FIELD_NUMBER },
		{}
	};

	if (require_module(client))
		return NULL;
	return ibgw_fetch(client, ibgw_request(), IBGW_CMD_GATEWAY_GET, NLM_F_DUMP, fields);
}

static bool real_name(struct json_object *gateway, char name[IF_NAMESIZE])
{
	return if_indextoname(json_object_get_int(member(gateway, "index")), name);
}

/* @wanted is a gateway's name, or else what JSON shows for it. */
int find_gateway(struct ibgw_client *client, const char *wanted, char name[IF_NAMESIZE])
{
	struct json_object *gateways = list_gateways(client), *gateway;
	char candidate[IF_NAMESIZE];

	if (!gateways)
		return -client->code;
	name[0] = '\0';
	for_each_row(gateway, gateways) {
		const char *shown = json_object_get_string(member(gateway, "name"));

		if (real_name(gateway, candidate) &&
		    (!strcmp(wanted, candidate) || (!name[0] && shown && !strcmp(wanted, shown))))
			memcpy(name, candidate, IF_NAMESIZE);
	}
	json_object_put(gateways);
	return name[0] ? 0 : ibgw_fail(client, ENODEV, "there is no gateway `%s`", wanted);
}

static int most_bytes_first(const void *a, const void *b)
{
	uint64_t first = json_object_get_uint64(member(*(struct json_object *const *)a, "bytes"));
	uint64_t second = json_object_get_uint64(member(*(struct json_object *const *)b, "bytes"));

	return (first < second) - (first > second);
}

/* What is kept of a long list while it is read. */
struct digest {
	struct json_object *kept;
	size_t most;
};

static void keep_largest(struct digest *flows)
{
	size_t len = json_object_array_length(flows->kept);

	json_object_array_sort(flows->kept, most_bytes_first);
	if (len > flows->most)
		json_object_array_del_idx(flows->kept, flows->most, len - flows->most);
}

static void take_flow(struct json_object *row, void *context)
{
	struct digest *flows = context;

	ibgw_collect_row(row, flows->kept);
	if (json_object_array_length(flows->kept) == 2 * flows->most)
		keep_largest(flows);
}

static void count_peer(struct json_object *row, void *context)
{
	const char *state = json_object_get_string(member(row, "state"));
	struct digest *counts = context;

	if (!row) {
		json_object_put(counts->kept);
		counts->kept = must(json_object_new_object());
	} else if (state) {
		int64_t count = json_object_get_int64(member(counts->kept, state));

		json_object_object_add(counts->kept, state, json_object_new_int64(count + 1));
	}
	json_object_put(row);
}

static struct json_object *largest_flows(struct ibgw_client *client, const char *name, size_t most)
{
	struct digest flows = { must(json_object_new_array()), most };

	if (ibgw_list_each(client, "flow", name, take_flow, &flows)) {
		json_object_put(flows.kept);
		return NULL;
	}
	keep_largest(&flows);
	return flows.kept;
}

static struct json_object *peer_counts(struct ibgw_client *client, const char *name)
{
	struct digest counts = { must(json_object_new_object()) };

	if (!ibgw_list_each(client, "peer", name, count_peer, &counts))
		return counts.kept;
	json_object_put(counts.kept);
	return NULL;
}

/* A list that changes during every dump is left out, so that it does not hide the others. */
static int add_listing(struct ibgw_client *client, struct json_object *gateway, const char *listing,
		       struct json_object *rows)
{
	if (!rows)
		return client->code == EAGAIN ? 0 : -client->code;
	json_object_object_add(gateway, listing, rows);
	return 0;
}

static int add_listings(struct ibgw_client *client, struct json_object *gateway, const char *name,
			const char *const *listings, uint32_t flows)
{
	int err = 0;

	for (; *listings && !err; listings++)
		err = add_listing(client, gateway, *listings,
				  strcmp(*listings, PEER_COUNTS) ?
					  ibgw_list(client, *listings, name) :
					  peer_counts(client, name));
	if (flows && !err)
		err = add_listing(client, gateway, "flow", largest_flows(client, name, flows));
	return err;
}

/*
 * An object for each gateway, or for @wanted alone, with its "name", its "index", an array under
 * the name of each of @listings, and under "flow" so many of its largest @flows.
 */
struct json_object *snapshot(struct ibgw_client *client, const char *wanted,
			     const char *const *listings, uint32_t flows)
{
	char only[IF_NAMESIZE], name[IF_NAMESIZE];
	struct json_object *gateways, *gateway, *found;

	if (wanted && find_gateway(client, wanted, only))
		return NULL;
	gateways = list_gateways(client);
	if (!gateways)
		return NULL;
	found = must(json_object_new_array());
	for_each_row(gateway, gateways) {
		if (!real_name(gateway, name) || (wanted && strcmp(name, only) != 0))
			continue;
		if (!add_listings(client, gateway, name, listings, flows)) {
			json_object_array_add(found, json_object_get(gateway));
		} else if (client->code != ENODEV) {	/* unless it went meanwhile */
			json_object_put(found);
			found = NULL;
			break;
		}
	}
	json_object_put(gateways);
	return found;
}

static const struct field *field_of(const char *listing, const char *key)
{
	for (const struct field *field = ibgw_listing(listing)->fields; field->key; field++)
		if (!strcmp(field->key, key))
			return field;
	return NULL;
}

const char *const *states_of(const char *listing, const char *key)
{
	return field_of(listing, key)->states;
}

/* Whether a row's @key is one of those that the kernel names. */
bool is_counter(const char *listing, const char *key)
{
	return !field_of(listing, key);
}

/* The kernel lists these with its counters, but they are the largest value seen, in bytes. */
bool is_peak(const char *counter)
{
	return !strncmp(counter, "peak_", strlen("peak_"));
}
