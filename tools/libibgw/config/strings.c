// SPDX-License-Identifier: GPL-2.0-or-later
/* Matching the words that people write, and repeating them safely. */
#include <ctype.h>
#include <sys/param.h>

#include "model.h"

#define LONGEST_QUOTE	(DEVICE_NAME_SIZE - 1)
#define LONGEST_WORD	32

static bool is_control(const unsigned char *at, size_t left)
{
	return *at < ' ' || *at == 0x7f || (left > 1 && at[0] == 0xc2 && at[1] < 0xa0);
}

/* As UTF-8 that a terminal can show, with \xNN for other bytes and for the backslash. */
struct text config_quote(const char *bytes, size_t len)
{
	const unsigned char *in = (const unsigned char *)bytes;
	size_t shown = MIN(len, LONGEST_QUOTE);
	struct json_object *utf8;
	struct text text = {};
	char *out = text.chars;

	for (size_t i = 0; i < shown; i++) {
		if (is_control(in + i, shown - i) || in[i] == '\\')
			out += sprintf(out, "\\x%02x", in[i]);
		else
			*out++ = bytes[i];
	}
	utf8 = ibgw_text(text.chars, out - text.chars);
	snprintf(text.chars, sizeof(text.chars), "%s%s", utf8 ? json_object_get_string(utf8) : "",
		 shown < len ? "..." : "");
	json_object_put(utf8);
	return text;
}

struct text config_name(const char *name)
{
	return config_quote(name, strlen(name));
}

static int fold(char letter)
{
	return letter == '_' ? '-' : tolower((unsigned char)letter);
}

/* The position of @word among @choices, in any letter case and with _ for -, or -1. */
int config_match(const char *word, const char *const *choices)
{
	for (int i = 0; choices[i]; i++) {
		size_t at = 0;

		while (word[at] && fold(word[at]) == choices[i][at])
			at++;
		if (!word[at] && !choices[i][at])
			return i;
	}
	return -1;
}

/* The fewest letters to add, drop, change or swap. */
static size_t distance(const char *word, const char *choice)
{
	size_t rows = strnlen(word, LONGEST_WORD), columns = strnlen(choice, LONGEST_WORD);
	size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {};

	for (size_t i = 0; i <= rows; i++) {
		for (size_t j = 0; j <= columns; j++) {
			size_t least = MAX(i, j);

			if (i && j)
				least = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
					    cost[i - 1][j - 1] +
						    (fold(word[i - 1]) != choice[j - 1]));
			if (i > 1 && j > 1 && fold(word[i - 1]) == choice[j - 2] &&
			    fold(word[i - 2]) == choice[j - 1])
				least = MIN(least, cost[i - 2][j - 2] + 1);
			cost[i][j] = least;
		}
	}
	return cost[rows][columns];
}

/* The nearest of @choices, or all of them if none is near, or several are as near. */
struct text config_suggest(const char *word, const char *const *choices)
{
	size_t least = strnlen(word, LONGEST_WORD) / 3 + 2, len = 0;
	const char *nearest = NULL;
	struct text text = {};

	for (int i = 0; choices[i]; i++) {
		size_t edits = distance(word, choices[i]);

		if (edits <= least && edits < strlen(choices[i])) {
			nearest = edits < least ? choices[i] : NULL;
			least = edits;
		}
	}
	if (nearest)
		snprintf(text.chars, sizeof(text.chars), "did you mean `%s`?", nearest);
	for (int i = 0; !nearest && choices[i] && len < sizeof(text.chars); i++)
		len += snprintf(text.chars + len, sizeof(text.chars) - len, "%s%s",
				!i ? "use " : choices[i + 1] ? ", " : " or ", choices[i]);
	return text;
}
