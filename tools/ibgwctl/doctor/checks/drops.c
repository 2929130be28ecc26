// SPDX-License-Identifier: GPL-2.0-or-later
/* Drop counters that rise, what each means, and what to do about it. */
#include <inttypes.h>
#include <string.h>

#include "checks.h"

#define HCA_PREFIX	"drop_"

/* In a fix, @ is the gateway's interface or the HCA's carrier. */
struct remedy {
	const char *fix, *where, *by_hand;
	const char *cause_id;	/* of a finding that explains these drops */
};

/* A working fabric has these too, so they are only notes. */
static const struct remedy harmless;
static const struct remedy sender = {
	"tcpdump -e -n -c 20 -i @", NULL,
	"Stop or repair the sender. The command shows who is sending.", "firewall_nat"
};
static const struct remedy cable = { "ip -s -s link show", NULL,
				     "Repair the carrier, which must join just two ends and lose "
				     "nothing. The command shows errors.", "nic_drops" };
static const struct remedy flap = {
	"ip -s -s link show", NULL,
	"Repair the link that goes down and up. The command counts that.", "link_down"
};
static const struct remedy memory = { "free -m", NULL, "Free some memory." };
static const struct remedy sweep = { SWEEP_FIX, AT_MANAGER, NULL, "no_subnet_manager" };
static const struct remedy members = {
	SWEEP_FIX, AT_MANAGER,
	"In partitions.conf, put both ends in one partition, and one of them as a full member.",
	"pkey_mismatch"
};
static const struct remedy lanes = {
	SWEEP_FIX, AT_MANAGER, "Give that SL a data VL in OpenSM's qos_sl2vl."
};
static const struct remedy unknown_peer = { "ibgwctl peer add @ " ASK_ADDRESS, NULL,
					"ADDRESS is the RoCE host's. tcpdump on the gateway's "
					"interface shows it, at UDP port 4791.",
					"no_peers" };
static const struct remedy host_mtu = {
	"ip link set dev " ASK_IFACE " mtu \"${MTU:?}\"", "the RoCE host",
	"IFACE is its interface, and MTU that of the gateway's uplink.", "mtu_mismatch"
};
static const struct remedy ignores_pause = {
	"ibgwctl qdisc add " ASK_IFACE, "the RoCE host",
	"Turn PFC on in the switch, and in a hardware NIC. The command is for SoftRoCE, on IFACE."
};
static const struct remedy stuck = {
	"ibgwctl monitor", "the gateway",
	"Restart the receiver that is stuck. The command names its link as it stops or recovers."
};
static const struct remedy overload = {
	"rdma statistic show", NULL, "Find what sends more than the link takes, and slow it."
};
static const struct remedy gap = {
	"rdma statistic show", NULL, "Find what sends more than the link takes, and slow it.",
	"nic_drops"
};

static const struct remedy old_roce = {
	"ibgwctl incident show @", NULL, "Make the sender use RoCEv2. The command names it.",
	"rocev1"
};
static const struct remedy unlisted = { "ibgwctl relay show @", NULL,
					"PORT is the one that the program connects to." };

static const struct reason {
	const char *name, *meaning;
	const struct remedy *remedy;
} reasons[] = {
	{ "truncated", "they are shorter than their headers say", &sender },
	{ "bad_length", "their lengths or padding are wrong", &sender },
	{ "bad_header", "a header is wrong, or RoCEv2 has IP options or fragments", &sender },
	{ "unknown_opcode", "they are not RC, UC or UD", &sender },
	{ "oversize", "their payload is above the peer's MTU or the receive buffer", &sender },
	{ "bad_icrc", "they are damaged, or went through NAT", &sender },
	{ "bad_pkey", "sender and receiver share no partition, or both are limited", &members },
	{ "partition", "a switch port does not allow their P_Key", &members },
	{ "bad_mkey", "they are management requests without the M_Key", &sender },
	{ "unknown_vlan", "their VLAN has no partition, as when a bridge floods", &harmless },
	{ "wrong_vlan", "they are for a host in another VLAN's partition", &sender },
	{ "bad_qkey", "they have the wrong Q_Key", &sender },
	{ "bad_mad", "they are management packets that are malformed, or late answers", &harmless },
	{ "no_memory", "memory ran out", &memory },
	{ "queue_full", "a link's queue was full", &overload },
	{ "link_down", "their link was down", &flap },
	{ "link_bad_frame", "the far end has another version, or damages frames", &cable },
	{ "link_stranger", "a third station is on the carrier", &cable },
	{ "link_lost_frame", "the carrier loses frames", &cable },
	{ "link_late_frame", "the carrier repeats or reorders frames", &cable },
	{ "link_incomplete", "the carrier lost a piece of each", &cable },
	{ "link_no_credit", "the far end sent without credits", &cable },
	{ "vl15_full", "management packets came in a burst, and will be sent again", &harmless },
	{ "port_inactive", "a port was not yet active", &harmless },
	{ "no_route", "the switch has no port for their LID", &sweep },
	{ "wrong_lid", "they reached a port, or came from one, with another LID", &sweep },
	{ "unknown_qp", "their QP is gone, as after a connection ends", &harmless },
	{ "qp_state", "their QP was not ready, or had failed", &harmless },
	{ "no_receive", "the program had no receive posted", &harmless },
	{ "out_of_sequence", "packets before them were lost on the way", &gap },
	{ "duplicate", "they had been received before", &harmless },
	{ "unknown_peer", "they are RoCEv2 from or for an address that is no peer", &unknown_peer },
	{ "unknown_host", "no such InfiniBand host was known yet, or exists", &harmless },
	{ "peer_inactive", "their peer was not active yet", &harmless },
	{ "host_table_full", "the table of hosts is full, or two have one MAC address", &sender },
	{ "address_table_full", "the InfiniBand hosts have too many addresses", &sender },
	{ "station_table_full", "too many Ethernet hosts are in use beyond the bridge", &sender },
	{ "netdev_down", "the gateway's interface or an uplink was down", &flap },
	{ "forbidden", "they are management from Ethernet, or writes with a wrong key", &sender },
	{ "unsupported", "they are of a kind that does not cross, such as LLDP", &harmless },
	{ "cm_mtu", "they ask to connect with a larger MTU than the path has", &host_mtu },
	{ "cm_address", "they ask to connect through NAT", &sender },
	{ "cm_table_full", "too many connections use a host's second address", &sender },
	{ "no_group", "nobody listens to their multicast group", &harmless },
	{ "buffer_full", "their priority has no PFC, and its buffer was full", &overload },
	{ "headroom_full", "their sender ignores pauses, or stops too late", &ignores_pause },
	{ "pause_storm", "an uplink stayed paused", &stuck },
	{ "vl_stalled", "a port got no credits", &stuck },
	{ "sl_unmapped", "the subnet manager maps their SL to VL15", &lanes },
	{ "no_service", "they ask for a port that is not among the relay's services", &unlisted },
	{ "relay_full", "the relay had no proxy QP left for their sender", &overload },
	{ "rocev1", "they are RoCEv1, and only RoCEv2 crosses", &old_roce },
	/* A hardware HCA's. */
	{ "port_xmit_discards", "the link was down or stayed congested", &overload },
	{ "port_rcv_constraint_errors", "the port does not allow their P_Key", &members },
	{ "port_xmit_constraint_errors", "the port does not allow their P_Key", &members },
	{ NULL, "this version of ibgwctl does not know that reason", &sender }
};

