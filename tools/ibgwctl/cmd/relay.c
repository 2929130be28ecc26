// SPDX-License-Identifier: GPL-2.0-or-later
/* The commands on a gateway's relay. */
#include <string.h>

#include "cmd.h"
#include "netlink/relay.h"
#include "netlink/service.h"
#include "nic/warn.h"
#include "steering/steering.h"

#define MAX_DEVICE_NAME	63

static bool put_device(struct nl_msg *request, bool *seen)
{
	const char *name;

	if (!take_option("device", seen))
		return false;
	name = take_word("the RDMA device's name");
	if (strlen(name) > MAX_DEVICE_NAME)
		fail_usage("the name `%s` is longer than %d bytes", name, MAX_DEVICE_NAME);
	request_put(request, IBGW_A_HCA, name, strlen(name) + 1);
	return true;
}

static bool put_service(struct nl_msg *request, struct ibgw_services *given)
{
	struct ibgw_service service;
	const char *word;

	if (!take_keyword("service"))
		return false;
	word = take_word("a service's port");
	if (ibgw_service_parse(&client, word, &service))
		fail_usage("a service cannot be `%s`: %s", word, client.reason);
	check(ibgw_services_add(&client, given, &service));
	if (ibgw_service_put(request, &service))
		fail("the request is too long");
	return true;
}

void relay_add(void)
{
	const char *gateway = take_gateway();
	struct nl_msg *request = request_new();
	struct ibgw_services services = {};
	bool seen[IBGW_A_MAX + 1] = {};

	request_put_u32(request, IBGW_A_IFINDEX, interface_index(gateway));
	while (put_device(request, &seen[IBGW_A_HCA]) || put_service(request, &services) ||
	       put_number(request, "port", &seen[IBGW_A_PORT], IBGW_A_PORT, 1, UINT32_MAX) ||
	       put_number(request, "max-connections", &seen[IBGW_A_LIMIT], IBGW_A_LIMIT, 1,
			  IBGW_RELAY_MAX_CONNECTIONS) ||
	       put_size(request, "message", &seen[IBGW_A_MESSAGE], IBGW_A_MESSAGE) ||
	       put_size(request, "buffers", &seen[IBGW_A_SIZE], IBGW_A_SIZE))
		continue;
	arguments_end();
	if (!seen[IBGW_A_HCA] || !seen[IBGW_A_PORT])
		fail_usage("the %s is missing", seen[IBGW_A_HCA] ? "port" : "device");
	check(ibgw_relay_add(&client, gateway, request));
	ibgw_warn_of_gateway(&client, gateway);
	print_done();
}

void relay_steer(void)
{
	const char *gateway = take_gateway();

	arguments_end();
	check(ibgw_steer(&client, gateway));
	print_done();
}

/* The name is never implied, as in `gateway del`. */
void relay_del(void)
{
	const char *gateway = take_word("the gateway's name");
	bool force = take_keyword("force");

	arguments_end();
	check(force ? ibgw_relay_del_by_force(&client, gateway) : ibgw_relay_del(&client, gateway));
	print_done();
}

void relay_show(void)
{
	list("relay");
}
