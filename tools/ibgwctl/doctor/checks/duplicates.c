// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An IP address that two machines have. What the gateway remembers only makes an address a suspect,
 * since addresses also move. It is a duplicate if both answer for it now.
 */
#include <endian.h>
#include <inttypes.h>
#include <linux/if.h>
#include <netinet/ether.h>
#include <netlink/route/addr.h>
#include <stdlib.h>
#include <string.h>

#include "checks.h"

#define MAX_OWN_ADDRESSES	256
#define MAX_PEER_SUSPECTS	64
#define NEW_ADDRESS		"ADDRESS is a free one in the same subnet, with its length."

struct suspect {
	struct suspect *next;
	void (*judge)(const struct suspect *suspect);
	const struct question *questions[2];
	struct rtnl_addr *own;
	const struct path *path;
	struct json_object *incident;
};

static struct suspect *suspects, **last_suspect = &suspects;
static bool refused;

static void suspect_add(struct suspect suspect)
{
	refused |= !suspect.questions[0];
	if (!suspect.questions[0])
		return;
	*last_suspect = memcpy(zeroed(1, sizeof(suspect)), &suspect, sizeof(suspect));
	last_suspect = &(*last_suspect)->next;
}

static const char *mac_text(const struct hardware_address *mac)
{
	const uint8_t *b = mac->bytes;

	return strfmt("%02x:%02x:%02x:%02x:%02x:%02x", b[0], b[1], b[2], b[3], b[4], b[5]);
}

static uint64_t guid_at(struct json_object *row, const char *key)
{
	return strtoull(text_at(row, key), NULL, 0);
}

static struct json_object *host_with(const struct gateway *gateway, unsigned int vlan,
				     const char *guid)
{
	for_each_item(host, gateway->hosts)
		if (number_at(host, "vlan") == vlan && text_is(host, "guid", guid))
			return host;
	return NULL;
}

static bool host_has(struct json_object *host, const char *address)
{
	for_each_item(text, value_at(host, "addresses"))
		if (same_text(json_object_get_string(text), address))
			return true;
	return false;
}

/* Of the InfiniBand port that answered, or zero for an Ethernet host. */
static uint64_t guid_of(const struct hardware_address *owner)
{
	const char *mac = mac_text(owner);
	uint64_t guid;

	if (owner->len == MAX_HARDWARE_LEN) {
		memcpy(&guid, owner->bytes + owner->len - sizeof(guid), sizeof(guid));
		return be64toh(guid);
	}
	for_each_gateway(gateway)
		for_each_item(host, gateway->hosts)
			if (text_is(host, "mac", mac))
				return guid_at(host, "guid");
	return 0;
}

static const char *owner_name(const struct hardware_address *owner)
{
	uint64_t guid = guid_of(owner);

	if (!guid)
		return strfmt("the Ethernet host %s", mac_text(owner));
	return strfmt("the %s with GUID 0x%016" PRIx64,
		      guid_kind(guid) == GUID_PEER	   ? "gateway's peer" :
		      guid_kind(guid) == GUID_GATEWAY_PORT ? "gateway, or a host beyond it," :
							     "InfiniBand host",
		      guid);
}

/* By default, Linux answers for an address on every interface, and so answers itself. */
static bool is_this_machine(const struct hardware_address *owner)
{
	uint64_t guid = guid_of(owner);

	for_each_link(link) {
		const struct hardware_address own = hardware_of(rtnl_link_get_addr(link));

		if (same_hardware(&own, owner) ||
		    (owner->len == ETH_ALEN && hca_of_ipoib(link) && guid_of(&own) == guid))
			return true;
	}
	for_each_gateway(gateway)
		for_each_item(partition, gateway->partitions)
			if (guid && guid_at(partition, "guid") == guid)
				return true;
	return false;
}

/* The new one comes first, because an interface that loses its last address loses its routes. */
static const char *renumber_fix(struct rtnl_link *link, const struct ip_prefix *address)
{
	const char *name = link ? link_quoted(link) : ASK_IFACE, *fix = ": " ASK_ADDRESS;

	if (address->family == AF_INET && link)
		fix = joined(fix, " && ",
			     sysctl_fix(strfmt("net/ipv4/conf/%s/promote_secondaries",
					       link_name(link)), 1));
	else if (address->family == AF_INET)
		fix = joined(fix, " && ",
			     "sysctl -w \"net/ipv4/conf/${IFACE:?}/promote_secondaries=1\"");
	return strfmt("%s && ip address add \"$ADDRESS\" dev %s && ip address flush dev %s to %s",
		      fix, name, name, ip_text(address));
}

static void report_elsewhere(const char *object, const struct question *question, const char *cause,
			     const char *where, const char *alternative)
{
	PROBLEM("duplicate_address", object, cause, renumber_fix(NULL, &question->address), where,
		strfmt("IFACE has the address there. " NEW_ADDRESS "%s", alternative));
}

