/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A firewall is judged by following an imagined RoCEv2 packet through its rules. */
#ifndef IBGW_IBGWCTL_DOCTOR_FIREWALL_FIREWALL_H
#define IBGW_IBGWCTL_DOCTOR_FIREWALL_FIREWALL_H

#include "doctor/probes/probes.h"

/*
 * The rules are in nft's JSON. A table has "family", "name", "chains" and "sets", the last two by
 * name, and "program" if it is iptables'. A chain has its "rules".
 */
struct packet {
	struct json_object *table;
	int family;
	struct ip_prefix source, destination;	/* either may be unknown */
	struct rtnl_link *in, *out;		/* NULL if unknown */
	const char *hook;
	bool untracked;
};

/* firewall.c */
void check_firewall(const struct path *path);

/* match.c */
enum answer packet_is(const struct packet *packet, struct json_object *field,
		      struct json_object *value);
enum answer packet_matches(const struct packet *packet, struct json_object *match);
struct json_object *set_elements(const struct packet *packet, struct json_object *value);

/* rulesets.c */
struct json_object *firewall_tables(void);

/* iptables.c */
void iptables_read(struct json_object *tables, const char *program, char *saved);

#endif /* IBGW_IBGWCTL_DOCTOR_FIREWALL_FIREWALL_H */
