/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The configuration as a file: reading YAML into items, and writing items as a tree. */
#ifndef IBGW_LIBIBGW_CONFIG_FILE_FILE_H
#define IBGW_LIBIBGW_CONFIG_FILE_FILE_H

#include <yaml.h>

#include "config/model.h"

enum node_type {
	NODE_TEXT,
	NODE_BYTES,	/* a scalar that holds a zero byte */
	NODE_LIST,
	NODE_MAPPING,	/* its members are keys and values in turn */
};

/* A list or a mapping is followed by all that it holds. libyaml's own are twenty times as large. */
struct node {
	uint32_t line : 29;
	uint32_t type : 2;
	uint32_t plain : 1;		/* a scalar without quotes */
	union {
		uint32_t offset;	/* of a scalar, in the document's texts */
		uint32_t descendants;	/* how many nodes follow as its own */
	};
};

struct document {
	struct node *nodes;		/* the root first */
	size_t count, room;
	char *texts;			/* each with a zero after it */
	size_t texts_len;
};

/* document.c */
int config_load(const struct config *config, const char *text, size_t len,
		struct document *document);
void config_unload(struct document *document);

/* values.c */
int config_read_value(const struct config *config, size_t line, const struct key *key,
		      const char *text, union value *value);

/* parse.c: a function of the bytes alone. @config starts with its client and name. */
int config_parse(struct config *config, const char *text, size_t len);

/* tree.c */
struct json_object *config_value_tree(const struct item *item, const struct key *key);
struct json_object *config_tree(const struct config *config);
struct json_object *config_outline(const struct config *config);
struct json_object *config_fill_in(struct json_object *part);

#endif /* IBGW_LIBIBGW_CONFIG_FILE_FILE_H */
