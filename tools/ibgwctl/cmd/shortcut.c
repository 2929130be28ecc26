// SPDX-License-Identifier: GPL-2.0-or-later
/* The commands on a gateway's shortcuts. */
#include "cmd.h"

static void change_shortcut(uint8_t command)
{
	struct nl_msg *request = request_on(take_gateway_before(starts_with_last_name));

	request_put_u32(request, IBGW_A_UPLINK_IFINDEX,
			interface_index(take_word("the interface's name")));
	change(request, command);
}

void shortcut_add(void)
{
	change_shortcut(IBGW_CMD_SHORTCUT_NEW);
}

void shortcut_del(void)
{
	change_shortcut(IBGW_CMD_SHORTCUT_DEL);
}

void shortcut_show(void)
{
	list("shortcut");
}
