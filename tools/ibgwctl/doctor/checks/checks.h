/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The checks, which add findings. One returns false if it found a fault, and those that would only
 * find its consequences are then left out.
 */
#ifndef IBGW_IBGWCTL_DOCTOR_CHECKS_CHECKS_H
#define IBGW_IBGWCTL_DOCTOR_CHECKS_CHECKS_H

#include "doctor/probes/probes.h"

/* address.c */
void address_choose_paths(void);

/* version.c */
void check_version(void);

/* links.c */
bool check_link_is_up(struct rtnl_link *link);
bool check_link(struct rtnl_link *link);
bool check_bridge(struct rtnl_link *port, unsigned int vlan);

/* subnet.c */
#define SWEEP_FIX "kill -HUP $(pidof opensm)"
bool check_manager(const char *object, const struct hca_port *port);
const char *partition_fix(unsigned int pkey, const char *members);
void check_subnet(struct gateway *gateway);

/* relay.c */
const char *relay_service_fix(const struct gateway *gateway);
bool check_relay(const struct gateway *gateway);
void check_relay_counters(const struct gateway *gateway);

/* steering.c */
const char *steering_fix(const struct gateway *gateway);
bool check_relay_links(const struct path *path);
bool check_steering(const struct path *path, struct route *route);

/* host.c */
bool host_choose_ports(void);
void report_no_peer_here(const char *cause);
void check_host(void);

/* peer_routes.c */
void check_peer_routes(const struct hca_port *port);

/* memlock.c */
void check_memlock(void);

/* guids.c */
bool check_guids(const struct hca_port *port);

/* duplicates.c */
void duplicates_ask(int sample);
void check_duplicates(void);

/* incidents.c */
struct json_object *incidents_of(const struct gateway *gateway);
bool incident_is_recent(struct json_object *incident);
void check_incidents(struct gateway *gateway);

/* loss.c */
const char *lossless_by_hand(const struct gateway *gateway);
const char *lossless_fix(const struct gateway *gateway, unsigned int priorities);
void check_loss(const struct gateway *gateway);

/* routing.c */
void check_routing(struct gateway *gateway);
void reverse_path_sample(int sample);
void check_reverse_path_drops(struct rtnl_link *link);

/* mtu.c */
unsigned int roce_mtu(unsigned int link_mtu);
unsigned int path_given_mtu(const struct path *path);
bool check_mtu(const struct path *path);

/* reach.c */
void check_reach(void);

/* roce_host.c */
const char *roce_host_fix(const struct path *path, const struct ip_prefix *host);

/* answers.c */
void check_answers(void);
void check_silent_peers(struct gateway *gateway);
bool check_own_request(const struct route *route);

/* lossless.c */
bool has_uplink_below(const struct gateway *gateway, struct rtnl_link *upper);
void check_lossless(struct gateway *gateway);
void check_pauses(struct gateway *gateway);

/* nic.c */
void check_roce_port(const struct gateway *gateway);
void check_unverified_nics(const struct gateway *gateway);
void check_pause_filters(const struct gateway *gateway);

/* drops.c */
void check_gateway_drops(struct gateway *gateway);
void check_hca_drops(const struct hca_port *port);

#endif /* IBGW_IBGWCTL_DOCTOR_CHECKS_CHECKS_H */
