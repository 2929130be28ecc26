// SPDX-License-Identifier: GPL-2.0-or-later
/* Following a packet through the chains, and opening the one that stops it. */
#include <string.h>

#include "firewall.h"

/* Twice what nftables allows. */
#define MAX_JUMPS 32

enum verdict {
	VERDICT_CONTINUE,
	VERDICT_RETURN,
	VERDICT_ACCEPT,
	VERDICT_DROP,
	VERDICT_NAT,
};

/* A rule that may or may not apply is skipped, and recorded as unsure_rule. */
struct walk {
	struct packet *packet;
	int depth;
	bool may_pass;
	enum verdict possible;
	const char *blocking_rule, *unsure_rule;
};

static enum verdict walk_chain(struct walk *walk, struct json_object *chain);

static bool has_key(struct json_object *step, const char *key)
{
	return json_object_object_get_ex(step, key, NULL);
}

static enum verdict verdict_of(struct json_object *step)
{
	if (has_key(step, "accept"))
		return VERDICT_ACCEPT;
	if (has_key(step, "return"))
		return VERDICT_RETURN;
	if (has_key(step, "drop") || has_key(step, "reject"))
		return VERDICT_DROP;
	if (has_key(step, "masquerade") || has_key(step, "snat") || has_key(step, "dnat") ||
	    has_key(step, "redirect"))
		return VERDICT_NAT;
	return VERDICT_CONTINUE;
}

/* NOLINTBEGIN(misc-no-recursion): MAX_JUMPS bounds it. */
static enum verdict take_verdict(struct walk *walk, struct json_object *step, bool sure,
				 const char *rule)
{
	struct json_object *jump = value_at(step, "jump") ?: value_at(step, "goto");
	enum verdict verdict = verdict_of(step);

	if (jump) {
		verdict = walk_chain(walk, value_at(value_at(walk->packet->table, "chains"),
						    text_at(jump, "target")));
		if (verdict <= VERDICT_RETURN)
			verdict = has_key(step, "goto") ? VERDICT_RETURN : VERDICT_CONTINUE;
	} else if (verdict >= VERDICT_DROP) {
		walk->blocking_rule = rule;
	}
	if (sure || verdict == VERDICT_CONTINUE)
		return verdict;
	walk->unsure_rule = rule;
	if (verdict >= VERDICT_DROP)
		walk->possible = verdict;
	else
		walk->may_pass = true;
	return VERDICT_CONTINUE;
}

static enum verdict take_map(struct walk *walk, struct json_object *map, bool sure,
			     const char *rule)
{
	enum verdict verdict = VERDICT_CONTINUE;

	for_each_item(pair, set_elements(walk->packet, value_at(map, "data"))) {
		struct json_object *key, *action;
		enum answer answer;

		item_at(pair, 0, &key);
		item_at(pair, 1, &action);
		answer = packet_is(walk->packet, value_at(map, "key"), key);
		if (answer != ANSWER_NO)
			verdict = take_verdict(walk, action, sure && answer == ANSWER_YES, rule);
		if (answer == ANSWER_YES)
			break;
	}
	return verdict;
}

static enum verdict walk_rule(struct walk *walk, struct json_object *rule, const char *name)
{
	enum verdict verdict = VERDICT_CONTINUE;
	bool sure = true;

	for_each_item(step, value_at(rule, "expr")) {
		enum answer answer = ANSWER_YES;

		if (has_key(step, "match"))
			answer = packet_matches(walk->packet, value_at(step, "match"));
		else if (has_key(step, "limit") || has_key(step, "quota") ||
			 has_key(step, "meter") || has_key(step, "ct count") || has_key(step, "xt"))
			answer = ANSWER_UNKNOWN;
		else if (has_key(step, "queue"))
			verdict = take_verdict(walk, json_tokener_parse("{\"drop\": null}"), false,
					       name);
		else if (has_key(step, "notrack"))
			walk->packet->untracked |= sure;
		else if (has_key(step, "vmap"))
			verdict = take_map(walk, value_at(step, "vmap"), sure, name);
		else
			verdict = take_verdict(walk, step, sure, name);
		if (answer == ANSWER_NO || verdict != VERDICT_CONTINUE)
			break;
		sure &= answer == ANSWER_YES;
	}
	return verdict;
}

static enum verdict walk_chain(struct walk *walk, struct json_object *chain)
{
	const char *noun = value_at(walk->packet->table, "program") ? "Rule" : "Handle";
	enum verdict verdict = VERDICT_CONTINUE;

	if (walk->depth == MAX_JUMPS)
		return VERDICT_CONTINUE;
	walk->depth++;
	for_each_item(rule, value_at(chain, "rules")) {
		if (!value_at(rule, "title"))
			set_text(rule, "title",
				 strfmt("%s %s of chain %s", noun, text_at(rule, "handle"),
					text_at(chain, "name")));
		verdict = walk_rule(walk, rule, text_at(rule, "title"));
		if (verdict != VERDICT_CONTINUE)
			break;
	}
	walk->depth--;
	return verdict;
}
/* NOLINTEND(misc-no-recursion) */

/* @end is 's' or 'd', for the one at which the subnet is. */
static const char *accept_fix(const struct path *path, struct json_object *table, const char *chain,
			      char end)
{
	struct ip_prefix own = ip_network(path->own);
	const char *subnet = path->bridge ? NULL : ip_text(&own);
	const char *name = shell_quote(text_at(table, "name"));

	if (value_at(table, "program"))
		return strfmt("%s -t %s -I %s%s -p udp --dport %d -j ACCEPT",
			      text_at(table, "program"), name, chain,
			      subnet ? strfmt(" -%c %s", end, subnet) : "", ROCE_PORT);
	return strfmt("nft insert rule %s %s %s%s udp dport %d accept",
		      shell_quote(text_at(table, "family")), name, chain,
		      subnet ? strfmt(" %s %caddr %s", own.family == AF_INET ? "ip" : "ip6", end,
				      subnet) :
			       "",
		      ROCE_PORT);
}

