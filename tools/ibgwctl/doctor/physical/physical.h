/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The physical layer of an interface, as ethtool shows it. */
#ifndef IBGW_IBGWCTL_DOCTOR_PHYSICAL_PHYSICAL_H
#define IBGW_IBGWCTL_DOCTOR_PHYSICAL_PHYSICAL_H

#include "doctor/probes/probes.h"

/* CMIS has four banks of eight. */
#define MAX_LANES	32
/* The least that a module can report, apart from none. */
#define DARK_DBM	(-40.0)
/* Powers come in hundredths of a dB, which binary cannot hold. */
#define DB_SLACK	0.001

/* In dBm, and NAN where there is no reading. */
struct optics {
	const char *part, *serial;
	double received[MAX_LANES], sent[MAX_LANES];
	double low_alarm, low_warning, high_warning, high_alarm;
	int lanes;	/* how many have a received power */
};

/*
 * The counters are "crc", "pauses", "control", and FEC's "corrected" and "uncorrectable". The last
 * two also have "/N" after them for each lane.
 */
struct phy {
	struct phy *next;
	struct rtnl_link *link;
	struct optics optics;
	const char *no_optics;	/* why not */
	const char *fec;
	struct json_object *counters[2];
	struct json_object *drops[2];	/* by the driver's names */
};

#define for_each_phy(each) for (struct phy *(each) = phys; (each); (each) = (each)->next)

/* ethtool.c */
void phy_read_optics(struct phy *phy);
void phy_read_counters(struct phy *phy, int sample);
uint64_t phy_read_speed(const struct phy *phy);

/* nic_drops.c */
void nic_drops_sample(struct phy *phy, int sample);
void check_nic_drops(const struct phy *phy);

/* physical.c */
extern struct phy *phys;
void phys_add(struct rtnl_link *link);
void phys_add_carrier(struct rtnl_link *link);
void phys_sample(int sample);
void check_physical(void);

/* baseline.c */
void baseline_load(void);
void check_baseline(void);
void baseline_save(void);

#endif /* IBGW_IBGWCTL_DOCTOR_PHYSICAL_PHYSICAL_H */
