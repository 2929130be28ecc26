// SPDX-License-Identifier: GPL-2.0-or-later
/* What was found, and how it is printed. Scripts depend on the ids and the keys. */
#include <stdio.h>
#include <string.h>

#include "doctor.h"

static struct json_object *problems, *notes, *facts, *probes, *probe_lines;

static struct json_object *list_in(struct json_object **place)
{
	if (!*place)
		*place = json_object_new_array();
	return *place;
}

static void add_other(struct json_object *row, const char *object)
{
	struct json_object *others = value_at(row, "others");
	struct json_object *text = object ? ibgw_text(object, strlen(object)) : NULL;
	const char *key = json_object_get_string(text) ?: "";

	if (text_is(row, "object", key) || json_object_object_get_ex(index_of(others), key, NULL)) {
		json_object_put(text);
		return;
	}
	json_object_object_add(index_of(others), key, NULL);
	json_object_array_add(others, text);
}

/* Objects with one cause and one fix share a finding. */
static struct json_object *row_for(const struct finding *finding)
{
	struct json_object *list = list_in(finding->note ? &notes : &problems);
	const char *key = strfmt("%s\n%s\n%s", finding->id, finding->cause ?: "",
				 finding->fix ?: "");
	struct json_object *row = value_at(index_of(list), key);

	if (row)
		return row;
	row = json_object_new_object();
	set_text(row, "id", finding->id);
	set_text(row, "severity", finding->note ? "note" : "problem");
	set_text(row, "object", finding->object);
	json_object_object_add(row, "others", json_object_new_array());
	set_text(row, "cause", finding->cause);
	set_text(row, "by_hand", finding->by_hand);
	set_text(row, "fix", finding->fix);
	set_text(row, "where", finding->where);
	json_object_array_add(list, row);
	json_object_object_add(index_of(list), key, json_object_get(row));
	json_object_object_add(index_of(list), finding->id, NULL);
	return row;
}

/* Returns false, like a failed check. */
bool finding_add(const struct finding *finding)
{
	add_other(row_for(finding), finding->object);
	return false;
}

/* The same for each of @objects, in place of the finding's own. */
void finding_add_all(const struct finding *finding, const char *const *objects, size_t count)
{
	struct finding first = *finding;
	struct json_object *row;

	if (!count)
		return;
	first.object = objects[0];
	row = row_for(&first);
	for (size_t i = 0; i < count; i++)
		add_other(row, objects[i]);
}

bool problem_found(const char *id)
{
	return problems && json_object_object_get_ex(index_of(problems), id, NULL);
}

/* NULL if there is no such note. */
const char *noted_fix(const char *id)
{
	for_each_item(row, notes)
		if (text_is(row, "id", id))
			return text_at(row, "fix");
	return NULL;
}

/* The text has only @line, which may sum up several requests, and so is NULL for most. */
void probe_add(struct json_object *row, const char *line)
{
	json_object_array_add(list_in(&probes), row);
	if (line)
		json_object_array_add(list_in(&probe_lines), ibgw_text(line, strlen(line)));
}

struct json_object *problems_found(void)
{
	return list_in(&problems);
}

/* An object for what is known of the examined address, in one of its roles. */
struct json_object *facts_add(const char *role)
{
	struct json_object *row = json_object_new_object();

	set_text(row, "address", ip_text(&options.address));
	set_text(row, "role", role);
	json_object_array_add(list_in(&facts), row);
	return row;
}

static void print_labelled(const char *label, const char *text)
{
	if (!*text)
		return;
	printf("  %s", label);
	print_safely(stdout, text);
	putchar('\n');
}

static void print_facts(struct json_object *row)
{
	struct json_object_iter fact;

	json_object_object_foreachC(row, fact)
		print_labelled(strfmt("%-12s", fact.key), text_at(row, fact.key));
	putchar('\n');
}

static void print_finding(struct json_object *row)
{
	size_t others = json_object_array_length(value_at(row, "others"));

	printf("%s %s: ", text_at(row, "severity"), text_at(row, "id"));
	print_safely(stdout, text_at(row, "object"));
	if (others)
		printf(", and %zu more", others);
	putchar('\n');
	print_labelled("", text_at(row, "cause"));
	print_labelled("by hand: ", text_at(row, "by_hand"));
	print_labelled("on ", text_at(row, "where"));
	print_labelled("fix: ", text_at(row, "fix"));
	putchar('\n');
}

/* Returns true if there is no problem. */
bool findings_print(void)
{
	size_t count = json_object_array_length(list_in(&problems));
	struct json_object *result;

	if (!json_wanted) {
		for_each_item(row, facts)
			print_facts(row);
		for_each_item(line, probe_lines) {
			print_safely(stdout, json_object_get_string(line));
			putchar('\n');
		}
		if (probe_lines)
			putchar('\n');
		for_each_item(row, problems)
			print_finding(row);
		for_each_item(row, notes)
			print_finding(row);
		printf("%s problem%s found\n", count ? strfmt("%zu", count) : "no",
		       count == 1 ? "" : "s");
		return !count;
	}
	result = json_object_new_object();
	json_object_object_add(result, "healthy", json_object_new_boolean(!count));
	json_object_object_add(result, "problems", problems);
	json_object_object_add(result, "notes", list_in(&notes));
	json_object_object_add(result, "about", list_in(&facts));
	json_object_object_add(result, "probes", list_in(&probes));
	print_json(result);
	return !count;
}
