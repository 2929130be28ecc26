/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the doctor finds out about the machine. Nothing here judges it: that is for the checks. */
#ifndef IBGW_IBGWCTL_DOCTOR_PROBES_PROBES_H
#define IBGW_IBGWCTL_DOCTOR_PROBES_PROBES_H

#include <netlink/route/link.h>

#include "doctor/doctor.h"
#include "netlink/routes.h"

/* system.c */
struct program_result {
	bool ok, missing;
	char *output;
	const char *error;	/* the first line of its errors */
};

#define program_run(...) program_run_argv((const char *const[]){ __VA_ARGS__, NULL })
struct program_result program_run_argv(const char *const *argv);
double seconds_now(void);
const char *first_line_of(const char *path);
const char *file_replace(const char *path, const char *text, mode_t mode);
bool module_present(const char *name);
struct nl_sock *kernel_socket(int protocol);
int kernel_request(int protocol, struct nl_msg *request, message_handler *handler, void *context);

/* network.c */
struct route {
	int error;
	bool local;
	struct rtnl_link *link;
	struct ip_prefix router, source;
	unsigned int mtu;
};

#define for_each_link(link) \
	for (struct rtnl_link *(link) = link_after(NULL); (link); (link) = link_after(link))

void network_load(void);
const struct ibgw_routes *network_routes(void);
struct nl_cache *network_addresses(void);
struct rtnl_link *link_after(struct rtnl_link *link);
struct rtnl_link *link_at(uint64_t index);
const char *link_name(struct rtnl_link *link);
const char *link_quoted(struct rtnl_link *link);
bool link_is(struct rtnl_link *link, const char *kind);
struct rtnl_link *link_master(struct rtnl_link *link, const char *kind);
struct ip_prefix ip_of(struct nl_addr *address);
struct ip_prefix link_address(struct rtnl_link *link, int family, const struct ip_prefix *near);
struct json_object *link_addresses(struct rtnl_link *link);
struct route route_to(const struct ip_prefix *to, struct rtnl_link *vrf);
struct route route_through(const struct ip_prefix *from, const struct ip_prefix *to,
			   struct rtnl_link *in);
long sysctl_read(const char *path);
const char *sysctl_fix(const char *path, int value);

/* neighbours.c */
bool neighbour_is_missing(struct rtnl_link *link, const struct ip_prefix *address);
struct json_object *neighbours_known(struct rtnl_link *link);
void neighbours_forget(void);

/* topology.c */
struct rtnl_link *link_parent(struct rtnl_link *link);
bool link_is_port_of(struct rtnl_link *port, struct rtnl_link *master);
bool link_carries(struct rtnl_link *lower, struct rtnl_link *upper);
bool link_has_lower(struct rtnl_link *link);
struct rtnl_link *bridge_only_port(struct rtnl_link *bridge);
bool link_is_running(struct rtnl_link *link);

/* rdma.c */
#define PKEY_NUMBER	0x7fff
#define PKEY_FULL	0x8000

struct hca_port {
	struct hca_port *next;
	const char *device, *directory, *name;
	unsigned int number, index;
	bool infiniband, software, in_use;
	uint64_t guid;
	const char *umad;			/* its device file */
	enum answer manager;
	const struct virtual_cas *subnet;	/* once some port has listed it */
	struct rtnl_link *carrier;
	struct json_object *counters[2];
};

extern struct hca_port *hca_ports;
void hcas_load(void);
const char *sysfs_path(const char *path);
const char *hca_text(const struct hca_port *port, const char *file);
unsigned long hca_number(const struct hca_port *port, const char *file);
struct hca_port *hca_of_ipoib(struct rtnl_link *link);
unsigned int ipoib_pkey(struct rtnl_link *link);
bool hca_is_named(const struct hca_port *port, const char *listed);
void hcas_sample(int sample);

/* gateways.c. Of each pair, the first is from the interval's start. */
struct gateway {
	struct gateway *next;
	struct rtnl_link *link;
	const char *name, *quoted;
	struct json_object *row, *partitions, *prefixes, *hosts, *priorities, *congestion;
	struct json_object *ports[2], *peers[2], *uplinks[2], *stats[2], *drops[2], *counters[2];
	struct json_object *relay, *unanswered;
	struct path *paths, *last_path;
	bool examined;
};

#define for_each_gateway(each) \
	for (struct gateway *(each) = gateways; (each); (each) = (each)->next)

extern struct gateway *gateways;
void gateways_load(void);
void gateway_sample(struct gateway *gateway, int sample);
bool link_is_gateway(struct rtnl_link *link);
unsigned int priorities_in_use(const struct gateway *gateway);
unsigned int priority_dscp(const struct gateway *gateway, unsigned int priority);
uint64_t priority_rise(const struct gateway *gateway, size_t priority, const char *key);
uint64_t uplink_pauses(struct rtnl_link *link);

