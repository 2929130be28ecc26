// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "line.h"

int ibgw_line_read(int directory, const char *path, char *line, size_t size)
{
	int file = openat(directory, path, O_RDONLY | O_CLOEXEC);
	ssize_t len = file < 0 ? -1 : read(file, line, size - 1);
	int err = len < 0 ? errno : 0;

	line[len < 0 ? 0 : len] = '\0';
	line[strcspn(line, "\n")] = '\0';
	if (file >= 0)
		close(file);
	return err;
}

int ibgw_line_write(const char *path, const char *line)
{
	int file = open(path, O_WRONLY | O_CLOEXEC);
	int err = file < 0 || dprintf(file, "%s\n", line) < 0 ? errno : 0;

	if (file >= 0)
		close(file);
	return err;
}
