// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The report's section on the kernel's log. Drivers log memory keys and dump packets there, and so
 * do the registers of an oops, so a line is taken only if it has a form that is known to be safe.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

#include "report.h"

#define MAX_LINES	300
#define RECORD_BYTES	8192

#define SYMBOL	"[A-Za-z0-9_.]+\\+0x[0-9a-f]+/0x[0-9a-f]+( \\[[a-z0-9_]+\\])?"
/* The name of an interface or a device, perhaps after its driver's and its bus address. */
#define DEVICE	"([^ ]+ ){0,2}[^ ]+: "

static const char allowed[] =
	/* The module's own messages, and those about loading it. */
	"^ibgw: (loading out-of-tree|module verification|Unknown symbol|disagrees about|"
	"version magic|[^ ]+ on [^ ]+: )|"
	"^" DEVICE "(withdrawing `|DCB setting refused: |cannot follow the new |cannot relay on |"
	"the relay (has|cannot) )|"
	/* Links and queues. */
	"^" DEVICE "([^ ]+ )?(NIC )?Link (is )?([Uu]p|[Dd]own)[A-Za-z0-9 ,:/.]*$|"
	"^(" DEVICE ")?NETDEV WATCHDOG: |"
	/* Where a warning or an oops happened. */
	"^WARNING: (CPU: [0-9]+ PID: [0-9]+ at )?[^ ]+:[0-9]+ (at )?" SYMBOL "|"
	"^BUG: (kernel NULL pointer dereference|unable to handle page fault|KASAN: )|"
	"^Call [Tt]race:$|^(RIP: 0010:|pc : | +(\\? )?)" SYMBOL "$";

/* A record is like `6,339,5140900,-;text\n`. Returns NULL unless the kernel itself wrote it. */
static const char *text_of(char *record, uint64_t *microseconds)
{
	const char *priority = strsep(&record, ","), *time;

	strsep(&record, ",");
	time = strsep(&record, ",");
	strsep(&record, ";");
	if (!record || (strtoul(priority, NULL, 10) & LOG_FACMASK) != LOG_KERN)
		return NULL;
	*microseconds = strtoull(time, NULL, 10);
	return strsep(&record, "\n");
}

void report_kernel_log(void)
{
	int log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	const char *lines[MAX_LINES];
	size_t kept = 0, all = 0;
	char record[RECORD_BYTES];
	regex_t pattern;
	ssize_t len;

	if (log < 0)
		fail("it cannot be read: %s", geteuid() ? "that needs root" : strerror(errno));
	pattern = report_pattern(allowed);
	/* EPIPE says that newer records have overwritten some. */
	while ((len = read(log, record, sizeof(record) - 1)) > 0 || (len && errno == EPIPE)) {
		const char *text;
		uint64_t time;

		if (len < 0)
			continue;
		record[len] = '\0';
		text = text_of(record, &time);
		all++;
		if (text && report_matches(&pattern, text))
			lines[kept++ % MAX_LINES] = strfmt("[%5" PRIu64 ".%06" PRIu64 "] %s",
							   time / 1000000, time % 1000000, text);
	}
	for (size_t i = kept > MAX_LINES ? kept - MAX_LINES : 0; i < kept; i++)
		puts(lines[i % MAX_LINES]);
	printf("(%zu other lines are left out)\n", all - (kept > MAX_LINES ? MAX_LINES : kept));
	regfree(&pattern);
	close(log);
}
