// SPDX-License-Identifier: GPL-2.0-or-later
/* The life of a call: accepted, checked, its request read, its messages sent one by one, ended. */
#include <errno.h>
#include <grpc/byte_buffer.h>
#include <pthread.h>
#include <stdlib.h>

#include "listener.h"
#include "rpc.h"

struct stream_list streams = LIST_HEAD_INITIALIZER(streams);

static const struct method *const methods[] = { &watch_counters, &watch_events, NULL };
static grpc_server *server;
static grpc_completion_queue *completions;
static uint32_t admitted;
static bool stopping;

static void start_batch(struct tag *tag, const grpc_op *operations, size_t count)
{
	grpc_call_error err = grpc_call_start_batch(tag->stream->call, operations, count, tag,
						    NULL);

	if (err) {
		log_limited("gRPC: %s", grpc_call_error_to_string(err));
		grpc_call_cancel(tag->stream->call, NULL);
	} else {
		tag->stream->batches++;
	}
}

static void await_client(struct stream *stream)
{
	stream->deadline_ms = now_ms() + options.timeout * 1000L;
}

/* Gives up its place among the streams, but not before its work ends: that bounds the threads. */
static void retire(struct stream *stream)
{
	if (stream->state == STREAM_OPEN && stream->method->close)
		stream->method->close(stream);
	if (stream->admitted && !stream->work) {
		stream->admitted = false;
		admitted--;
	}
	proxy_end_work(stream);
	stream->state = STREAM_OVER;
}

void stream_end(struct stream *stream, grpc_status_code status, const char *format, ...)
{
	grpc_slice details;
	grpc_op operations[] = {
		{ .op = GRPC_OP_SEND_STATUS_FROM_SERVER,
		  .data.send_status_from_server = { .status = status,
						    .status_details = &details } },
		{ .op = GRPC_OP_SEND_INITIAL_METADATA },
	};
	char reason[512], *text;
	va_list values;

	va_start(values, format);
	vsnprintf(reason, sizeof(reason), format, values);
	va_end(values);
	text = printable(reason);
	details = grpc_slice_from_copied_string(text);
	retire(stream);
	await_client(stream);
	start_batch(&stream->ended, operations, stream->headers_sent ? 1 : 2);
	grpc_slice_unref(details);
	free(text);
}

/* Frees @message. */
void stream_send(struct stream *stream, grpc_byte_buffer *message)
{
	const grpc_op operation = { .op = GRPC_OP_SEND_MESSAGE,
				    .data.send_message.send_message = message };

	stream->sending = message;
	await_client(stream);
	start_batch(&stream->sent, &operation, 1);
}

/* An empty batch completes at once, and may be started beside the call's others. */
static void *run_work(void *context)
{
	struct stream *stream = context;
	grpc_call *call = stream->call;

	stream->work(stream);
	ibgw_close(&stream->client);
	if (grpc_call_start_batch(call, NULL, 0, &stream->worked, NULL))
		die(EXIT_FAILURE, "cannot return to the gRPC thread");
	grpc_call_unref(call);
	return NULL;
}

/* Runs @work in a thread of its own, and then @done in this one, unless the stream has ended. */
void stream_work(struct stream *stream, void (*work)(struct stream *stream),
		 void (*done)(struct stream *stream))
{
	pthread_t thread;

	stream->work = work;
	stream->after_work = done;
	stream->deadline_ms = NEVER;
	/* The stream may be freed before that thread is out of the library. */
	grpc_call_ref(stream->call);
	if (pthread_create(&thread, NULL, run_work, stream)) {
		grpc_call_unref(stream->call);
		stream->work = NULL;
		stream_end(stream, GRPC_STATUS_RESOURCE_EXHAUSTED, "cannot start a thread");
		return;
	}
	pthread_detach(thread);
	stream->batches++;
}

static void on_worked(struct stream *stream, bool succeeded)
{
	stream->work = NULL;
	if (stream->state == STREAM_OVER)
		retire(stream);
	else
		stream->after_work(stream);
}

static void on_sent(struct stream *stream, bool succeeded)
{
	grpc_byte_buffer_destroy(stream->sending);
	stream->sending = NULL;
	if (!succeeded)
		retire(stream);
	else if (stream->state == STREAM_OPEN)
		stream->deadline_ms = NEVER;
}

static void on_closed(struct stream *stream, bool succeeded)
{
	retire(stream);
}

static void choose_gateway(struct stream *stream)
{
	if (!find_gateway(&stream->client, stream->wanted, stream->gateway))
		stream->client.code = 0;
}

static void open_stream(struct stream *stream)
{
	const grpc_op headers = { .op = GRPC_OP_SEND_INITIAL_METADATA };
	int code = stream->client.code;

	if (code) {
		stream_end(stream, code == ENODEV ? GRPC_STATUS_NOT_FOUND : GRPC_STATUS_UNAVAILABLE,
			   "%s", stream->client.reason);
		return;
	}
	if (stream->method->open)
		stream->method->open(stream);
	stream->state = STREAM_OPEN;
	stream->deadline_ms = NEVER;
	stream->headers_sent = true;
	start_batch(&stream->ended, &headers, 1);
}

static void on_read(struct stream *stream, bool succeeded)
{
	if (stream->state != STREAM_READING)
		return;
	stream->request = message_unpack(stream->method->request, stream->received);
	if (!stream->request) {
		stream_end(stream, GRPC_STATUS_INVALID_ARGUMENT, "the request is no %s",
			   stream->method->request->name);
		return;
	}
	if (!proxy_begin_work(stream)) {
		stream_end(stream, GRPC_STATUS_RESOURCE_EXHAUSTED, ALL_BUSY);
		return;
	}
	stream->wanted = stream->method->check(stream, stream->request);
	if (stream->wanted && *stream->wanted)
		stream_work(stream, choose_gateway, open_stream);
	else if (stream->wanted)
		open_stream(stream);
}

