// SPDX-License-Identifier: GPL-2.0-or-later
/* The commands on a gateway's external ports. */
#include "cmd.h"

#define MAX_PORT 8

void port_add(void)
{
	struct nl_msg *request = request_on_gateway();
	bool number = false, speed = false, rate = false;
	struct json_object *rows;

	if (!take_keyword("carrier")) {
		arguments_end();
		fail_usage("the carrier is missing");
	}
	request_put_u32(request, IBGW_A_CARRIER_IFINDEX,
			interface_index(take_word("the carrier's name")));
	while (put_number(request, "port", &number, IBGW_A_PORT, 1, MAX_PORT) ||
	       put_choice(request, "speed", &speed, IBGW_A_SPEED, ibgw_speeds) ||
	       put_rate(request, &rate))
		continue;
	rows = fetch_rows(request, IBGW_CMD_PORT_NEW, 0, ibgw_listing("port")->fields);
	if (json_wanted)
		print_json(json_object_get(json_object_array_get_idx(rows, 0)));
	json_object_put(rows);
}

/* The rest of the command line must have been read. */
static uint32_t port_of_carrier(struct nl_msg *about_gateway, const char *name)
{
	static const struct field fields[] = {
		{ "port", IBGW_A_PORT, FIELD_NUMBER },
		{ "carrier", IBGW_A_CARRIER_IFINDEX, FIELD_NUMBER },
		{}
	};
	struct json_object *rows = fetch_rows(request_copy(about_gateway),
					      IBGW_CMD_PORT_GET, NLM_F_DUMP, fields);
	uint32_t port = 0, index = interface_index(name);

	for (size_t i = 0; i < json_object_array_length(rows); i++) {
		struct json_object *row = json_object_array_get_idx(rows, i);

		if (json_object_get_uint64(json_object_object_get(row, "carrier")) == index)
			port = json_object_get_int(json_object_object_get(row, "port"));
	}
	json_object_put(rows);
	if (!port)
		fail("`%s` is the carrier of none of the gateway's ports", name);
	return port;
}

static void change_port(uint8_t command)
{
	struct nl_msg *request = request_on(take_gateway_before(starts_with_number));
	struct nl_msg *about_gateway = request_copy(request);
	const char *carrier = take_keyword("carrier") ? take_word("the carrier's name") : NULL;
	uint32_t port = 0;
	bool rate = false;

	if (!carrier) {
		take_keyword("port");
		port = take_number("the port", UINT32_MAX);
	}
	while (command == IBGW_CMD_PORT_SET && put_rate(request, &rate))
		continue;
	arguments_end();
	if (command == IBGW_CMD_PORT_SET && !rate)
		fail_usage("the rate is missing");
	request_put_u32(request, IBGW_A_PORT,
			carrier ? port_of_carrier(about_gateway, carrier) : port);
	nlmsg_free(about_gateway);
	change(request, command);
}

void port_set(void)
{
	change_port(IBGW_CMD_PORT_SET);
}

void port_del(void)
{
	change_port(IBGW_CMD_PORT_DEL);
}

void port_show(void)
{
	list("port");
}
