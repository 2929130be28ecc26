/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The doctor's connection requests. Each asks for port 0 of rdma_cm, on which nothing can listen,
 * so the receiver's CM rejects it and no program there notices.
 */
#ifndef IBGW_IBGWCTL_DOCTOR_REQUESTS_REQUESTS_H
#define IBGW_IBGWCTL_DOCTOR_REQUESTS_REQUESTS_H

#include "doctor/probes/probes.h"

/* A MAD has one size. A larger datagram would fail the receiver's QP1, so pings try those. */
#define REQUEST_BYTES	256
#define REQUEST_TRIES	5
#define REQUEST_SECONDS	3
#define RDMA_UCM_MISSING "rdma_ucm is not loaded"

enum request_way {
	WAY_TO_PEER,	/* from the gateway's interface, in a host's name */
	WAY_TO_HOST,	/* from a virtual CA */
	WAY_RDMA_CM,	/* from an HCA of this machine */
};

struct request_try {
	struct ip_prefix from;
	bool local;
	uint64_t sent_ns;
};

struct request {
	enum request_way way;
	struct path *path;		/* the peer's, or one of the host's partition; or NULL */
	struct ip_prefix from, to;	/* in the end, of the try that was answered, or the first */
	unsigned int priority;
	bool local;			/* toward a peer: `from` is this machine's own */

	/* How far it got. */
	const char *unsent;		/* why not, if no try was sent */
	bool sent, unknown;		/* the gateway knows no such host */
	unsigned int port;		/* of the gateway's switch, toward the host */
	struct rtnl_link *left_by;	/* the last interface that sent it */

	/* How far the answer got. */
	struct rtnl_link *answer_at;	/* the last interface that saw it */
	const char *icmp;		/* what came back in its place */
	struct ip_prefix icmp_from;
	bool answered;
	int answer_priority;		/* negative if unknown */
	unsigned int reject_reason;	/* zero if unknown */
	uint64_t round_trip_ns;

	unsigned int tries;
	double first_try, last_try;
	struct request_try made[REQUEST_TRIES];
	bool resolving;
};

/* A token names a try of a request. */
struct request_set {
	struct request *requests;
	size_t count;
	double last_answer;
	/* Called before each try toward a peer. Returns false if there is no source for it. */
	bool (*choose_source)(const struct request_set *set, struct request *request);
};

#define for_each_request(each, set) \
	for (struct request *(each) = (set)->requests; (each) < (set)->requests + (set)->count; \
	     (each)++)

/* choose.c */
void requests_add_hosts(struct request_set *set, struct gateway *gateway);
void requests_add_peers(struct request_set *set, struct gateway *gateway);
void requests_add_own(struct request_set *set, const struct ip_prefix *source);
bool requests_choose_source(const struct request_set *set, struct request *request);

/* exchange.c */
uint64_t wall_clock_ns(void);
struct request *request_of(const struct request_set *set, uint32_t token);
struct request_try *try_of(const struct request_set *set, uint32_t token);
void request_sent(const struct request_set *set, uint32_t token, uint64_t time_ns);
void request_answered(struct request_set *set, uint32_t token, uint64_t time_ns);
void requests_exchange(struct request_set *set);

/* module.c */
int module_descriptor(void);
uint32_t module_port_id(void);
void module_send(struct request_set *set, uint32_t token);
void module_receive(struct request_set *set);

/* rdma_cm.c */
int rdma_cm_open(void);
void rdma_cm_send(int fd, struct request_set *set, uint32_t token);
void rdma_cm_receive(int fd, struct request_set *set);

/* capture.c */
int capture_open(void);
void capture_receive(int fd, struct request_set *set);

/* results.c */
const char *request_object(const struct request *request);
void results_add(const struct request_set *set);

#endif /* IBGW_IBGWCTL_DOCTOR_REQUESTS_REQUESTS_H */
