// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Collecting the sections, and writing the file. A report is wanted when something is broken, so
 * each section has its own process: one that fails, hangs or prints too much spoils no other.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "report.h"

#define SECTION_BYTES	(1 << 20)
#define SECTION_SECONDS	30
#define REPORT_SECONDS	120
#define ERROR_BYTES	4096

#define WHAT_IT_HAS "It has addresses, GUIDs and names, but no secret keys and no packets."

static void report_findings(void)
{
	options.interval = options.interval_asked;
	doctor_run();
}

/* The counters come before the doctor's probes move them, and what may hang comes last. */
static const struct section {
	const char *name;
	void (*print)(void);
} sections[] = {
	{ "Versions", report_versions },
	{ "Configuration", report_configuration },
	{ "Gateways", report_gateways },
	{ "Findings", report_findings },
	{ "Kernel log", report_kernel_log },
	{ "Interfaces", report_interfaces },
	{ "Routing", report_routing },
	{ "RDMA ports", report_rdma_ports },
	{ "NICs", report_nics },
	{}
};

struct report {
	FILE *body;
	struct json_object *missing;
	double deadline;
};

static void add_missing(struct report *report, const struct section *section, const char *what)
{
	const char *text = strfmt("%s: %s", section->name, what);

	json_object_array_add(report->missing, ibgw_text(text, strlen(text)));
}

/* Tabs and line ends are the only control characters that stay. Changes @bytes. */
static void copy_as_text(FILE *stream, char *bytes)
{
	while (bytes && *bytes) {
		char *line = strsep(&bytes, "\n");

		while (line) {
			const char *part = strsep(&line, "\t");
			struct json_object *utf8 = ibgw_text(part, strlen(part));

			print_safely(stream, json_object_get_string(utf8) ?: "");
			json_object_put(utf8);
			putc(line ? '\t' : '\n', stream);
		}
	}
}

/* In a group of its own, so that the programs that it starts can be ended with it. */
__attribute__((__noreturn__)) static void run_child(const struct section *section, int output,
						    int errors)
{
	setpgid(0, 0);
	dup2(output, STDOUT_FILENO);
	dup2(errors, STDERR_FILENO);
	json_wanted = false;
	section->print();
	_exit(fflush(stdout) ? STATUS_FAILED : STATUS_OK);
}

/* Returns NULL at the end of the output, and otherwise why it stopped before that. */
static const char *read_output(int output, char *text, double deadline)
{
	struct pollfd source = { output, POLLIN };

	for (size_t len = 0; len < SECTION_BYTES;) {
		double left = deadline - seconds_now();
		ssize_t got;

		if (left <= 0)
			return "the rest, which took too long";
		if (poll(&source, 1, (int)(left * 1e3) + 1) <= 0)
			continue;
		got = read(output, text + len, SECTION_BYTES - len);
		if (got <= 0)
			return got ? strerror(errno) : NULL;
		len += got;
	}
	return "the rest, which is too long";
}

static void read_errors(struct report *report, const struct section *section, int errors)
{
	static const char prefix[] = "ibgwctl: ";
	char text[ERROR_BYTES] = "";

	if (pread(errors, text, sizeof(text) - 1, 0) < 0)
		return;
	for (char *rest = text; rest && *rest;) {
		const char *line = strsep(&rest, "\n");

		add_missing(report, section,
			    line + (strncmp(line, prefix, strlen(prefix)) ? 0 : strlen(prefix)));
	}
}

static void collect(struct report *report, const struct section *section)
{
	int errors = memfd_create("errors", MFD_CLOEXEC), ends[2], status = 0;
	pid_t child = errors < 0 || pipe2(ends, O_CLOEXEC) ? -1 : fork();
	const char *cut;
	char *text;

	if (child < 0)
		fail("cannot start a process: %s", strerror(errno));
	if (!child) {
		close(ends[0]);
		run_child(section, ends[1], errors);
	}
	setpgid(child, child);
	close(ends[1]);
	text = zeroed(SECTION_BYTES + 1, 1);
	cut = read_output(ends[0], text, MIN(report->deadline, seconds_now() + SECTION_SECONDS));
	/* One that is stuck in a driver would not end even now, so it is not waited for. */
	if (cut)
		kill(-child, SIGKILL);
	else if (waitpid(child, &status, 0) == child && WIFSIGNALED(status))
		cut = strfmt("the rest, because of a signal: %s", strsignal(WTERMSIG(status)));

	fprintf(report->body, "\n======== %s ========\n", section->name);
	copy_as_text(report->body, text);
	read_errors(report, section, errors);
	if (cut)
		add_missing(report, section, cut);
	free(text);
	close(ends[0]);
	close(errors);
}

static void print_missing(FILE *stream, struct json_object *missing)
{
	if (json_object_array_length(missing))
		fputs("It lacks these parts:\n", stream);
	for_each_item(what, missing) {
		fputs("  ", stream);
		print_safely(stream, json_object_get_string(what));
		putc('\n', stream);
	}
}

static FILE *open_text(char **text, size_t *len)
{
	FILE *stream = open_memstream(text, len);

	if (!stream)
		fail("out of memory");
	return stream;
}

static void close_text(FILE *stream)
{
	if (fclose(stream))
		fail("out of memory");
}

static char *compose(const char *when, struct json_object *missing)
{
	struct report report = { .missing = missing, .deadline = seconds_now() + REPORT_SECONDS };
	char *body, *whole;
	FILE *stream;
	size_t len;

	report.body = open_text(&body, &len);
	/* If whoever started us ignores it, there would be no status to wait for. */
	signal(SIGCHLD, SIG_DFL);
	for (const struct section *section = sections; section->name; section++) {
		if (seconds_now() < report.deadline)
			collect(&report, section);
		else
			add_missing(&report, section, "all of it, since the time was up");
	}
	close_text(report.body);

	stream = open_text(&whole, &len);
	fprintf(stream, "Report of `ibgwctl doctor report`, made at %s.\n" WHAT_IT_HAS "\n", when);
	print_missing(stream, missing);
	fputs(body, stream);
	close_text(stream);
	free(body);
	return whole;
}

static void print_outcome(const char *path, struct json_object *missing)
{
	struct json_object *outcome;

	if (!json_wanted) {
		fputs("Wrote ", stdout);
		print_safely(stdout, path);
		puts(".\n" WHAT_IT_HAS);
		print_missing(stdout, missing);
		return;
	}
	outcome = json_object_new_object();
	set_text(outcome, "file", path);
	json_object_object_add(outcome, "missing", missing);
	print_json(outcome);
}

void report_write(const char *path)
{
	struct json_object *missing = json_object_new_array();
	char when[sizeof("YYYYMMDDTHHMMSSZ")] = "", *text;
	const time_t now = time(NULL);
	const char *error = NULL;

	strftime(when, sizeof(when), "%Y%m%dT%H%M%SZ", gmtime(&now));
	path = path ?: strfmt("ibgw-report-%s.txt", when);
	text = compose(when, missing);
	if (same_text(path, "-"))
		fputs(text, stdout);
	else
		error = file_replace(path, text, 0600);
	free(text);
	if (error)
		fail("cannot write the report as %s: %s", path, error);
	if (!same_text(path, "-"))
		print_outcome(path, missing);
}
