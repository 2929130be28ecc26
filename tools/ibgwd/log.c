// SPDX-License-Identifier: GPL-2.0-or-later
/* Lines on standard error, in which no name or request can pass for a control code. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "ibgwd.h"

#define BURST		20
#define BURST_MS	10000

int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* No traffic depends on the daemon, so without memory it is best started again. */
void *must(void *allocated)
{
	if (allocated)
		return allocated;
	fputs("ibgwd: out of memory\n", stderr);
	_exit(EXIT_FAILURE);
}

/* Of the control character that starts some UTF-8, if one does. */
static int control_length(const unsigned char *text)
{
	if (text[0] == 0xc2 && text[1] < 0xa0)
		return 2;
	return text[0] < ' ' || text[0] == 0x7f;
}

/* A copy to free, with \xNN for control characters and for what is not UTF-8. */
char *printable(const char *bytes)
{
	struct json_object *utf8 = must(ibgw_text(bytes, strlen(bytes)));
	const unsigned char *in = (const unsigned char *)json_object_get_string(utf8);
	char *text = must(malloc(strlen(bytes) * strlen("\\xNN") + 1)), *out = text;

	while (*in) {
		int control = control_length(in);

		if (!control)
			*out++ = (char)*in++;
		while (control--)
			out += sprintf(out, "\\x%02x", *in++);
	}
	*out = '\0';
	json_object_put(utf8);
	return text;
}

__attribute__((__format__(printf, 1, 0))) static void write_line(const char *format, va_list values)
{
	char line[2048], *text;
	size_t len;

	vsnprintf(line, sizeof(line), format, values);
	for (len = strlen(line); len && line[len - 1] == '\n'; len--)
		line[len - 1] = '\0';
	text = printable(line);
	fprintf(stderr, "ibgwd: %s\n", text);
	free(text);
}

void log_info(const char *format, ...)
{
	va_list values;

	va_start(values, format);
	write_line(format, values);
	va_end(values);
}

static bool within_burst(void)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static int64_t burst_end, lines;
	int64_t line;

	pthread_mutex_lock(&lock);
	if (now_ms() >= burst_end) {
		burst_end = now_ms() + BURST_MS;
		lines = 0;
	}
	line = lines++;
	pthread_mutex_unlock(&lock);
	if (line == BURST)
		log_info("too many complaints; leaving some out");
	return line < BURST;
}

/* For what a client without the token can cause at will. */
void log_limited(const char *format, ...)
{
	va_list values;

	if (!within_burst())
		return;
	va_start(values, format);
	write_line(format, values);
	va_end(values);
}

void die(int status, const char *format, ...)
{
	va_list values;

	va_start(values, format);
	write_line(format, values);
	va_end(values);
	_exit(status);
}
