// SPDX-License-Identifier: GPL-2.0-or-later
/* Rows are printed as JSON, or as a table. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "ibgwctl.h"

#define CELL_SIZE	2048
#define MAX_COLUMNS	16
#define ESCAPE_SIZE	sizeof("\\x00")

uint64_t row_number(struct json_object *row, const char *key)
{
	return json_object_get_uint64(json_object_object_get(row, key));
}

/* NULL for a value that is null. */
const char *row_text(struct json_object *row, const char *key)
{
	return json_object_get_string(json_object_object_get(row, key));
}

/* Like 12.3M. */
struct json_object *abbreviate(uint64_t number)
{
	const char *prefix = " kMGTPE";
	double value = (double)number;
	char text[32];

	if (number < 10000)
		return json_object_new_uint64(number);
	for (; value >= 1000 && prefix[1]; prefix++)
		value /= 1000;
	snprintf(text, sizeof(text), "%.1f%c", value, *prefix);
	return json_object_new_string(text);
}

/* Frees @value. */
void print_json(struct json_object *value)
{
	puts(json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(value);
}

/*
 * Writes the next character of @text to @out as a string, and returns the rest. Control characters,
 * C1's in UTF-8 too, must not reach a terminal.
 */
static const char *escape_next(const char *text, char out[ESCAPE_SIZE])
{
	const unsigned char *in = (const unsigned char *)text;
	bool c1 = in[0] == 0xc2 && in[1] >= 0x80 && in[1] < 0xa0;

	if (c1 || iscntrl(*in)) {
		snprintf(out, ESCAPE_SIZE, "\\x%02x", in[c1]);
	} else {
		out[0] = *text;
		out[1] = '\0';
	}
	return text + 1 + c1;
}

void print_safely(FILE *stream, const char *text)
{
	char escaped[ESCAPE_SIZE];

	while (*text) {
		text = escape_next(text, escaped);
		fputs(escaped, stream);
	}
}

/* The same, into a cell. */
static size_t append(char *cell, size_t len, const char *text)
{
	cell[len] = '\0';
	while (*text && len + ESCAPE_SIZE < CELL_SIZE) {
		text = escape_next(text, cell + len);
		len += strlen(cell + len);
	}
	return len;
}

/* An object's values are joined by colons. */
static size_t append_member(char *cell, size_t len, struct json_object *member)
{
	const char *separator = "";

	if (!json_object_is_type(member, json_type_object))
		return append(cell, len, json_object_get_string(member));
	json_object_object_foreach(member, key, value) {
		(void)key;
		len = append(cell, len, separator);
		len = append(cell, len, json_object_get_string(value) ?: "-");
		separator = ":";
	}
	return len;
}

/* The heading, without @row. */
static int format_cell(char *cell, struct json_object *row, const char *key)
{
	struct json_object *value = row ? json_object_object_get(row, key) : NULL;
	size_t len = 0;

	if (!row) {
		len = append(cell, 0, key);
		for (size_t i = 0; cell[i]; i++)
			cell[i] = (char)toupper((unsigned char)cell[i]);
	} else if (json_object_is_type(value, json_type_array)) {
		for (size_t i = 0; i < json_object_array_length(value); i++)
			len = append_member(cell, append(cell, len, i ? "," : ""),
					    json_object_array_get_idx(value, i));
	} else if (value) {
		len = append(cell, 0, json_object_get_string(value));
	}
	return (int)(len ? len : append(cell, 0, "-"));
}

static void print_table(struct json_object *rows, const struct field *fields)
{
	size_t lines = json_object_array_length(rows) + 1;
	int widths[MAX_COLUMNS] = {};
	char cell[CELL_SIZE];

	for (int printing = 0; printing <= 1; printing++) {
		for (size_t line = 0; line < lines; line++) {
			struct json_object *row = line ? json_object_array_get_idx(rows, line - 1) :
							 NULL;

			for (int i = 0; fields[i].key; i++) {
				int len = format_cell(cell, row, fields[i].key);

				if (len > widths[i])
					widths[i] = len;
				if (printing && fields[i + 1].key)
					printf("%-*s  ", widths[i], cell);
				else if (printing)
					puts(cell);
			}
		}
	}
}

/* On one line, without what is null. Frees @row. */
void print_line(struct json_object *row, const struct field *fields)
{
	char cell[CELL_SIZE];

	if (json_wanted) {
		print_json(row);
		return;
	}
	for (const struct field *field = fields; field->key; field++) {
		if (!json_object_object_get(row, field->key))
			continue;
		format_cell(cell, row, field->key);
		printf("%s%s %s", field == fields ? "" : " ", field->key, cell);
	}
	putchar('\n');
	json_object_put(row);
}

/* Frees @rows. */
void print_rows(struct json_object *rows, const struct field *fields)
{
	if (json_wanted) {
		print_json(rows);
		return;
	}
	if (json_object_array_length(rows))
		print_table(rows, fields);
	json_object_put(rows);
}

void print_done(void)
{
	if (json_wanted)
		print_json(json_object_new_object());
}

void change(struct nl_msg *request, uint8_t command)
{
	request_send(request, command, 0, NULL, NULL);
	print_done();
}

/* Of the gateway that the command line names next, or of the only one. */
void list(const char *name)
{
	print_rows(fetch_listing(name, take_gateway()), ibgw_listing(name)->fields);
}
