// SPDX-License-Identifier: GPL-2.0-or-later
/* From a tree to YAML. The tree is as shallow as the schema, so the recursion is bounded. */
#include <errno.h>

#include "file.h"

/* Each function returns false for lack of memory. The emitter takes its events over. */
static bool emit_scalar(yaml_emitter_t *emitter, const char *text, bool quoted)
{
	yaml_event_t event;

	return yaml_scalar_event_initialize(&event, NULL, NULL, (const yaml_char_t *)text, -1, true,
					    true, quoted ? YAML_SINGLE_QUOTED_SCALAR_STYLE :
							   YAML_ANY_SCALAR_STYLE) &&
	       yaml_emitter_emit(emitter, &event);
}

static bool emit_node(yaml_emitter_t *emitter, struct json_object *part);

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool emit_list(yaml_emitter_t *emitter, struct json_object *tree)
{
	struct json_object *first = config_fill_in(json_object_array_get_idx(tree, 0));
	bool done, block = json_object_is_type(first, json_type_object);
	yaml_event_t event;

	json_object_put(first);
	done = yaml_sequence_start_event_initialize(&event, NULL, NULL, true,
						    block ? YAML_BLOCK_SEQUENCE_STYLE :
							    YAML_FLOW_SEQUENCE_STYLE) &&
	       yaml_emitter_emit(emitter, &event);
	for (size_t i = 0; done && i < json_object_array_length(tree); i++)
		done = emit_node(emitter, json_object_array_get_idx(tree, i));
	return done && yaml_sequence_end_event_initialize(&event) &&
	       yaml_emitter_emit(emitter, &event);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool emit_mapping(yaml_emitter_t *emitter, struct json_object *tree)
{
	yaml_event_t event;
	bool done = yaml_mapping_start_event_initialize(&event, NULL, NULL, true,
							YAML_BLOCK_MAPPING_STYLE) &&
		    yaml_emitter_emit(emitter, &event);

	json_object_object_foreach(tree, name, subtree)
		done = done && emit_scalar(emitter, name, false) && emit_node(emitter, subtree);
	return done && yaml_mapping_end_event_initialize(&event) &&
	       yaml_emitter_emit(emitter, &event);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool emit_node(yaml_emitter_t *emitter, struct json_object *part)
{
	struct json_object *tree = config_fill_in(part);
	bool done;

	if (json_object_is_type(tree, json_type_object))
		done = emit_mapping(emitter, tree);
	else if (json_object_is_type(tree, json_type_array))
		done = emit_list(emitter, tree);
	else
		done = tree && emit_scalar(emitter, json_object_get_string(tree),
					   json_object_get_userdata(tree));
	json_object_put(tree);
	return done;
}

static bool emit(struct json_object *tree, FILE *stream)
{
	yaml_emitter_t emitter;
	yaml_event_t event;
	bool done;

	if (!yaml_emitter_initialize(&emitter))
		return false;
	yaml_emitter_set_output_file(&emitter, stream);
	yaml_emitter_set_unicode(&emitter, true);
	yaml_emitter_set_width(&emitter, -1);
	done = yaml_emitter_open(&emitter) &&
	       yaml_document_start_event_initialize(&event, NULL, NULL, NULL, true) &&
	       yaml_emitter_emit(&emitter, &event) && emit_node(&emitter, tree) &&
	       yaml_document_end_event_initialize(&event, true) &&
	       yaml_emitter_emit(&emitter, &event) && yaml_emitter_close(&emitter);
	yaml_emitter_delete(&emitter);
	return done;
}

char *ibgw_config_yaml(struct ibgw_client *client, struct json_object *tree)
{
	char *text = NULL;
	size_t len;
	FILE *stream = tree ? open_memstream(&text, &len) : NULL;
	bool done = stream && emit(tree, stream);

	if ((stream && fclose(stream)) || (tree && !done)) {
		ibgw_fail(client, ENOMEM, "out of memory");
		free(text);
		text = NULL;
	}
	json_object_put(tree);
	return text;
}
