/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The gRPC service. One thread runs every stream, and waits for neither readers nor the kernel. */
#ifndef IBGW_IBGWD_GRPC_RPC_H
#define IBGW_IBGWD_GRPC_RPC_H

#include <grpc/grpc.h>
#include <sys/queue.h>

#include "snapshot.h"
#include "telemetry.pb-c.h"

#define NEVER			INT64_MAX
/* Every peer of a gateway can change twice. */
#define MAX_QUEUED_EVENTS	2048

struct stream;

/* The tag of a batch. */
struct tag {
	struct stream *stream;
	void (*done)(struct stream *stream, bool succeeded);
};

struct method {
	const char *path;
	const ProtobufCMessageDescriptor *request;
	/* Returns the gateway that the request names, or NULL once it has ended the stream. */
	const char *(*check)(struct stream *stream, const ProtobufCMessage *request);
	void (*open)(struct stream *stream);
	/* Called while nothing is being sent. Returns when it next has something to send. */
	int64_t (*advance)(struct stream *stream);
	void (*close)(struct stream *stream);
};

struct stream {
	LIST_ENTRY(stream) link;
	grpc_call *call;
	grpc_call_details details;
	grpc_metadata_array metadata;
	grpc_byte_buffer *received, *sending;
	struct tag accepted, read, worked, sent, ended, closed;
	ProtobufCMessage *request;
	void (*after_work)(struct stream *stream);
	/* While it is set, another thread runs it, and alone uses the next three. */
	void (*work)(struct stream *stream);
	struct ibgw_client client;
	char gateway[IF_NAMESIZE];	/* empty for all */
	grpc_byte_buffer *made;
	const char *wanted;		/* in the request */
	bool admitted;			/* it counts against --max-streams */
	bool busy;			/* its connection counts as busy */
	int connection;			/* the key of that */
	int batches;			/* under way; it is freed with the last */
	int cancelled;
	enum { STREAM_NEW, STREAM_READING, STREAM_OPEN, STREAM_OVER } state;
	bool headers_sent;		/* the response's headers have gone */
	int64_t deadline_ms;		/* when the client has been too slow */
	const struct method *method;
	union {
		struct {
			int64_t start_ms, due_ms, sequence;
			uint32_t interval_ms, samples_left, flows;
		} counters;
		struct {
			struct json_object **queue;
			size_t first, count;
			uint64_t lost;
		} events;
	};
};

/* streams.c */
LIST_HEAD(stream_list, stream);
extern struct stream_list streams;
void streams_accept(grpc_server *server, grpc_completion_queue *queue);
void streams_complete(struct tag *tag, bool succeeded);
int64_t streams_advance(void);
void streams_end_all(void);
void stream_work(struct stream *stream, void (*work)(struct stream *stream),
		 void (*done)(struct stream *stream));
void stream_send(struct stream *stream, grpc_byte_buffer *message);
__attribute__((__format__(printf, 3, 4)))
void stream_end(struct stream *stream, grpc_status_code status, const char *format, ...);

/* samples.c and events.c */
extern const struct method watch_counters, watch_events;
int64_t events_poll(void);

/* messages.c */
grpc_byte_buffer *message_pack(const ProtobufCMessageDescriptor *type, struct json_object *row);
ProtobufCMessage *message_unpack(const ProtobufCMessageDescriptor *type, grpc_byte_buffer *buffer);

/* proxy.c */
void proxy_start(const char *path);
void proxy_stop(void);
bool proxy_begin_work(struct stream *stream);
void proxy_end_work(struct stream *stream);

#endif /* IBGW_IBGWD_GRPC_RPC_H */
