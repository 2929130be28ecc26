/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What `ibgwctl -j` shows. Each list of names ends with NULL. */
#ifndef IBGW_LIBIBGW_NETLINK_LISTINGS_H
#define IBGW_LIBIBGW_NETLINK_LISTINGS_H

#include "rows.h"

struct listing {
	const char *name;
	uint8_t command;
	int flags;	/* without NLM_F_DUMP, a gateway has one row */
	const struct field *fields;
};

extern const struct listing ibgw_listings[];
extern const struct field ibgw_event_fields[];
extern const char *const ibgw_speeds[], *const ibgw_pause_modes[], *const ibgw_trusts[],
	*const ibgw_roles[];
const struct listing *ibgw_listing(const char *name);
int ibgw_list_each(struct ibgw_client *client, const char *name, const char *gateway,
		   row_handler *handler, void *context);
struct json_object *ibgw_list(struct ibgw_client *client, const char *name, const char *gateway);

#endif /* IBGW_LIBIBGW_NETLINK_LISTINGS_H */
