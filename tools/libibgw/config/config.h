/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A network namespace's configuration as YAML. See Documentation/operating/configuration.md. */
#ifndef IBGW_LIBIBGW_CONFIG_CONFIG_H
#define IBGW_LIBIBGW_CONFIG_CONFIG_H

#include <stddef.h>

#include "netlink/listings.h"

/* Enough for what `save` writes of eight gateways that are full of peers. */
#define IBGW_CONFIG_MAX_BYTES (16 << 20)

/*
 * Returns YAML for the caller to free, or NULL. While another thread applies a configuration, this
 * and a dry run get the one from before. So a program's threads must be in one network namespace.
 */
char *ibgw_config_save(struct ibgw_client *client);
/* The same as a tree, or NULL. */
struct json_object *ibgw_config_read(struct ibgw_client *client);
/* The tree that a text stands for, or NULL. It needs no module, and looks at nothing else. */
struct json_object *ibgw_config_check(struct ibgw_client *client, const char *name,
				      const char *text, size_t len);
/* Frees @tree, which is from one of those two. For NULL, it keeps the client's reason. */
char *ibgw_config_yaml(struct ibgw_client *client, struct json_object *tree);

/*
 * Makes the system match the text, or leaves it as it was. Returns an array of the changes that
 * were made, or that would be, and NULL on failure. For a fault in the text, the client's code is
 * EINVAL and its reason is "NAME:LINE: cause". JSON is YAML, so that is taken too.
 * The calling thread takes no signal meanwhile; a program's other threads must not end it either.
 */
struct json_object *ibgw_config_apply(struct ibgw_client *client, const char *name,
				      const char *text, size_t len, bool dry_run);
/* The same, but after success @handler gets each change in turn. Returns a negative errno. */
int ibgw_config_apply_each(struct ibgw_client *client, const char *name, const char *text,
			   size_t len, bool dry_run, row_handler *handler, void *context);

#endif /* IBGW_LIBIBGW_CONFIG_CONFIG_H */
