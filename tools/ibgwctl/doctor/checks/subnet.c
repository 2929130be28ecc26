// SPDX-License-Identifier: GPL-2.0-or-later
/* A gateway's InfiniBand side: ports, the subnet manager, partitions, and the peers' states. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "checks.h"

#define PARTITIONS	"/etc/opensm/partitions.conf"

static bool is_manager_alive(const char *object, const struct hca_port *port)
{
	bool loaded = !access(sysfs_path("class/infiniband_mad"), F_OK);

	if (manager_answers(port) == ANSWER_UNKNOWN)
		NOTE("not_checked", object,
		     strfmt("Whether the subnet manager is still alive is unknown: %s.",
			    !loaded   ? "ib_umad is not loaded" :
			    geteuid() ? "asking it needs root" :
					"the port's umad device cannot be used"),
		     loaded ? NULL : "modprobe ib_umad");
	return manager_answers(port) != ANSWER_NO;
}

bool check_manager(const char *object, const struct hca_port *port)
{
	const char *fix = strfmt("modprobe ib_umad && opensm -B -g 0x%016" PRIx64, port->guid);

	if (!strstr(hca_text(port, "state"), "ACTIVE"))
		return check_guids(port) &&
		       PROBLEM("no_subnet_manager", object,
			       "No subnet manager has set the port up, so it carries no data.",
			       fix);
	return options.passive || is_manager_alive(object, port) ||
	       PROBLEM("no_subnet_manager", object,
		       strfmt("The subnet manager at LID %lu does not answer, so new connections "
			      "hang and new peers get no LID.",
			      hca_number(port, "sm_lid")),
		       fix);
}

/* Without the file everybody is a full member of the default partition, and that must stay so. */
const char *partition_fix(unsigned int pkey, const char *members)
{
	pkey &= PKEY_NUMBER;
	return strfmt("f=" PARTITIONS "; mkdir -p ${f%%/*}; "
		      "[ -e $f ] || echo 'Default=0x7fff, ipoib : ALL=full;' > $f; "
		      "printf '\\n%%s\\n' '%s=0x%04x, ipoib : %s;' >> $f && " SWEEP_FIX,
		      pkey == PKEY_NUMBER ? "Default" : strfmt("p%04x", pkey), pkey, members);
}

static const struct hca_port *own_hca(const struct gateway *gateway)
{
	for (const struct hca_port *port = hca_ports; port; port = port->next)
		if (hca_is_named(port, text_at(gateway->row, "hca")))
			return port;
	return NULL;
}

static const char *port_name(const struct gateway *gateway, struct json_object *port)
{
	return strfmt("%s port %s", gateway->name, text_at(port, "port"));
}

/* A directed route from the gateway's own HCA works even if the port led to the subnet manager. */
static bool report_disabled(const struct gateway *gateway, struct json_object *port)
{
	const struct hca_port *hca = value_at(port, "carrier") ? own_hca(gateway) : NULL;
	const char *route = hca ? strfmt("-C %s -D 0,1", shell_quote(hca->device)) :
				text_at(gateway->row, "lid");

	return PROBLEM("port_disabled", port_name(gateway, port),
		       "The port was turned off through subnet management.",
		       strfmt("modprobe ib_umad && ibportstate %s %s enable", route,
			      text_at(port, "port")),
		       hca ? NULL : AT_MANAGER);
}

static bool check_port(const struct gateway *gateway, struct json_object *port)
{
	struct rtnl_link *carrier = link_at(number_at(port, "carrier_index"));

	if (text_is(port, "state", "disabled"))
		return report_disabled(gateway, port);
	if (!carrier)
		return true;
	if (!check_link(carrier))
		return false;
	return !text_is(port, "state", "down") || PROBLEM("port_down", port_name(gateway, port),
							  strfmt("%s has a carrier, but no HCA or "
								 "gateway answers on it.",
								 link_name(carrier)),
							  "modprobe ibgw && rdma link add "
							  "\"ib_${IFACE:?}\" type ibgw netdev "
							  "\"$IFACE\"",
							  AT_FAR_END,
							  "IFACE is the cable's interface there. "
							  "If it has an HCA, run doctor there.");
}

static bool awaits_manager(struct json_object *row)
{
	return text_is(row, "state", "init") || text_is(row, "state", "armed");
}

/* Each port and peer passes through these states, so only one that stays there is at fault. */
static bool stayed(struct json_object *earlier, struct json_object *row, const char *key)
{
	for_each_item(old, earlier)
		if (text_is(old, key, text_at(row, key)))
			return text_is(old, "state", text_at(row, "state"));
	return false;
}

