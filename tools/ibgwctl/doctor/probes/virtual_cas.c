// SPDX-License-Identifier: GPL-2.0-or-later
/* What the subnet shows of gateways: the nodes that ibgw makes, and the peers behind them. */
#include <endian.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "mads.h"

#define NODE_RECORD	0x11
#define PATH_RECORD	0x35
/* A path record's components: both LIDs, the number of paths and the P_Key. */
#define PATH_COMPONENTS	0x3030
#define PEER_PREFIX	"RoCE "
#define VLAN_PREFIX	" VLAN "

struct __attribute__((__packed__)) node_record {
	uint16_t lid, reserved;
	struct node_info info;
	char description[64];
};

struct path_record {
	uint8_t service_and_gids[40];
	uint16_t dlid, slid;
	uint8_t flow_and_class[5], paths;
	uint16_t pkey;
};

/* Documentation/guides/gateway.md has the layouts. A MAC address may begin like any of them. */
enum guid_kind guid_kind(uint64_t guid)
{
	static const enum guid_kind parts[] = { GUID_SWITCH, GUID_OWN_HCA, GUID_GATEWAY_PORT };
	uint8_t first = guid >> 56, last = guid;

	if ((guid >> 24 & 0xffff) == 0xfffe)
		return GUID_FROM_MAC;
	if (first == 0x02 || first == 0x06)
		return GUID_PEER;
	if ((first == 0x0a || first == 0x0e) && last < sizeof(parts) / sizeof(*parts))
		return parts[last];
	return GUID_OTHER;
}

/* Any node may describe itself as it likes, so nothing but an address and a number is kept. */
static bool read_peer(const struct node_record *record, struct virtual_ca *ca)
{
	char text[sizeof(record->description) + 1] = "", *vlan;

	memcpy(text, record->description, sizeof(record->description));
	vlan = strstr(text, VLAN_PREFIX);
	if (vlan) {
		ca->vlan = strtoul(vlan + strlen(VLAN_PREFIX), NULL, 10);
		*vlan = '\0';
	}
	ca->lid = ntohs(record->lid);
	return ca->lid && !strncmp(text, PEER_PREFIX, strlen(PEER_PREFIX)) && !strchr(text, '/') &&
	       ip_parse(text + strlen(PEER_PREFIX), &ca->address);
}

static void ask_sa(const struct hca_port *port, struct mad_query *query)
{
	struct mad_agent agent;

	if (!mad_agent_open(&agent, port, MAD_CLASS_SA))
		return;
	mads_exchange(&agent, query, 1, INFINITY);
	mad_agent_close(&agent);
}

static void share_with_port(uint64_t guid, const struct virtual_cas *subnet)
{
	for (struct hca_port *port = hca_ports; port; port = port->next)
		if (port->guid == guid)
			port->subnet = subnet;
}

/* By one question, for all ports of the subnet. It finds nothing if the SA cannot be asked. */
const struct virtual_cas *virtual_cas_load(const struct hca_port *port)
{
	struct mad_query query = { { .sa.header = { .method = MAD_GET_TABLE,
						    .attribute = htons(NODE_RECORD) } } };
	struct virtual_cas *found;
	size_t stride;

	if (port->subnet)
		return port->subnet;
	found = zeroed(1, sizeof(*found));
	ask_sa(port, &query);
	stride = query.reply ? ntohs(query.reply->sa.record_words) * sizeof(uint64_t) : 0;
	if (stride < sizeof(struct node_record))
		return found;
	found->peers = zeroed(query.reply_len / stride + 1, sizeof(*found->peers));
	for (size_t at = offsetof(union mad, sa.data);
	     at + sizeof(struct node_record) <= query.reply_len; at += stride) {
		const struct node_record *record = (const void *)((const char *)query.reply + at);
		enum guid_kind kind = guid_kind(be64toh(record->info.guid));
		struct virtual_ca ca = {};

		share_with_port(be64toh(record->info.port_guid), found);
		found->has_gateway |= kind == GUID_GATEWAY_PORT;
		if (kind == GUID_PEER && read_peer(record, &ca))
			found->peers[found->count++] = ca;
	}
	return found;
}

bool sa_has_path(const struct hca_port *port, unsigned int lid, unsigned int pkey)
{
	const struct path_record record = { .dlid = htons(lid),
					    .slid = htons(hca_number(port, "lid")),
					    .paths = 1, .pkey = htons(pkey) };
	struct mad_query query = { { .sa = { { .method = MAD_GET, .attribute = htons(PATH_RECORD) },
					     .components = htobe64(PATH_COMPONENTS) } } };

	memcpy(query.request.sa.data, &record, sizeof(record));
	ask_sa(port, &query);
	return query.reply;
}
