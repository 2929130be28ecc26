/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The files of sysfs and procfs that hold one line. Each returns zero or an errno. */
#ifndef IBGW_LIBIBGW_FILE_LINE_H
#define IBGW_LIBIBGW_FILE_LINE_H

#include <fcntl.h>
#include <stddef.h>

/* @directory is as for openat(). @line gets no newline, and is empty after a failure. */
int ibgw_line_read(int directory, const char *path, char *line, size_t size);
int ibgw_line_write(const char *path, const char *line);

#endif /* IBGW_LIBIBGW_FILE_LINE_H */