/* relay.c */
bool relay_uses(const struct hca_port *port);
unsigned int relay_pkey(const struct gateway *gateway, unsigned int vlan);
struct rtnl_link *relay_first_ipoib(const struct gateway *gateway);
struct rtnl_link *relay_ipoib(const struct gateway *gateway, unsigned int vlan);
struct rtnl_link *subnet_link(const struct gateway *gateway, unsigned int vlan,
			      struct rtnl_link *inside);
const struct gateway *relay_behind(struct rtnl_link *link);
bool relay_is_steered(struct rtnl_link *inside, const struct ip_prefix *host);

/* paths.c: what lies between the subnet and one peer, or one prefix. */
struct path {
	struct path *next;
	struct gateway *gateway;
	struct json_object *row;
	const char *name;
	unsigned int vlan, mtu;
	bool is_prefix;
	bool ok;			/* nothing in this machine is known to break it */
	bool faulty;			/* pings have shown a problem beyond that */
	bool reachable;			/* so a connection request is worth sending */
	bool asked, answered;		/* one left, and an answer came as far as this machine */
	bool failed, proved;		/* one had no answer; or all had, as far as the gateway */
	unsigned int pinged_mtu[PRIORITIES];
	struct ip_prefix target, peer;	/* as configured, and an address in that */
	struct ip_prefix own, host;	/* the gateway's address in the subnet, and another's */
	struct rtnl_link *inside, *bridge, *vrf, *outside, *arrival;
	struct route route;
	struct json_object *facts;
};

#define for_each_path(each, gateway) \
	for (struct path *(each) = (gateway)->paths; (each); (each) = (each)->next)

struct json_object *row_with(struct json_object *rows, const struct ip_prefix *address,
			     unsigned int vlan);
struct rtnl_link *inside_of(const struct gateway *gateway, unsigned int vlan);
struct ip_prefix target_of(struct json_object *row);
struct path *path_add(struct gateway *gateway, struct json_object *row);
void paths_add_all(struct gateway *gateway);
bool path_owns(const struct path *path, const struct ip_prefix *address);
struct json_object *path_unanswered(const struct path *path);
bool gateway_knows_host(const struct path *path, const struct ip_prefix *address);
const char *path_delete_fix(const struct path *path);
const char *path_add_fix(const struct path *path);
const char *path_renew_fix(const struct path *path, unsigned int mtu);

/* owners.c */
#define MAX_HARDWARE_LEN	20	/* IPoIB's */
#define MAX_OWNERS		4

struct hardware_address {
	size_t len;
	uint8_t bytes[MAX_HARDWARE_LEN];
};

/* Who on the link has the address. With @to it is a ping, and the owner is whoever replies. */
struct question {
	struct question *next;
	struct rtnl_link *link;
	struct ip_prefix address, from;
	struct hardware_address to, owners[MAX_OWNERS];
	size_t count;
	uint32_t token;
};

struct hardware_address hardware_from(const void *bytes, size_t len);
struct hardware_address hardware_of(struct nl_addr *address);
bool same_hardware(const struct hardware_address *a, const struct hardware_address *b);
struct question *question_ask(const struct question *asked);
void questions_collect(void);

/* discovery.c. A node is beyond a port of its neighbour, unless it is the searcher's own HCA. */
struct place {
	uint64_t neighbour;
	unsigned int port, hops;
	const char *route;	/* to the neighbour, as the diagnostics take it */
	bool active;		/* that link */
};

struct twins {
	uint64_t guid;
	bool is_switch;
	struct place places[2];
};

bool twins_find(const struct hca_port *port, struct twins *twins);

/* manager.c */
enum answer manager_answers(const struct hca_port *port);

/* virtual_cas.c */
enum guid_kind {
	GUID_OTHER,
	GUID_FROM_MAC,
	GUID_PEER,
	GUID_SWITCH,
	GUID_OWN_HCA,
	GUID_GATEWAY_PORT,
};

struct virtual_ca {
	struct ip_prefix address;
	unsigned int vlan, lid;
};

struct virtual_cas {
	struct virtual_ca *peers;
	size_t count;
	bool has_gateway;
};

enum guid_kind guid_kind(uint64_t guid);
const struct virtual_cas *virtual_cas_load(const struct hca_port *port);
bool sa_has_path(const struct hca_port *port, unsigned int lid, unsigned int pkey);

/* ping.c */
struct echo {
	struct ip_prefix to, from;
	struct rtnl_link *link;
	unsigned int size;	/* of the IP packet; zero to leave this one out */
	uint8_t dscp;
	/* If set, it is sent only once the first of these is answered, while the second is not. */
	const struct echo *after, *instead_of;
	bool answered;
};

#define SMALL_ECHO 64
bool echoes_exchange(struct echo *echoes, size_t count);

#endif /* IBGW_IBGWCTL_DOCTOR_PROBES_PROBES_H */
