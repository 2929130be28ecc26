// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A builtin for the agent's bash: `setns PATH` enters that network namespace. With nsenter, a job
 * would start two more programs, and under emulation that takes longer than most jobs do.
 */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include <builtins.h>
#include <shell.h>
#include <common.h>

static int enter(WORD_LIST *words)
{
	bool entered;
	int fd;

	if (!words || words->next) {
		builtin_usage();
		return EX_USAGE;
	}
	fd = open(words->word->word, O_RDONLY | O_CLOEXEC);
	entered = fd >= 0 && !setns(fd, CLONE_NEWNET);
	if (!entered)
		builtin_error("%s: %s", words->word->word, strerror(errno));
	if (fd >= 0)
		close(fd);
	return entered ? EXECUTION_SUCCESS : EXECUTION_FAILURE;
}

static char *const help[] = { "Enter the network namespace that PATH names.", NULL };

struct builtin setns_struct = { "setns", enter, BUILTIN_ENABLED, help, "setns PATH" };
