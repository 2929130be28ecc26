// SPDX-License-Identifier: GPL-2.0-or-later
/* Two nodes with one GUID. OpenSM cannot set both up, and usually sets up nothing more. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/random.h>

#include "checks.h"

#define NUMBERED_GATEWAY	0x0e
#define ASK_GATEWAY		"\"${GATEWAY:?}\""

static const struct gateway *gateway_with(uint64_t guid)
{
	for_each_gateway(gateway)
		if (strtoull(text_at(gateway->row, "guid"), NULL, 0) == guid)
			return gateway;
	return NULL;
}

/* The gateway whose own HCA @port is. Its switch is one hop away. */
static const struct gateway *gateway_behind(const struct hca_port *port)
{
	return guid_kind(port->guid) == GUID_OWN_HCA ? gateway_with(port->guid - 1) : NULL;
}

/* @what is a noun for whatever is at a far place. */
static const char *place_name(const struct hca_port *port, const struct place *place,
			      const char *what)
{
	const struct gateway *gateway = gateway_with(place->neighbour);

	if (!place->hops)
		return strfmt("this machine's %s", port->name);
	if (place->hops == 1 && gateway_behind(port))
		return strfmt("this machine's %s", gateway_behind(port)->name);
	if (place->hops == 1)
		return strfmt("the %s cabled to %s", what, port->name);
	for_each_item(row, gateway ? gateway->ports[1] : NULL)
		if (number_at(row, "port") == place->port && value_at(row, "carrier"))
			return strfmt("the %s at %s port %u (%s)", what, gateway->name, place->port,
				      text_at(row, "carrier"));
	return strfmt("the %s at port %u of %s", what, place->port,
		      gateway ? gateway->name : strfmt("switch 0x%016" PRIx64, place->neighbour));
}

/* Locally administered. */
static const char *random_mac(void)
{
	uint8_t b[5];

	if (getrandom(b, sizeof(b), 0) < 0)
		return "\"${MAC:?}\"";
	return strfmt("02:%02x:%02x:%02x:%02x:%02x", b[0], b[1], b[2], b[3], b[4]);
}

static void advise_on_hca(struct finding *finding, const struct hca_port *own)
{
	bool known = own && own->carrier;
	const char *device = known ? shell_quote(own->device) : "\"${DEVICE:?}\"";
	const char *carrier = known ? link_quoted(own->carrier) : ASK_IFACE;

	finding->cause = strfmt("%s A software HCA's GUID comes from its carrier's MAC address, so "
				"that was probably cloned.", finding->cause);
	finding->fix = strfmt("ip link set dev %s down && ip link set dev %s address %s up && "
			      "rdma link del %s && rdma link add %s type ibgw netdev %s",
			      carrier, carrier, random_mac(), device, device, carrier);
	if (!known)
		finding->fix = strfmt(": %s && %s", device, finding->fix);
	finding->by_hand = strfmt("%sThe HCA gets a new IPoIB interface, which your network "
				  "manager must set up as before.",
				  known ? "" : "DEVICE is the HCA there, and IFACE its carrier. ");
}

/* `apply` makes the gateway anew, with all that it had except for its interface's settings. */
static void advise_on_gateway(struct finding *finding, const struct gateway *own, uint64_t guid)
{
	unsigned int id = guid >> 8 & 0xffff;

	finding->cause = strfmt("%s Both are gateways with id %u in one domain.", finding->cause,
				id);
	finding->fix = strfmt(
		"g=%s && : \"${ID:?}\" && a=$(ip -o address show dev \"$g\" scope global | "
		"awk '{ print $4 }') && ibgwctl save | "
		"sed \"/^- name: $g\\$/,/^- /s/^  id: %u\\$/  id: $ID/\" | ibgwctl apply - && "
		"for each in $a; do ip address add $each dev \"$g\"; done && "
		"ip link set dev \"$g\" up",
		own ? own->quoted : ASK_GATEWAY, id);
	finding->by_hand = strfmt("%sID is an id that no other gateway has. The command keeps the "
				  "interface's addresses, but not its VLANs or its bridge.",
				  own ? "" : "GATEWAY is its name. ");
}

