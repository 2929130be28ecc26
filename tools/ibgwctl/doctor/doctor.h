/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What all parts of `ibgwctl doctor` share. It runs once, so what they return lasts until it
 * exits, and nobody frees it.
 */
#ifndef IBGW_IBGWCTL_DOCTOR_DOCTOR_H
#define IBGW_IBGWCTL_DOCTOR_DOCTOR_H

#include <netinet/in.h>

#include "ibgwctl.h"

#define ROCE_PORT	4791
#define ROCE_HEADERS	96	/* what Linux allows for, when it derives a RoCE MTU */
#define MAX_DEVICES	64
#define PRIORITIES	8

#define for_each_item(item, array)                                                        \
	for (struct json_object *(item), *all_ = (array), *once_ = all_; once_; once_ = NULL) \
		for (size_t at_ = 0; item_at(all_, at_, &(item)); at_++)

/* A host's address has its full length. No address has the family zero. */
struct ip_prefix {
	int family;
	int length;
	uint8_t bytes[sizeof(struct in6_addr)];
};

/* Whether something is so. Code relies on the order. */
enum answer {
	ANSWER_NO,
	ANSWER_UNKNOWN,
	ANSWER_YES,
};

/* doctor.c */
struct gateway;

struct doctor_options {
	struct ip_prefix address;
	int vlan;		/* negative for any */
	double interval_asked;
	double interval;	/* as it turned out */
	double drift_db;
	const char *baseline, *save;
	const char *devices[MAX_DEVICES + 1];
	uint32_t gateway;	/* the index of the only one to examine, or zero */
	bool passive;		/* for `status`: send nothing, and run nothing that is slow */
};

extern struct doctor_options options;
void choose_gateway_phys(const struct gateway *gateway);
void doctor_examine(void);
bool doctor_run(void);

/* values.c. A missing object or key gives NULL, "" or zero. */
__attribute__((__returns_nonnull__)) void *zeroed(size_t count, size_t size);
__attribute__((__format__(printf, 1, 2))) const char *strfmt(const char *format, ...);
const char *joined(const char *list, const char *separator, const char *item);
const char *shell_quote(const char *bytes);
bool same_text(const char *a, const char *b);
const char *all_joined(const char *const *items, size_t count, const char *separator);
bool item_at(struct json_object *array, size_t index, struct json_object **item);
struct json_object *value_at(struct json_object *object, const char *key);
const char *text_at(struct json_object *object, const char *key);
uint64_t number_at(struct json_object *object, const char *key);
struct json_object *index_of(struct json_object *owner);
bool text_is(struct json_object *object, const char *key, const char *text);
void set_text(struct json_object *object, const char *key, const char *bytes);
void set_number(struct json_object *object, const char *key, uint64_t number);
uint64_t rise_of(struct json_object *const samples[2], const char *key);
bool ip_parse(const char *text, struct ip_prefix *prefix);
struct ip_prefix ip_from(int family, const void *bytes);
struct ip_prefix ip_network(struct ip_prefix prefix);
bool ip_within(const struct ip_prefix *address, const struct ip_prefix *prefix);
const char *ip_text(const struct ip_prefix *prefix);

/* findings.c */
struct finding {
	const char *id, *object, *cause;
	const char *fix;	/* a shell command */
	const char *where;	/* to run it, if not here */
	const char *by_hand;	/* what no command can do */
	bool note;
};

#define PROBLEM(...)	finding_add(&(struct finding){ __VA_ARGS__ })
#define NOTE(...)	finding_add(&(struct finding){ __VA_ARGS__, .note = true })
#define AT_MANAGER	"the subnet manager's host"
#define AT_FAR_END	"the cable's far end"
/* What only the operator knows. Unset, they stop the shell before the command runs. */
#define ASK_IFACE	"\"${IFACE:?}\""
#define ASK_ADDRESS	"\"${ADDRESS:?}\""
#define ASK_ROUTER	"\"${ROUTER:?}\""

bool finding_add(const struct finding *finding);
void finding_add_all(const struct finding *finding, const char *const *objects, size_t count);
bool problem_found(const char *id);
struct json_object *problems_found(void);
const char *noted_fix(const char *id);
void probe_add(struct json_object *row, const char *line);
struct json_object *facts_add(const char *role);
bool findings_print(void);

#endif /* IBGW_IBGWCTL_DOCTOR_DOCTOR_H */
