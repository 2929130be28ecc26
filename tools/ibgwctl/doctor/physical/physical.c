// SPDX-License-Identifier: GPL-2.0-or-later
/* Judging light levels, FEC and CRC errors. No command cleans a connector: a fix finds it. */
#include <inttypes.h>
#include <math.h>

#include "physical.h"

#define LANE_SPREAD_DB	2.0
/* FEC corrects errors on any fast link, so only a lane that stands out is at fault. */
#define LEAST_CORRECTED	100
#define LANE_FACTOR	10

#define CLEAN "Clean and reseat both ends of the fibre; then replace it, and then the modules."

struct phy *phys;

/* Takes the physical interfaces below @upper. */
void phys_add(struct rtnl_link *upper)
{
	for_each_link(link) {
		struct phy **last = &phys;

		if (!upper || !link_carries(link, upper) || link_has_lower(link))
			continue;
		while (*last && (*last)->link != link)
			last = &(*last)->next;
		if (*last)
			continue;
		*last = zeroed(1, sizeof(**last));
		(*last)->link = link;
		phy_read_optics(*last);
	}
}

/* A veth has no physical layer, and a simulated fabric has too many to run ethtool on each. */
void phys_add_carrier(struct rtnl_link *link)
{
	if (!link_is(link, "veth"))
		phys_add(link);
}

void phys_sample(int sample)
{
	for_each_phy(phy) {
		phy_read_counters(phy, sample);
		nic_drops_sample(phy, sample);
	}
}

/* An interface has one problem. What else is wrong with it follows from that, and is a note. */
struct verdict {
	const struct phy *phy;
	bool faulty;
};

static void blame(struct verdict *verdict, const char *id, const char *cause, const char *by_hand)
{
	struct rtnl_link *link = verdict->phy->link;
	struct finding finding = { id, link_name(link), cause, .note = verdict->faulty };

	if (!verdict->faulty) {
		finding.by_hand = strfmt("%s The command blinks the port's light.", by_hand);
		finding.fix = strfmt("ethtool --identify %s 15", link_quoted(link));
	}
	finding_add(&finding);
	verdict->faulty = true;
}

/* @sign is 1 for the upper limits, and -1 for the lower. NULL if all lanes are within them. */
static const char *beyond(const struct optics *optics, int sign, double warning, double alarm)
{
	const char *lanes = NULL;
	bool alarming = false;

	for (int lane = 0; lane < MAX_LANES; lane++) {
		double dbm = optics->received[lane];

		if (!(sign * dbm > sign * warning || sign * dbm > sign * alarm ||
		      (sign < 0 && dbm == DARK_DBM)))
			continue;
		alarming |= sign * dbm > sign * alarm;
		lanes = joined(lanes, ", ",
			       dbm == DARK_DBM ? strfmt("no light on channel %d", lane + 1) :
						 strfmt("%.2f dBm on channel %d", dbm, lane + 1));
	}
	if (!lanes || (!alarming && isnan(warning)))
		return lanes ? strfmt("It receives %s.", lanes) : NULL;
	return strfmt("It receives %s, %s the module's %s limit of %.2f dBm.", lanes,
		      sign > 0 ? "above" : "below", alarming ? "alarm" : "warning",
		      alarming ? alarm : warning);
}

static void check_spread(struct verdict *verdict, const double *received)
{
	int weakest = -1, strongest = -1;

	for (int lane = 0; lane < MAX_LANES; lane++) {
		if (isnan(received[lane]))
			continue;
		if (weakest < 0 || received[lane] < received[weakest])
			weakest = lane;
		if (strongest < 0 || received[lane] > received[strongest])
			strongest = lane;
	}
	if (weakest >= 0 && received[strongest] - received[weakest] > LANE_SPREAD_DB - DB_SLACK)
		blame(verdict, "lane_spread",
		      strfmt("Channel %d receives %.2f dB less than channel %d, as with dirt on "
			     "one fibre.",
			     weakest + 1, received[strongest] - received[weakest], strongest + 1),
		      CLEAN);
}

static void check_light(struct verdict *verdict)
{
	const struct optics *optics = &verdict->phy->optics;
	const char *low = beyond(optics, -1, optics->low_warning, optics->low_alarm);
	const char *high = beyond(optics, 1, optics->high_warning, optics->high_alarm);

	if (low)
		blame(verdict, "rx_power_low", low, CLEAN);
	if (high)
		blame(verdict, "rx_power_high", high,
		      "Add an attenuator, or use optics of shorter reach.");
	check_spread(verdict, optics->received);
}

