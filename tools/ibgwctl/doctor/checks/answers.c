// SPDX-License-Identifier: GPL-2.0-or-later
/* Whether peers and hosts answer connection requests, and where those stop if they do not. */
#include <inttypes.h>
#include <stdlib.h>

#include "checks.h"
#include "doctor/requests/requests.h"

/* What a gateway says to a request for an address that is no peer. */
#define REJECTED_UNSUPPORTED 5

/* With any of these, silence on that side would only be a consequence. */
static const char *const infiniband_causes[] = {
	"link_down", "no_carrier", "port_down", "port_disabled", "port_inactive",
	"no_subnet_manager", "pkey_mismatch", "no_broadcast_group", "duplicate_guid", NULL
};
static const char *const ethernet_causes[] = {
	"firewall_drop", "firewall_nat", "reverse_path", NULL
};

static bool any_found(const char *const *ids)
{
	while (*ids && !problem_found(*ids))
		ids++;
	return *ids;
}

/* The requests to one address, which differ in their priority. */
struct target {
	const struct request *first, *failed;
	const char *priorities, *working;
	size_t count, failures;
};

static struct target target_at(const struct request_set *set, const struct request *first)
{
	struct target target = { first };

	for (const struct request *request = first;
	     request < set->requests + set->count && request->path == first->path &&
	     request->way == first->way && ip_within(&request->to, &first->to);
	     request++, target.count++) {
		const char *priority = strfmt("%u", request->priority);

		if (request->answered) {
			target.working = joined(target.working, " and ", priority);
			continue;
		}
		target.priorities = joined(target.priorities, " and ", priority);
		target.failures++;
		if (!target.failed || (request->icmp && !target.failed->icmp))
			target.failed = request;
	}
	return target;
}

static const char *cause_of(const struct target *target, const char *outcome)
{
	return strfmt("A connection request of %d bytes at priorit%s %s %s.%s", REQUEST_BYTES,
		      target->failures > 1 ? "ies" : "y", target->priorities, outcome,
		      target->working ? strfmt(" Priority %s works.", target->working) : "");
}

static void report_silent_peer(const struct path *path, const struct ip_prefix *host,
			       const char *cause, bool note)
{
	finding_add(&(struct finding){
		"peer_no_answer", path->name, cause, roce_host_fix(path, host), "the peer",
		"The command adds SoftRoCE if the peer's interface has no RDMA device, and opens "
		"its firewall. If its NIC does RoCE, load that driver first. If it is not enough, "
		"look for a switch or router that filters UDP port 4791.",
		note });
}

/* The firewall's check has a fix for the rule that it could not judge. */
static void report_blocked(const struct target *target, const char *outcome)
{
	const struct path *path = target->failed->path;
	const char *fix = noted_fix("firewall_unsure");
	struct finding finding = { "rdma_blocked", path->name, cause_of(target, outcome), fix };

	if (!fix) {
		finding.fix = strfmt("for dev in %s %s; do for way in ingress egress; do "
				     "[ -z \"$(tc filter show dev \"$dev\" $way)\" ] || "
				     "tc filter add dev \"$dev\" $way prio 1 protocol %s flower "
				     "ip_proto udp dst_port %d action pass; done; done",
				     link_quoted(path->inside), link_quoted(path->outside),
				     path->peer.family == AF_INET ? "ip" : "ipv6", ROCE_PORT);
		finding.by_hand = "The command lets RoCEv2 past the tc filters. If `ip link` shows "
				  "an XDP program, make that pass UDP port 4791 too.";
	}
	/* The gateway's own packets meet other rules than those that it forwards. */
	finding.note = target->failed->local;
	finding_add(&finding);
}

/* Learning takes any host that answers a ping, whether or not it is meant to use RDMA. */
static bool must_answer(const struct target *target)
{
	const struct path *path = target->first->path;

	return !text_is(path->row, "origin", "learned") || options.address.family ||
	       target->working || number_at(path_unanswered(path), "silent");
}

