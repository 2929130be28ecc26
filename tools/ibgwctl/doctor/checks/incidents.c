// SPDX-License-Identifier: GPL-2.0-or-later
/* The failures that a gateway remembers: RoCEv1, and RDMA with an address that is no peer. */
#include <inttypes.h>

#include "checks.h"

/* One runs doctor soon after a failure. Anything older is a note. */
#define RECENT_MS		300000
/* In which the gateway either learns a peer, or gives up. */
#define LEARNING_SECONDS	5

/* What rdma-core's cma_roce_mode does, for every port that has a RoCEv2 GID. */
#define ROCEV2_FIX \
	"modprobe rdma_cm && c=/sys/kernel/config && " \
	"{ mountpoint -q $c || mount -t configfs none $c; } && (cd /sys/class/infiniband && " \
	"for p in */ports/*; do grep -qs 'RoCE v2' \"$p\"/gid_attrs/types/* || continue; " \
	"mkdir -p \"$c/rdma_cm/${p%%/*}\" && " \
	"echo 'RoCE v2' > \"$c/rdma_cm/$p/default_roce_mode\"; done)"

/* NULL if the module is too old to have them. */
struct json_object *incidents_of(const struct gateway *gateway)
{
	return ibgw_list(&client, "incident", gateway->name);
}

bool incident_is_recent(struct json_object *incident)
{
	return number_at(incident, "idle_ms") < RECENT_MS;
}

static const char *time_of(struct json_object *incident)
{
	return strfmt("%" PRIu64 " s ago", number_at(incident, "idle_ms") / 1000);
}

static const char *vlan_of(struct json_object *incident)
{
	return number_at(incident, "vlan") ? strfmt(" vlan %s", text_at(incident, "vlan")) : "";
}

static void report_rocev1(const struct gateway *gateway, struct json_object *incident)
{
	const char *address = text_at(incident, "address");

	finding_add(&(struct finding){
		"rocev1", strfmt("%s sender %s%s", gateway->name, address, vlan_of(incident)),
		strfmt("It sent RoCEv1 to %s, last %s, and only RoCEv2 crosses. Frames "
		       "dropped: %s.",
		       text_at(incident, "host"), time_of(incident), text_at(incident, "packets")),
		ROCEV2_FIX, strfmt("the RoCE host %s", address),
		"The command is for rdma_cm. Give any other program a GID index that "
		"`ibv_devinfo -v` shows as RoCE v2. This finding ends when the host's RoCEv2 data "
		"crosses.",
		!incident_is_recent(incident) });
}

static struct json_object *row_covering(struct json_object *rows, struct json_object *incident)
{
	const struct ip_prefix address = target_of(incident);

	for_each_item(row, rows) {
		const struct ip_prefix target = target_of(row);

		if (number_at(row, "vlan") == number_at(incident, "vlan") &&
		    ip_within(&address, &target))
			return row;
	}
	return NULL;
}

static const char *attempt_of(struct json_object *incident)
{
	const char *host = text_at(incident, "host");

	if (text_is(incident, "type", "unknown_source"))
		return strfmt("It sent RDMA to %s", host);
	if (text_is(incident, "type", "unknown_destination"))
		return strfmt("%s asked for a connection to it", host);
	return strfmt("%s asked in vain for its link address", host);
}

static void report_no_peer(struct gateway *gateway, struct json_object *incident)
{
	struct json_object *prefix = row_covering(gateway->prefixes, incident);
	const char *address = text_at(incident, "address");
	struct path path = { .gateway = gateway, .row = prefix ?: incident,
			     .peer = target_of(incident) };

	/* To a relay, every address in a prefix is a peer. */
	if (row_covering(gateway->peers[1], incident) ||
	    (prefix && (gateway->relay || number_at(incident, "age") < LEARNING_SECONDS)))
		return;
	finding_add(&(struct finding){
		"not_a_peer", address,
		strfmt("%s, %s, but it is no peer%s.", attempt_of(incident), time_of(incident),
		       prefix ? ": it does not answer the gateway's probes, or its prefix is full" :
				""),
		path_add_fix(&path), .note = !incident_is_recent(incident) });
}

/* An address may have failed in several ways, and one finding for it is enough. */
static bool is_latest_attempt(struct json_object *incidents, struct json_object *incident)
{
	struct json_object *latest = NULL;

	for_each_item(other, incidents)
		if (text_is(other, "address", text_at(incident, "address")) &&
		    number_at(other, "vlan") == number_at(incident, "vlan") &&
		    (text_is(other, "type", "unknown_source") ||
		     text_is(other, "type", "unknown_destination") ||
		     text_is(other, "type", "unresolved")) &&
		    (!latest || number_at(other, "idle_ms") < number_at(latest, "idle_ms")))
			latest = other;
	return latest == incident;
}

/* Given an address, the other checks say whether that is a peer. */
void check_incidents(struct gateway *gateway)
{
	struct json_object *incidents = incidents_of(gateway);
	const char *examined = ip_text(&options.address);

	for_each_item(incident, incidents) {
		if (!text_is(incident, "type", "rocev1")) {
			if (!examined && is_latest_attempt(incidents, incident))
				report_no_peer(gateway, incident);
		} else if (!examined || text_is(incident, "address", examined) ||
			   text_is(incident, "host", examined)) {
			report_rocev1(gateway, incident);
		}
	}
}
