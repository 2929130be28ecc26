// SPDX-License-Identifier: GPL-2.0-or-later
/* The map between partitions and VLANs, and the lines that OpenSM needs for it. */
#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cmd.h"
#include "steering/steering.h"

#define DEFAULT_PARTITION	0x7fff
/* The shortest IPv4 prefix whose every address is listed. */
#define SHORTEST_LISTED		20

/* Of a gateway, a peer or a prefix. */
static const struct field member_fields[] = {
	{ "id", IBGW_A_ID, FIELD_NUMBER },
	{ "vlan", IBGW_A_VLAN, FIELD_NUMBER },
	{ "guid", IBGW_A_GUID, FIELD_GUID },
	{ "address", IBGW_A_ADDRESS, FIELD_ADDRESS },
	{ "length", IBGW_A_PREFIX_LEN, FIELD_NUMBER },
	{}
};

static bool put_pkey(struct nl_msg *request, bool *seen)
{
	uint16_t pkey;

	if (!take_option("pkey", seen))
		return false;
	pkey = take_number("pkey", UINT16_MAX);
	request_put(request, IBGW_A_PKEY, &pkey, sizeof(pkey));
	return true;
}

static void change_partition(uint8_t command)
{
	const char *gateway = take_gateway();
	struct nl_msg *request = request_new();
	bool pkey = false, vlan = false;
	int err;

	request_put_u32(request, IBGW_A_IFINDEX, interface_index(gateway));
	while (put_pkey(request, &pkey) || put_vlan(request, &vlan))
		continue;
	arguments_end();
	if (command == IBGW_CMD_PARTITION_NEW ? !pkey || !vlan : !pkey && !vlan)
		fail_usage("the %s is missing", pkey ? "vlan" : "pkey");
	request_send(request, command, 0, NULL, NULL);
	err = ibgw_steer(&client, gateway);
	if (err && err != -ENOENT)
		fail("the partition is %s, but: %s",
		     command == IBGW_CMD_PARTITION_NEW ? "added" : "removed", client.reason);
	print_done();
}

void partition_add(void)
{
	change_partition(IBGW_CMD_PARTITION_NEW);
}

void partition_del(void)
{
	change_partition(IBGW_CMD_PARTITION_DEL);
}

void partition_show(void)
{
	list("partition");
}

static uint64_t number_at(struct json_object *row, const char *key)
{
	return row_text(row, key) ? strtoull(row_text(row, key), NULL, 0) : 0;
}

/* Without @address, the gateway port. @lines are keyed by GUID, so none comes twice. */
static void add_line(struct json_object *lines, struct json_object *partition, uint64_t guid,
		     const char *address, const char *membership)
{
	struct json_object *line = json_object_new_object();
	char text[sizeof("0x") + 2 * sizeof(guid)];

	snprintf(text, sizeof(text), "0x%016" PRIx64, guid);
	json_object_object_add(line, "pkey", json_object_new_string(row_text(partition, "pkey")));
	json_object_object_add(line, "vlan", json_object_new_uint64(number_at(partition, "vlan")));
	json_object_object_add(line, "guid", json_object_new_string(text));
	json_object_object_add(line, "membership", json_object_new_string(membership));
	json_object_object_add(line, "address", address ? json_object_new_string(address) : NULL);
	json_object_object_add(lines, text, line);
}

static void add_members(struct json_object *lines, struct json_object *partition,
			struct json_object *row, const char *membership)
{
	uint64_t length = row_text(row, "length") ? number_at(row, "length") : UINT64_MAX;
	char text[INET_ADDRSTRLEN];
	struct in_addr address;

	if (number_at(row, "vlan") != number_at(partition, "vlan"))
		return;
	if (length == UINT64_MAX) {
		add_line(lines, partition, number_at(row, "guid"), row_text(row, "address"),
			 membership);
	} else if (length < SHORTEST_LISTED ||
		   !inet_pton(AF_INET, row_text(row, "address"), &address)) {
		fprintf(stderr, "ibgwctl: of %s/%" PRIu64 ", only the present peers are listed\n",
			row_text(row, "address"), length);
	} else {
		for (uint64_t i = 0; i < 1ULL << (32 - length); i++) {
			add_line(lines, partition, number_at(row, "guid") + i,
				 inet_ntop(AF_INET, &address, text, sizeof(text)), membership);
			address.s_addr = htonl(ntohl(address.s_addr) + 1);
		}
	}
}

/* OpenSM adds up the definitions of one P_Key. */
static void print_definition(struct json_object *line)
{
	const char *address = row_text(line, "address");

	if (number_at(line, "pkey") == DEFAULT_PARTITION)
		fputs("Default", stdout);
	else
		printf("vlan%" PRIu64, number_at(line, "vlan"));
	printf("=%s%s : %s=%s;  # %s\n", row_text(line, "pkey"), address ? "" : ", ipoib",
	       row_text(line, "guid"), row_text(line, "membership"), address ?: "the gateway port");
}

static void put_lines(struct json_object *all, struct json_object *partition,
		      struct json_object *members, const char *membership)
{
	struct json_object *lines = json_object_new_object();

	add_line(lines, partition, number_at(partition, "guid"), NULL, "full");
	for (size_t i = 0; i < json_object_array_length(members); i++)
		add_members(lines, partition, json_object_array_get_idx(members, i), membership);
	json_object_object_foreach(lines, guid, line) {
		(void)guid;
		if (json_wanted)
			json_object_array_add(all, json_object_get(line));
		else
			print_definition(line);
	}
	json_object_put(lines);
}

static struct json_object *dump(struct nl_msg *request, uint8_t command, const struct field *wanted)
{
	return fetch_rows(request_copy(request), command, NLM_F_DUMP, wanted);
}

void partition_conf(void)
{
	const struct field *fields = ibgw_listing("partition")->fields;
	struct nl_msg *request = request_on_gateway();
	const char *membership = take_keyword("limited") ? "limited" : "full";
	struct json_object *partitions = dump(request, IBGW_CMD_PARTITION_GET, fields);
	struct json_object *members = dump(request, IBGW_CMD_PEER_GET, member_fields);
	struct json_object *prefixes = dump(request, IBGW_CMD_PREFIX_GET, member_fields);
	struct json_object *gateway = fetch_rows(request, IBGW_CMD_GATEWAY_GET, 0, member_fields);
	struct json_object *all = json_object_new_array();

	if (!number_at(json_object_array_get_idx(gateway, 0), "id"))
		fputs("ibgwctl: without an id, the gateway port gets a new GUID each time that the "
		      "gateway is added\n", stderr);
	for (size_t i = 0; i < json_object_array_length(prefixes); i++)
		json_object_array_add(members,
				      json_object_get(json_object_array_get_idx(prefixes, i)));
	for (size_t i = 0; i < json_object_array_length(partitions); i++)
		put_lines(all, json_object_array_get_idx(partitions, i), members, membership);

	print_rows(all, fields);
	json_object_put(gateway);
	json_object_put(partitions);
	json_object_put(members);
	json_object_put(prefixes);
}