/* The search does not say whose a leaf switch is, so any gateway here that has the peer will do. */
static void advise_on_peer(struct finding *finding, uint64_t guid)
{
	uint32_t ipv4 = htonl(guid);
	const struct ip_prefix address = ip_from(AF_INET, &ipv4);
	unsigned int vlan = guid >> 32 & 0xfff;

	finding->cause = strfmt("%s Two gateways in one domain have the same peer.",
				finding->cause);
	finding->by_hand = "If both gateways are to have the peer, put it in a share on both, or "
			   "give them different domains.";
	for_each_gateway(gateway) {
		for_each_path(path, gateway) {
			if (strtoull(text_at(path->row, "guid"), NULL, 0) != guid)
				continue;
			finding->fix = path_delete_fix(path);
			finding->where = NULL;
			return;
		}
	}
	finding->where = "either gateway";
	finding->by_hand = strfmt("GATEWAY is its name. %s", finding->by_hand);
	if (guid >> 56 == 0x02) {
		finding->fix = strfmt("ibgwctl peer del " ASK_GATEWAY " %s%s", ip_text(&address),
				      vlan ? strfmt(" vlan %u", vlan) : "");
	} else {
		finding->fix = "ibgwctl peer del " ASK_GATEWAY " " ASK_ADDRESS;
		finding->by_hand = strfmt("ADDRESS has that GUID in `peer show`. %s",
					  finding->by_hand);
	}
}

/* This machine's own HCA is beyond no neighbour, so its own port is the one to disable. */
static void advise_on_hardware(struct finding *finding, const struct hca_port *port,
			       const struct place *place)
{
	finding->where = NULL;
	finding->fix = strfmt("ibportstate -C %s -P %u -D %s %u disable", shell_quote(port->device),
			      port->number, place->hops ? place->route : "0",
			      place->hops ? place->port : port->number);
	finding->by_hand = strfmt("Give %s another GUID, with its maker's tools. The command cuts "
				  "it off meanwhile.", place_name(port, place, "one"));
}

static void report_twins(const struct hca_port *port, const struct twins *twins)
{
	/* The one that the subnet manager has not set up came later, and has the least to lose. */
	const struct place *later = &twins->places[twins->places[0].active];
	const struct gateway *own = later->hops == 1 ? gateway_behind(port) : NULL;
	enum guid_kind kind = guid_kind(twins->guid);
	struct finding finding = {
		"duplicate_guid", strfmt("GUID 0x%016" PRIx64, twins->guid),
		strfmt("Two %s have it, which stalls the subnet manager: %s, and %s.",
		       twins->is_switch ? "switches" : "channel adapters",
		       place_name(port, &twins->places[0], "one"),
		       place_name(port, &twins->places[1], "one")),
		.where = own || !later->hops ? NULL : place_name(port, later, "machine")
	};

	if (kind == GUID_FROM_MAC && !twins->is_switch && (later->hops || port->software))
		advise_on_hca(&finding, later->hops ? NULL : port);
	else if (kind == GUID_SWITCH && twins->guid >> 56 == NUMBERED_GATEWAY)
		advise_on_gateway(&finding, own, twins->guid);
	else if (kind == GUID_PEER)
		advise_on_peer(&finding, twins->guid);
	else
		advise_on_hardware(&finding, port, later);
	finding_add(&finding);
}

/*
 * For a port or a peer that the subnet manager has not set up. The search asks every port of every
 * switch, so a healthy subnet is spared it. @port may be NULL.
 */
bool check_guids(const struct hca_port *port)
{
	static const struct hca_port *searched;
	struct twins twins;

	if (port && port != searched && !options.passive && !problem_found("duplicate_guid")) {
		searched = port;
		if (twins_find(port, &twins))
			report_twins(port, &twins);
	}
	return !problem_found("duplicate_guid");
}
