// SPDX-License-Identifier: GPL-2.0-or-later
/* Reading ethtool, which knows the modules' memory maps: SFF-8472, SFF-8636 and CMIS. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "physical.h"

static bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

/* From `0.5012 mW / -3.00 dBm`. No light is `-inf`. */
static double dbm_in(const char *value)
{
	const char *start = strstr(value, " mW / ");
	char *end = NULL;
	double dbm = start ? strtod(start + strlen(" mW / "), &end) : NAN;

	if (!end || !starts_with(end, " dBm") || !(dbm < INFINITY))
		return NAN;
	return fmax(dbm, DARK_DBM);
}

/* A module with one lane names none. Negative if it is out of range. */
static int lane_in(const char *label)
{
	const char *channel = strstr(label, "(Channel ");
	long number = channel ? strtol(channel + strlen("(Channel "), NULL, 10) : 1;

	return number >= 1 && number <= MAX_LANES ? (int)number - 1 : -1;
}

static void read_reading(struct optics *optics, bool *unlit, const char *label, const char *value)
{
	int lane = lane_in(label);

	if (lane < 0)
		return;
	if (starts_with(label, "Receiver signal ") || starts_with(label, "Rcvr signal "))
		optics->received[lane] = dbm_in(value);
	else if (starts_with(label, "Transmit avg optical power") ||
		 same_text(label, "Laser output power"))
		optics->sent[lane] = dbm_in(value);
	else if (starts_with(label, "Laser tx bias current (Channel"))
		unlit[lane] = !strtod(value, NULL);
	else if (same_text(label, "Laser rx power low alarm threshold"))
		optics->low_alarm = dbm_in(value);
	else if (same_text(label, "Laser rx power low warning threshold"))
		optics->low_warning = dbm_in(value);
	else if (same_text(label, "Laser rx power high warning threshold"))
		optics->high_warning = dbm_in(value);
	else if (same_text(label, "Laser rx power high alarm threshold"))
		optics->high_alarm = dbm_in(value);
	else if (same_text(label, "Vendor PN"))
		optics->part = value;
	else if (same_text(label, "Vendor SN"))
		optics->serial = value;
}

static char *trimmed(char *text)
{
	size_t len;

	text += strspn(text, " \t");
	for (len = strlen(text); len && strchr(" \t\r", text[len - 1]); len--)
		text[len - 1] = '\0';
	return text;
}

/* ethtool prints eight lanes for any CMIS module, and four for a copper cable, all at zero. */
static void drop_unused(struct optics *optics, const bool *unlit)
{
	for (int lane = 0; lane < MAX_LANES; lane++) {
		if (unlit[lane] && optics->received[lane] == DARK_DBM &&
		    !(optics->sent[lane] > DARK_DBM))
			optics->received[lane] = optics->sent[lane] = NAN;
		optics->lanes += !isnan(optics->received[lane]);
	}
	if (!(optics->high_alarm > DARK_DBM))
		optics->low_alarm = optics->high_alarm = NAN;
	if (!(optics->high_warning > DARK_DBM))
		optics->low_warning = optics->high_warning = NAN;
}

void phy_read_optics(struct phy *phy)
{
	struct program_result result = options.passive ?
					       (struct program_result){ .error = "not asked" } :
					       program_run("ethtool", "-m", link_name(phy->link));
	struct optics *optics = &phy->optics;
	bool unlit[MAX_LANES] = {};

	optics->low_alarm = optics->low_warning = optics->high_warning = optics->high_alarm = NAN;
	for (int lane = 0; lane < MAX_LANES; lane++)
		optics->received[lane] = optics->sent[lane] = NAN;
	for (char *rest = result.ok ? result.output : NULL; rest;) {
		char *value = strsep(&rest, "\n"), *label = strsep(&value, ":");

		if (value)
			read_reading(optics, unlit, trimmed(label), trimmed(value));
	}
	drop_unused(optics, unlit);
	if (optics->lanes)
		return;
	if (result.ok)
		phy->no_optics = "the module reports no light, as copper does not";
	else if (strstr(result.error, "not permitted"))
		phy->no_optics = "reading a module needs root";
	else
		phy->no_optics = result.error;
}

/* ethtool prints an array with one object. */
static struct json_object *shown_by(struct program_result result)
{
	struct json_object *shown;

