/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The REST API: what each route does. */
#ifndef IBGW_IBGWD_API_API_H
#define IBGW_IBGWD_API_API_H

#include "http/http.h"
#include "snapshot.h"

/* routes.c. They end with a NULL method. */
extern const struct route api_routes[];

/* peers.c */
void post_peer(struct exchange *exchange);
void delete_peer(struct exchange *exchange);
void post_prefix(struct exchange *exchange);
void delete_prefix(struct exchange *exchange);

#endif /* IBGW_IBGWD_API_API_H */