static void check_uncorrectable(struct verdict *verdict)
{
	struct json_object *const *counters = verdict->phy->counters;
	uint64_t total = rise_of(counters, "uncorrectable");
	const char *lanes = NULL;

	for (int lane = 0; total && lane < MAX_LANES; lane++) {
		uint64_t count = rise_of(counters, strfmt("uncorrectable/%d", lane));

		if (count)
			lanes = joined(lanes, ", ", strfmt("%" PRIu64 " on lane %d", count, lane));
	}
	if (total)
		blame(verdict, "fec_uncorrectable",
		      strfmt("FEC could not correct %" PRIu64
			     " blocks in %.1f s%s, so frames are lost.",
			     total, options.interval, lanes ? strfmt(" (%s)", lanes) : ""),
		      CLEAN);
}

/* Against the median, so that two bad lanes of four do not hide each other. */
static void check_corrected(struct verdict *verdict)
{
	struct json_object *const *counters = verdict->phy->counters;
	uint64_t counts[MAX_LANES];
	const char *bad = NULL;
	int lanes = 0;

	for (; lanes < MAX_LANES && value_at(counters[1], strfmt("corrected/%d", lanes)); lanes++)
		counts[lanes] = rise_of(counters, strfmt("corrected/%d", lanes));
	for (int lane = 0; lane < lanes; lane++) {
		int far_better = 0;

		for (int other = 0; other < lanes; other++)
			far_better += counts[other] <= counts[lane] / LANE_FACTOR;
		if (counts[lane] >= LEAST_CORRECTED && 2 * far_better >= lanes)
			bad = joined(bad, ", ",
				     strfmt("%" PRIu64 " on lane %d", counts[lane], lane));
	}
	if (bad)
		blame(verdict, "fec_lane",
		      strfmt("In %.1f s FEC corrected %s: at least %d times the other lanes' "
			     "errors.",
			     options.interval, bad, LANE_FACTOR),
		      CLEAN);
}

static uint64_t larger(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static void check_crc(struct verdict *verdict)
{
	const struct phy *phy = verdict->phy;
	uint64_t errors =
		larger(rise_of(phy->counters, "crc"), rise_of(phy->counters, "link_crc"));
	uint64_t pauses =
		larger(larger(rise_of(phy->counters, "pauses"), uplink_pauses(phy->link)),
		       rise_of(phy->counters, "control"));

	if (errors && pauses)
		blame(verdict, "crc_with_pauses",
		      strfmt("%" PRIu64 " CRC errors came with %" PRIu64
			     " pauses in %.1f s. What looks "
			     "like congestion is a bad link.",
			     errors, pauses, options.interval),
		      CLEAN);
	else if (errors)
		blame(verdict, "crc_errors",
		      strfmt("%" PRIu64 " frames had CRC errors in %.1f s.", errors,
			     options.interval),
		      CLEAN);
}

static void note_gaps(const struct phy *phy)
{
	struct json_object *counters = phy->counters[0];
	const char *gaps = NULL;

	if (phy->no_optics)
		gaps = strfmt("optics data (%s)", phy->no_optics);
	else if (isnan(phy->optics.low_alarm) && isnan(phy->optics.low_warning))
		gaps = "limits for received power";
	if (options.interval && !value_at(counters, "corrected") &&
	    !value_at(counters, "uncorrectable"))
		gaps = joined(gaps, ", no ", "FEC counters");
	else if (options.interval && !value_at(counters, "corrected/0") && phy->optics.lanes != 1)
		gaps = joined(gaps, ", no ", "FEC counters by lane");
	if (options.interval && !value_at(counters, "crc"))
		gaps = joined(gaps, ", no ", "MAC counters");
	if (options.interval && !value_at(counters, "pauses") && !value_at(counters, "control"))
		gaps = joined(gaps, ", no ", "pause counters");
	if (gaps)
		NOTE("no_physical_data", link_name(phy->link),
		     strfmt("ethtool gives no %s.", gaps));
}

void check_physical(void)
{
	for_each_phy(phy) {
		struct verdict verdict = { phy };

		check_light(&verdict);
		check_uncorrectable(&verdict);
		check_corrected(&verdict);
		check_crc(&verdict);
		check_nic_drops(phy);
		note_gaps(phy);
	}
}
