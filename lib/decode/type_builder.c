// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/type_builder.h"

#include "decode/c_type.h"

#define PRINT_FORMAT_KEY "\nprint fmt:"

void type_builder_init(struct type_builder *builder, struct abi abi, const char *system,
		       const char *name)
{
	*builder = (struct type_builder){ .abi = abi, .system = system, .name = name };
	type_builder_add(builder, "unsigned short", "common_type", 0, 2);
	type_builder_add(builder, "unsigned char", "common_flags", 2, 1);
	type_builder_add(builder, "unsigned char", "common_preempt_count", 3, 1);
	type_builder_add(builder, "int", "common_pid", USUAL_PID_OFFSET, 4);
}

void type_builder_init_from(struct type_builder *builder, const struct event_type *original)
{
	const char *print_format = original->print_format ?: "\"\"";

	*builder = (struct type_builder){ .abi = original->abi,
					  .system = original->system,
					  .name = original->name };
	for (size_t i = 0; i < original->field_count; i++)
		type_builder_add_field(builder, &original->fields[i]);
	buf_add_str(&builder->print_format, print_format + strspn(print_format, " "));
}

void type_builder_deinit(struct type_builder *builder)
{
	array_deinit(&builder->fields);
	buf_deinit(&builder->print_format);
	arena_deinit(&builder->arena);
}

static struct field copy_field(struct arena *arena, const struct field *field)
{
	struct field copy = *field;

	field_set_name(&copy, arena, field->name, strlen(field->name));
	copy.type = arena_copy(arena, field->type, strlen(field->type)) ?: "";
	return copy;
}

void type_builder_add_field(struct type_builder *builder, const struct field *field)
{
	struct field copy = copy_field(&builder->arena, field);

	builder->has_failed |= !field_array_add(&builder->fields, &copy);
}

void type_builder_add(struct type_builder *builder, const char *c_type, const char *name,
		      uint32_t offset, uint32_t size)
{
	struct field field = { .name = name, .type = c_type, .offset = offset, .size = size };

	field_classify(&field, builder->abi, false, 0);
	type_builder_add_field(builder, &field);
}

void type_builder_add_array(struct type_builder *builder, const char *element_type,
			    const char *name, uint32_t offset, uint32_t count)
{
	struct c_type element = c_type_parse(builder->abi, element_type, strlen(element_type));
	struct field field = {
		.name = name, .type = element_type, .offset = offset, .size = count * element.size
	};

	field_classify(&field, builder->abi, true, count);
	type_builder_add_field(builder, &field);
}

/* An array's bounds follow its name, unless its type has them or it lies elsewhere. */
static bool needs_bounds(const struct field *field)
{
	return field->kind != FIELD_INTEGER && field->kind != FIELD_POINTER &&
	       field->place != FIELD_DATA_LOC && field->place != FIELD_REL_LOC &&
	       !strchr(field->type, '[');
}

static void print_field(const struct field *field, struct buf *out)
{
	buf_printf(out, "\tfield:%s %s", field->type, field->name);
	if (needs_bounds(field) && field->size)
		buf_printf(out, "[%u]", field->size / field->element_size);
	else if (needs_bounds(field))
		buf_add_str(out, "[]");
	buf_printf(out, ";\toffset:%u;\tsize:%u;\tsigned:%d;\n", field->offset, field->size,
		   field->is_signed);
}

static void print_fields(const struct type_builder *builder, struct buf *out)
{
	const struct field_array *fields = &builder->fields;

	buf_add_str(out, "format:\n");
	array_for_each(field, fields) {
		print_field(field, out);
		if (field->is_common && (field == array_last(fields) || !field[1].is_common))
			buf_add_char(out, '\n');
	}
	buf_add_str(out, PRINT_FORMAT_KEY);
}

static void print_print_format(const struct type_builder *builder, struct buf *out)
{
	buf_add_char(out, ' ');
	buf_add(out, builder->print_format.data, builder->print_format.len);
	buf_add_char(out, '\n');
	out->failed |= builder->has_failed || builder->arena.failed || builder->print_format.failed;
}

void type_builder_print(const struct type_builder *builder, struct buf *out)
{
	print_fields(builder, out);
	print_print_format(builder, out);
}

int type_builder_finish(const struct type_builder *builder, uint16_t id, struct arena *arena,
			struct event_type *ret, struct error *error)
{
	size_t count = builder->fields.count, print_format_offset;
	auto_buf struct buf format = { 0 };
	struct field *fields;

	*ret = (struct event_type){ .call = builder->call, .abi = builder->abi, .id = id };
	ret->system = event_name_copy(arena, builder->system, strlen(builder->system));
	ret->name = event_name_copy(arena, builder->name, strlen(builder->name));
	buf_printf(&format, "name: %s\nID: %u\n", ret->name, id);
	print_fields(builder, &format);
	print_format_offset = format.len;
	print_print_format(builder, &format);
	if (format.failed)
		return fail_no_memory(error);
	if (count > FORMAT_MAX_FIELDS || format.len > FORMAT_MAX_SIZE)
		return fail(error, -E2BIG, "event %s would have over %d fields, or 1 MiB of format",
			    ret->name, FORMAT_MAX_FIELDS);

	ret->format = arena_copy(arena, format.data, format.len);
	fields = arena_alloc(arena, count * sizeof(*fields));
	for (size_t i = 0; fields && i < count; i++)
		fields[i] = copy_field(arena, &builder->fields.items[i]);
	if (arena->failed)
		return fail_no_memory(error);
	ret->format_len = format.len;
	ret->print_format = ret->format + print_format_offset;
	event_type_set_fields(ret, fields, count);
	return 0;
}
