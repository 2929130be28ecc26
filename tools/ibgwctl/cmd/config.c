// SPDX-License-Identifier: GPL-2.0-or-later
/* `save` and `apply`. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cmd.h"
#include "config/config.h"

/* Frees @tree, which is NULL after a failure. */
static void print_configuration(struct json_object *tree)
{
	char *text;

	if (tree && json_wanted) {
		print_json(tree);
		return;
	}
	text = ibgw_config_yaml(&client, tree);
	if (!text)
		fail("%s", client.reason);
	fputs(text, stdout);
	free(text);
}

static void save(void)
{
	arguments_end();
	print_configuration(ibgw_config_read(&client));
}

static const char *text_at(struct json_object *object, const char *key)
{
	return json_object_get_string(json_object_object_get(object, key));
}

static void print_value(struct json_object *value)
{
	if (!json_object_is_type(value, json_type_array)) {
		fputs(json_object_get_string(value), stdout);
		return;
	}
	putchar('[');
	for (size_t i = 0; i < json_object_array_length(value); i++)
		printf("%s%s", i ? ", " : "",
		       json_object_get_string(json_object_array_get_idx(value, i)));
	putchar(']');
}

static void print_values(struct json_object *from, struct json_object *to)
{
	const char *separator = ": ";

	json_object_object_foreach(to ?: from, key, value) {
		printf("%s%s ", separator, key);
		if (from && to) {
			print_value(json_object_object_get(from, key));
			fputs(" -> ", stdout);
		}
		print_value(value);
		separator = ", ";
	}
}

/* The library has made names safe for a terminal. */
static void print_change(struct json_object *change, bool dry_run)
{
	printf("%s%s %s", dry_run ? "would " : "", text_at(change, "action"),
	       text_at(change, "object"));
	if (text_at(change, "name"))
		printf(" %s", text_at(change, "name"));
	if (text_at(change, "gateway"))
		printf(" of %s", text_at(change, "gateway"));
	print_values(json_object_object_get(change, "from"), json_object_object_get(change, "to"));
	if (text_at(change, "warning"))
		printf("\n  %s", text_at(change, "warning"));
	putchar('\n');
}

/* Frees @changes. */
static void print_changes(struct json_object *changes, bool dry_run)
{
	if (json_wanted) {
		print_json(changes);
		return;
	}
	for (size_t i = 0; i < json_object_array_length(changes); i++)
		print_change(json_object_array_get_idx(changes, i), dry_run);
	if (!json_object_array_length(changes))
		puts("nothing to change");
	json_object_put(changes);
}

/* One byte more than the limit, so that the library sees a file that is too long. */
static char *read_file(const char *path, size_t *len)
{
	bool named = strcmp(path, "-") != 0;
	FILE *file = named ? fopen(path, "re") : stdin;
	char *text = file ? malloc(IBGW_CONFIG_MAX_BYTES + 1) : NULL;

	if (text)
		*len = fread(text, 1, IBGW_CONFIG_MAX_BYTES + 1, file);
	if (!text || ferror(file))
		fail("cannot read `%s`: %s", path, strerror(errno));
	if (named)
		fclose(file);
	return text;
}

static const char *take_arguments(bool *dry_run, bool *check_only)
{
	const char *path = NULL;

	while (arguments_left()) {
		const char *word;

		if (take_option("--dry-run", dry_run) || take_option("--check", check_only))
			continue;
		word = take_word("the file");
		if (word[0] == '-' && word[1])
			fail_usage("there is no option `%s`", word);
		if (path)
			fail_usage("did not expect `%s`", word);
		path = word;
	}
	if (!path)
		fail_usage("the file is missing");
	if (*dry_run && *check_only)
		fail_usage("choose one of --dry-run and --check");
	return path;
}

static void apply(void)
{
	bool dry_run = false, check_only = false;
	const char *path = take_arguments(&dry_run, &check_only);
	const char *name = strcmp(path, "-") != 0 ? path : "standard input";
	size_t len = 0;
	char *text = read_file(path, &len);
	struct json_object *result = check_only ?
					     ibgw_config_check(&client, name, text, len) :
					     ibgw_config_apply(&client, name, text, len, dry_run);

	free(text);
	check(result ? 0 : -1);
	if (check_only)
		print_configuration(result);
	else
		print_changes(result, dry_run);
}

const struct command config_commands[] = {
	{ "save", NULL, "", "Print the whole configuration of this network namespace, as YAML.",
	  save },
	{ "apply", NULL, "FILE [--dry-run | --check]",
	  "Make the system match FILE, or - for standard input, wholly or not at all.\n"
	  "      --dry-run lists the changes. --check reads only the file, and prints its meaning.",
	  apply },
	{}
};
