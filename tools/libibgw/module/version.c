// SPDX-License-Identifier: GPL-2.0-or-later
/* sysfs tells the version, so asking takes no privilege, and works with a module of any age. */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "file/line.h"
#include "version.h"

/* The only release whose module does not state its version. */
#define UNSTATED_VERSION "0.1"

static bool is_live(int directory)
{
	char state[16];

	return !ibgw_line_read(directory, "initstate", state, sizeof(state)) &&
	       !strcmp(state, "live");
}

struct ibgw_module_version ibgw_module_version(void)
{
	int directory = open("/sys/module/ibgw", O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct ibgw_module_version version = {};

	if (directory < 0)
		return version;
	/* Any module lacks the file for a moment, as it comes and as it goes. */
	if (is_live(directory) &&
	    ibgw_line_read(directory, "version", version.text, sizeof(version.text)) == ENOENT &&
	    is_live(directory))
		snprintf(version.text, sizeof(version.text), UNSTATED_VERSION);
	close(directory);
	if (*version.text && strcmp(version.text, IBGW_VERSION) != 0)
		snprintf(version.warning, sizeof(version.warning),
			 "the loaded module has version %s, and this program has " IBGW_VERSION
			 "; see `ibgwctl doctor`", version.text);
	return version;
}
