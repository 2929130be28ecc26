// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A poll runs on the CPU that scheduled it, which costs least. But a NIC cannot hash a link's
 * frames unless they are in a tunnel, so it gives all channels to one CPU. While several channels
 * are busy, each is therefore pinned to a CPU of its own, and for choice the one that feeds it.
 */
#include "placement.h"

#include <linux/sched/isolation.h>

/* Low enough for sixteen channels that share a CPU with their NIC's driver. */
#define BUSY_PERCENT		2
/* A review holds for this long, so that a lull moves nothing. */
#define VALID_MS		1000

/* -1 unless the channel is busy. */
static int ibgw_placement_cpu(const struct ibgw_channel *channel)
{
	const struct ibgw_placement *placement = &channel->placement;

	if (time_after(jiffies, READ_ONCE(placement->reviewed) + msecs_to_jiffies(VALID_MS)))
		return -1;
	return READ_ONCE(placement->cpu);
}

static bool ibgw_placement_is_free(const struct ibgw_channel *channel, int cpu)
{
	const struct ibgw_link *link = channel->link;
	int i;

	if (cpu < 0 || !cpu_online(cpu))
		return false;
	for (i = 0; i < link->channel_limit; i++)
		if (i != channel->index && ibgw_placement_cpu(link->channels[i]) == cpu)
			return false;
	return true;
}

/* The search starts at the origin, so that different links choose differently. */
static int ibgw_placement_choose(const struct ibgw_channel *channel)
{
	int cpu, origin = channel->origin, far = -1;

	if (ibgw_placement_is_free(channel, origin))
		return origin;
	if (ibgw_placement_is_free(channel, channel->placement.cpu))
		return channel->placement.cpu;
	for_each_cpu_wrap(cpu, housekeeping_cpumask(HK_TYPE_DOMAIN), origin) {
		if (!ibgw_placement_is_free(channel, cpu))
			continue;
		if (cpu_to_node(cpu) == cpu_to_node(origin))
			return cpu;
		if (far < 0)
			far = cpu;
	}
	return far < 0 ? origin : far;
}

/* At most once in a jiffy, because it reads what the other channels write. */
void ibgw_placement_review(struct ibgw_channel *channel)
{
	struct ibgw_placement *placement = &channel->placement;
	u64 ms = jiffies_to_msecs(jiffies - placement->reviewed);
	struct ibgw_link *link = channel->link;
	bool busy = channel->work_ns * 100 > ms * NSEC_PER_MSEC * BUSY_PERCENT;
	int i;

	if (!busy && placement->cpu >= 0 && ms < VALID_MS / 2)
		return;
	channel->work_ns = 0;
	placement->pinned = false;
	for (i = 0; busy && i < link->channel_limit; i++)
		if (i != channel->index && ibgw_placement_cpu(link->channels[i]) >= 0)
			placement->pinned = true;
	WRITE_ONCE(placement->cpu, busy ? ibgw_placement_choose(channel) : -1);
	WRITE_ONCE(placement->reviewed, jiffies);
}

/* The caller owns the poll. Returns true if the channel's own CPU has been given it instead. */
bool ibgw_placement_send_away(struct ibgw_channel *channel)
{
	int cpu = channel->placement.cpu;

	if (!channel->placement.pinned || cpu == smp_processor_id())
		return false;
	/* There, an idle CPU may not raise a softirq from a function call. */
	if (IS_ENABLED(CONFIG_PREEMPT_RT))
		return cpu_online(cpu) &&
		       queue_work_on(cpu, system_highpri_wq, &channel->schedule_there_rt);
	return !smp_call_function_single_async(cpu, &channel->schedule_there);
}

static void ibgw_placement_arrived(void *napi)
{
	__napi_schedule_irqoff(napi);
}

static void ibgw_placement_arrived_rt(struct work_struct *work)
{
	local_bh_disable();
	__napi_schedule(&container_of(work, struct ibgw_channel, schedule_there_rt)->napi);
	local_bh_enable();
}

void ibgw_placement_init(struct ibgw_channel *channel)
{
	channel->placement = (struct ibgw_placement) { .reviewed = jiffies, .cpu = -1 };
	INIT_CSD(&channel->schedule_there, ibgw_placement_arrived, &channel->napi);
	INIT_WORK(&channel->schedule_there_rt, ibgw_placement_arrived_rt);
}
