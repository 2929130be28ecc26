// SPDX-License-Identifier: GPL-2.0-or-later
/* A plan as JSON. Scripts depend on the keys: only add to them. */
#include "config/file/file.h"
#include "kernel.h"

const char *const config_actions[] = { "add", "change", "replace", "remove" };

static struct json_object *text_or_null(const char *text)
{
	return text && *text ? json_object_new_string(text) : NULL;
}

/* The values of @item that @other does not share, or without one, those that are not defaults. */
static struct json_object *values_tree(const struct item *item, const struct item *other)
{
	struct json_object *tree = item ? json_object_new_object() : NULL;

	if (!tree)
		return NULL;
	for_each_key(key, item->kind)
		if (other ? config_differs(item, other, key) :
			    !(key->flags & (KEY_IDENTITY | KEY_DERIVED)) &&
				    !config_is_default(item, key))
			json_object_object_add(tree, key->name, config_value_tree(item, key));
	return tree;
}

static struct json_object *warning_tree(const struct change *change)
{
	const struct item *item = change_item(change);
	const char *loss = change->action == ACTION_REPLACE ? config_kinds[item->kind].loss : NULL;
	char text[2 * sizeof(struct text)];

	if (!change->warning)
		return text_or_null(loss);
	snprintf(text, sizeof(text), "%s%sline %u: added, but %s", loss ?: "", loss ? "; " : "",
		 item->line, change->warning);
	return text_or_null(text);
}

static struct json_object *change_tree(const struct change *change)
{
	const struct item *item = change_item(change);
	const struct kind *kind = &config_kinds[item->kind];
	struct json_object *tree = json_object_new_object();

	json_object_object_add(tree, "action", text_or_null(config_actions[change->action]));
	json_object_object_add(tree, "object", text_or_null(kind->name));
	json_object_object_add(tree, "name", text_or_null(config_identity(item).chars));
	json_object_object_add(tree, "gateway",
			       text_or_null(kind->top ? NULL : config_name(item->gateway).chars));
	json_object_object_add(tree, "from", values_tree(change->from, change->to));
	json_object_object_add(tree, "to", values_tree(change->to, change->from));
	json_object_object_add(tree, "warning", warning_tree(change));
	return tree;
}

void config_report(const struct plan *plan, row_handler *handler, void *context)
{
	for_each_change(change, plan)
		handler(change_tree(change), context);
}
