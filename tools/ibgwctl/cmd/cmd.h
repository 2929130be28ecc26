/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands. Each reads its own arguments from the command line. */
#ifndef IBGW_IBGWCTL_CMD_CMD_H
#define IBGW_IBGWCTL_CMD_CMD_H

#include "ibgwctl.h"

#define MAX_SHARES	16
#define MAX_FLOWS	262144
#define MAX_AGE		86400

struct command {
	const char *object;
	const char *verb;	/* NULL if the object is itself the command */
	const char *arguments;
	const char *purpose;
	void (*run)(void);
};

/* Each ends with a NULL object. An object's commands stand together, in one of them. */
extern const struct command commands[];
extern const struct command config_commands[], doctor_commands[], cable_commands[];

/* gateway.c */
void gateway_add(void);
void gateway_del(void);
void gateway_show(void);

/* port.c */
void port_add(void);
void port_set(void);
void port_del(void);
void port_show(void);

/* peer.c */
void peer_add(void);
void peer_del(void);
void prefix_show(void);
void peer_show(void);
void unanswered_show(void);
void host_show(void);
void incident_show(void);

/* partition.c */
void partition_add(void);
void partition_del(void);
void partition_show(void);
void partition_conf(void);

/* share.c */
void share_set(void);
void share_follow(void);
void share_show(void);

/* stats.c */
void stats_show(void);
void priority_stats(void);
void port_stats(void);

/* telemetry.c */
void telemetry_set(void);
void telemetry_show(void);
void flow_show(void);
void latency_show(void);

/* relay.c */
void relay_add(void);
void relay_steer(void);
void relay_del(void);
void relay_show(void);

/* shortcut.c */
void shortcut_add(void);
void shortcut_del(void);
void shortcut_show(void);

/* status.c */
void status_run(void);

/* top.c */
void top_run(void);

/* qos.c */
void qos_set(void);
void qos_show(void);
void priority_set(void);
void priority_show(void);

/* congestion.c */
void congestion_set(void);
void congestion_show(void);

/* uplink.c */
void uplink_add(void);
void uplink_set(void);
void uplink_del(void);
void uplink_show(void);
void qdisc_add(void);
void qdisc_set(void);
void qdisc_del(void);
void qdisc_show(void);
struct json_object *uplinks_of(struct nl_msg *about_gateway);
void uplinks_remove(struct json_object *uplinks);

/* nic.c */
void nic_release(void);

/* monitor.c */
void monitor_run(void);

/* capture.c */
void capture_run(void);

#endif /* IBGW_IBGWCTL_CMD_CMD_H */
