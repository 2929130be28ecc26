// SPDX-License-Identifier: GPL-2.0-or-later
/* WatchEvents. Each stream has a bounded queue, which loses its oldest events and says so. */
#include <errno.h>
#include <netlink/genl/genl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "rpc.h"

/* gRPC's C API cannot wait for another descriptor, so the socket is polled while anyone watches. */
#define POLL_MS		20
#define MAX_READS	512
#define SOCKET_BYTES	(4 << 20)

static struct ibgw_client subscriber;
static uint64_t subscribed_instance;
static unsigned int watchers;

static bool is_watcher(const struct stream *stream)
{
	return stream->state == STREAM_OPEN && stream->method == &watch_events;
}

static struct json_object *dequeue(struct stream *stream)
{
	struct json_object *event = stream->events.queue[stream->events.first];

	stream->events.first = (stream->events.first + 1) % MAX_QUEUED_EVENTS;
	stream->events.count--;
	return event;
}

static void enqueue(struct stream *stream, struct json_object *event)
{
	if (stream->events.count == MAX_QUEUED_EVENTS) {
		json_object_put(dequeue(stream));
		stream->events.lost++;
	}
	stream->events.queue[(stream->events.first + stream->events.count++) % MAX_QUEUED_EVENTS] =
		json_object_get(event);
}

static void distribute(struct nlmsghdr *message, void *unused)
{
	struct nlattr *name = nlmsg_find_attr(message, GENL_HDRLEN, IBGW_A_NAME);
	struct json_object *event;
	struct stream *stream;

	if (genlmsg_hdr(message)->cmd != IBGW_CMD_EVENT)
		return;
	event = must(ibgw_read_row(message, ibgw_event_fields));
	LIST_FOREACH(stream, &streams, link)
		if (is_watcher(stream) &&
		    (!*stream->gateway || (name && !nla_strcmp(name, stream->gateway))))
			enqueue(stream, event);
	json_object_put(event);
}

/* The kernel does not say how many, or whose. */
static void note_loss(void)
{
	struct stream *stream;

	LIST_FOREACH(stream, &streams, link)
		if (is_watcher(stream))
			stream->events.lost++;
}

static void read_events(void)
{
	for (int i = 0; i < MAX_READS && subscriber.socket; i++) {
		struct pollfd waiting = { nl_socket_get_fd(subscriber.socket), POLLIN };
		int err;

		if (poll(&waiting, 1, 0) <= 0)
			return;
		err = ibgw_receive(&subscriber, distribute, NULL);
		if (err < 0)
			note_loss();
		if (err < 0 && err != -ENOBUFS)
			ibgw_close(&subscriber);
	}
}

static void subscribe(void)
{
	const int bytes = SOCKET_BYTES;

	if (ibgw_subscribe(&subscriber, IBGW_MCGRP_EVENTS)) {
		log_limited("cannot watch for events: %s", subscriber.reason);
		ibgw_close(&subscriber);
		return;
	}
	/* Past net.core.rmem_max, if we have CAP_NET_ADMIN, for the time between two polls. */
	setsockopt(nl_socket_get_fd(subscriber.socket), SOL_SOCKET, SO_RCVBUFFORCE, &bytes,
		   sizeof(bytes));
}

/* A reloaded module has a new group. */
static void follow_module(void)
{
	uint64_t instance = watchers ? module_instance() : 0;

	if (instance != subscribed_instance)
		ibgw_close(&subscriber);
	subscribed_instance = instance;
	if (instance && !subscriber.socket)
		subscribe();
}

/* Returns when to call it again. */
int64_t events_poll(void)
{
	read_events();
	follow_module();
	return watchers ? now_ms() + POLL_MS : NEVER;
}

static const char *check_events(struct stream *stream, const ProtobufCMessage *message)
{
	return ((const Ibgw__V1__EventsRequest *)message)->gateway;
}

static void open_events(struct stream *stream)
{
	stream->events.queue = must(calloc(MAX_QUEUED_EVENTS, sizeof(struct json_object *)));
	watchers++;
	events_poll();
}

static int64_t advance_events(struct stream *stream)
{
	struct json_object *event;

	if (!stream->events.count)
		return NEVER;
	/* Other queues share it, but each sets this just before it packs it. */
	event = dequeue(stream);
	json_object_object_add(event, "lost", json_object_new_uint64(stream->events.lost));
	stream->events.lost = 0;
	stream_send(stream, message_pack(&ibgw__v1__event__descriptor, event));
	return stream->deadline_ms;
}

static void close_events(struct stream *stream)
{
	while (stream->events.count)
		json_object_put(dequeue(stream));
	free(stream->events.queue);
	watchers--;
}

const struct method watch_events = {
	"/ibgw.v1.Telemetry/WatchEvents", &ibgw__v1__events_request__descriptor,
	check_events, open_events, advance_events, close_events
};
