// SPDX-License-Identifier: GPL-2.0-or-later
/* The commands, and what every part uses. */
#include <arpa/inet.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <time.h>

#include "module/version.h"
#include "validate.h"
#include "wire/crc.h"

struct options options;
struct run run;

void fail(enum status status, const char *format, ...)
{
	va_list values;

	/* A report comes first, and whole. */
	fflush(stdout);
	va_start(values, format);
	fputs("ibgw-validate: ", stderr);
	vfprintf(stderr, format, values);
	va_end(values);
	fputs(status == STATUS_USAGE ? "\n`ibgw-validate help` lists the options.\n" : "\n",
	      stderr);
	exit(status);
}

/* Good until the call after the next. */
const char *address_text(const struct in6_addr *address)
{
	static char texts[2][INET_ADDRSTRLEN];
	static bool second;

	second = !second;
	return inet_ntop(AF_INET, &address->s6_addr32[3], texts[second], sizeof(texts[0]));
}

void series_add(struct series *series, u64 value)
{
	if (!(series->count & (series->count - 1))) {
		series->values = reallocarray(series->values, later(2 * series->count, 1),
					      sizeof(value));
		if (!series->values)
			fail(STATUS_FAILED, "out of memory");
	}
	series->values[series->count++] = value;
}

u64 clock_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

static void list(void)
{
	for (const struct scenario *scenario = scenarios; scenario->name; scenario++)
		printf("%-12s%s\n", scenario->name, scenario->purpose);
}

static const struct scenario *find_scenario(const char *name)
{
	for (const struct scenario *scenario = scenarios; scenario->name; scenario++)
		if (!strcmp(name, scenario->name))
			return scenario;
	fail(STATUS_USAGE, "there is no scenario `%s`; `ibgw-validate list` names them", name);
}

static enum status run_scenario(int argc, char **argv)
{
	struct json_object *report;
	FILE *page = NULL;
	bool met, intact;

	if (!argc || argv[0][0] == '-')
		fail(STATUS_USAGE, "the scenario's name is missing");
	run.scenario = find_scenario(argv[0]);
	options_read(argc, argv, false);
	run.scenario->set_up();
	/* Now, so that a long run is not wasted. */
	if (options.html) {
		page = fopen(options.html, "a");
		if (!page || fclose(page))
			fail(STATUS_FAILED, "cannot write %s: %s", options.html, strerror(errno));
	}
	ibgw_crc_init();
	engine_run();

	report = report_make();
	met = report_judge(report);
	report_print(report);
	if (options.html) {
		page = fopen(options.html, "w");
		if (page)
			html_write(page, report);
		if (!page || ferror(page) || fclose(page))
			fail(STATUS_FAILED, "cannot write %s: %s", options.html, strerror(errno));
	}
	intact = !json_object_get_uint64(
		json_object_object_get(json_object_object_get(report, "summary"), "corrupt"));
	json_object_put(report);
	if (!intact)
		fail(STATUS_FAILED, "data arrived corrupt");
	if (*run.broken)
		fail(STATUS_FAILED, "%s", run.broken);
	if (!run.complete)
		fail(STATUS_FAILED, "the job did not end within the time limit");
	return met ? STATUS_OK : STATUS_MISSED;
}

static void notice_other_module(void)
{
	struct ibgw_module_version module = ibgw_module_version();

	if (*module.warning)
		fprintf(stderr, "ibgw-validate: %s\n", module.warning);
}

int main(int argc, char **argv)
{
	const char *command = argc > 1 ? argv[1] : "";
	enum status status = STATUS_OK;

	if (!strcmp(command, "run")) {
		notice_other_module();
		status = run_scenario(argc - 2, argv + 2);
	} else if (!strcmp(command, "serve")) {
		options_read(argc - 1, argv + 1, true);
		notice_other_module();
		serve();
	} else if (!strcmp(command, "list") && argc == 2) {
		list();
	} else if (!strcmp(command, "--version") && argc == 2) {
		notice_other_module();
		puts("ibgw-validate " IBGW_VERSION);
	} else if (!strcmp(command, "help") || !strcmp(command, "--help") ||
		   !strcmp(command, "-h")) {
		options_help();
	} else {
		fail(STATUS_USAGE, "the command must be run, serve, list or help");
	}
	if (fflush(stdout) || ferror(stdout))
		fail(STATUS_FAILED, "cannot write the output: %s", strerror(errno));
	return status;
}
