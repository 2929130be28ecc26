// SPDX-License-Identifier: GPL-2.0-or-later
/* An input is a configuration file. It is refused at a line, or means what its saved form does. */
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "config/config.h"

#define NAME "FILE"

static char *saved_form(struct ibgw_client *client, const char *text, size_t len)
{
	return ibgw_config_yaml(client, ibgw_config_check(client, NAME, text, len));
}

static void must(bool holds, const char *claim, const char *detail)
{
	if (holds)
		return;
	warnx("%s: %s", claim, detail);
	abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	struct ibgw_client client = {};
	char *saved = saved_form(&client, (const char *)data, len), *again;

	if (!saved) {
		must(client.code == EINVAL && !strncmp(client.reason, NAME ":", sizeof(NAME)),
		     "the error names no place", client.reason);
		return 0;
	}
	again = saved_form(&client, saved, strlen(saved));
	must(again, "the saved form is refused", client.reason);
	must(!strcmp(saved, again), "the saved form means something else", saved);
	free(saved);
	free(again);
	return 0;
}
