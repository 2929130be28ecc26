// SPDX-License-Identifier: GPL-2.0-or-later
/* A run's phases, whose turn it is to send, congestion control, and the samples for the plots. */
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/random.h>

#include "validate.h"

#define CNP_DSCP	48
#define LARGEST_HEADERS	80
/* Of the data that a host sends between two samples, until there are too many. */
#define SAMPLE_BYTES	65536

static volatile sig_atomic_t interrupted;

static void interrupt(int number)
{
	interrupted = number;
}

static void send_cnp(struct flow *flow, u64 now)
{
	struct ibgw_packet pkt;
	u8 frame[FRAME_SIZE];

	if (now < later(flow->responder.next_cnp, flow->host->iface->paused_until[CNP_DSCP >> 3]))
		return;
	flow->responder.next_cnp = now + run.dcqcn.interval_us * 1000ULL;
	flow->counters[CNPS_SENT]++;
	ibgw_cnp_init(&pkt, frame_transport(frame), IBGW_ROCE_CNP, flow->cm.remote_qpn);
	iface_send(flow, &pkt, CNP_DSCP);
}

static void take_cnp(struct flow *flow, u64 now)
{
	if (flow->counters[CNPS_RECEIVED]++)
		flow->least_cnp_gap = earlier(flow->least_cnp_gap ?: NEVER, now - flow->last_cnp);
	flow->last_cnp = now;
	if (!options.ignore_cnps && !options.stateless && flow->role != ROLE_PROBE)
		ibgw_dcqcn_cnp(&flow->dcqcn, &run.dcqcn, now);
}

void flow_input(struct host *host, const struct in6_addr *source, const struct ibgw_packet *pkt,
		bool marked)
{
	u32 index = ibgw_bth_qpn(pkt->bth) - run.first_qpn;
	struct flow *flow = index < run.flow_count ? &run.flows[index] : NULL;
	u64 now = clock_now();

	if (!flow || flow->host != host || !same_address(&flow->far, source) ||
	    (pkt->bth->opcode & IBGW_OPCODE_SERVICE && pkt->bth->opcode != IBGW_ROCE_CNP)) {
		run.bad_packets++;
		return;
	}
	if (flow->cm.state != CONNECTED)
		return;
	flow->counters[MARKS] += marked;
	if (marked && ibgw_packet_is_flow(pkt) && !options.ignore_cnps)
		send_cnp(flow, now);
	if (pkt->flags & IBGW_OP_CNP)
		take_cnp(flow, now);
	else if (pkt->flags & IBGW_OP_RESPONSE)
		requester_input(flow, pkt, now);
	else
		responder_input(flow, pkt);
	responder_flush(flow, now);
}

void flow_complete(struct flow *flow, u64 now)
{
	u64 latency;

	if (flow->completed == flow->issued) {
		flow_break(flow, "sent a message that was not asked for by");
		return;
	}
	latency = now - flow->issued_at.values[flow->completed];
	if (flow->role == ROLE_PROBE) {
		run.least_delay = earlier(run.least_delay, latency);
		run.delays[run.sample_count] = later(run.delays[run.sample_count], latency);
	} else if (run.started && !run.ended) {
		series_add(&flow->latencies, latency);
	}
	flow->completed++;
	flow->finished_at = now;
}

/* The job ends there, but what was measured is still reported. */
void flow_break(const struct flow *flow, const char *reason)
{
	bool cannot_write = flow->reverse && flow->operation == OPERATION_WRITE && flow->issued &&
			    !flow->delivered;

	if (!*run.broken)
		snprintf(run.broken, sizeof(run.broken), "%s %s %s%s", address_text(&flow->far),
			 reason, address_text(&flow->host->address),
			 cannot_write ? "; if it is behind a relay, use --operation send" : "");
	if (!run.started)
		fail(STATUS_FAILED, "%s", run.broken);
}

static void send_from(struct flow *flow, u64 now)
{
	u64 slack = ibgw_shaper_slack(options.rate);
	unsigned int len = requester_send(flow, now);
	struct host *host = flow->host;

	host->next_departure = ibgw_pace(host->next_departure, now, slack, len, options.rate);
	ibgw_dcqcn_advance(&flow->dcqcn, &run.dcqcn, now, len);
	if (flow->dcqcn.rate)
		flow->next_departure = ibgw_pace(flow->next_departure, now, slack, len,
						 flow->dcqcn.rate);
}

