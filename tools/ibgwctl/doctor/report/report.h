/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * `ibgwctl doctor report`. A report is made public, so it holds only what its sections name one by
 * one. Never copy a whole log or file, or the output of a command that can print a key or a packet,
 * as `ip -d link`, `ip route`, `rdma resource` and `ethtool` without an option can.
 */
#ifndef IBGW_IBGWCTL_DOCTOR_REPORT_REPORT_H
#define IBGW_IBGWCTL_DOCTOR_REPORT_REPORT_H

#include <regex.h>

#include "doctor/probes/probes.h"

#define MAX_REPORT_ROWS 1024

/* report.c. NULL chooses a name. */
void report_write(const char *path);

/* lines.c. A section prints to its standard output, and says on standard error what it lacks. */
void report_title(const char *title);
__attribute__((__format__(printf, 1, 2))) void report_missing(const char *format, ...);
void report_value(const char *label, const char *value);
void report_surplus(size_t count);
regex_t report_pattern(const char *pattern);
bool report_matches(const regex_t *pattern, const char *line);
#define report_program(allowed, ...) \
	report_program_argv(allowed, (const char *const[]){ __VA_ARGS__, NULL })
void report_program_argv(const char *allowed, const char *const *argv);

/* The sections. Each runs in a process of its own, and so loads what it needs. */

/* machine.c */
void report_versions(void);
void report_rdma_ports(void);

/* gateways.c */
void report_configuration(void);
void report_gateways(void);

/* network.c */
void report_interfaces(void);
void report_routing(void);

/* nics.c */
void report_nics(void);

/* kernel_log.c */
void report_kernel_log(void);

#endif /* IBGW_IBGWCTL_DOCTOR_REPORT_REPORT_H */
