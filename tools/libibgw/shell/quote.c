// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "quote.h"

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:,+@"

char *ibgw_shell_quote(const char *bytes)
{
	const unsigned char *in;
	bool printable = true;
	char *word, *out;

	if (*bytes && !bytes[strspn(bytes, PLAIN)])
		return strdup(bytes);
	word = malloc(strlen(bytes) * strlen("\\377") + sizeof("\"$(printf '')\""));
	if (!word)
		return NULL;
	for (in = (const unsigned char *)bytes; *in; in++)
		printable &= *in >= ' ' && *in <= '~';
	out = stpcpy(word, printable ? "'" : "\"$(printf '");
	for (in = (const unsigned char *)bytes; *in; in++) {
		if (printable && *in == '\'')
			out = stpcpy(out, "'\\''");
		else if (printable || (*in != '-' && strchr(PLAIN, *in)))
			*out++ = (char)*in;
		else
			out += sprintf(out, "\\%03o", *in);
	}
	stpcpy(out, printable ? "'" : "')\"");
	return word;
}