/* One packet at most from each host, whose flows take turns. Returns when there may be more. */
static u64 send_round(u64 now)
{
	struct flow *chosen[MAX_HOSTS] = {};
	u64 wake = NEVER;

	for_each_flow(flow) {
		struct host *host = flow->host;
		struct flow **best = &chosen[host - options.hosts], *turn = &run.flows[host->turn];
		u64 free = host->iface->paused_until[run.priority];
		u64 due = later(requester_due(flow, now), later(free, host->next_departure));

		responder_flush(flow, now);
		wake = earlier(wake, flow->responder.ack_due ? earlier(free, due) : due);
		if (due <= now && (!*best || (*best <= turn && flow > turn)))
			*best = flow;
	}
	for (unsigned int i = 0; i < options.host_count; i++) {
		if (!chosen[i])
			continue;
		options.hosts[i].turn = chosen[i] - run.flows;
		send_from(chosen[i], now);
	}
	return wake;
}

static void receive_until(u64 wake)
{
	u64 now = clock_now(), wait = wake > now ? earlier(wake - now, SECOND) : 0;
	const struct timespec timeout = { (time_t)(wait / SECOND), (long)(wait % SECOND) };
	struct pollfd sockets[MAX_IFACES];

	for (unsigned int i = 0; i < options.iface_count; i++)
		sockets[i] = (struct pollfd) { options.ifaces[i].socket, POLLIN };
	if (ppoll(sockets, options.iface_count, &timeout, NULL) < 0 && errno != EINTR)
		fail(STATUS_FAILED, "cannot wait for packets: %s", strerror(errno));
	if (interrupted)
		fail(STATUS_FAILED, "%s", strsignal(interrupted));
	for (unsigned int i = 0; i < options.iface_count; i++)
		if (sockets[i].revents)
			iface_receive(&options.ifaces[i]);
}

/* Calls @step, which returns zero when the phase is over, and otherwise when it is next due. */
static void run_phase(u64 (*step)(u64 now))
{
	for (;;) {
		u64 now = clock_now(), wake = step(now);

		if (!wake)
			return;
		receive_until(earlier(wake, send_round(now)));
	}
}

static u64 manage_connections(u64 now)
{
	u64 wake = NEVER;

	for_each_flow(flow)
		wake = earlier(wake, connection_step(flow, now));
	return wake == NEVER ? 0 : wake;
}

/* The probe goes first, on an empty path. */
static u64 find_least_delay(u64 now)
{
	struct flow *probe = &run.flows[run.flow_count - 1];

	probe->released = probe->completed < 4 ? probe->completed + 1 : probe->completed;
	return probe->released == probe->completed ? 0 : NEVER;
}

/* A scenario calls this when whatever it does first is over. */
void job_start(u64 now)
{
	run.started = now;
	run.delays[0] = 0;
	for_each_flow(flow) {
		flow->delivered_before = flow->delivered;
		flow->samples[0] = flow->delivered;
	}
	run.sample_count = 1;
}

static void halve_samples(void)
{
	run.sample_period *= 2;
	run.sample_count = DIV_ROUND_UP(run.sample_count, 2);
	for (size_t i = 1; i < run.sample_count; i++) {
		run.delays[i] = later(run.delays[2 * i - 1], run.delays[2 * i]);
		for_each_flow(flow)
			flow->samples[i] = flow->samples[2 * i];
	}
	memset(run.delays + run.sample_count, 0, (MAX_SAMPLES - run.sample_count) * sizeof(u64));
}

static u64 take_samples(u64 now)
{
	struct flow *probe = &run.flows[run.flow_count - 1];

	if (!run.started)
		return NEVER;
	while (now >= run.started + run.sample_count * run.sample_period) {
		for_each_flow(flow)
			flow->samples[run.sample_count] = flow->delivered;
		if (++run.sample_count == MAX_SAMPLES - 1)
			halve_samples();
		probe->released = probe->issued + 1;
	}
	return run.started + run.sample_count * run.sample_period;
}

