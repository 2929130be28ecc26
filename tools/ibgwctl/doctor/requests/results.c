// SPDX-License-Identifier: GPL-2.0-or-later
/* What became of the requests: a row of JSON for each, and a line for each side and priority. */
#include "requests.h"

#define NS_PER_US	1000
#define NS_PER_MS	1e6

/* As a finding names it. */
const char *request_object(const struct request *request)
{
	const struct path *path = request->path;

	if (!path)
		return ip_text(&request->to);
	return strfmt("%s %s %s%s", path->gateway->name,
		      request->way == WAY_TO_PEER ? "peer" : "host", ip_text(&request->to),
		      path->vlan ? strfmt(" vlan %u", path->vlan) : "");
}

static const char *request_reach(const struct request *request)
{
	if (request->answered || request->answer_at)
		return "received";
	if (!request->sent)
		return "unsent";
	if (request->way == WAY_TO_PEER)
		return request->left_by ? "sent" : "stopped";
	return request->way == WAY_RDMA_CM || request->port ? "sent" : "stopped";
}

static const char *answer_reach(const struct request *request)
{
	if (request->answered)
		return "received";
	return request->answer_at ? "stopped" : request->icmp ? "icmp" : "none";
}

static unsigned int mtu_shown(const struct request *request)
{
	if (!request->path || request->way != WAY_TO_PEER)
		return 0;
	return request->path->pinged_mtu[request->priority];
}

static void set_if(struct json_object *row, const char *key, bool known, uint64_t number)
{
	json_object_object_add(row, key, known ? json_object_new_uint64(number) : NULL);
}

static struct json_object *row_of(const struct request *request)
{
	struct json_object *row = json_object_new_object();
	const struct path *path = request->path;

	set_text(row, "gateway", path ? path->gateway->name : NULL);
	set_text(row, "side", request->way == WAY_TO_PEER ? "roce" : "infiniband");
	set_text(row, "address", ip_text(&request->to));
	set_if(row, "vlan", path, path ? path->vlan : 0);
	set_text(row, "source", ip_text(&request->from));
	set_number(row, "priority", request->priority);
	set_number(row, "bytes", REQUEST_BYTES);
	set_if(row, "mtu", mtu_shown(request), mtu_shown(request));
	set_text(row, "request", request_reach(request));
	set_text(row, "left_by", link_name(request->left_by));
	set_if(row, "port", request->port, request->port);
	set_text(row, "answer", answer_reach(request));
	set_text(row, "answer_at", link_name(request->answer_at));
	set_if(row, "answer_priority", request->answer_priority >= 0, request->answer_priority);
	set_if(row, "round_trip_us", request->answered,
	       (request->round_trip_ns + NS_PER_US - 1) / NS_PER_US);
	return row;
}

static bool share_a_line(const struct request *a, const struct request *b)
{
	return a->way == b->way && a->priority == b->priority &&
	       (!a->path || a->path->gateway == b->path->gateway);
}

struct tally {
	size_t sent, answered, local;
	uint64_t least_ns, most_ns;
	unsigned int mtu;
};

static struct tally tally_of(const struct request_set *set, const struct request *first)
{
	struct tally tally = { .least_ns = UINT64_MAX, .mtu = UINT32_MAX };

	for_each_request(request, set) {
		if (!request->sent || !share_a_line(first, request))
			continue;
		tally.sent++;
		if (!request->answered)
			continue;
		tally.answered++;
		tally.local += request->local;
		if (request->round_trip_ns < tally.least_ns)
			tally.least_ns = request->round_trip_ns;
		if (request->round_trip_ns > tally.most_ns)
			tally.most_ns = request->round_trip_ns;
		if (mtu_shown(request) < tally.mtu)
			tally.mtu = mtu_shown(request);
	}
	return tally;
}

static const char *line_of(const struct request_set *set, const struct request *first)
{
	struct tally tally = tally_of(set, first);
	const char *whom = tally.sent == 1 ? request_object(first) :
					     strfmt("%s %s", first->path->gateway->name,
						    first->way == WAY_TO_PEER ? "peers" : "hosts");
	const char *who = tally.sent > 1 ? strfmt("%zu of %zu answered", tally.answered,
						  tally.sent) :
			  tally.answered ? "answered" : "no answer";
	const char *time = strfmt("%.2f", (double)tally.least_ns / NS_PER_MS);
	const char *line = strfmt("RDMA to %s, priority %u, %d bytes: %s", whom, first->priority,
				  REQUEST_BYTES, who);

	if (!tally.answered)
		return line;
	if (tally.answered > 1)
		time = strfmt("%s to %.2f", time, (double)tally.most_ns / NS_PER_MS);
	return strfmt("%s in %s ms%s%s", line, time,
		      tally.local ? ", to the gateway's own address" : "",
		      tally.mtu ? strfmt("; pings show MTU %u", tally.mtu) : "");
}

void results_add(const struct request_set *set)
{
	for_each_request(request, set) {
		const struct request *first = set->requests;

		while (first < request && !(first->sent && share_a_line(first, request)))
			first++;
		probe_add(row_of(request),
			  first == request && request->sent ? line_of(set, request) : NULL);
	}
}
