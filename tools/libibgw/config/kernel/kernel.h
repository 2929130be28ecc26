/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The half that deals with the kernel: reading a configuration, and going from one to another. */
#ifndef IBGW_LIBIBGW_CONFIG_KERNEL_KERNEL_H
#define IBGW_LIBIBGW_CONFIG_KERNEL_KERNEL_H

#include "config/model.h"

enum action {
	ACTION_ADD,
	ACTION_CHANGE,
	ACTION_REPLACE,
	ACTION_REMOVE,
};

/* The order of a plan: what the kernel may refuse comes early, and what stops traffic late. */
enum stage {
	STAGE_HARMLESS,
	STAGE_REPLACING,	/* something has to be removed first */
	STAGE_REMOVING,
	STAGE_GATEWAYS_GO,	/* which cannot be undone exactly */
	STAGE_NEXT_PASS,	/* these wait for a gateway to go */
};

struct change {
	enum action action;
	enum stage stage;
	const struct item *from, *to;	/* one may be NULL */
	bool removed;			/* `from` is gone */
	bool done;
	char *warning;			/* the kernel's, about an item that it accepted */
};

struct plan {
	struct config present;		/* with the default items of the gateways to come */
	struct change *changes;
	size_t count;
	struct change **obstacles;	/* those that may conflict with another, then NULL */
};

#define for_each_change(each, plan) \
	for (struct change *(each) = (plan)->changes; \
	     (each) && (each) < (plan)->changes + (plan)->count; (each)++)

static inline const struct item *change_item(const struct change *change)
{
	return change->to ?: change->from;
}

/* rtnl.c: frees @request, and gives @handler each reply. */
struct nl_msg *config_rtnl_request(int type, int flags, const void *header, size_t len);
int config_rtnl_send(struct ibgw_client *client, struct nl_msg *request, message_handler *handler,
		     void *context);

/* read.c */
int config_read(struct config *config);

/* lock.c */
int config_lock(struct ibgw_client *client);
void config_unlock(struct ibgw_client *client, int lock);
void config_publish(const struct config *former);
int config_read_whole(struct config *present);

/* write.c */
int config_make(struct ibgw_client *client, const struct item *item, struct text *warning);
int config_set(struct ibgw_client *client, const struct item *from, const struct item *to);
int config_remove(struct ibgw_client *client, const struct item *item);

/* dcb.c */
int config_dcb_read(struct config *config, const char *gateway, const uint32_t *buffer_sizes);
int config_dcb_set(struct ibgw_client *client, const struct item *from, const struct item *to);
int config_dcb_change_app(struct ibgw_client *client, const struct item *item, bool add);
int config_dcb_widen(struct ibgw_client *client, const char *gateway);

/* resolve.c */
int config_resolve(struct config *wanted, const struct config *present);

/* plan.c */
int config_plan(struct plan *plan, const struct config *present, const struct config *wanted);
struct change *config_plan_find(const struct plan *plan, const struct item *item);
void config_plan_free(struct plan *plan);
bool config_conflicts(const struct change *old, const struct change *change);

/* report.c */
extern const char *const config_actions[];
void config_report(const struct plan *plan, row_handler *handler, void *context);

/* converge.c */
struct run {
	struct ibgw_client *client;
	const struct config *wanted;
	const struct plan *reported;	/* gets the warnings, unless it is NULL */
	bool undoing;			/* so go on after a failure */
	bool touched;			/* something has changed */
	bool gateway_gone;
	bool relay_closed;		/* it stays, but its connections were ended */
	char relaxed[IF_NAMESIZE];	/* the last gateway that relax() was for */
};

int config_converge(struct run *run);

#endif /* IBGW_LIBIBGW_CONFIG_KERNEL_KERNEL_H */