static void check_peer(const struct target *target)
{
	const struct request *request = target->failed;
	const struct path *path = request->path;
	const char *from = ip_text(&request->from), *outcome;

	/* The gateway lists an address for some minutes after its host has given it up. */
	if (request->answer_at && neighbour_is_missing(path->inside, &request->from)) {
		NOTE("not_checked", path->name,
		     strfmt("It answers connection requests. Whether the answers reach InfiniBand "
			    "is unknown, since no host has %s any more.", from));
		return;
	}
	if (request->answer_at) {
		report_blocked(target, strfmt("from %s was answered, but the answer got no further "
					      "than %s",
					      from, link_name(request->answer_at)));
		return;
	}
	if (!request->left_by && !request->icmp) {
		report_blocked(target, strfmt("from %s never left this machine", from));
		return;
	}
	outcome = strfmt("nothing came back in %d s", REQUEST_SECONDS);
	if (request->icmp)
		outcome = strfmt("%s answered with ICMP \"%s\"",
				 ip_within(&request->icmp_from, &request->to) ?
					 "the peer" :
					 ip_text(&request->icmp_from),
				 request->icmp);
	outcome = strfmt("from %s left by %s, and %s", from,
			 link_name(request->left_by ?: path->outside), outcome);
	report_silent_peer(path, &request->from, cause_of(target, outcome),
			   !must_answer(target) || problem_found("roce_port_kept"));
}

/* It answered only the last tries. On a bridge, the host may have given its address up. */
static void check_source(const struct target *target)
{
	const struct ip_prefix *host = &target->first->made->from;
	struct path *path = target->first->path;

	for (const struct request *request = target->first;
	     request < target->first + target->count; request++)
		if (!request->local || request->made->local)
			return;
	if (number_at(path->row, "share"))
		return;
	path->failed = true;
	report_silent_peer(path, host,
			   strfmt("It answers the gateway's own connection requests, but not those "
				  "from %s.", ip_text(host)),
			   path->bridge || !must_answer(target));
}

/* A host that is gone stays known for a while, and is at fault only if it was asked for. */
static void check_silent_host(const struct target *target, const struct echo *ping)
{
	const struct request *request = target->failed;
	const char *outcome = strfmt("was sent, and nothing came back in %d s", REQUEST_SECONDS);
	struct finding finding = { "host_no_answer", request_object(request) };

	if (!request->sent)
		outcome = strfmt("was not sent, since %s",
				 request->unsent ?: "rdma_cm found no path in time");
	else if (request->way == WAY_TO_HOST)
		outcome = request->port ? strfmt("was sent toward port %u, and nothing came back "
						 "in %d s",
						 request->port, REQUEST_SECONDS) :
					  "had no route in the gateway's switch";
	finding.cause = cause_of(target, outcome);
	finding.note = !ping->answered && !target->working && !options.address.family;
	if (target->working || (request->way == WAY_TO_HOST && request->sent && !request->port)) {
		finding.fix = SWEEP_FIX;
		finding.where = AT_MANAGER;
		finding.by_hand = target->working ? "Give that priority's SL a data VL in OpenSM's "
						    "qos_sl2vl, on every port." :
						    NULL;
	} else {
		finding.fix = "modprobe rdma_cm";
		finding.where = "that host";
		if (!ping->answered)
			finding.by_hand = ping->size ? "It answers no ping either. Start it." :
						       "If it is down, start it.";
	}
	finding_add(&finding);
}

static void note_unsent(const struct request *request)
{
	NOTE("not_checked", request->path ? request->path->gateway->name : request_object(request),
	     strfmt("No connection request has proved the path, since %s.", request->unsent),
	     same_text(request->unsent, RDMA_UCM_MISSING) ? "modprobe rdma_ucm" : NULL);
}

/* Whether it is the doctor that could not ask, and not the host that could not be found. */
static bool was_not_tried(const struct request *request)
{
	return !request->sent && request->unsent && !request->unknown &&
	       (request->way != WAY_RDMA_CM || same_text(request->unsent, RDMA_UCM_MISSING));
}

/* Each request has its place in the result, and only a silent host's is used. */
static struct echo *ping_silent_hosts(const struct request_set *set)
{
	struct echo *echoes = zeroed(set->count, sizeof(*echoes));

	for_each_request(request, set)
		if (request->way != WAY_TO_PEER && !request->priority && !request->answered &&
		    !was_not_tried(request) && !request->unknown && request->path->own.family)
			echoes[request - set->requests] = (struct echo){
				request->to, .link = request->path->vrf, .size = SMALL_ECHO
			};
	echoes_exchange(echoes, set->count);
	return echoes;
}

