// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads configurations, each after its length as four bytes. For each it prints a line of JSON
 * with what it means as `yaml`, or with the `error`.
 */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "config/config.h"

static void answer(const char *text, size_t len)
{
	struct ibgw_client client = {};
	char *yaml = ibgw_config_yaml(&client, ibgw_config_check(&client, "FILE", text, len));
	struct json_object *result = json_object_new_object();

	if (!yaml && client.code != EINVAL)
		errx(1, "not a fault in the text: %s", client.reason);
	json_object_object_add(result, yaml ? "yaml" : "error",
			       json_object_new_string(yaml ?: client.reason));
	puts(json_object_to_json_string(result));
	json_object_put(result);
	free(yaml);
}

int main(void)
{
	uint32_t len;

	while (fread(&len, sizeof(len), 1, stdin) == 1) {
		/* With no byte to spare, so that reading past the end shows. */
		char *text = malloc(len);

		if (!text || fread(text, 1, len, stdin) != len)
			errx(1, "the input is cut short");
		answer(text, len);
		free(text);
	}
	return 0;
}
