// SPDX-License-Identifier: GPL-2.0-or-later
/* What the sections print with. */
#include <stdarg.h>
#include <string.h>

#include "report.h"

/* What precedes it is passed on, and so is kept if what follows hangs. */
void report_title(const char *title)
{
	printf("\n-- %s\n", title);
	fflush(stdout);
}

/* Each text only once. */
void report_missing(const char *format, ...)
{
	static struct json_object *said;
	char text[256];
	va_list values;

	va_start(values, format);
	vsnprintf(text, sizeof(text), format, values);
	va_end(values);
	said = said ?: json_object_new_object();
	if (!value_at(said, text))
		fprintf(stderr, "%s\n", text);
	set_number(said, text, 1);
}

/* Unless it is empty. */
void report_value(const char *label, const char *value)
{
	if (value && *value)
		printf("%-31s %s\n", label, value);
}

/* After a list of @count rows. */
void report_surplus(size_t count)
{
	if (count > MAX_REPORT_ROWS)
		printf("and %zu more\n", count - MAX_REPORT_ROWS);
}

regex_t report_pattern(const char *pattern)
{
	regex_t compiled;

	if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB))
		fail("cannot compile the pattern `%s`", pattern);
	return compiled;
}

bool report_matches(const regex_t *pattern, const char *line)
{
	return !regexec(pattern, line, 0, NULL, 0);
}

/* A routing rule may match a tunnel's key. */
static void print_masked(const char *line)
{
	static const char label[] = "tun_id ";

	for (const char *found; (found = strstr(line, label));) {
		printf("%.*s%s(hidden)", (int)(found - line), line, label);
		line = found + strlen(label);
		line += strspn(line, "0123456789");
	}
	puts(line);
}

/* Prints the lines that match @allowed, or all if that is NULL. */
void report_program_argv(const char *allowed, const char *const *argv)
{
	regex_t pattern = report_pattern(allowed ?: "^");
	struct program_result result;
	const char *command = NULL;
	size_t count = 0;

	for (const char *const *word = argv; *word; word++)
		command = joined(command, " ", shell_quote(*word));
	report_title(command);
	result = program_run_argv(argv);
	for (char *rest = result.output; rest && *rest;) {
		const char *line = strsep(&rest, "\n");

		if (report_matches(&pattern, line) && count++ < MAX_REPORT_ROWS)
			print_masked(line);
	}
	report_surplus(count);
	regfree(&pattern);
	if (!result.ok)
		printf("(%s)\n", *result.error ? result.error : "it failed");
	if (result.missing)
		report_missing("%s", result.error);
	else if (strstr(result.error, "not permitted"))
		report_missing("some of what %s shows, which needs root", argv[0]);
}
