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
	struct rate rates[8];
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

struct sample {
	double time;
	struct json_object *rows[SECTIONS];	/* objects, keyed by each row's identity */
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

static struct json_object *fetch_section(const struct section *section, const char *gateway)
{
	struct json_object *rows = fetch_listing(section->listing, gateway);
	struct json_object *keyed = json_object_new_object();

	if (!strcmp(section->name, "drops"))
		rows = drops_as_rows(rows);
	for (size_t i = 0; i < json_object_array_length(rows); i++) {
		struct json_object *row = json_object_array_get_idx(rows, i);
		char key[4 * INET6_ADDRSTRLEN], *end = key;

		for (const char *const *part = section->identity; *part; part++)
			end += sprintf(end, "%s ", row_text(row, *part));
		json_object_object_add(keyed, key, json_object_get(row));
	}
	json_object_put(rows);
	return keyed;
}

static struct sample take_sample(const char *gateway)
{
	struct sample sample = { now() };

	for (size_t i = 0; i < SECTIONS; i++)
		sample.rows[i] = fetch_section(&sections[i], gateway);
	return sample;
}

static void free_sample(struct sample *sample)
{
	for (size_t i = 0; i < SECTIONS; i++)
		json_object_put(sample->rows[i]);
}

/* NULL for a row that is left out. A counter that fell was made anew meanwhile. */
static struct json_object *rates_of(const struct section *section, struct json_object *before,
				    struct json_object *after, double seconds)
{
	struct json_object *row = json_object_new_object();
	bool moving = false;

	for (const char *const *key = section->identity; *key; key++)
		json_object_object_add(row, *key,
				       json_object_get(json_object_object_get(after, *key)));
	for (const struct rate *rate = section->rates; rate->key; rate++) {
		uint64_t gain = 0;

		for (int i = 0; i < 2 && rate->counters[i]; i++) {
			uint64_t old = row_number(before, rate->counters[i]);
			uint64_t new = row_number(after, rate->counters[i]);

			gain += new < old ? new : new - old;
		}
		moving |= gain != 0;
		json_object_object_add(row, rate->key,
				       json_object_new_uint64((uint64_t)ceil(
					       (double)gain * rate->factor / seconds)));
	}
	if (moving || !section->only_moving)
		return row;
	json_object_put(row);
	return NULL;
}

static const char *sort_key;

static int busiest_first(const void *a, const void *b)
{
	uint64_t left = row_number(*(struct json_object *const *)a, sort_key);
	uint64_t right = row_number(*(struct json_object *const *)b, sort_key);

	return (left < right) - (left > right);
}

static struct json_object *compare(size_t index, const struct sample *before,
				   const struct sample *after)
{
	const struct section *section = &sections[index];
	struct json_object *row, *rows = json_object_new_array();
	struct json_object_iter entry;

	json_object_object_foreachC(after->rows[index], entry) {
		row = rates_of(section, json_object_object_get(before->rows[index], entry.key),
			       entry.val, after->time - before->time);
		if (row)
			json_object_array_add(rows, row);
	}
	sort_key = section->rates[0].key;
	if (section->only_moving)
		json_object_array_sort(rows, busiest_first);
	return rows;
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
	struct json_object *rows = NULL, *frame = json_object_new_object();
	size_t moving = 0, other_rows = 0, room;

	json_object_object_add(frame, "gateway", ibgw_text(options->gateway, IF_NAMESIZE));
	json_object_object_add(frame, "interval_ms",
			       json_object_new_int64(llround((after->time - before->time) * 1e3)));
	for (size_t i = 0; i < SECTIONS; i++) {
		other_rows += moving;
		rows = compare(i, before, after);
		moving = json_object_array_length(rows);
		json_object_object_add(frame, sections[i].name, rows);
	}
	room = room_for_flows(options, other_rows);
	if (moving > room)
		json_object_array_del_idx(rows, room, moving - room);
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
	before = take_sample(options.gateway);
	keyboard = listen_to_keys();
	for (uint64_t shown = 0; (!options.count || shown < options.count) &&
				 wait_until(before.time + options.interval, keyboard); shown++) {
		after = take_sample(options.gateway);
		show(&options, &before, &after);
		free_sample(&before);
		before = after;
	}
	free_sample(&before);
}
