// SPDX-License-Identifier: GPL-2.0-or-later
/* `ibgwctl top`: what the counters gained since the last sample, as rates. */
#include <arpa/inet.h>
#include <errno.h>
#include <math.h>
#include <net/if.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#include "cmd.h"
#include "quantity.h"

#define DEFAULT_FLOWS	20
#define SHORTEST	0.1
#define LONGEST		3600
/* Beside the rows: a title, three headings, and the blank lines between them. */
#define FRAME_LINES	8
/* More than any screen has room for. */
#define SCREEN_LINES	1000
#define MAX_RATES	8
#define CLEAR_SCREEN	"\033[H\033[2J"

struct options {
	const char *gateway;
	double interval;
	uint32_t count;		/* zero for no end */
	uint32_t flows;		/* zero for as many as fit */
};

/* A column that is the sum of some counters' gains, a second. */
struct rate {
	const char *key;
	const char *counters[2];
	double factor;
};

struct section {
	const char *name;
	const char *listing;
	const char *identity[6];
	struct rate rates[MAX_RATES];
	bool only_moving;	/* and the busiest first */
};

static const struct section sections[] = {
	{ "ports", "port-stats", { "port" },
	  { { "rx_bit_s", { "rx_bytes" }, 8 },
	    { "tx_bit_s", { "tx_bytes" }, 8 },
	    { "rx_packets_s", { "rx_packets" }, 1 },
	    { "tx_packets_s", { "tx_packets" }, 1 },
	    { "naks_s", { "rx_naks", "tx_naks" }, 1 },
	    { "resent_s", { "rx_retransmissions", "tx_retransmissions" }, 1 },
	    { "congestion_s", { "rx_congestion_events", "tx_congestion_events" }, 1 } } },
	{ "drops", "stats", { "reason" }, { { "drops_s", { "count" }, 1 } }, true },
	{ "flows", "flow", { "source", "destination", "vlan", "qpn" },
	  { { "bit_s", { "bytes" }, 8 },
	    { "packets_s", { "packets" }, 1 },
	    { "naks_s", { "naks" }, 1 },
	    { "resent_s", { "retransmissions" }, 1 },
	    { "congestion_s", { "congestion_events" }, 1 } },
	  true },
};

#define SECTIONS (sizeof(sections) / sizeof(*sections))

/* The counters of a row, which are far smaller than the row. There may be 262,144 flows. */
struct counts {
	uint64_t of[MAX_RATES][2];
};

/* One section's part of a sample. */
struct part {
	struct json_object *counts;	/* each row's, as a string, keyed by its identity */
	struct json_object *gains;	/* rows to show, with their gains since the last sample */
	size_t moving;			/* of which all but the busiest may be left out of those */
};

struct sample {
	double time;
	struct part parts[SECTIONS];
};

struct reader {
	const struct section *section;
	const struct part *before;	/* NULL in the first sample */
	struct part *part;
	size_t most;			/* of the rows that move */
};

static struct termios original_terminal;
static volatile sig_atomic_t ending;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Frees @stats. */
static struct json_object *drops_as_rows(struct json_object *stats)
{
	struct json_object *rows = json_object_new_array();
	struct json_object_iter entry;

	json_object_object_foreachC(
		json_object_object_get(json_object_array_get_idx(stats, 0), "drops"), entry) {
		struct json_object *row = json_object_new_object();

		json_object_object_add(row, "reason", json_object_new_string(entry.key));
		json_object_object_add(row, "count", json_object_get(entry.val));
		json_object_array_add(rows, row);
	}
	json_object_put(stats);
	return rows;
}

/* NULL for a row that is left out. A counter that fell was made anew meanwhile. */
static struct json_object *gains_of(const struct section *section, struct json_object *after,
				    const struct counts *old, const struct counts *new)
{
	uint64_t gains[MAX_RATES] = {}, any = 0;
	struct json_object *row;

	for (size_t i = 0; i < MAX_RATES; i++) {
		for (int j = 0; j < 2; j++) {
			uint64_t from = old->of[i][j], to = new->of[i][j];

			gains[i] += to < from ? to : to - from;
		}
		any |= gains[i];
	}
	if (section->only_moving && !any)
		return NULL;
	row = json_object_new_object();
	for (const char *const *key = section->identity; *key; key++)
		json_object_object_add(row, *key,
				       json_object_get(json_object_object_get(after, *key)));
	for (size_t i = 0; section->rates[i].key; i++)
		json_object_object_add(row, section->rates[i].key,
				       json_object_new_uint64(gains[i]));
	return row;
}