static void record_outcome(const struct target *target)
{
	struct path *path = target->first->path;

	path->failed = target->failed;
	path->proved = true;
	for (const struct request *request = target->first;
	     request < target->first + target->count; request++) {
		path->asked |= request->left_by && !request->icmp;
		path->answered |= request->answered || request->answer_at;
		path->proved &= request->answered && !request->local;
	}
}

static void check_targets(const struct request_set *set)
{
	struct echo *echoes = ping_silent_hosts(set);
	struct target target;

	for (size_t at = 0; at < set->count; at += target.count) {
		const struct request *first = &set->requests[at];

		target = target_at(set, first);
		if (first->way == WAY_TO_PEER && first->sent)
			record_outcome(&target);
		if (!target.failed) {
			check_source(&target);
			continue;
		}
		if (was_not_tried(target.failed))
			note_unsent(target.failed);
		else if (first->way == WAY_TO_PEER)
			check_peer(&target);
		else
			check_silent_host(&target, &echoes[at]);
	}
	free(echoes);
}

/* What the gateway has seen of real connections. The doctor's own requests come first. */
void check_silent_peers(struct gateway *gateway)
{
	for_each_path(path, gateway) {
		struct json_object *row = path->is_prefix ? NULL : path_unanswered(path);
		uint64_t count = number_at(row, "requests");
		const char *cause = strfmt("It has left %" PRIu64 " connection request%s "
					   "unanswered, the last from %s, %" PRIu64 " s ago",
					   count, count == 1 ? "" : "s", text_at(row, "host"),
					   number_at(row, "age"));
		struct ip_prefix host;

		if (!number_at(row, "silent") || !ip_parse(text_at(row, "host"), &host) ||
		    !path->ok || path->faulty || path->failed || any_found(ethernet_causes))
			continue;
		if (path->proved)
			NOTE("peer_no_answer", path->name, strfmt("%s, but answers now.", cause));
		else
			report_silent_peer(path, &host, strfmt("%s.", cause),
					   problem_found("roce_port_kept"));
	}
}

/* A ping makes the gateway learn the host that the doctor was given. */
static void find_given_host(struct gateway *gateway)
{
	for_each_path(path, gateway) {
		struct echo echo = { options.address, .link = path->vrf, .size = SMALL_ECHO };

		if (path->facts || !path->ok || gateway_knows_host(path, &options.address))
			continue;
		echoes_exchange(&echo, 1);
		return;
	}
}

/* For all gateways at once, so that their waits do not add up. */
void check_answers(void)
{
	struct request_set set = { .choose_source = requests_choose_source };

	for_each_gateway(gateway) {
		if (any_found(infiniband_causes))
			break;
		if (options.address.family)
			find_given_host(gateway);
		requests_add_hosts(&set, gateway);
	}
	for_each_gateway(gateway)
		if (!any_found(ethernet_causes))
			requests_add_peers(&set, gateway);
	requests_exchange(&set);
	check_targets(&set);
	results_add(&set);
	free(set.requests);
}

/* On an InfiniBand host, for the address given. Returns whether there was an answer. */
bool check_own_request(const struct route *route)
{
	const char *address = ip_text(&options.address);
	struct request_set set = {};
	const struct request *request;

	requests_add_own(&set, &route->source);
	requests_exchange(&set);
	results_add(&set);
	request = set.requests;
	if (was_not_tried(request))
		note_unsent(request);
	else if (!request->sent)
		PROBLEM("no_path", address,
			strfmt("No connection request can be sent, since %s.",
			       request->unsent ?: "rdma_cm found no path in time"),
			SWEEP_FIX, AT_MANAGER,
			"In partitions.conf, make one of the two ends a full member. In the QoS "
			"policy, give rdma_cm's services an SL that has a data VL.");
	else if (!request->answered)
		PROBLEM("peer_no_answer", address,
			strfmt("A connection request of %d bytes at priority 0 was sent, and "
			       "nothing came back in %d s.",
			       REQUEST_BYTES, REQUEST_SECONDS),
			strfmt("ibgwctl doctor %s", address), "the gateway",
			"The command says where requests stop, and has the fix.");
	else if (request->reject_reason == REJECTED_UNSUPPORTED)
		report_no_peer_here("A gateway passes its pings, but rejects requests to it.");
	return request->answered;
}