static bool has_token(const struct stream *stream)
{
	for (size_t i = 0; i < stream->metadata.count; i++) {
		const grpc_metadata *entry = &stream->metadata.metadata[i];

		if (!grpc_slice_str_cmp(entry->key, "authorization"))
			return token_matches((const char *)GRPC_SLICE_START_PTR(entry->value),
					     GRPC_SLICE_LENGTH(entry->value));
	}
	return false;
}

/* Ends the call that has waited longest for its request, if any. The newest is first. */
static bool make_room(void)
{
	struct stream *stream, *oldest = NULL;

	LIST_FOREACH(stream, &streams, link)
		if (stream->state == STREAM_READING && !stream->request)
			oldest = stream;
	if (oldest)
		stream_end(oldest, GRPC_STATUS_RESOURCE_EXHAUSTED,
			   "no request came, and another call needed the place; see --max-streams");
	return oldest;
}

static void admit(struct stream *stream)
{
	const grpc_op reading = { .op = GRPC_OP_RECV_MESSAGE,
				  .data.recv_message.recv_message = &stream->received };

	for (size_t i = 0; methods[i]; i++)
		if (!grpc_slice_str_cmp(stream->details.method, methods[i]->path))
			stream->method = methods[i];
	if (options.exposed && !has_token(stream)) {
		stream_end(stream, GRPC_STATUS_UNAUTHENTICATED,
			   "this needs the metadata `authorization: Bearer TOKEN`");
	} else if (!stream->method) {
		stream_end(stream, GRPC_STATUS_UNIMPLEMENTED, "there is no such method");
	} else if (stopping) {
		stream_end(stream, GRPC_STATUS_UNAVAILABLE, "ibgwd is stopping");
	} else if (admitted == options.max_streams && !make_room()) {
		stream_end(stream, GRPC_STATUS_RESOURCE_EXHAUSTED,
			   "there are %u streams already; see --max-streams", admitted);
	} else {
		admitted++;
		stream->admitted = true;
		stream->state = STREAM_READING;
		await_client(stream);
		start_batch(&stream->read, &reading, 1);
	}
}

static void on_accepted(struct stream *stream, bool succeeded)
{
	const grpc_op closing = { .op = GRPC_OP_RECV_CLOSE_ON_SERVER,
				  .data.recv_close_on_server.cancelled = &stream->cancelled };

	if (!stopping)
		streams_accept(server, completions);
	if (!succeeded)
		return;
	start_batch(&stream->closed, &closing, 1);
	admit(stream);
}

/* Asks for the next call. */
void streams_accept(grpc_server *from, grpc_completion_queue *queue)
{
	struct stream *stream = must(malloc(sizeof(*stream)));

	server = from;
	completions = queue;
	*stream = (struct stream){
		.accepted = { stream, on_accepted },
		.read = { stream, on_read },
		.worked = { stream, on_worked },
		.sent = { stream, on_sent },
		.ended = { stream },
		.closed = { stream, on_closed },
		.batches = 1,
		.deadline_ms = NEVER,
	};
	grpc_call_details_init(&stream->details);
	grpc_metadata_array_init(&stream->metadata);
	LIST_INSERT_HEAD(&streams, stream, link);
	if (grpc_server_request_call(server, &stream->call, &stream->details, &stream->metadata,
				     queue, queue, &stream->accepted))
		die(EXIT_FAILURE, "cannot accept gRPC calls");
}

void streams_complete(struct tag *tag, bool succeeded)
{
	struct stream *stream = tag->stream;

	if (tag->done)
		tag->done(stream, succeeded);
	if (--stream->batches)
		return;
	retire(stream);
	LIST_REMOVE(stream, link);
	grpc_byte_buffer_destroy(stream->received);
	grpc_byte_buffer_destroy(stream->sending);
	grpc_byte_buffer_destroy(stream->made);
	if (stream->request)
		protobuf_c_message_free_unpacked(stream->request, NULL);
	grpc_metadata_array_destroy(&stream->metadata);
	grpc_call_details_destroy(&stream->details);
	if (stream->call)
		grpc_call_unref(stream->call);
	free(stream);
}

static int64_t advance(struct stream *stream, int64_t now)
{
	if (now >= stream->deadline_ms) {
		grpc_call_cancel_with_status(stream->call, GRPC_STATUS_DEADLINE_EXCEEDED,
					     "the client was too slow; see --timeout", NULL);
		retire(stream);
		stream->deadline_ms = NEVER;
	}
	if (stream->state == STREAM_OPEN && !stream->sending && !stream->work)
		return stream->method->advance(stream);
	return stream->deadline_ms;
}

/* Call it when no completion waits, or a client would time out for our delay. Returns when next. */
int64_t streams_advance(void)
{
	int64_t now = now_ms(), soonest = events_poll();
	struct stream *stream;

	LIST_FOREACH(stream, &streams, link) {
		int64_t next = advance(stream, now);

		soonest = next < soonest ? next : soonest;
	}
	return soonest;
}

void streams_end_all(void)
{
	struct stream *stream;

	stopping = true;
	LIST_FOREACH(stream, &streams, link)
		if (stream->state == STREAM_READING || stream->state == STREAM_OPEN)
			stream_end(stream, GRPC_STATUS_UNAVAILABLE, "ibgwd is stopping");
}