static const char *sort_key;

static int busiest_first(const void *a, const void *b)
{
	uint64_t left = row_number(*(struct json_object *const *)a, sort_key);
	uint64_t right = row_number(*(struct json_object *const *)b, sort_key);

	return (left < right) - (left > right);
}

static void keep_busiest(const struct section *section, struct json_object *rows, size_t most)
{
	size_t count = json_object_array_length(rows);

	sort_key = section->rates[0].key;
	json_object_array_sort(rows, busiest_first);
	if (count > most)
		json_object_array_del_idx(rows, most, count - most);
}

static void add_gains(struct reader *reader, struct json_object *row, const char *key,
		      const struct counts *new)
{
	struct json_object *stored = json_object_object_get(reader->before->counts, key), *gains;
	struct part *part = reader->part;
	struct counts old = {};

	if (stored)
		memcpy(&old, json_object_get_string(stored), sizeof(old));
	gains = gains_of(reader->section, row, &old, new);
	if (!gains)
		return;
	json_object_array_add(part->gains, gains);
	part->moving++;
	if (json_object_array_length(part->gains) / 2 > reader->most)
		keep_busiest(reader->section, part->gains, reader->most);
}

static void free_part(struct part *part)
{
	json_object_put(part->counts);
	json_object_put(part->gains);
}

static void take_row(struct json_object *row, void *context)
{
	struct reader *reader = context;
	const struct section *section = reader->section;
	char key[4 * INET6_ADDRSTRLEN], *end = key;
	struct counts counts = {};

	if (!row) {
		free_part(reader->part);
		*reader->part = (struct part){ json_object_new_object(), json_object_new_array() };
		return;
	}
	for (const char *const *name = section->identity; *name; name++)
		end += sprintf(end, "%s ", row_text(row, *name));
	for (size_t i = 0; section->rates[i].key; i++)
		for (int j = 0; j < 2 && section->rates[i].counters[j]; j++)
			counts.of[i][j] = row_number(row, section->rates[i].counters[j]);
	json_object_object_add(reader->part->counts, key,
			       json_object_new_string_len((char *)&counts, sizeof(counts)));
	if (reader->before)
		add_gains(reader, row, key, &counts);
	json_object_put(row);
}

static void read_drops(struct reader *reader, const char *gateway)
{
	struct json_object *rows = drops_as_rows(fetch_listing(reader->section->listing, gateway));

	for (size_t i = 0; i < json_object_array_length(rows); i++)
		take_row(json_object_get(json_object_array_get_idx(rows, i)), reader);
	json_object_put(rows);
}

static struct sample take_sample(const struct options *options, const struct sample *before)
{
	struct sample sample = { now() };

	for (size_t i = 0; i < SECTIONS; i++) {
		struct reader reader = { &sections[i], before ? &before->parts[i] : NULL,
					 &sample.parts[i], options->flows + SCREEN_LINES };

		take_row(NULL, &reader);
		if (!strcmp(sections[i].name, "drops"))
			read_drops(&reader, options->gateway);
		else
			fetch_each(sections[i].listing, options->gateway, take_row, &reader);
	}
	return sample;
}

static void free_sample(struct sample *sample)
{
	for (size_t i = 0; i < SECTIONS; i++)
		free_part(&sample->parts[i]);
}

/* Turns the gains of @rows into rates. */
static void divide(const struct section *section, struct json_object *rows, double seconds)
{
	for (size_t i = 0; i < json_object_array_length(rows); i++) {
		struct json_object *row = json_object_array_get_idx(rows, i);

		for (const struct rate *rate = section->rates; rate->key; rate++) {
			double gain = (double)row_number(row, rate->key);
			uint64_t each_second = (uint64_t)ceil(gain * rate->factor / seconds);

			json_object_object_add(row, rate->key, json_object_new_uint64(each_second));
		}
	}
}

static void print_section(const struct section *section, struct json_object *rows)
{
	struct field fields[sizeof(section->identity) / sizeof(char *) +
			    sizeof(section->rates) / sizeof(struct rate)] = {}, *field = fields;

	for (const char *const *key = section->identity; *key; key++)
		field++->key = *key;
	for (const struct rate *rate = section->rates; rate->key; rate++) {
		field++->key = rate->key;
		for (size_t i = 0; i < json_object_array_length(rows); i++) {
			struct json_object *row = json_object_array_get_idx(rows, i);

			json_object_object_add(row, rate->key,
					       abbreviate(row_number(row, rate->key)));
		}
	}
	if (json_object_array_length(rows))
		putchar('\n');
	print_rows(json_object_get(rows), fields);
}

