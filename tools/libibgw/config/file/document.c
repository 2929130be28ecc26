// SPDX-License-Identifier: GPL-2.0-or-later
/* From bytes to one YAML document, within limits that bound libyaml's time and memory. */
#include <errno.h>

#include "file.h"

#define MAX_DEPTH	16
#define TOKENS_PER_MIB	500000
#define NO_BREAK_SPACE	"\xc2\xa0"

static size_t line_at(const char *text, size_t offset)
{
	size_t line = 1;

	for (size_t i = 0; i < offset; i++)
		line += text[i] == '\n';
	return line;
}

static int explain(const struct config *config, const yaml_parser_t *parser, const char *text,
		   size_t len)
{
	size_t line = parser->problem_mark.line + 1, since = parser->context_mark.line + 1;
	const char *odd_space = memmem(text, len, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE));

	if (parser->error == YAML_MEMORY_ERROR)
		return ibgw_fail(config->client, ENOMEM, "out of memory");
	if (parser->error == YAML_READER_ERROR)
		return config_fault(
			config,
			line_at(text, parser->problem_offset < len ? parser->problem_offset : len),
			"%s: the file must be UTF-8 text, or UTF-16 with a byte order mark",
			parser->problem);
	if (parser->error == YAML_SCANNER_ERROR && *parser->buffer.pointer == '\t')
		return config_fault(config, line,
				    "YAML is indented with spaces, and this is a tab");
	if (parser->error == YAML_SCANNER_ERROR && *parser->buffer.pointer == '`')
		return config_fault(config, line, "this is not YAML: a value cannot start with `");
	/* It comes with text that was copied from a web page, and cannot be seen. */
	if (odd_space && line_at(text, odd_space - text) <= line)
		return config_fault(config, line,
				    "this is not YAML: %s; line %zu has a no-break space",
				    parser->problem, line_at(text, odd_space - text));
	if (parser->context && since != line)
		return config_fault(config, line, "this is not YAML: %s, %s from line %zu",
				    parser->problem, parser->context, since);
	return config_fault(config, line, "this is not YAML: %s", parser->problem);
}

static int check_token(const struct config *config, const yaml_token_t *token, int *depth)
{
	size_t line = token->start_mark.line + 1;

	switch (token->type) {
	case YAML_ALIAS_TOKEN:
	case YAML_ANCHOR_TOKEN:
		return config_fault(
			config, line,
			"anchors and aliases are not taken; quote a name that starts with & or *");
	case YAML_TAG_DIRECTIVE_TOKEN:
	case YAML_TAG_TOKEN:
		return config_fault(config, line,
				    "tags are not taken; quote a name that starts with !");
	case YAML_BLOCK_SEQUENCE_START_TOKEN:
	case YAML_BLOCK_MAPPING_START_TOKEN:
	case YAML_FLOW_SEQUENCE_START_TOKEN:
	case YAML_FLOW_MAPPING_START_TOKEN:
		if (++*depth > MAX_DEPTH)
			return config_fault(config, line, "this is nested more than %d deep",
					    MAX_DEPTH);
		return 0;
	case YAML_BLOCK_END_TOKEN:
	case YAML_FLOW_SEQUENCE_END_TOKEN:
	case YAML_FLOW_MAPPING_END_TOKEN:
		*depth -= *depth > 0;
		return 0;
	default:
		return 0;
	}
}

static int check_limits(const struct config *config, yaml_parser_t *parser, const char *text,
			size_t len)
{
	size_t most = TOKENS_PER_MIB * ((len - 1) / (1 << 20) + 1);
	int err = 0, depth = 0;
	bool ended = false;

	for (size_t count = 0; !err && !ended; count++) {
		yaml_token_t token;

		if (!yaml_parser_scan(parser, &token))
			return explain(config, parser, text, len);
		ended = token.type == YAML_STREAM_END_TOKEN;
		err = count < most ? check_token(config, &token, &depth) :
				     config_fault(config, token.start_mark.line + 1,
						  "the file has more than %zu tokens", most);
		yaml_token_delete(&token);
	}
	return err;
}

struct loader {
	const struct config *config;
	struct document *document;
	FILE *texts;
	size_t written;		/* to the texts */
	size_t inner;		/* one more than the index of the node that is open, or zero */
	size_t root;		/* the index of the present document's */
	size_t root_line;	/* where that document starts */
};

static struct node *add_node(struct loader *loader, const yaml_event_t *event, enum node_type type)
{
	struct document *document = loader->document;

