// SPDX-License-Identifier: GPL-2.0-or-later
/* The commands on ibgw's qdisc, as a gateway's uplink or alone. */
#include "cmd.h"
#include "netlink/qdisc.h"
#include "nic/warn.h"

static struct ibgw_qdisc take_target(bool uplink)
{
	struct ibgw_qdisc target = {};

	if (uplink)
		target.gateway = interface_index(take_gateway_before(starts_with_last_name));
	target.name = take_word("the interface's name");
	target.index = interface_index(target.name);
	return target;
}

static struct nl_msg *take_options(bool uplink, bool adding)
{
	bool rate = false, mode = false, limit = false;
	struct nl_msg *options = request_new();

	if (!adding && !arguments_left())
		fail_usage("a setting is missing");
	while (put_rate(options, &rate) ||
	       (uplink ? adding && put_choice(options, "mode", &mode, IBGW_A_PAUSE_MODE,
					      ibgw_pause_modes) :
			 put_size(options, "limit", &limit, IBGW_A_SIZE)))
		continue;
	arguments_end();
	return options;
}

static void report(int result)
{
	check(result);
	if (json_wanted)
		print_json(json_object_new_object());
}

static void add(bool uplink)
{
	struct ibgw_qdisc target = take_target(uplink);

	report(ibgw_qdisc_add(&client, &target, take_options(uplink, true)));
	if (uplink)
		ibgw_warn_of_uplink(&client, target.index);
}

static void set(bool uplink)
{
	struct ibgw_qdisc target = take_target(uplink);

	report(ibgw_qdisc_set(&client, &target, take_options(uplink, false)));
}

static void del(bool uplink)
{
	struct ibgw_qdisc target = take_target(uplink);

	arguments_end();
	report(ibgw_qdisc_del(&client, &target));
}

struct json_object *uplinks_of(struct nl_msg *about_gateway)
{
	struct json_object *uplinks;

	arguments_end();
	uplinks = ibgw_qdiscs_of(&client, request_copy(about_gateway));
	check(uplinks ? 0 : -1);
	return uplinks;
}

/* Frees @uplinks. */
void uplinks_remove(struct json_object *uplinks)
{
	check(ibgw_qdiscs_remove(&client, uplinks));
}

void uplink_add(void)
{
	add(true);
}

void uplink_set(void)
{
	set(true);
}

void uplink_del(void)
{
	del(true);
}

void uplink_show(void)
{
	list("uplink");
}

void qdisc_add(void)
{
	add(false);
}

void qdisc_set(void)
{
	set(false);
}

void qdisc_del(void)
{
	del(false);
}

void qdisc_show(void)
{
	print_rows(fetch_listing("uplink", NULL), ibgw_listing("uplink")->fields);
}
