// SPDX-License-Identifier: GPL-2.0-or-later
/* The commands on gateways, ports, peers and hosts. */
#include <errno.h>
#include <net/if.h>
#include <string.h>

#include "ibgwctl.h"
#include "relay.h"

#define MAX_DOMAIN	4095
#define MAX_ID		32767
#define MAX_PORT	8
#define MAX_PEERS	1024

static void gateway_add(void)
{
	const char *name = take_word("the gateway's name");
	struct nl_msg *request = request_new();
	bool domain = false, id = false, speed = false;

	if (strlen(name) >= IF_NAMESIZE)
		fail_usage("the name `%s` is longer than %d bytes", name, IF_NAMESIZE - 1);
	request_put(request, IBGW_A_NAME, name, strlen(name) + 1);
	while (put_number(request, "domain", &domain, IBGW_A_DOMAIN, 0, MAX_DOMAIN) ||
	       put_number(request, "id", &id, IBGW_A_ID, 1, MAX_ID) ||
	       put_choice(request, "speed", &speed, IBGW_A_SPEED, ibgw_speeds))
		continue;
	change(request, IBGW_CMD_GATEWAY_NEW);
}

static void gateway_del(void)
{
	const char *name = take_word("the gateway's name");
	struct nl_msg *request = request_new();
	struct json_object *uplinks;
	int err;

	request_put_u32(request, IBGW_A_IFINDEX, interface_index(name));
	uplinks = uplinks_of(request);
	/* While the interface is up, so that peers hear of their connections' end. */
	err = ibgw_relay_del(&client, name);
	check(err == -ENOENT ? 0 : err);
	change(request, IBGW_CMD_GATEWAY_DEL);
	uplinks_remove(uplinks);
}

static void gateway_show(void)
{
	if (arguments_left())
		list("gateway");
	else
		print_rows(fetch_listing("gateway", NULL), ibgw_listing("gateway")->fields);
}

static void port_add(void)
{
	struct nl_msg *request = request_on_gateway();
	bool number = false, speed = false, rate = false;
	struct json_object *rows;

	if (!take_keyword("carrier")) {
		arguments_end();
		fail_usage("the carrier is missing");
	}
	request_put_u32(request, IBGW_A_CARRIER_IFINDEX,
			interface_index(take_word("the carrier's name")));
	while (put_number(request, "port", &number, IBGW_A_PORT, 1, MAX_PORT) ||
	       put_choice(request, "speed", &speed, IBGW_A_SPEED, ibgw_speeds) ||
	       put_rate(request, &rate))
		continue;
	rows = fetch_rows(request, IBGW_CMD_PORT_NEW, 0, ibgw_listing("port")->fields);
	if (json_wanted)
		print_json(json_object_get(json_object_array_get_idx(rows, 0)));
	json_object_put(rows);
}

/* The rest of the command line must have been read. */
static uint32_t port_of_carrier(struct nl_msg *about_gateway, const char *name)
{
	static const struct field fields[] = {
		{ "port", IBGW_A_PORT, FIELD_NUMBER },
		{ "carrier", IBGW_A_CARRIER_IFINDEX, FIELD_NUMBER },
		{}
	};
	struct json_object *rows = fetch_rows(request_copy(about_gateway),
					      IBGW_CMD_PORT_GET, NLM_F_DUMP, fields);
	uint32_t port = 0, index = interface_index(name);

	for (size_t i = 0; i < json_object_array_length(rows); i++) {
		struct json_object *row = json_object_array_get_idx(rows, i);

		if (json_object_get_uint64(json_object_object_get(row, "carrier")) == index)
			port = json_object_get_int(json_object_object_get(row, "port"));
	}
	json_object_put(rows);
	if (!port)
		fail("`%s` is the carrier of none of the gateway's ports", name);
	return port;
}

static void change_port(uint8_t command)
{
	struct nl_msg *request = request_on_gateway();
	struct nl_msg *about_gateway = request_copy(request);
	const char *carrier = take_keyword("carrier") ? take_word("the carrier's name") : NULL;
	uint32_t port = 0;
	bool rate = false;

	if (!carrier) {
		take_keyword("port");
		port = take_number("the port", UINT32_MAX);
	}
	while (command == IBGW_CMD_PORT_SET && put_rate(request, &rate))
		continue;
	arguments_end();
	if (command == IBGW_CMD_PORT_SET && !rate)
		fail_usage("the rate is missing");
	request_put_u32(request, IBGW_A_PORT,
			carrier ? port_of_carrier(about_gateway, carrier) : port);
	nlmsg_free(about_gateway);
	change(request, command);
}

static void port_set(void)
{
	change_port(IBGW_CMD_PORT_SET);
}