static bool check_ports_and_manager(const struct gateway *gateway)
{
	const struct hca_port *hca = own_hca(gateway);
	unsigned int cabled = 0, broken = 0;

	for_each_item(port, gateway->ports[1]) {
		cabled += value_at(port, "carrier") != NULL;
		broken += !check_port(gateway, port);
		if (text_is(port, "state", "disabled") && !value_at(port, "carrier"))
			return false;
	}
	if (!cabled)
		NOTE("no_ports", gateway->name,
		     "No port is cabled, so only its own HCA can use it.",
		     strfmt("ibgwctl port add %s carrier " ASK_IFACE, gateway->quoted));
	/* The manager may well be running, beyond the broken links. */
	if (broken && broken == cabled)
		return false;
	if (hca)
		return check_manager(gateway->name, hca);
	return number_at(gateway->row, "sm_lid") ||
	       PROBLEM("no_subnet_manager", gateway->name,
		       "No subnet manager has set the gateway up.", "modprobe ib_umad && opensm -B",
		       "an InfiniBand host");
}

static struct json_object *latest_row(const struct path *path)
{
	return path->is_prefix ? NULL :
				 row_with(path->gateway->peers[1], &path->target, path->vlan);
}

static void check_peer(const struct path *path)
{
	struct json_object *row = latest_row(path);

	if (!row || !text_is(row, "state", text_at(path->row, "state")))
		return;
	if (awaits_manager(row) && !check_guids(own_hca(path->gateway)))
		return;
	if (awaits_manager(row))
		PROBLEM("peer_no_lid", path->name,
			"The subnet manager has not given the peer a LID and activated it.",
			SWEEP_FIX, AT_MANAGER);
	else if (text_is(row, "state", "down"))
		PROBLEM("peer_disabled", path->name,
			"The peer's port was turned off through subnet management.",
			text_is(row, "origin", "learned") ?
				path_delete_fix(path) :
				path_renew_fix(path, path_given_mtu(path)));
	else if (text_is(row, "state", "waiting"))
		NOTE("peer_waiting", path->name,
		     "Its share is this gateway's, but the SA has not said that its GUID is free. "
		     "Another gateway may still have the peer.");
}

/* All who are missing from the partition go into one line, so that one fix is enough. */
static void check_partition(const struct gateway *gateway, struct json_object *partition)
{
	const char *own = strfmt("%s=full", text_at(partition, "guid")), *members, *who = NULL;
	const char **guids = zeroed(json_object_array_length(gateway->peers[1]), sizeof(*guids));
	const char *pkey = text_at(partition, "pkey");
	struct finding finding = { "pkey_mismatch", strfmt("%s partition %s", gateway->name, pkey),
				   .where = AT_MANAGER, .note = true };
	unsigned int peers = 0;

	for_each_path(path, gateway) {
		struct json_object *row = latest_row(path);

		if (path->vlan != number_at(partition, "vlan"))
			continue;
		finding.note = false;
		if (!text_is(row, "state", "excluded") || text_is(row, "membership", "full") ||
		    text_is(row, "membership", "limited"))
			continue;
		guids[peers] = strfmt("%s=full", text_at(row, "guid"));
		who = peers++ ? who : strfmt("peer %s", text_at(row, "address"));
	}
	members = all_joined(guids, peers, ", ");
	free(guids);
	if (finding.note && options.address.family)
		return;
	if (peers > 1)
		who = strfmt("%s with %u more", who, peers - 1);
	if (!text_is(partition, "membership", "full")) {
		members = joined(members, ", ", own);
		who = joined(who, " and ", "the gateway port, as a full member,");
	}
	if (members) {
		finding.cause = strfmt("The subnet manager leaves %s out of the partition.", who);
	} else if (!number_at(partition, "joined")) {
		finding.id = "no_broadcast_group";
		finding.cause =
			"The partition has no IPoIB broadcast group, so no address resolves.";
	} else {
		return;
	}
	finding.fix = partition_fix(strtoul(pkey, NULL, 0), members ?: own);
	finding_add(&finding);
}

void check_subnet(struct gateway *gateway)
{
	bool up = check_link_is_up(gateway->link);

	if (!check_ports_and_manager(gateway))
		return;
	for_each_item(port, gateway->ports[1])
		if (awaits_manager(port) && stayed(gateway->ports[0], port, "port") &&
		    check_guids(own_hca(gateway)))
			PROBLEM("port_inactive", port_name(gateway, port),
				"The link is up, but the subnet manager has not activated it.",
				SWEEP_FIX, AT_MANAGER);
	for_each_path(path, gateway)
		check_peer(path);
	for_each_item(partition, up ? gateway->partitions : NULL)
		check_partition(gateway, partition);
}