	if (document->count == document->room) {
		size_t room = 2 * document->room + MAX_DEPTH;
		struct node *nodes = reallocarray(document->nodes, room, sizeof(*nodes));

		if (!nodes)
			return NULL;
		document->nodes = nodes;
		document->room = room;
	}
	document->nodes[document->count] = (struct node){ event->start_mark.line + 1, type };
	return &document->nodes[document->count++];
}

/* A document with nothing in it gets no root, so a stray `---` does no harm. */
static bool add_scalar(struct loader *loader, const yaml_event_t *event)
{
	const char *text = (const char *)event->data.scalar.value;
	size_t len = event->data.scalar.length;
	struct node *node;

	if (!len && !loader->inner)
		return true;
	node = add_node(loader, event, strlen(text) == len ? NODE_TEXT : NODE_BYTES);
	if (!node)
		return false;
	node->plain = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
	node->offset = loader->written;
	loader->written += len + 1;
	return fwrite(text, len + 1, 1, loader->texts) == 1;
}

/* Until it is closed, a node keeps the way back to the one that holds it. */
static bool open_node(struct loader *loader, const yaml_event_t *event, enum node_type type)
{
	struct node *node = add_node(loader, event, type);

	if (!node)
		return false;
	node->descendants = loader->inner;
	loader->inner = loader->document->count;
	return true;
}

static void close_node(struct loader *loader)
{
	struct node *node = &loader->document->nodes[loader->inner - 1];
	size_t outer = node->descendants;

	node->descendants = loader->document->count - loader->inner;
	loader->inner = outer;
}

static int take_event(struct loader *loader, const yaml_event_t *event)
{
	bool done = true;

	switch (event->type) {
	case YAML_DOCUMENT_START_EVENT:
		loader->root = loader->document->count;
		loader->root_line = event->start_mark.line + 1;
		break;
	case YAML_DOCUMENT_END_EVENT:
		if (loader->root && loader->document->count > loader->root)
			return config_fault(
				loader->config, loader->root_line,
				"a second document starts here, and a file has only one");
		break;
	case YAML_SCALAR_EVENT:
		done = add_scalar(loader, event);
		break;
	case YAML_SEQUENCE_START_EVENT:
		done = open_node(loader, event, NODE_LIST);
		break;
	case YAML_MAPPING_START_EVENT:
		done = open_node(loader, event, NODE_MAPPING);
		break;
	case YAML_SEQUENCE_END_EVENT:
	case YAML_MAPPING_END_EVENT:
		close_node(loader);
		break;
	default:
		break;
	}
	return done ? 0 : ibgw_fail(loader->config->client, ENOMEM, "out of memory");
}

static int load(const struct config *config, yaml_parser_t *parser, const char *text, size_t len,
		struct document *document)
{
	struct loader loader = { config, document,
				 open_memstream(&document->texts, &document->texts_len) };
	bool ended = !loader.texts;
	int err = 0;

	while (!err && !ended) {
		yaml_event_t event;

		err = yaml_parser_parse(parser, &event) ? take_event(&loader, &event) :
							  explain(config, parser, text, len);
		ended = event.type == YAML_STREAM_END_EVENT;
		yaml_event_delete(&event);
	}
	if (!loader.texts || fclose(loader.texts) || !document->texts)
		return ibgw_fail(config->client, ENOMEM, "out of memory");
	return err;
}

static int start(const struct config *config, yaml_parser_t *parser, const char *text, size_t len)
{
	if (!yaml_parser_initialize(parser))
		return ibgw_fail(config->client, ENOMEM, "out of memory");
	yaml_parser_set_input_string(parser, (const unsigned char *)text, len);
	return 0;
}

/* The caller unloads @document, even after a failure. It has no nodes if the file is empty. */
int config_load(const struct config *config, const char *text, size_t len,
		struct document *document)
{
	yaml_parser_t parser;
	int err;

	memset(document, 0, sizeof(*document));
	if (!len)
		return 0;
	if (len > IBGW_CONFIG_MAX_BYTES)
		return config_fault(config, line_at(text, IBGW_CONFIG_MAX_BYTES),
				    "the file is longer than %d bytes", IBGW_CONFIG_MAX_BYTES);
	err = start(config, &parser, text, len) ?: check_limits(config, &parser, text, len);
	yaml_parser_delete(&parser);
	if (err)
		return err;
	err = start(config, &parser, text, len) ?: load(config, &parser, text, len, document);
	yaml_parser_delete(&parser);
	return err;
}

void config_unload(struct document *document)
{
	free(document->nodes);
	free(document->texts);
}
