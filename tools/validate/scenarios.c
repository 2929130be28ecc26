// SPDX-License-Identifier: GPL-2.0-or-later
/* The scenarios: which flows there are, and when their messages may go. */
#include <stdlib.h>

#include "validate.h"

#define MICE		4
#define MOUSE_SIZE	1024
/* So that a packet's number fits, at the smallest MTU. */
#define MAX_PACKETS	(1U << 30)

/* Of each bulk flow: in all, or in each burst or step. */
static u32 messages;

static bool inbound(void)
{
	return options.reverse || options.operation == OPERATION_READ;
}

static struct flow *add_flow(unsigned int host, unsigned int far, enum role role)
{
	struct flow *flow;

	run.flows = run.flows ?: calloc(MAX_FLOWS, sizeof(*run.flows));
	if (!run.flows)
		fail(STATUS_FAILED, "out of memory");
	flow = &run.flows[run.flow_count++];
	flow->host = &options.hosts[host];
	flow->far = options.far[far];
	flow->role = role;
	if (role == ROLE_PROBE)
		return flow;
	flow->operation = options.operation;
	flow->reverse = options.reverse;
	flow->size = role == ROLE_MOUSE ? MOUSE_SIZE : options.size;
	return flow;
}

/* The last flow. It takes the first one's path. */
static void finish_set_up(u64 usual_bytes, u64 rounds)
{
	u64 count = DIV_ROUND_UP(options.bytes ?: usual_bytes, options.size);

	if (count * rounds * DIV_ROUND_UP(options.size, 256) > MAX_PACKETS)
		fail(STATUS_USAGE, "that is too many packets for one flow");
	messages = count;
	add_flow(0, 0, ROLE_PROBE);
}

/* From every sending host but the last @spared, to the first on the other side. */
static void add_converging(unsigned int count, unsigned int spared, enum role role)
{
	unsigned int senders = inbound() ? options.far_count : options.host_count - spared;

	for (unsigned int i = 0; i < (count ?: senders); i++)
		add_flow(inbound() ? 0 : i % senders, inbound() ? i % senders : 0, role);
}

/* A stateless sender is done when it has sent. */
static u32 progress(const struct flow *flow)
{
	return options.stateless ? flow->requester.unsent / packets_per_message(flow) :
				   flow->completed;
}

/* Lets each bulk flow go as far as @released. Returns true when all have got to @total. */
static bool release_bulk(u32 released, u32 total, u64 now)
{
	bool all = true, any = false;

	for_each_flow(flow) {
		if (flow->role != ROLE_BULK)
			continue;
		flow->released = released;
		all &= progress(flow) == total;
		any |= progress(flow) == total;
	}
	if (any && !run.first_finish) {
		run.first_finish = now;
		for_each_flow(flow)
			flow->delivered_together = flow->delivered;
	}
	return all;
}

static void set_up_incast(void)
{
	add_converging(options.flows, 0, ROLE_BULK);
	finish_set_up(8 << 20, 1);
}

static u64 step_incast(u64 now)
{
	if (!run.started)
		job_start(now);
	return release_bulk(messages, messages, now) ? 0 : NEVER;
}

static void set_up_microburst(void)
{
	options.rounds = options.rounds ?: 10;
	add_converging(options.flows, 0, ROLE_BULK);
	finish_set_up(128 << 10, options.rounds);
}

/* By default, the bursts take half of the receiver's time. */
static u64 step_microburst(u64 now)
{
	u64 burst = ibgw_time_for(options.size, options.rate) * messages * (run.flow_count - 1);
	u64 period = options.period_us * 1000 ?: 2 * burst + 1, round;

	if (!run.started)
		job_start(now);
	round = earlier((now - run.started) / period + 1, options.rounds);
	if (release_bulk(round * messages, options.rounds * messages, now))
		return 0;
	return round == options.rounds ? NEVER : run.started + round * period;
}

