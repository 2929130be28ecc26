/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A configuration is a sorted list of items, whether it came from a file or from the kernel. Each
 * item is of a kind, and schema.c's tables give each kind's keys. Nothing here asks the kernel.
 */
#ifndef IBGW_LIBIBGW_CONFIG_MODEL_H
#define IBGW_LIBIBGW_CONFIG_MODEL_H

#include <net/if.h>
#include <netinet/in.h>

#include "config.h"
#include "netlink/service.h"

#define CONFIG_VERSION	2
#define PRIORITIES	8
#define DSCPS		64
#define DEFAULT_DSCP	DSCPS		/* stands for all that have no entry */
#define MAX_BUFFER	(64 << 20)
#define MAX_KEYS	14
#define MAX_WORDS	60		/* for the values of one item */
#define DEVICE_NAME_SIZE 64

enum key_type {
	TYPE_NUMBER,
	TYPE_SIZE,
	TYPE_RATE,
	TYPE_MTU,
	TYPE_PKEY,
	TYPE_FLAG,
	TYPE_CHOICE,
	TYPE_NAME,
	TYPE_DEVICE,		/* the name of an RDMA device */
	TYPE_ADDRESS,
	TYPE_PREFIX,
	TYPE_PRIORITIES,	/* a list of them, held as bits */
	TYPE_SERVICES,		/* a list of them */
};

enum key_flag {
	KEY_IDENTITY = 1 << 0,	/* tells the items of a kind apart */
	KEY_REQUIRED = 1 << 1,
	KEY_FIXED = 1 << 2,	/* the kernel takes it only when the item is made */
	KEY_SPARSE = 1 << 3,	/* zero is sent as no attribute */
	KEY_EIGHT = 1 << 4,	/* a list of eight values */
	KEY_DERIVED = 1 << 5,	/* from other items, and in no file */
};

/* A list of them ends with a NULL name. */
struct key {
	const char *name;
	enum key_type type;
	unsigned int flags;
	int attribute;		/* for one of dcbnl's, the offset in its structure */
	uint64_t least, most;
	uint64_t default_value;	/* where a file gives none */
	const char *keyword;	/* stands for keyword_value, which may be out of the range */
	uint64_t keyword_value;
	const char *const *choices;
	const uint32_t *default_eight;
	size_t width;		/* in the kernel's messages, if not that of the type */
	uint64_t default_v1;	/* in a file of version 1, if that differs */
};

/* In the order of making them. */
enum kind_id {
	KIND_GATEWAY,
	KIND_PORT,
	KIND_UPLINK,
	KIND_QOS,
	KIND_PFC,
	KIND_ETS,
	KIND_APP,
	KIND_PRIORITY,
	KIND_BUFFER,
	KIND_CONGESTION,
	KIND_TELEMETRY,
	KIND_PARTITION,
	KIND_PREFIX,
	KIND_PEER,
	KIND_RELAY,
	KIND_SHORTCUT,
	KIND_QDISC,
	KINDS
};

enum channel {
	CHANNEL_FAMILY,
	CHANNEL_QDISC,
	CHANNEL_DCB,
};

struct kind {
	const char *name;
	const char *section;	/* its key in a file */
	const struct key *keys;
	unsigned int most;	/* in a list; zero if the section is a single mapping */
	bool top;		/* not part of a gateway */
	bool permanent;		/* every gateway has them all, so they are only ever set */
	bool exclusive;		/* it can clash with an item that has another identity */
	enum channel channel;
	uint8_t get, add, set, del;
	unsigned int depends;	/* the kinds, as bits, by which the kernel judges its values */
	const char *loss;	/* what making one anew costs */
};

/* The positions of the keys that code looks at. */
enum { GATEWAY_NAME, GATEWAY_DOMAIN, GATEWAY_ID, GATEWAY_SPEED };
enum { PORT_NUMBER, PORT_CARRIER, PORT_SPEED, PORT_RATE };
enum { QDISC_INTERFACE };	/* an uplink's and a shortcut's too */
enum { ETS_PRIO_TC, ETS_TSA, ETS_BANDWIDTH };
enum { APP_DSCP, APP_PRIORITY };
enum { PRIORITY_NUMBER, PRIORITY_SL, PRIORITY_ECN_MIN, PRIORITY_ECN_MAX, PRIORITY_ECN_PERCENT,
	PRIORITY_XON, PRIORITY_XOFF };
enum { BUFFER_OF_PRIORITY, BUFFER_SIZES };
enum { CONGESTION_ENABLED, CONGESTION_RATE, CONGESTION_LEAST_RATE, CONGESTION_INTERVAL,
	CONGESTION_ALPHA };