/* The peers' routes lead to the gateway's address on Ethernet, so that one had better stay. */
static bool faces_peers(struct rtnl_link *link)
{
	for_each_gateway(gateway)
		for_each_path(path, gateway)
			if (link == path->arrival && !path->bridge)
				return true;
	return false;
}

static void report_own(const struct question *question, const char *cause)
{
	const char *fix = renumber_fix(question->link, &question->address);

	for_each_gateway(gateway)
		for_each_item(partition, gateway->relay ? gateway->partitions : NULL)
			if (subnet_link(gateway, number_at(partition, "vlan"), NULL) ==
			    question->link)
				fix = joined(fix, " && ", steering_fix(gateway));
	PROBLEM("duplicate_address",
		strfmt("%s address %s", link_name(question->link), ip_text(&question->address)),
		cause, fix, .by_hand = NEW_ADDRESS " Or change the other machine's instead.");
}

static void judge_own(const struct suspect *suspect)
{
	const struct question *question = suspect->questions[0];
	struct rtnl_link *link = question->link;
	bool failed = rtnl_addr_get_flags(suspect->own) & IFA_F_DADFAILED;

	for (size_t i = 0; i < question->count; i++) {
		const struct hardware_address *owner = &question->owners[i];
		const char *cause = strfmt("It is also the address of %s.", owner_name(owner));

		/* keepalived may have given it to the other machine meanwhile. */
		if (is_this_machine(owner) ||
		    (!failed && !route_to(&question->address, link_master(link, "vrf")).local))
			continue;
		if (faces_peers(link) && !failed)
			report_elsewhere(strfmt("%s address %s", link_name(link),
						ip_text(&question->address)),
					 question, cause, owner_name(owner), "");
		else
			report_own(question, cause);
		return;
	}
	if (failed)
		report_own(question, "Another machine had it first, so Linux does not use it.");
}

static bool carries_rdma(struct rtnl_link *link)
{
	for_each_gateway(gateway)
		for_each_path(path, gateway)
			if (!gateway->relay && link == (path->bridge ?: path->inside))
				return true;
	return hca_of_ipoib(link) || faces_peers(link);
}

static void suspect_own_addresses(void)
{
	size_t count = 0;

	for (struct nl_object *each = nl_cache_get_first(network_addresses());
	     each && count < MAX_OWN_ADDRESSES; each = nl_cache_get_next(each)) {
		struct rtnl_addr *own = (struct rtnl_addr *)each;
		struct ip_prefix address = ip_of(rtnl_addr_get_local(own));
		struct question question = { .link = link_at(rtnl_addr_get_ifindex(own)) };
		unsigned int flags = rtnl_addr_get_flags(own);

		if (!question.link || rtnl_addr_get_scope(own) >= RT_SCOPE_LINK ||
		    (flags & (IFA_F_TENTATIVE | IFA_F_DADFAILED)) == IFA_F_TENTATIVE ||
		    !link_is_running(question.link) || !carries_rdma(question.link) ||
		    rtnl_link_get_flags(question.link) & IFF_NOARP)
			continue;
		question.address = ip_from(address.family, address.bytes);
		suspect_add((struct suspect){ .judge = judge_own, { question_ask(&question) },
					      own });
		count++;
	}
}

/* A learned peer lingers for some seconds after its address has moved, so it must answer too. */
static void judge_peer(const struct suspect *suspect)
{
	const struct question *question = suspect->questions[0];
	const struct hardware_address *host = NULL;
	const struct path *path = suspect->path;
	bool present = text_is(path->row, "origin", "added") || (path->ok && !path->bridge);

	for (size_t i = 0; i < question->count; i++) {
		uint64_t guid = guid_of(&question->owners[i]);

		present |= !guid;
		if (guid && guid_kind(guid) != GUID_PEER && guid_kind(guid) != GUID_GATEWAY_PORT &&
		    !is_this_machine(&question->owners[i]))
			host = &question->owners[i];
	}
	if (host && present)
		report_elsewhere(path->name, question,
				 strfmt("Its address is also that of %s.", owner_name(host)),
				 owner_name(host),
				 strfmt(" If no RoCE host has the address, run `%s` here instead.",
					path_delete_fix(path)));
}

/* A tagged frame cannot be sent into a VLAN that has no interface. */
static bool can_ask_hosts(const struct path *path)
{
	return path->inside && link_is_running(path->inside) &&
	       (!path->vlan || path->inside != path->gateway->link);
}

/* A bridge's peers are all in the subnet, but their own requests make such a host answer. */
static bool may_be_a_hosts(const struct path *path)
{
	if (row_with(path->gateway->hosts, &path->target, path->vlan))
		return true;
	return !path->bridge && path->own.family && ip_within(&path->target, &path->own);
}

static void suspect_peers(const struct gateway *gateway)
{
	size_t count = 0;

	for_each_path(path, gateway) {
		struct question question = { .address = path->target };

		if (path->is_prefix || !can_ask_hosts(path) || !may_be_a_hosts(path) ||
		    count++ >= MAX_PEER_SUSPECTS)
			continue;
		question.link = subnet_link(gateway, path->vlan, path->bridge ?: path->inside);
		if (question.link)
			suspect_add((struct suspect){ .judge = judge_peer,
						      { question_ask(&question) }, .path = path });
	}
}