static void port_del(void)
{
	change_port(IBGW_CMD_PORT_DEL);
}

static void port_show(void)
{
	list("port");
}

static void peer_add(void)
{
	bool vlan = false, share = false, mtu = false, max = false, age = false;
	struct nl_msg *request = request_on_gateway();
	bool prefix = take_address(request);

	while (put_vlan(request, &vlan) ||
	       put_number(request, "share", &share, IBGW_A_SHARE, 1, MAX_SHARES) ||
	       put_number(request, "mtu", &mtu, IBGW_A_MTU, 0, UINT32_MAX) ||
	       put_number(request, "max", &max, IBGW_A_LIMIT, 1, MAX_PEERS) ||
	       put_number(request, "age", &age, IBGW_A_AGE, 1, MAX_AGE))
		continue;
	if (!prefix && (max || age))
		fail_usage("`%s` is only for a prefix", max ? "max" : "age");
	change(request, prefix ? IBGW_CMD_PREFIX_NEW : IBGW_CMD_PEER_NEW);
}

static void peer_del(void)
{
	struct nl_msg *request = request_on_gateway();
	bool prefix = take_address(request), vlan = false;

	while (put_vlan(request, &vlan))
		continue;
	change(request, prefix ? IBGW_CMD_PREFIX_DEL : IBGW_CMD_PEER_DEL);
}

static void prefix_show(void)
{
	list("prefix");
}

static void peer_show(void)
{
	list("peer");
}

static void host_show(void)
{
	list("host");
}