static const struct reason *reason_named(const char *name)
{
	const struct reason *reason = reasons;

	while (reason->name && !same_text(name, reason->name))
		reason++;
	return reason;
}

static const char *filled_in(const char *fix, const char *quoted)
{
	const char *place = fix ? strchr(fix, '@') : NULL;

	return place ? strfmt("%.*s%s%s", (int)(place - fix), fix, quoted, place + 1) : fix;
}

static struct finding describe(const char *owner, const char *name, uint64_t count,
			       const char *quoted)
{
	const struct reason *reason = reason_named(name);
	const struct remedy *remedy = reason->remedy;

	return (struct finding){ "drops_rising",
				 strfmt("%s %s", owner, name),
				 strfmt("Packets dropped in %.1f s: %" PRIu64 ", since %s.",
					options.interval, count, reason->meaning),
				 filled_in(remedy->fix, quoted),
				 remedy->where,
				 remedy->by_hand,
				 !remedy->fix || problem_found(remedy->cause_id) };
}

/* A bit for each that has no PFC, and has dropped packets in the interval. */
static unsigned int dropping_priorities(const struct gateway *gateway)
{
	unsigned int priorities = 0;

	for_each_item(row, gateway->priorities)
		if (!number_at(row, "pfc") &&
		    priority_rise(gateway, number_at(row, "priority"), "drops"))
			priorities |= 1 << number_at(row, "priority");
	return priorities;
}

void check_gateway_drops(struct gateway *gateway)
{
	struct json_object_iter counter;

	json_object_object_foreachC(gateway->drops[1], counter) {
		uint64_t count = rise_of(gateway->drops, counter.key);
		struct finding finding;

		if (!count)
			continue;
		finding = describe(gateway->name, counter.key, count, gateway->quoted);
		if (same_text(counter.key, "buffer_full") && dropping_priorities(gateway)) {
			finding.fix = lossless_fix(gateway, dropping_priorities(gateway));
			finding.by_hand = lossless_by_hand(gateway);
			finding.note = problem_found("pfc_off") || problem_found("lossy_priority");
		}
		if (same_text(counter.key, "unknown_peer"))
			finding.note |= problem_found("not_a_peer");
		if (same_text(counter.key, "no_service") && gateway->relay)
			finding.fix = relay_service_fix(gateway);
		finding_add(&finding);
	}
}

static void check_link_errors(const struct hca_port *port)
{
	static const char *const names[] = {
		"symbol_error", "port_rcv_errors", "link_error_recovery", "link_downed", NULL
	};
	const char *risen = NULL;

	for (const char *const *name = names; *name; name++)
		if (rise_of(port->counters, *name))
			risen = joined(risen, ", ",
				       strfmt("%s by %" PRIu64, *name,
					      rise_of(port->counters, *name)));
	if (risen)
		PROBLEM("link_errors", port->name,
			strfmt("The link damages packets. In %.1f s, these rose: %s.",
			       options.interval, risen),
			strfmt("ibportstate -C %s -P %u -D 0 %u reset", shell_quote(port->device),
			       port->number, port->number),
			.by_hand =
				"Clean or replace the cable. The command then retrains the link.");
}

void check_hca_drops(const struct hca_port *port)
{
	struct json_object_iter counter;

	if (!port->counters[1])
		return;
	check_link_errors(port);
	json_object_object_foreachC(port->counters[1], counter) {
		bool prefixed = !strncmp(counter.key, HCA_PREFIX, strlen(HCA_PREFIX));
		const char *name = counter.key + (prefixed ? strlen(HCA_PREFIX) : 0);
		uint64_t count = rise_of(port->counters, counter.key);
		struct finding finding;

		if (!count || (!prefixed && (port->software || !reason_named(name)->name)))
			continue;
		finding = describe(port->name, name, count,
				   port->carrier ? link_quoted(port->carrier) : "any");
		finding_add(&finding);
	}
}
