// SPDX-License-Identifier: GPL-2.0-or-later
/* WatchCounters. Nothing is queued: a reader that falls behind skips samples. */
#include <time.h>

#include "rpc.h"

#define DEFAULT_INTERVAL_MS	1000
#define LEAST_INTERVAL_MS	100
#define LARGEST_INTERVAL_MS	3600000

static const char *check_counters(struct stream *stream, const ProtobufCMessage *message)
{
	const Ibgw__V1__CountersRequest *request = (const Ibgw__V1__CountersRequest *)message;
	uint32_t interval_ms = request->interval_ms ?: DEFAULT_INTERVAL_MS;

	if (interval_ms < LEAST_INTERVAL_MS || interval_ms > LARGEST_INTERVAL_MS) {
		stream_end(stream, GRPC_STATUS_INVALID_ARGUMENT,
			   "interval_ms must be from %d to %d", LEAST_INTERVAL_MS,
			   LARGEST_INTERVAL_MS);
		return NULL;
	}
	if (request->flows > MAX_TOP_FLOWS) {
		stream_end(stream, GRPC_STATUS_INVALID_ARGUMENT, "flows must be at most %d",
			   MAX_TOP_FLOWS);
		return NULL;
	}
	stream->counters.interval_ms = interval_ms;
	stream->counters.samples_left = request->samples;
	stream->counters.flows = request->flows;
	return request->gateway;
}

/* From a snapshot's gateway to the .proto's. */
static struct json_object *gateway_row(struct json_object *gateway)
{
	static const struct {
		const char *field, *key;
	} parts[] = {
		{ "name", "name" }, { "ports", "port-stats" }, { "priorities", "priority-stats" },
		{ "latency", "latency" }, { "flows", "flow" },
	};
	struct json_object *row = json_object_get(row_at(member(gateway, "stats"), 0)) ?:
					  must(json_object_new_object());

	for (size_t i = 0; i < COUNT_OF(parts); i++)
		json_object_object_add(row, parts[i].field,
				       json_object_get(member(gateway, parts[i].key)));
	return row;
}

static void take_sample(struct stream *stream)
{
	static const char *const listings[] = {
		"stats", "port-stats", "priority-stats", "latency", NULL
	};
	struct json_object *sample = must(json_object_new_object()), *gateways, *gateway;
	struct json_object *rows = must(json_object_new_array());
	struct ibgw_client *client = &stream->client;
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	gateways = snapshot(client, *stream->gateway ? stream->gateway : NULL, listings,
			    stream->counters.flows);
	for_each_row(gateway, gateways)
		json_object_array_add(rows, gateway_row(gateway));
	if (!gateways)
		json_object_object_add(sample, "error",
				       ibgw_text(client->reason, sizeof(client->reason)));
	json_object_put(gateways);
	json_object_object_add(sample, "gateways", rows);
	json_object_object_add(sample, "sequence",
			       json_object_new_int64(stream->counters.sequence));
	json_object_object_add(sample, "time_ns",
			       json_object_new_int64(now.tv_sec * 1000000000 + now.tv_nsec));
	stream->made = message_pack(&ibgw__v1__sample__descriptor, sample);
}

static void send_sample(struct stream *stream)
{
	stream_send(stream, stream->made);
	stream->made = NULL;
	if (!stream->counters.samples_left)
		return;
	if (!--stream->counters.samples_left)
		stream_end(stream, GRPC_STATUS_OK, "%s", "");
}

static int64_t advance_counters(struct stream *stream)
{
	int64_t now = now_ms(), sequence;

	if (now < stream->counters.due_ms)
		return stream->counters.due_ms;
	if (!stream->counters.due_ms)
		stream->counters.start_ms = now;
	sequence = (now - stream->counters.start_ms) / stream->counters.interval_ms;
	stream->counters.due_ms = stream->counters.start_ms +
				  (sequence + 1) * stream->counters.interval_ms;
	stream->counters.sequence = sequence;
	stream_work(stream, take_sample, send_sample);
	return stream->deadline_ms;
}

const struct method watch_counters = {
	"/ibgw.v1.Telemetry/WatchCounters", &ibgw__v1__counters_request__descriptor,
	check_counters, NULL, advance_counters
};