/* The fix opens both directions, at the head of the hook's own chain. */
static void report_walk(const struct path *path, struct json_object *chain, const struct walk *walk,
			enum verdict verdict)
{
	struct json_object *table = walk->packet->table;
	const char *name = shell_quote(text_at(chain, "name")),
		   *program = text_at(table, "program");
	struct finding finding = { .fix = accept_fix(path, table, name, 's') };

	if (!path->bridge)
		finding.fix = strfmt("%s && %s", finding.fix, accept_fix(path, table, name, 'd'));
	finding.object = strfmt("%s table %s", *program ? program : "nft",
				*program ? text_at(table, "name") :
					   strfmt("%s %s", text_at(table, "family"),
						  text_at(table, "name")));
	finding.note = verdict < VERDICT_DROP || walk->may_pass;
	if (finding.note) {
		finding.id = "firewall_unsure";
		finding.cause =
			strfmt("%s decides whether RoCEv2 passes, by a condition that doctor "
			       "cannot judge.",
			       walk->unsure_rule);
	} else if (verdict == VERDICT_DROP) {
		finding.id = "firewall_drop";
		finding.cause = strfmt("%s drops RoCEv2, which is UDP to port %d.",
				       walk->blocking_rule, ROCE_PORT);
	} else {
		finding.id = "firewall_nat";
		finding.cause = strfmt("%s rewrites RoCEv2's addresses, which breaks its ICRC.",
				       walk->blocking_rule);
	}
	finding_add(&finding);
}

static void check_chain(const struct path *path, struct packet *packet, struct json_object *chain)
{
	struct walk walk = { packet };
	enum verdict verdict = walk_chain(&walk, chain);

	if (verdict <= VERDICT_RETURN && text_is(chain, "policy", "drop")) {
		verdict = VERDICT_DROP;
		walk.blocking_rule = strfmt("The policy of chain %s", text_at(chain, "name"));
	}
	/* Some versions of nft do not say which interface such a chain is on. */
	if (verdict >= VERDICT_DROP && strstr(packet->hook, "gress") && !value_at(chain, "dev")) {
		walk.may_pass = true;
		walk.unsure_rule = walk.blocking_rule;
	}
	if (verdict >= VERDICT_DROP || walk.possible)
		report_walk(path, chain, &walk, verdict);
}

static bool hooks_on(struct json_object *devices, struct rtnl_link *upper)
{
	for_each_link(link) {
		if (!upper || !link_carries(link, upper))
			continue;
		if (same_text(json_object_get_string(devices), link_name(link)))
			return true;
		for_each_item(device, devices)
			if (same_text(json_object_get_string(device), link_name(link)))
				return true;
	}
	return !devices;
}

/* With br_netfilter, as Docker loads it, bridged packets meet the IP tables too. */
static bool table_sees(const struct path *path, struct json_object *table)
{
	bool ipv4 = path->target.family == AF_INET;

	if (strstr(text_at(table, "flags"), "dormant"))
		return false;
	if (text_is(table, "family", "netdev") || text_is(table, "family", "bridge"))
		return path->bridge || text_is(table, "family", "netdev");
	return (text_is(table, "family", "inet") ||
		text_is(table, "family", ipv4 ? "ip" : "ip6")) &&
	       (!path->bridge || sysctl_read(ipv4 ? "net/bridge/bridge-nf-call-iptables" :
						    "net/bridge/bridge-nf-call-ip6tables"));
}

static struct packet packet_in(const struct path *path, struct json_object *table, bool to_ib)
{
	bool ports = text_is(table, "family", "bridge") || text_is(table, "family", "netdev");
	struct rtnl_link *inside = path->bridge && !ports ? path->bridge : path->inside;
	struct rtnl_link *outside = to_ib ? path->arrival : path->outside;

	if (path->bridge && ports)
		outside = bridge_only_port(path->bridge);
	return (struct packet){ table, path->target.family,
				to_ib ? path->peer : path->host, to_ib ? path->host : path->peer,
				to_ib ? outside : inside, to_ib ? inside : outside };
}

static void check_hook(const struct path *path, bool to_ib, const char *hook, bool *untracked)
{
	bool routed = same_text(hook, "forward") || same_text(hook, "postrouting");
	struct json_object_iter chain;

	for_each_item(table, firewall_tables()) {
		struct packet packet = packet_in(path, table, to_ib);

		if (!table_sees(path, table))
			continue;
		packet.hook = hook;
		packet.untracked = *untracked;
		/* By then Linux has put the VRF in the place of the interface. */
		if (routed && path->vrf && !path->bridge)
			packet.in = path->vrf;
		json_object_object_foreachC(value_at(table, "chains"), chain)
			if (text_is(chain.val, "hook", hook) &&
			    hooks_on(value_at(chain.val, "dev"),
				     same_text(hook, "egress") ? packet.out : packet.in))
				check_chain(path, &packet, chain.val);
		*untracked = packet.untracked;
	}
}

void check_firewall(const struct path *path)
{
	static const char *const hooks[] = {
		"ingress", "prerouting", "forward", "postrouting", "egress", NULL
	};

	for (int to_ib = 0; to_ib <= 1; to_ib++) {
		bool untracked = false;

		for (const char *const *hook = hooks; *hook; hook++)
			check_hook(path, to_ib, *hook, &untracked);
	}
}