/*
 * A machine with two ports answers ARP on both, but sends all its replies to one address by the
 * same one. The host that the gateway now takes for the owner keeps the address.
 */
static void judge_hosts(const struct suspect *suspect)
{
	const struct question *const *asked = suspect->questions;
	const struct path *path = suspect->path;
	const char *object = strfmt("%s host %s%s", path->gateway->name,
				    ip_text(&asked[0]->address),
				    path->vlan ? strfmt(" vlan %u", path->vlan) : "");
	const char *guids[] = { text_at(suspect->incident, "owner"),
				text_at(suspect->incident, "claimant") };
	bool swap = strcmp(guids[0], guids[1]) > 0;
	const char *both = strfmt("The InfiniBand hosts with GUIDs %s and %s", guids[swap],
				  guids[!swap]);
	bool loser = host_has(host_with(path->gateway, path->vlan, guids[0]),
			      text_at(suspect->incident, "address"));

	if (asked[0]->count && asked[1]->count &&
	    !same_hardware(asked[0]->owners, asked[1]->owners))
		report_elsewhere(object, asked[0],
				 strfmt("%s both have it, so its connections reach either.", both),
				 strfmt("the InfiniBand host with GUID %s", guids[loser]),
				 " Or change the other host's instead.");
	else if (!asked[0]->count && !asked[1]->count && incident_is_recent(suspect->incident) &&
		 number_at(suspect->incident, "packets") > 1)
		NOTE("duplicate_address", object,
		     strfmt("%s have both claimed it. Neither answers a ping, so they may be one "
			    "machine.", both),
		     "ibgwctl doctor", "either host");
}

/* A bridge need have no address. It then asks from a peer's, and the peer ignores the replies. */
static const struct path *path_to_ask_by(const struct gateway *gateway, unsigned int vlan,
					 int family)
{
	for_each_path(path, gateway)
		if (path->vlan == vlan && path->target.family == family && can_ask_hosts(path) &&
		    (path->own.family || (path->bridge && text_is(path->row, "state", "active"))))
			return path;
	return NULL;
}

static void suspect_hosts(const struct gateway *gateway, struct json_object *incident)
{
	static const char *const parties[] = { "owner", "claimant" };
	struct suspect suspect = { .judge = judge_hosts, .incident = incident };
	unsigned int vlan = number_at(incident, "vlan");
	struct ip_prefix address = target_of(incident);
	struct question questions[2];

	suspect.path = path_to_ask_by(gateway, vlan, address.family);
	for (int i = 0; i < 2; i++) {
		struct json_object *host = host_with(gateway, vlan, text_at(incident, parties[i]));
		const struct ether_addr *mac = ether_aton(text_at(host, "mac"));
		const struct path *path = suspect.path;

		if (!mac || !path)
			return;
		questions[i] = (struct question){ .link = path->inside, address,
						  path->own.family ? path->own : path->peer,
						  hardware_from(mac, sizeof(*mac)) };
	}
	suspect.questions[1] = question_ask(&questions[1]);
	suspect.questions[0] = suspect.questions[1] ? question_ask(&questions[0]) : NULL;
	suspect_add(suspect);
}

static void reload_hosts(struct gateway *gateway)
{
	gateway->hosts = ibgw_list(&client, "host", gateway->name) ?: gateway->hosts;
}

static bool is_suspected(const struct gateway *gateway, struct json_object *incident)
{
	for (const struct suspect *each = suspects; each; each = each->next)
		if (each->incident && each->path->gateway == gateway &&
		    each->path->vlan == number_at(incident, "vlan") &&
		    text_is(each->incident, "address", text_at(incident, "address")))
			return true;
	return false;
}

/* At each end of the interval, so that the answers are there when the other checks are done. */
void duplicates_ask(int sample)
{
	if (!sample)
		suspect_own_addresses();
	for_each_gateway(gateway) {
		bool current = !sample;

		if (!sample)
			suspect_peers(gateway);
		for_each_item(incident, gateway->paths ? incidents_of(gateway) : NULL) {
			if (!text_is(incident, "type", "contested") ||
			    is_suspected(gateway, incident))
				continue;
			if (!current)
				reload_hosts(gateway);
			current = true;
			suspect_hosts(gateway, incident);
		}
	}
}

void check_duplicates(void)
{
	bool answered = false;

	if (refused)
		NOTE("not_checked", "addresses",
		     "Whether another machine has one of them is unknown: asking needs root.");
	questions_collect();
	for (const struct suspect *suspect = suspects; suspect; suspect = suspect->next)
		answered |= suspect->questions[0]->count != 0;
	/* The answers may have taught the gateway new hosts. */
	for_each_gateway(gateway)
		if (answered)
			reload_hosts(gateway);
	for (const struct suspect *suspect = suspects; suspect; suspect = suspect->next)
		suspect->judge(suspect);
}
