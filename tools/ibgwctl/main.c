// SPDX-License-Identifier: GPL-2.0-or-later
/* Finding the command, help, and failing. */
#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/cmd.h"
#include "module/version.h"

bool json_wanted;
static const struct command *chosen;

/* The command after @command in all the tables, or the first. */
static const struct command *next_command(const struct command *command)
{
	static const struct command *const tables[] = { commands, config_commands, doctor_commands,
							cable_commands };
	bool passed = !command;

	for (size_t i = 0; i < sizeof(tables) / sizeof(const struct command *); i++) {
		for (const struct command *each = tables[i]; each->object; each++) {
			if (passed)
				return each;
			passed = each == command;
		}
	}
	return NULL;
}

#define for_each_command(each) \
	for (const struct command *(each) = next_command(NULL); (each); (each) = next_command(each))

static void print_usage(FILE *stream, const char *lead, const struct command *command)
{
	fprintf(stream, "%s%s%s%s%s%s\n", lead, command->object, command->verb ? " " : "",
		command->verb ? command->verb : "", *command->arguments ? " " : "",
		command->arguments);
}

__attribute__((__format__(printf, 1, 0))) static void report(const char *format, va_list values)
{
	fputs("ibgwctl: ", stderr);
	vfprintf(stderr, format, values);
	fputc('\n', stderr);
}

void fail(const char *format, ...)
{
	va_list values;

	va_start(values, format);
	report(format, values);
	va_end(values);
	exit(STATUS_FAILED);
}

void fail_usage(const char *format, ...)
{
	va_list values;

	va_start(values, format);
	report(format, values);
	va_end(values);
	if (chosen)
		print_usage(stderr, "Usage: ibgwctl ", chosen);
	else
		fputs("`ibgwctl help` lists the commands.\n", stderr);
	exit(STATUS_USAGE);
}

void finish(enum status status)
{
	if (fflush(stdout) || ferror(stdout))
		fail("cannot write the output: %s", strerror(errno));
	exit(status);
}

/* In the chosen command's usage, where keywords are in lower case and placeholders are not. */
bool command_has_keyword(const char *word)
{
	static const char separators[] = " []{}|.";

	for (const char *at = chosen->arguments; *at; at += strspn(at, separators)) {
		size_t len = strcspn(at, separators);

		if ((islower((unsigned char)*at) || *at == '-') && len == strlen(word) &&
		    !strncmp(at, word, len))
			return true;
		at += len;
	}
	return false;
}

/* For everything, for one object, or for the chosen command. */
static void print_help(const char *object)
{
	puts("Usage: ibgwctl [-j] COMMAND\n"
	     "GATEWAY may be left out where there is only one.\n");
	for_each_command(command) {
		if ((object && strcmp(object, command->object) != 0) ||
		    (chosen && command != chosen))
			continue;
		print_usage(stdout, "  ", command);
		printf("      %s\n", command->purpose);
	}
	puts("\n  -j, --json    print JSON\n"
	     "  --version     print the version");
}

static void print_version(void)
{
	struct ibgw_module_version module = ibgw_module_version();
	struct json_object *row;

	arguments_end();
	notice_other_module();
	if (!json_wanted) {
		puts("ibgwctl " IBGW_VERSION);
		return;
	}
	row = json_object_new_object();
	json_object_object_add(row, "version", json_object_new_string(IBGW_VERSION));
	json_object_object_add(row, "module",
			       *module.text ? ibgw_text(module.text, strlen(module.text)) : NULL);
	print_json(row);
}

static bool take_help(void)
{
	return take_keyword("help") || take_keyword("-h") || take_keyword("--help");
}

static const struct command *find_object(const char *object)
{
	for_each_command(command)
		if (!strcmp(object, command->object))
			return command;
	fail_usage("there is no %s `%s`", object[0] == '-' ? "option" : "command", object);
}

static const struct command *find_verb(const struct command *first)
{
	const char *verb = arguments_left() ? take_word("a verb") : "show";

	if (!strcmp(verb, "delete"))
		verb = "del";
	else if (!strcmp(verb, "list"))
		verb = "show";
	for (const struct command *command = first;
	     command->object && !strcmp(command->object, first->object); command++)
		if (!strcmp(verb, command->verb))
			return command;
	fail_usage("there is no command `%s %s`", first->object, verb);
}

/* An object that is itself a command may have verbs too. */
static const struct command *find_optional_verb(const struct command *first)
{
	for (const struct command *command = first + 1;
	     command->object && !strcmp(command->object, first->object); command++)
		if (take_keyword(command->verb))
			return command;
	return first;
}

static void run(void)
{
	const struct command *first;

	if (take_keyword("--version")) {
		print_version();
		return;
	}
	if (take_help()) {
		print_help(arguments_left() ? find_object(take_word("a command"))->object : NULL);
		return;
	}
	first = find_object(take_word("a command"));
	if (take_help()) {
		print_help(first->object);
		return;
	}
	chosen = first->verb ? find_verb(first) : find_optional_verb(first);
	if (take_help()) {
		print_help(NULL);
		return;
	}
	notice_other_module();
	chosen->run();
}

int main(int argc, char **argv)
{
	int kept = 0;

	/* The option may stand anywhere. */
	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "-j") || !strcmp(argv[i], "--json") ||
		    !strcmp(argv[i], "-json"))
			json_wanted = true;
		else
			argv[kept++] = argv[i];
	}
	argv[kept] = NULL;
	arguments_set(argv);
	run();
	finish(STATUS_OK);
}