	item_at(result.ok ? json_tokener_parse(result.output) : NULL, 0, &shown);
	return shown;
}

/* Adds to what is there, so that a counter can be the sum of both directions. */
static void add_counter(struct json_object *counters, const char *key, struct json_object *value)
{
	if (json_object_is_type(value, json_type_int))
		set_number(counters, key, number_at(counters, key) + json_object_get_uint64(value));
}

static void add_lanes(struct json_object *counters, const char *key, struct json_object *statistic)
{
	struct json_object *count;

	add_counter(counters, key, value_at(statistic, "total"));
	for (int lane = 0; lane < MAX_LANES && item_at(value_at(statistic, "lanes"), lane, &count);
	     lane++)
		add_counter(counters, strfmt("%s/%d", key, lane), count);
}

/* A NIC counts what it corrected in blocks, in bits or in both, and seldom both by lane. */
static void read_fec(struct phy *phy, struct json_object *counters)
{
	struct json_object *shown = shown_by(
		program_run("ethtool", "--json", "-I", "--show-fec", link_name(phy->link)));
	struct json_object *statistics = value_at(shown, "statistics"), *active;
	struct json_object *blocks = value_at(statistics, "corrected_blocks");
	struct json_object *bits = value_at(statistics, "corrected_bits");

	item_at(value_at(shown, "active"), 0, &active);
	phy->fec = json_object_get_string(active);
	add_lanes(counters, "corrected",
		  !blocks || (value_at(bits, "lanes") && !value_at(blocks, "lanes")) ? bits :
										       blocks);
	add_lanes(counters, "uncorrectable", value_at(statistics, "uncorrectable_blocks"));
}

static void read_pauses(const struct phy *phy, struct json_object *counters)
{
	struct json_object *statistics = value_at(
		shown_by(program_run("ethtool", "--json", "-I", "-a", link_name(phy->link))),
		"statistics");

	add_counter(counters, "pauses", value_at(statistics, "rx_pause_frames"));
	add_counter(counters, "pauses", value_at(statistics, "tx_pause_frames"));
}

/* PFC's frames are no 802.3x pauses, but both are control frames. */
static void read_mac(const struct phy *phy, struct json_object *counters)
{
	struct json_object *shown =
		shown_by(program_run("ethtool", "--json", "-S", link_name(phy->link), "--groups",
				     "eth-mac", "eth-ctrl"));
	struct json_object *control = value_at(shown, "eth-ctrl");

	add_counter(counters, "crc",
		    value_at(value_at(shown, "eth-mac"), "FrameCheckSequenceErrors"));
	add_counter(counters, "control", value_at(control, "MACControlFramesReceived"));
	add_counter(counters, "control", value_at(control, "MACControlFramesTransmitted"));
}

/* Older drivers have it only among the interface's own statistics. */
static void read_link_crc(const struct phy *phy, struct json_object *counters)
{
	struct rtnl_link *fresh;

	if (rtnl_link_get_kernel(kernel_socket(NETLINK_ROUTE), rtnl_link_get_ifindex(phy->link),
				 NULL, &fresh))
		return;
	set_number(counters, "link_crc", rtnl_link_get_stat(fresh, RTNL_LINK_RX_CRC_ERR));
	rtnl_link_put(fresh);
}

/* The second time, it asks only for what the NIC had the first time. */
void phy_read_counters(struct phy *phy, int sample)
{
	struct json_object *first = phy->counters[0], *counters = json_object_new_object();

	phy->counters[sample] = counters;
	if (options.passive) {
		read_link_crc(phy, counters);
		return;
	}
	if (options.interval ? !first || phy->fec : options.baseline || options.save)
		read_fec(phy, counters);
	if (!options.interval)
		return;
	if (!first || value_at(first, "pauses"))
		read_pauses(phy, counters);
	if (!first || value_at(first, "crc") || value_at(first, "control"))
		read_mac(phy, counters);
	read_link_crc(phy, counters);
}

/* In Mb/s, or zero. */
uint64_t phy_read_speed(const struct phy *phy)
{
	const char *line =
		strstr(program_run("ethtool", link_name(phy->link)).output, "\tSpeed: ");

	return line ? strtoull(line + strlen("\tSpeed: "), NULL, 10) : 0;
}