enum { PARTITION_PKEY, PARTITION_VLAN };
enum { PEER_ADDRESS, PEER_VLAN, PEER_PKEY };	/* a prefix's too */
enum { RELAY_DEVICE, RELAY_PORT, RELAY_SERVICES, RELAY_MESSAGE, RELAY_BUFFERS };

struct address {
	uint8_t size;
	uint8_t bytes[sizeof(struct in6_addr)];
	uint8_t length;		/* of a prefix */
};

/* What a value leaves unused is zero, so that memcmp() compares them. */
union value {
	struct ibgw_services services;	/* the largest, so `{}` clears all */
	uint32_t eight[PRIORITIES];
	uint64_t number;
	char name[DEVICE_NAME_SIZE];
	struct address address;
};

/* One in a list has only the words that its kind needs, so copy it with config_copy(). */
struct item {
	enum kind_id kind;
	char gateway[IF_NAMESIZE];	/* a gateway's own name too, and empty for a qdisc */
	unsigned int line;		/* zero if it is not from a file */
	uint64_t words[MAX_WORDS];	/* each value in turn, in as few as its key needs */
};

struct config {
	struct ibgw_client *client;
	const char *name;		/* of the file */
	struct item **items;
	size_t count, room;
};

/* Long enough for any value or label. Returned whole, so that callers need no buffers. */
struct text {
	char chars[256];
};

#define for_each_item(each, config) \
	for (struct item **each##_at = (config)->items, *(each); \
	     each##_at && each##_at < (config)->items + (config)->count && ((each) = *each##_at); \
	     each##_at++)
/* Only after config_normalize(). */
#define for_each_of_kind(each, config, id) \
	for (struct item **each##_at = config_first(config, id), *(each); \
	     each##_at && each##_at < (config)->items + (config)->count && \
	     ((each) = *each##_at)->kind == (id); each##_at++)
#define for_each_key(each, kind) \
	for (const struct key *(each) = config_kinds[kind].keys; (each)->name; (each)++)
#define place_of(item, key)	((key) - config_kinds[(item)->kind].keys)
#define number_at(item, place)	((item)->words[config_offset((item)->kind, place)])
#define name_at(item, place)	((char *)&number_at(item, place))
#define eight_at(item, place)	((uint32_t *)&number_at(item, place))
#define services_at(item, place) ((const struct ibgw_services *)&number_at(item, place))
#define address_at(item, place)	((const struct address *)&number_at(item, place))
#define number_of(item, key)	number_at(item, place_of(item, key))
#define eight_of(item, key)	eight_at(item, place_of(item, key))

/* schema.c */
extern const struct kind config_kinds[KINDS];
union value config_default(const struct item *item, const struct key *key);
size_t config_default_items(enum kind_id kind, const char *gateway, struct item items[PRIORITIES]);

/* items.c */
__attribute__((__format__(printf, 3, 4)))
int config_fault(const struct config *config, size_t line, const char *format, ...);
size_t config_offset(enum kind_id kind, size_t place);
union value config_get(const struct item *item, const struct key *key);
void config_put(struct item *item, const struct key *key, union value value);
struct item config_blank(enum kind_id kind, const char *gateway);
struct item config_copy(const struct item *item);
int config_add(struct config *config, const struct item *item);
int config_add_defaults(struct config *config, enum kind_id kind, const char *gateway);
void config_free(struct config *config);
int config_compare(const struct item *a, const struct item *b);
void config_normalize(struct config *config);
struct item *config_find(const struct config *config, const struct item *like);
struct item **config_first(const struct config *config, enum kind_id kind);
struct item *config_gateway(const struct config *config, const char *name);
bool config_differs(const struct item *a, const struct item *b, const struct key *key);
bool config_is_default(const struct item *item, const struct key *key);
bool config_takes_list(const struct key *key);
size_t config_width(const struct key *key);
char *config_interface(struct item *item);

/* strings.c */
struct text config_quote(const char *bytes, size_t len);
struct text config_name(const char *name);
int config_match(const char *word, const char *const *choices);
struct text config_suggest(const char *word, const char *const *choices);

/* format.c */
struct text config_format_number(const struct key *key, uint64_t number);
struct text config_format(const struct key *key, const union value *value);
struct text config_identity(const struct item *item);
struct text config_label(const struct item *item);

/* check.c */
bool config_may_clash(enum kind_id a, enum kind_id b);
const char *config_clash(const struct item *a, const struct item *b);
int config_check(struct config *config);

#endif /* IBGW_LIBIBGW_CONFIG_MODEL_H */
