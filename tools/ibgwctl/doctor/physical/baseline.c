// SPDX-License-Identifier: GPL-2.0-or-later
/* Saving the physical layer's readings, and reporting how they have moved since. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "physical.h"

#define VERSION		1
#define VERSION_KEY	"ibgw_baseline"
#define MAX_BYTES	(1 << 20)
#define FEC_FACTOR	10
#define LEAST_FEC_RATE	100

static struct json_object *saved, *present;

static bool is_number(struct json_object *value)
{
	return json_object_is_type(value, json_type_int) ||
	       (json_object_is_type(value, json_type_double) &&
		isfinite(json_object_get_double(value)));
}

static bool is_text(struct json_object *value)
{
	return json_object_is_type(value, json_type_string);
}

static bool is_lanes(struct json_object *value)
{
	for_each_item(dbm, value)
		if (dbm && !is_number(dbm))
			return false;
	return json_object_is_type(value, json_type_array) &&
	       json_object_array_length(value) <= MAX_LANES;
}

static void check_entry(const char *name, struct json_object *entry)
{
	static const struct {
		const char *key;
		bool (*is_valid)(struct json_object *value);
	} keys[] = {
		{ "part", is_text }, { "serial", is_text }, { "fec", is_text },
		{ "speed_mbps", is_number }, { "corrected_per_s", is_number },
		{ "rx_dbm", is_lanes }, { "tx_dbm", is_lanes }, {}
	};
	struct json_object *value;

	for (size_t i = 0; keys[i].key; i++)
		if (!json_object_object_get_ex(entry, keys[i].key, &value) ||
		    (value && !keys[i].is_valid(value)))
			fail("the baseline %s is damaged: `%s` of %s is missing or wrong",
			     options.baseline, keys[i].key, shell_quote(name));
}

static struct json_object *parse_file(const char *path)
{
	struct json_tokener *parser = json_tokener_new();
	static char text[MAX_BYTES + 2];
	FILE *file = fopen(path, "re");
	size_t len = file ? fread(text, 1, MAX_BYTES + 1, file) : 0;
	struct json_object *value;

	if (!file || ferror(file) || !parser)
		fail("cannot read the baseline %s: %s", path, strerror(errno));
	fclose(file);
	if (len > MAX_BYTES)
		fail("the baseline %s is larger than 1 MiB", path);
	json_tokener_set_flags(parser, JSON_TOKENER_STRICT);
	value = json_tokener_parse_ex(parser, text, (int)len + 1);
	if (json_tokener_get_error(parser) != json_tokener_success)
		fail("the baseline %s is damaged at byte %zu: %s", path,
		     json_tokener_get_parse_end(parser),
		     json_tokener_error_desc(json_tokener_get_error(parser)));
	json_tokener_free(parser);
	return value;
}

void baseline_load(void)
{
	struct json_object *whole = options.baseline ? parse_file(options.baseline) : NULL;
	struct json_object *version = value_at(whole, VERSION_KEY);
	struct json_object_iter entry;

	if (!options.baseline)
		return;
	if (!json_object_is_type(version, json_type_int) || json_object_get_int64(version) < 1)
		fail("%s is not a baseline; `ibgwctl doctor save FILE` makes one",
		     options.baseline);
	if (json_object_get_int64(version) > VERSION)
		fail("the baseline %s has version %s, and this ibgwctl reads only up to %d",
		     options.baseline, json_object_get_string(version), VERSION);
	saved = value_at(whole, "interfaces");
	if (!json_object_is_type(saved, json_type_object))
		fail("the baseline %s is damaged: it has no `interfaces`", options.baseline);
	json_object_object_foreachC(saved, entry)
		check_entry(entry.key, entry.val);
}

static struct json_object *decimal(double value)
{
	return isnan(value) ? NULL : json_object_new_double_s(value, strfmt("%.2f", value));
}

static struct json_object *lanes_of(const double *dbm)
{
	struct json_object *lanes = json_object_new_array();

	for (int lane = 0; lane < MAX_LANES; lane++)
		if (!isnan(dbm[lane]))
			json_object_array_put_idx(lanes, lane, decimal(dbm[lane]));
	return lanes;
}

static struct json_object *entry_of(const struct phy *phy)
{
	struct json_object *entry = json_object_new_object();
	bool counted = value_at(phy->counters[1], "corrected");

	set_text(entry, "part", phy->optics.part);
	set_text(entry, "serial", phy->optics.serial);
	set_text(entry, "fec", phy->fec);
	set_number(entry, "speed_mbps", phy_read_speed(phy));
	json_object_object_add(entry, "corrected_per_s",
			       decimal(counted ? (double)rise_of(phy->counters, "corrected") /
							 options.interval : NAN));
	json_object_object_add(entry, "rx_dbm", lanes_of(phy->optics.received));
	json_object_object_add(entry, "tx_dbm", lanes_of(phy->optics.sent));
	return entry;
}

static struct json_object *present_entries(void)
{
	if (present)
		return present;
	present = json_object_new_object();
	for_each_phy(phy)
		json_object_object_add(
			present, json_object_get_string(ibgw_text(link_name(phy->link), SIZE_MAX)),
			entry_of(phy));
	return present;
}

static void report_drift(const char *id, const char *name, const char *cause)
{
	const char *fix = strfmt("ibgwctl doctor interval %g", options.interval_asked);

	for (const char *const *device = options.devices; *device; device++)
		fix = strfmt("%s device %s", fix, shell_quote(*device));
	PROBLEM(id, name, cause, strfmt("%s save %s", fix, shell_quote(options.baseline)),
		.by_hand = "Check what was touched. Only if the change is meant, the command "
			   "accepts it.");
}

static void compare_lanes(const char *name, const char *what, struct json_object *then,
			  struct json_object *now)
{
	struct json_object *old, *new;
	const char *moved = NULL;

	for (int lane = 0; item_at(then, lane, &old); lane++) {
		double change;

		item_at(now, lane, &new);
		change = json_object_get_double(new) - json_object_get_double(old);
		if (old && !new)
			moved = joined(moved, ", ", strfmt("channel %d has no reading", lane + 1));
		else if (old && fabs(change) > options.drift_db - DB_SLACK)
			moved = joined(moved, ", ",
				       strfmt("channel %d by %+.2f dB to %.2f dBm", lane + 1,
					      change, json_object_get_double(new)));
	}
	if (moved)
		report_drift("power_drift", name, strfmt("%s power has moved: %s.", what, moved));
}

static void compare_entries(const char *name, struct json_object *then, struct json_object *now)
{
	double old_rate = json_object_get_double(value_at(then, "corrected_per_s"));
	double new_rate = json_object_get_double(value_at(now, "corrected_per_s"));

	if (!text_is(now, "serial", text_at(then, "serial")) && value_at(now, "serial"))
		NOTE("module_changed", name,
		     strfmt("The module was `%s %s`, and is now `%s %s`.", text_at(then, "part"),
			    text_at(then, "serial"), text_at(now, "part"), text_at(now, "serial")));
	compare_lanes(name, "Received", value_at(then, "rx_dbm"), value_at(now, "rx_dbm"));
	if (json_object_array_length(value_at(now, "rx_dbm")))
		compare_lanes(name, "Transmitted", value_at(then, "tx_dbm"),
			      value_at(now, "tx_dbm"));
	if (number_at(now, "speed_mbps") < number_at(then, "speed_mbps"))
		report_drift("link_drift", name,
			     strfmt("The speed was %s Mb/s, and is now %s.",
				    text_at(then, "speed_mbps"), text_at(now, "speed_mbps")));
	if (value_at(then, "fec") && !text_is(now, "fec", text_at(then, "fec")))
		report_drift("link_drift", name,
			     strfmt("FEC was %s, and is now %s.", text_at(then, "fec"),
				    value_at(now, "fec") ? text_at(now, "fec") : "unknown"));
	if (value_at(then, "corrected_per_s") && new_rate >= LEAST_FEC_RATE &&
	    new_rate >= FEC_FACTOR * old_rate)
		report_drift("fec_drift", name,
			     strfmt("FEC corrected %.0f errors a second, and now %.0f.", old_rate,
				    new_rate));
}

void check_baseline(void)
{
	struct json_object_iter entry;

	if (!saved)
		return;
	json_object_object_foreachC(saved, entry) {
		if (value_at(present_entries(), entry.key))
			compare_entries(entry.key, entry.val, value_at(present, entry.key));
		else
			report_drift(
				"link_drift", entry.key,
				"It is in the baseline, but is gone or no longer on the path.");
	}
	json_object_object_foreachC(present_entries(), entry)
		if (!value_at(saved, entry.key))
			NOTE("not_checked", entry.key,
			     "The baseline does not have this interface.");
}

void baseline_save(void)
{
	struct json_object *whole;
	const char *text, *error;

	if (!options.save)
		return;
	whole = json_object_new_object();
	set_number(whole, VERSION_KEY, VERSION);
	json_object_object_add(whole, "interfaces", present_entries());
	text = json_object_to_json_string_ext(whole, JSON_C_TO_STRING_PRETTY);
	error = file_replace(options.save, strfmt("%s\n", text), 0644);
	if (error)
		fail("cannot save the baseline as %s: %s", options.save, error);
}