static u64 do_job(u64 now)
{
	static u64 deadline;
	u64 wake = run.scenario->step(now);

	deadline = deadline ?: now + options.limit_s * SECOND;
	if (wake && now < deadline && !*run.broken)
		return earlier(earlier(wake, deadline), take_samples(now));

	if (!run.started)
		job_start(now);
	run.complete = !wake;
	run.ended = now;
	for_each_flow(flow) {
		flow->delivered_at_end = flow->delivered;
		flow->released = flow->issued;
	}
	return 0;
}

/* What is in flight arrives, and each server reports. A stateless flow may never end. */
static u64 collect_reports(u64 now)
{
	u64 give_up = run.ended + options.timeout_ms * MILLISECOND * (options.stateless ? 1 : 10);
	bool waiting = false;

	for_each_flow(flow) {
		if (flow->role == ROLE_PROBE || is_inbound(flow))
			continue;
		flow->reporting = flow->completed == flow->issued;
		waiting |= !flow->reported;
	}
	if (waiting && now >= give_up && !options.stateless)
		run.complete = false;
	return waiting && now < give_up && !*run.broken ? give_up : 0;
}

static void choose_defaults(void)
{
	u32 smallest = UINT32_MAX;
	struct netlink_ext_ack extack = {};

	for (unsigned int i = 0; i < options.iface_count; i++)
		smallest = earlier(smallest, options.ifaces[i].mtu);
	if (smallest < (options.mtu ?: 256) + LARGEST_HEADERS)
		fail(STATUS_FAILED, "an interface's MTU of %u is too small", smallest);
	options.mtu = options.mtu ?:
			      earlier(IBGW_MAX_PAYLOAD, BIT(fls(smallest - LARGEST_HEADERS) - 1));
	options.rate = options.rate ?: options.ifaces[0].speed;

	run.priority = options.dscp >> 3;
	run.least_delay = NEVER;
	run.sample_period = later(ibgw_time_for(SAMPLE_BYTES, options.rate), MILLISECOND / 10);
	run.dcqcn = (struct ibgw_dcqcn_params) { options.rate, options.interval_us };
	ibgw_dcqcn_derive(&run.dcqcn);
	if (ibgw_dcqcn_check(&run.dcqcn, &extack))
		fail(STATUS_USAGE, "%s", extack._msg);
}

/* At random, so that the far end takes nothing for a leftover of an earlier run. */
static void number_flows(void)
{
	u32 random[4];

	if (getrandom(random, sizeof(random), GRND_INSECURE) != sizeof(random))
		fail(STATUS_FAILED, "cannot get random numbers: %s", strerror(errno));
	memcpy(&run.guid, random, sizeof(run.guid));
	run.first_qpn = 0x100 + random[2] % 0x7f0000;
	for_each_flow(flow) {
		u32 index = flow - run.flows;

		flow->cm.qpn = run.first_qpn + index;
		flow->cm.id = (random[3] >> 1) + 1 + index;
		flow->seed = random[0] + index;
		flow->responder.first_psn = flow->seed * 0x9e3779b1U >> 8;
	}
}

/* XPS chooses a NIC's queue by the CPU, so a move would reorder packets, which looks like loss. */
static void stay_on_this_cpu(void)
{
	int cpu = sched_getcpu();
	cpu_set_t only;

	if (cpu < 0 || cpu >= CPU_SETSIZE)
		return;
	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	sched_setaffinity(0, sizeof(only), &only);
}

void engine_run(void)
{
	for (unsigned int i = 0; i < options.iface_count; i++) {
		iface_open(&options.ifaces[i]);
		iface_check_addresses(&options.ifaces[i]);
	}
	choose_defaults();
	number_flows();
	stay_on_this_cpu();
	prctl(PR_SET_TIMERSLACK, 1);
	signal(SIGINT, interrupt);
	signal(SIGTERM, interrupt);
	atexit(connections_abandon);

	run_phase(manage_connections);
	run_phase(find_least_delay);
	run_phase(do_job);
	run_phase(collect_reports);
	for_each_flow(flow) {
		flow->cm.state = DISCONNECTING;
		flow->cm.tries = 0;
		flow->cm.retry_at = 0;
	}
	run_phase(manage_connections);
	for (unsigned int i = 0; i < options.iface_count; i++)
		iface_close(&options.ifaces[i]);
}