static void set_up_mice(void)
{
	add_converging(options.flows, 0, ROLE_BULK);
	add_converging(MICE, 0, ROLE_MOUSE);
	finish_set_up(8 << 20, 1);
}

static u64 step_mice(u64 now)
{
	u64 period = options.period_us * 1000 ?: ibgw_time_for(200 * MOUSE_SIZE, options.rate),
	    round;

	if (!step_incast(now))
		return 0;
	round = (now - run.started) / period + 1;
	for_each_flow(flow)
		if (flow->role == ROLE_MOUSE)
			flow->released = earlier(round, MAX_PACKETS / 4);
	return run.started + round * period;
}

static void set_up_victim(void)
{
	if (options.host_count < 2 || (!inbound() && options.far_count < 2))
		fail(STATUS_USAGE, "the victim needs a receiver and a --from address of its own");
	add_converging(options.flows, 1, ROLE_BULK);
	add_flow(options.host_count - 1, options.far_count - 1, ROLE_VICTIM);
	finish_set_up(8 << 20, 1);
}

/* The victim sends one flow's bytes alone, and then for as long as the incast lasts. */
static u64 step_victim(u64 now)
{
	struct flow *victim = &run.flows[run.flow_count - 2];
	static u64 began;

	began = began ?: now;
	if (!run.started && progress(victim) < messages) {
		victim->released = messages;
		return NEVER;
	}
	if (!run.started)
		run.victim_alone = (double)victim->delivered / (double)(now - began);
	victim->released = MAX_PACKETS / packets_per_message(victim);
	return step_incast(now);
}

/* Each host sends to a far one, which sends to the next host. */
static void set_up_ring(void)
{
	if (inbound())
		fail(STATUS_USAGE, "a ring writes or sends, and does so both ways");
	options.rounds = options.rounds ?: 1;
	for (unsigned int i = 0; i < earlier(options.host_count, MAX_HOSTS / 2); i++) {
		add_flow(i, i % options.far_count, ROLE_BULK);
		if (!options.stateless)
			add_flow((i + 1) % earlier(options.host_count, MAX_HOSTS / 2),
				 i % options.far_count, ROLE_BULK)->reverse = true;
	}
	finish_set_up(256 << 10, options.rounds * 4 * options.host_count);
}

/*
 * N ranks take 2(N - 1) steps, and each needs its predecessor's last. A stateless generator cannot
 * wait for that, and just sends its own ranks' share.
 */
static u64 step_ring(u64 now)
{
	u32 count = run.flow_count - 1, ranks = options.stateless ? 2 * count : count;
	u32 total = options.rounds * 2 * (ranks - 1) * messages;

	if (!run.started)
		job_start(now);
	if (release_bulk(total, total, now))
		return 0;
	for (u32 i = 0; i < count && !options.stateless; i++) {
		u32 received = run.flows[(i + count - 1) % count].completed / messages;

		run.flows[i].released = earlier(total, (received + 1ULL) * messages);
	}
	return NEVER;
}

static void set_up_loss(void)
{
	if (!options.drop_count)
		options.drops[options.drop_count++] = 9;
	add_converging(options.flows ?: 1, 0, ROLE_BULK);
	finish_set_up(256 << 10, 1);
}

const struct scenario scenarios[] = {
	{ "incast", "Every sender at once, to one receiver.", set_up_incast, step_incast },
	{ "microburst", "The same in short bursts, all at the same instant.", set_up_microburst,
	  step_microburst },
	{ "mice", "Elephants in an incast, and small messages that want to get past them.",
	  set_up_mice, step_mice },
	{ "victim", "A flow to another receiver: alone, and then beside an incast.", set_up_victim,
	  step_victim },
	{ "ring", "All-reduce round a ring of near and far hosts in turn.", set_up_ring,
	  step_ring },
	{ "loss", "One flow that loses chosen packets, by default the ninth.", set_up_loss,
	  step_incast },
	{}
};
