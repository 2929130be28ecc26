// SPDX-License-Identifier: GPL-2.0-or-later
/* Sending all requests at once, and again while they have no answer. */
#include <math.h>
#include <poll.h>
#include <time.h>
#include <unistd.h>

#include "requests.h"

/* Many peers may be one machine, whose QP1 holds 512 datagrams. */
#define WINDOW		64
#define WINDOW_SECONDS	0.05
#define POLL_MS		10
/* While answers still come, the machine is slow and not the others silent. */
#define QUIET_SECONDS	1
#define MOST_SECONDS	5

enum { FD_MODULE, FD_CAPTURE, FD_RDMA_CM, FD_COUNT };

/* After a request's first. */
static const double try_times[REQUEST_TRIES] = { 0, 0.25, 0.75, 1.5, 2.25 };

/* The clock of the module's times. */
uint64_t wall_clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

/* NULL unless it is the token of a try that was made. */
struct request *request_of(const struct request_set *set, uint32_t token)
{
	size_t index = token / REQUEST_TRIES;

	return index < set->count && token % REQUEST_TRIES < set->requests[index].tries ?
		       &set->requests[index] :
		       NULL;
}

struct request_try *try_of(const struct request_set *set, uint32_t token)
{
	return &request_of(set, token)->made[token % REQUEST_TRIES];
}

void request_sent(const struct request_set *set, uint32_t token, uint64_t time_ns)
{
	struct request *request = request_of(set, token);

	request->sent = true;
	*try_of(set, token) = (struct request_try){ request->from, request->local, time_ns };
}

void request_answered(struct request_set *set, uint32_t token, uint64_t time_ns)
{
	struct request *request = request_of(set, token);
	const struct request_try *try = try_of(set, token);

	if (request->answered)
		return;
	request->answered = true;
	request->from = try->from;
	request->local = try->local;
	request->round_trip_ns = time_ns > try->sent_ns ? time_ns - try->sent_ns : 0;
	set->last_answer = seconds_now();
}

static bool is_settled(const struct request *request)
{
	return request->answered || request->icmp || (request->unsent && !request->sent);
}

static bool is_due(const struct request *request, double now)
{
	return !is_settled(request) && !request->resolving && request->tries < REQUEST_TRIES &&
	       (!request->tries || now >= request->first_try + try_times[request->tries]);
}

static void try_once(struct request_set *set, struct request *request, int rdma_cm)
{
	uint32_t token = (request - set->requests) * REQUEST_TRIES + request->tries;

	request->last_try = seconds_now();
	if (!request->tries++)
		request->first_try = request->last_try;
	if (request->way == WAY_RDMA_CM)
		rdma_cm_send(rdma_cm, set, token);
	else if (request->way == WAY_TO_HOST || set->choose_source(set, request))
		module_send(set, token);
}

/* Those with fewer tries go first, or the first requests' repeats would starve the last. */
static void send_due(struct request_set *set, int rdma_cm)
{
	double now = seconds_now();
	size_t recent = 0;

	for_each_request(request, set)
		recent += !is_settled(request) && request->last_try > now - WINDOW_SECONDS;
	for (unsigned int tries = 0; tries < REQUEST_TRIES; tries++) {
		for_each_request(request, set) {
			if (recent >= WINDOW)
				return;
			if (request->tries != tries || request->last_try >= now ||
			    !is_due(request, now))
				continue;
			try_once(set, request, rdma_cm);
			recent++;
		}
	}
}

static bool is_over(const struct request_set *set, double start)
{
	double now = seconds_now();

	for_each_request(request, set) {
		if (is_settled(request))
			continue;
		if (!request->tries || now < request->first_try + REQUEST_SECONDS)
			return false;
		if (now < fmin(set->last_answer + QUIET_SECONDS, start + MOST_SECONDS))
			return false;
	}
	return true;
}

static bool takes_way(const struct request_set *set, enum request_way way)
{
	for_each_request(request, set)
		if (request->way == way)
			return true;
	return false;
}

void requests_exchange(struct request_set *set)
{
	bool to_peers = takes_way(set, WAY_TO_PEER);
	struct pollfd fds[FD_COUNT] = {
		[FD_MODULE] = { to_peers || takes_way(set, WAY_TO_HOST) ? module_descriptor() : -1,
				POLLIN },
		[FD_CAPTURE] = { to_peers ? capture_open() : -1, POLLIN },
		[FD_RDMA_CM] = { takes_way(set, WAY_RDMA_CM) ? rdma_cm_open() : -1, POLLIN },
	};
	double start = seconds_now();

	for_each_request(request, set) {
		request->answer_priority = -1;
		if (request->way == WAY_TO_PEER && fds[FD_CAPTURE].fd < 0)
			request->unsent = "sending it needs root";
	}
	while (!is_over(set, start)) {
		send_due(set, fds[FD_RDMA_CM].fd);
		poll(fds, FD_COUNT, POLL_MS);
		if (fds[FD_MODULE].revents)
			module_receive(set);
		if (fds[FD_CAPTURE].revents)
			capture_receive(fds[FD_CAPTURE].fd, set);
		if (fds[FD_RDMA_CM].revents)
			rdma_cm_receive(fds[FD_RDMA_CM].fd, set);
	}
	if (fds[FD_CAPTURE].fd >= 0) {
		capture_receive(fds[FD_CAPTURE].fd, set);
		close(fds[FD_CAPTURE].fd);
	}
	if (fds[FD_RDMA_CM].fd >= 0)
		close(fds[FD_RDMA_CM].fd);
	for_each_request(request, set) {
		if (request->answered || !request->made->from.family)
			continue;
		request->from = request->made->from;
		request->local = request->made->local;
	}
	neighbours_forget();
}
