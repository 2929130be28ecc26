// SPDX-License-Identifier: GPL-2.0-or-later
/* Rows become protocol buffers by their keys' names, so a new field needs only the .proto. */
#include <grpc/byte_buffer.h>
#include <grpc/byte_buffer_reader.h>
#include <stdlib.h>
#include <string.h>

#include "rpc.h"

/* NOLINTBEGIN(misc-no-recursion): as deep as the .proto's messages nest. */

static ProtobufCMessage *new_message(const ProtobufCMessageDescriptor *type,
				     struct json_object *row);

static void set_value(const ProtobufCFieldDescriptor *field, void *place, struct json_object *value)
{
	if (field->type == PROTOBUF_C_TYPE_MESSAGE)
		*(ProtobufCMessage **)place = new_message(field->descriptor, value);
	else if (field->type == PROTOBUF_C_TYPE_STRING)
		*(char **)place = must(strdup(json_object_get_string(value)));
	else if (field->type == PROTOBUF_C_TYPE_UINT32)
		*(uint32_t *)place = json_object_get_uint64(value);
	else
		*(uint64_t *)place = json_object_get_uint64(value);
}

static void set_list(const ProtobufCFieldDescriptor *field, char *message, struct json_object *list)
{
	size_t size = field->type == PROTOBUF_C_TYPE_UINT64 ? sizeof(uint64_t) :
		      field->type == PROTOBUF_C_TYPE_UINT32 ? sizeof(uint32_t) : sizeof(void *);
	size_t count = json_object_array_length(list);
	char *items = count ? must(calloc(count, size)) : NULL;

	for (size_t i = 0; i < count; i++)
		set_value(field, items + i * size, row_at(list, i));
	*(char **)(message + field->offset) = items;
	*(size_t *)(message + field->quantifier_offset) = count;
}

static bool is_map(const ProtobufCFieldDescriptor *field)
{
	return field->type == PROTOBUF_C_TYPE_MESSAGE &&
	       protobuf_c_message_descriptor_get_field_by_name(field->descriptor, "key");
}

/* A map has the object under its own name, or else what the message has no field for. */
static struct json_object *map_entries(const ProtobufCMessageDescriptor *type, const char *name,
				       struct json_object *row)
{
	struct json_object *entries = must(json_object_new_array()), *own = member(row, name);
	struct json_object_iter item;

	json_object_object_foreachC(own ?: row, item) {
		struct json_object *entry;

		if (!item.val ||
		    (!own && protobuf_c_message_descriptor_get_field_by_name(type, item.key)))
			continue;
		entry = must(json_object_new_object());
		json_object_object_add(entry, "key", json_object_new_string(item.key));
		json_object_object_add(entry, "value", json_object_get(item.val));
		json_object_array_add(entries, entry);
	}
	return entries;
}

static ProtobufCMessage *new_message(const ProtobufCMessageDescriptor *type,
				     struct json_object *row)
{
	char *message = must(malloc(type->sizeof_message));

	protobuf_c_message_init(type, message);
	for (unsigned int i = 0; i < type->n_fields; i++) {
		const ProtobufCFieldDescriptor *field = &type->fields[i];
		const char *name = field->name;
		struct json_object *value = is_map(field) ? map_entries(type, name, row) :
							    json_object_get(member(row, name));

		if (value && field->label == PROTOBUF_C_LABEL_REPEATED)
			set_list(field, message, value);
		else if (value)
			set_value(field, message + field->offset, value);
		json_object_put(value);
	}
	return (ProtobufCMessage *)message;
}

/* NOLINTEND(misc-no-recursion) */

/* Frees @row. */
grpc_byte_buffer *message_pack(const ProtobufCMessageDescriptor *type, struct json_object *row)
{
	ProtobufCMessage *message = new_message(type, row);
	grpc_slice slice = grpc_slice_malloc(protobuf_c_message_get_packed_size(message));
	grpc_byte_buffer *buffer;

	json_object_put(row);
	protobuf_c_message_pack(message, GRPC_SLICE_START_PTR(slice));
	protobuf_c_message_free_unpacked(message, NULL);
	buffer = grpc_raw_byte_buffer_create(&slice, 1);
	grpc_slice_unref(slice);
	return buffer;
}

/* NULL if it is no such message. */
ProtobufCMessage *message_unpack(const ProtobufCMessageDescriptor *type, grpc_byte_buffer *buffer)
{
	grpc_byte_buffer_reader reader;
	ProtobufCMessage *message;
	grpc_slice slice;

	if (!buffer || !grpc_byte_buffer_reader_init(&reader, buffer))
		return NULL;
	slice = grpc_byte_buffer_reader_readall(&reader);
	message = protobuf_c_message_unpack(type, NULL, GRPC_SLICE_LENGTH(slice),
					    GRPC_SLICE_START_PTR(slice));
	grpc_slice_unref(slice);
	grpc_byte_buffer_reader_destroy(&reader);
	return message;
}