const struct command commands[] = {
	{ "gateway", "add", "NAME [domain 0..4095] [id 1..32767] [speed edr|hdr|ndr|xdr]",
	  "Register the interface NAME and the RDMA device NAME_ib.", gateway_add },
	{ "gateway", "del", "NAME", "Remove a gateway, with its ports, peers and uplinks.",
	  gateway_del },
	{ "gateway", "show", "[NAME]", "List the gateways of this network namespace.",
	  gateway_show },
	{ "port", "add", "GATEWAY carrier IFACE [port 1..8] [speed edr|hdr|ndr|xdr] [rate RATE]",
	  "Cable a switch port, by default the lowest free one, to an Ethernet interface.",
	  port_add },
	{ "port", "set", "GATEWAY { [port] N | carrier IFACE } rate { RATE | none }",
	  "Limit a port's link in both directions, to a rate like 100mbit.", port_set },
	{ "port", "del", "GATEWAY { [port] N | carrier IFACE }", "Release a port's carrier.",
	  port_del },
	{ "port", "show", "GATEWAY", "List the ports. Port 9 leads to the gateway's own HCA.",
	  port_show },
	{ "port", "stats", "GATEWAY", "Show each port's counters.", port_stats },
	{ "relay", "add",
	  "GATEWAY device RDMA_DEVICE port N [service PORT]... [max-connections N] [message SIZE] "
	  "[buffers SIZE]",
	  "Attach a gateway without ports to any InfiniBand port, for rdma_cm's listed ports.",
	  relay_add },
	{ "relay", "steer", "GATEWAY",
	  "Steer RoCEv2 to the relay anew, after the IPoIB interface's addresses have changed.",
	  relay_steer },
	{ "relay", "del", "GATEWAY [force]",
	  "Close its connections, deliver what it holds, and remove it with its steering.",
	  relay_del },
	{ "relay", "show", "GATEWAY", "Show its settings, its state and what it holds.",
	  relay_show },
	{ "shortcut", "add", "GATEWAY IFACE",
	  "Let established flows through an interface skip the IP layer, and its firewall.",
	  shortcut_add },
	{ "shortcut", "del", "GATEWAY IFACE", "Send them through the stack again.", shortcut_del },
	{ "shortcut", "show", "GATEWAY", "List the interfaces that have a shortcut.",
	  shortcut_show },
	{ "partition", "add", "GATEWAY pkey PKEY vlan VID",
	  "Join an InfiniBand partition to a VLAN. VLAN 0 is untagged.", partition_add },
	{ "partition", "del", "GATEWAY { pkey PKEY | vlan VID }",
	  "Part them, and remove the peers and prefixes in the VLAN.", partition_del },
	{ "partition", "show", "GATEWAY",
	  "List them, with the gateway port's GUID and membership.", partition_show },
	{ "partition", "conf", "GATEWAY [limited]",
	  "Print the lines of OpenSM's partitions.conf that admit the gateway and its peers.",
	  partition_conf },
	{ "peer", "add",
	  "GATEWAY { ADDRESS | PREFIX [max N] [age SECONDS] } [vlan VID] [share N] [mtu BYTES]",
	  "Show a RoCE host to the subnet, or learn those in a prefix on demand.", peer_add },
	{ "peer", "del", "GATEWAY { ADDRESS | PREFIX } [vlan VID]",
	  "Remove a peer, or a prefix and the peers learned in it.", peer_del },
	{ "peer", "show", "GATEWAY", "List the peers. One is usable when its state is active.",
	  peer_show },
	{ "prefix", "show", "GATEWAY", "List the prefixes that `peer add` was given.",
	  prefix_show },
	{ "share", "set", "GATEWAY 1..16 { owner | standby }",
	  "Bring up a share's peers here, once the subnet has lost them, or withdraw them.",
	  share_set },
	{ "share", "follow", "GATEWAY FIFO",
	  "Do that as keepalived's instances share1 to share16 change state, until it ends.",
	  share_follow },
	{ "share", "show", "GATEWAY", "List the shares, and how many of their peers are here.",
	  share_show },
	{ "host", "show", "GATEWAY", "List the InfiniBand hosts that the gateway has learned.",
	  host_show },
	{ "uplink", "add", "GATEWAY IFACE [mode pfc|pause] [rate RATE]",
	  "Make an Ethernet interface send and obey pauses, with ibgw's qdisc as its root.",
	  uplink_add },
	{ "uplink", "set", "GATEWAY IFACE rate { RATE | none }", "Limit what an uplink sends.",
	  uplink_set },
	{ "uplink", "del", "GATEWAY IFACE", "Give the interface its default qdisc back.",
	  uplink_del },
	{ "uplink", "show", "GATEWAY", "List the uplinks, and the priorities paused on each.",
	  uplink_show },
	{ "qdisc", "add", "IFACE [rate RATE] [limit SIZE]",
	  "Make an interface obey pauses, on a host that has no gateway.", qdisc_add },
	{ "qdisc", "set", "IFACE [rate { RATE | none }] [limit SIZE]",
	  "Change its rate, or the bytes that each priority may queue.", qdisc_set },
	{ "qdisc", "del", "IFACE", "Give the interface its default qdisc back.", qdisc_del },
	{ "qdisc", "show", "", "List the interfaces that have the qdisc, uplinks too.",
	  qdisc_show },
	{ "qos", "set", "GATEWAY [trust dscp|pcp] [storm-ms MS] [stall-ms MS]",
	  "Choose what names a frame's priority, and the watchdogs' times. Zero turns one off.",
	  qos_set },
	{ "qos", "show", "GATEWAY", "Show these settings. `dcb` has PFC, ETS, DSCPs and buffers.",
	  qos_show },
	{ "priority", "set",
	  "GATEWAY 0..7 [sl { 0..15 | path }] [ecn-percent 0..100] [DEPTH { SIZE | auto }]...",
	  "Change a priority. A DEPTH is ecn-min, ecn-max, xon, xoff or headroom.", priority_set },
	{ "priority", "show", "GATEWAY",
	  "List the priorities' maps, thresholds and present depths.", priority_show },
	{ "priority", "stats", "GATEWAY", "Show each priority's counters.", priority_stats },
	{ "congestion", "set",
	  "GATEWAY [on|off] [max-flows N] [age SECONDS] [PARAMETER { VALUE | auto }]...",
	  "Tune DCQCN: rate, interval-us, alpha-us, increase-us, increase-bytes, additive-step,\n"
	  "      hyper-step, least-rate, gain or stages.",
	  congestion_set },
	{ "congestion", "show", "GATEWAY", "Show the values in effect, and the flows known.",
	  congestion_show },
	{ "telemetry", "set", "GATEWAY [on|off] [sample N] [max-flows N] [age SECONDS]",
	  "Count flows or not, and time one packet in N. Zero times none.", telemetry_set },
	{ "telemetry", "show", "GATEWAY", "Show these settings, and the flows counted.",
	  telemetry_show },
	{ "flow", "show", "GATEWAY [address ADDRESS] [qpn N]",
	  "List the flows: the RDMA packets from one address to one QP at another.", flow_show },
	{ "latency", "show", "GATEWAY", "Show how long sampled packets stayed in the gateway.",
	  latency_show },
	{ "top", NULL, "[GATEWAY] [interval SECONDS] [count N] [flows N]",
	  "Show the present rates of ports, drops and the busiest flows, until q or SIGINT.",
	  top_run },
	{ "monitor", NULL, "[GATEWAY]", "Print events as they happen, one to a line.",
	  monitor_run },
	{ "stats", NULL, "GATEWAY", "Show the counters, and the drops by reason.", stats_show },
	{ "capture", NULL, "GATEWAY port N -w FILE",
	  "Write a port's packets for Wireshark until SIGINT. FILE may be - for standard output.",
	  capture_run },
	{}
};
