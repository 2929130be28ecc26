// SPDX-License-Identifier: GPL-2.0-or-later
/* The commands on gateways. */
#include <errno.h>
#include <net/if.h>
#include <string.h>

#include "cmd.h"
#include "netlink/relay.h"

#define MAX_DOMAIN	4095
#define MAX_ID		32767

void gateway_add(void)
{
	const char *name = take_word("the gateway's name");
	struct nl_msg *request = request_new();
	bool domain = false, id = false, speed = false;

	if (strlen(name) >= IF_NAMESIZE)
		fail_usage("the name `%s` is longer than %d bytes", name, IF_NAMESIZE - 1);
	request_put(request, IBGW_A_NAME, name, strlen(name) + 1);
	while (put_number(request, "domain", &domain, IBGW_A_DOMAIN, 0, MAX_DOMAIN) ||
	       put_number(request, "id", &id, IBGW_A_ID, 1, MAX_ID) ||
	       put_choice(request, "speed", &speed, IBGW_A_SPEED, ibgw_speeds))
		continue;
	change(request, IBGW_CMD_GATEWAY_NEW);
}

/* The name is never implied: a script's unset variable must not remove the only gateway. */
void gateway_del(void)
{
	const char *name = take_word("the gateway's name");
	struct nl_msg *request = request_new();
	struct json_object *uplinks;
	int err;

	request_put_u32(request, IBGW_A_IFINDEX, interface_index(name));
	uplinks = uplinks_of(request);
	/* While the interface is up, so that peers hear of their connections' end. */
	err = ibgw_relay_del(&client, name);
	check(err == -ENOENT ? 0 : err);
	change(request, IBGW_CMD_GATEWAY_DEL);
	uplinks_remove(uplinks);
}

void gateway_show(void)
{
	if (arguments_left())
		list("gateway");
	else
		print_rows(fetch_listing("gateway", NULL), ibgw_listing("gateway")->fields);
}
