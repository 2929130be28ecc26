// SPDX-License-Identifier: GPL-2.0-or-later
/* `doctor`: reading its options from the command line. */
#include <string.h>

#include "cmd.h"
#include "doctor/report/report.h"

#define MAX_INTERVAL	86400
#define MAX_DRIFT_DB	40
#define MAX_VLAN	4094

static void take_device(void)
{
	size_t count = 0;

	while (options.devices[count])
		count++;
	if (count == MAX_DEVICES)
		fail_usage("at most %d devices can be named", MAX_DEVICES);
	options.devices[count] = take_word("the device's name");
}

static void take_examined_address(void)
{
	const char *word = take_word("an address");

	if (options.address.family)
		fail_usage("did not expect `%s`", word);
	if (strchr(word, '/') || !ip_parse(word, &options.address))
		fail_usage("`%s` is neither an option nor an IP address", word);
}

static void take_options(void)
{
	bool vlan = false, interval = false, baseline = false, drift = false, save = false;

	while (arguments_left()) {
		if (take_option("vlan", &vlan))
			options.vlan = (int)take_number("vlan", MAX_VLAN);
		else if (take_option("interval", &interval))
			options.interval_asked = take_decimal("the interval", 0, MAX_INTERVAL);
		else if (take_option("baseline", &baseline))
			options.baseline = take_word("the baseline's file");
		else if (take_option("drift", &drift))
			options.drift_db = take_decimal("the drift", 0.1, MAX_DRIFT_DB);
		else if (take_option("save", &save))
			options.save = take_word("the baseline's file");
		else if (take_keyword("device"))
			take_device();
		else
			take_examined_address();
	}
	options.interval = options.interval_asked;
	if (vlan && !options.address.family)
		fail_usage("`vlan` needs an address");
	if (drift && !baseline)
		fail_usage("`drift` needs a baseline");
	if ((baseline || save) && options.address.family)
		fail_usage("a baseline is of all interfaces, and so takes no address");
}

static void doctor_command(void)
{
	take_options();
	finish(doctor_run() ? STATUS_OK : STATUS_FAILED);
}

static void report_command(void)
{
	const char *path = arguments_left() ? take_word("the file") : NULL;

	arguments_end();
	if (path && path[0] == '-' && path[1])
		fail_usage("there is no option `%s`", path);
	if (json_wanted && same_text(path, "-"))
		fail_usage("JSON and the report cannot share the standard output");
	report_write(path);
}

const struct command doctor_commands[] = {
	{ "doctor", NULL,
	  "[ADDRESS [vlan VID]] [interval SECONDS] [device IFACE]... [baseline FILE [drift DB]] "
	  "[save FILE]",
	  "Name each problem on the path, and the command that fixes it.", doctor_command },
	{ "doctor", "report", "[FILE]",
	  "Write a file for a bug report, without secret keys or packets. FILE may be -.",
	  report_command },
	{}
};