static bool on_screen(void)
{
	return !json_wanted && isatty(STDOUT_FILENO);
}

static size_t room_for_flows(const struct options *options, size_t other_rows)
{
	struct winsize window;

	if (options->flows || !on_screen() || ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) ||
	    !window.ws_row)
		return options->flows ?: DEFAULT_FLOWS;
	other_rows += FRAME_LINES;
	return window.ws_row > other_rows ? window.ws_row - other_rows : 1;
}

static void show(const struct options *options, const struct sample *before,
		 const struct sample *after)
{
	struct json_object *frame = json_object_new_object();
	size_t moving = 0, other_rows = 0, room;

	json_object_object_add(frame, "gateway", ibgw_text(options->gateway, IF_NAMESIZE));
	json_object_object_add(frame, "interval_ms",
			       json_object_new_int64(llround((after->time - before->time) * 1e3)));
	for (size_t i = 0; i < SECTIONS; i++) {
		struct json_object *rows = after->parts[i].gains;

		other_rows += moving;
		moving = after->parts[i].moving;
		room = i + 1 < SECTIONS ? moving : room_for_flows(options, other_rows);
		if (sections[i].only_moving)
			keep_busiest(&sections[i], rows, room);
		divide(&sections[i], rows, after->time - before->time);
		json_object_object_add(frame, sections[i].name, json_object_get(rows));
	}
	json_object_object_add(frame, "moving_flows", json_object_new_uint64(moving));

	fputs(on_screen() ? CLEAR_SCREEN : "", stdout);
	print_line(json_object_get(frame), (const struct field[]){
		{ "gateway" }, { "interval_ms" }, { "moving_flows" }, {} });
	for (size_t i = 0; i < SECTIONS && !json_wanted; i++)
		print_section(&sections[i], json_object_object_get(frame, sections[i].name));
	json_object_put(frame);
	if (fflush(stdout))
		fail("cannot write the output: %s", strerror(errno));
}

static void restore_terminal(void)
{
	tcsetattr(STDIN_FILENO, TCSANOW, &original_terminal);
}

static void end(int number)
{
	ending = true;
}

/* Returns the descriptor that keys come from, or -1. */
static int listen_to_keys(void)
{
	struct termios raw;

	signal(SIGINT, end);
	signal(SIGTERM, end);
	if (!on_screen() || tcgetattr(STDIN_FILENO, &original_terminal))
		return -1;
	raw = original_terminal;
	raw.c_lflag &= ~(ICANON | ECHO);
	atexit(restore_terminal);
	tcsetattr(STDIN_FILENO, TCSANOW, &raw);
	return STDIN_FILENO;
}

static bool wait_until(double time, int keyboard)
{
	struct pollfd keys = { keyboard, POLLIN };
	char key;

	while (!ending && now() < time)
		if (poll(&keys, 1, (int)ceil(fmax(time - now(), 0) * 1e3)) > 0 &&
		    (read(keyboard, &key, 1) != 1 || key == 'q'))
			ending = true;
	return !ending;
}

static struct options take_options(void)
{
	bool interval = false, count = false, flows = false;
	struct options options = { .interval = 1 };

	while (arguments_left()) {
		if (take_option("interval", &interval)) {
			if (!quantity_read(take_word("interval"), plain_units, &options.interval) ||
			    options.interval < SHORTEST || options.interval > LONGEST)
				fail_usage("interval must be from %g to %d", SHORTEST, LONGEST);
		} else if (take_option("count", &count)) {
			options.count = take_number("count", UINT32_MAX);
		} else if (take_option("flows", &flows)) {
			options.flows = take_number("flows", MAX_FLOWS);
		} else if (!options.gateway) {
			options.gateway = take_word("the gateway's name");
		} else {
			arguments_end();
		}
	}
	return options;
}

void top_run(void)
{
	struct options options = take_options();
	struct sample before, after;
	int keyboard;

	options.gateway = options.gateway ?: only_gateway();
	before = take_sample(&options, NULL);
	keyboard = listen_to_keys();
	for (uint64_t shown = 0; (!options.count || shown < options.count) &&
				 wait_until(before.time + options.interval, keyboard); shown++) {
		after = take_sample(&options, &before);
		show(&options, &before, &after);
		free_sample(&before);
		before = after;
	}
	free_sample(&before);
}
