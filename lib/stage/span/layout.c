// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/span/layout.h"

#include "base/parse.h"
#include "decode/format/builtin_formats.h"
#include "stage/span/print_format.h"

#define COMMON_FIELD_COUNT 4
#define LOCATOR_SIZE 4

/* A locator has 16 bits for an offset, and some room must be left for what it locates. */
#define MAX_FIXED_SIZE (32 * KIB)

struct drafting {
	const struct layout_request *request;
	struct span_layout *layout;
	struct buf body;
	struct arena arena;
	ARRAY(const char *) taken; /* names */
	const char **names[2];	   /* by side and field: its name in the span, or NULL */
	bool has_failed;
};

static void add_place(struct buf *body, uint32_t offset, uint32_t size, bool is_signed)
{
	buf_printf(body, ";\toffset:%u;\tsize:%u;\tsigned:%d;\n", offset, size, is_signed);
}

/* A number has a slot of eight bytes, whatever its type. */
static void add_own_field(struct drafting *draft, const char *declaration)
{
	uint32_t *size = &draft->layout->fixed_size;

	buf_printf(&draft->body, "\tfield:%s", declaration);
	add_place(&draft->body, *size, skip_prefix(declaration, "__data_loc") ? LOCATOR_SIZE : 8,
		  false);
	*size += 8;
	draft->has_failed |= !array_add(&draft->taken, strrchr(declaration, ' ') + 1);
}

static bool is_taken(const struct drafting *draft, const char *name)
{
	array_for_each(taken, &draft->taken)
		if (!strcmp(*taken, name))
			return true;
	return false;
}

static const char *take_name(struct drafting *draft, enum span_side side, const char *name)
{
	const char *prefix = side == BEGINNING ? "begin_" : "end_";

	while (is_taken(draft, name)) {
		char *longer = arena_alloc(&draft->arena, strlen(prefix) + strlen(name) + 1);

		if (!longer)
			return name;
		stpcpy(stpcpy(longer, prefix), name);
		name = longer;
	}
	draft->has_failed |= !array_add(&draft->taken, name);
	return name;
}

static void relocate(struct drafting *draft, enum span_side side, const struct field *field,
		     uint32_t offset)
{
	uint32_t count = field->kind == FIELD_STRING_ARRAY ? field->size / LOCATOR_SIZE : 1;

	for (uint32_t i = 0; i < count; i++) {
		struct relocation relocation = { field->kind == FIELD_STRING_ARRAY ?
							 field_string_at(field, i) :
							 *field,
						 offset + i * LOCATOR_SIZE, side };

		draft->has_failed |= !array_add(&draft->layout->relocations, relocation);
	}
}

static void inherit_field(struct drafting *draft, enum span_side side, const struct field *field,
			  const char *name)
{
	struct span_layout *layout = draft->layout;
	uint32_t offset = field->offset - layout->copies[side].from + layout->copies[side].to;
	const char *type = skip_prefix(field->type, "__data_loc ")	  ?:
				   skip_prefix(field->type, "__rel_loc ") ?:
									    field->type;
	bool is_array = field->kind != FIELD_INTEGER && field->kind != FIELD_POINTER;

	if (field->place == FIELD_FIXED) {
		buf_printf(&draft->body, "\tfield:%s %s", type, name);
		if (is_array && !strchr(type, '['))
			buf_printf(&draft->body, "[%u]", field->size / field->element_size);
		add_place(&draft->body, offset, field->size, field->is_signed);
		return;
	}
	if (field->place == FIELD_TAIL) {
		offset = layout->fixed_size;
		layout->fixed_size += LOCATOR_SIZE;
	}
	buf_printf(&draft->body, "\tfield:__data_loc %s%s %s", type,
		   field->place == FIELD_TAIL && !strchr(type, '[') ? "[]" : "", name);
	add_place(&draft->body, offset, field->place == FIELD_TAIL ? LOCATOR_SIZE : field->size,
		  field->is_signed);
	relocate(draft, side, field, offset);
}

uint32_t fixed_size_of(const struct event_type *type)
{
	uint32_t size = RECORD_HEADER_SIZE;

	for (const struct field *field = type->fields; field < type->fields + type->field_count;
	     field++)
		size = MAX(size, field->offset + (field->place == FIELD_TAIL ? 0 : field->size));
	return size;
}

static void inherit(struct drafting *draft, enum span_side side)
{
	const struct event_type *type = draft->request->sides[side];
	bool is_call = draft->request->shape->inheritance == INHERITS_ARGUMENTS;
	struct span_layout *layout = draft->layout;
	const char **names = arena_alloc(&draft->arena, (type->field_count + 1) * sizeof(*names));

	draft->names[side] = names;
	layout->copies[side].from = RECORD_HEADER_SIZE;
	layout->copies[side].to = ROUND_UP(layout->fixed_size, 8);
	layout->copies[side].size = fixed_size_of(type) - RECORD_HEADER_SIZE;
	layout->fixed_size =
		ROUND_UP(layout->copies[side].to + layout->copies[side].size, LOCATOR_SIZE);
	for (size_t i = 0; names && i < type->field_count; i++) {
		const struct field *field = &type->fields[i];
		/* A path is of more use than its address, so it gets the argument's name. */
		const struct field *kept =
			(is_call ? syscall_string_of(type, field) : NULL) ?: field;

		if (field->is_common || kept->offset < RECORD_HEADER_SIZE || names[i])
			continue;
		names[kept - type->fields] = take_name(draft, side, field->name);
		inherit_field(draft, side, kept, names[kept - type->fields]);
	}
}

static void draft_format(struct drafting *draft)
{
	const struct layout_request *request = draft->request;
	enum inheritance inheritance =
		request->sides[BEGINNING] ? request->shape->inheritance : INHERITS_NOTHING;

	buf_add_str(&draft->body, FORMAT_COMMON_LINES);
	add_own_field(draft, "u64 start");
	add_own_field(draft, "u64 duration");
	for (size_t i = 0; i < SPAN_MAX_OWN_FIELDS && request->shape->fields[i];
	     i++, draft->layout->own_count++)
		add_own_field(draft, request->shape->fields[i]);
	if (inheritance != INHERITS_NOTHING)
		inherit(draft, BEGINNING);
	if (inheritance == INHERITS_BOTH)
		inherit(draft, END);
	buf_add_str(&draft->body, "\nprint fmt: ");
	if (!draft->arena.failed)
		write_print_format(request, draft->names, &draft->body);
	buf_add_char(&draft->body, '\n');
}

int span_layout_init(struct span_layout *layout, const struct layout_request *request,
		     struct error *error)
{
	struct drafting draft = { request, .layout = layout };
	int err;

	*layout = (struct span_layout){ .fixed_size = RECORD_HEADER_SIZE };
	draft_format(&draft);
	if (draft.has_failed || draft.arena.failed || !buf_string(&draft.body))
		err = fail_no_memory(error);
	else if (layout->fixed_size > MAX_FIXED_SIZE || draft.body.len > FORMAT_MAX_SIZE / 2)
		err = fail(error, -EINVAL, "%s and its end have too many fields for a span",
			   request->sides[BEGINNING]->name);
	else
		err = catalog_derive(request->catalog, SPAN_SYSTEM, request->name, draft.body.data,
				     &layout->type, error);
	if (!err) {
		layout->start = &layout->type->fields[COMMON_FIELD_COUNT];
		layout->duration = layout->start + 1;
		layout->own = layout->duration + 1;
	}
	buf_deinit(&draft.body);
	arena_deinit(&draft.arena);
	array_deinit(&draft.taken);
	return err;
}

void span_layout_deinit(struct span_layout *layout)
{
	array_deinit(&layout->relocations);
}

int span_stack_type(struct catalog *catalog, const struct event_type *original,
		    const struct event_type **ret, struct error *error)
{
	auto_buf struct buf body = { 0 };

	if (original) {
		buf_add_str(&body, strstr(original->format, "\nformat:") ?: "\n");
	} else {
		buf_add_str(&body, "\n" FORMAT_COMMON_LINES "\tfield:int size");
		add_place(&body, RECORD_HEADER_SIZE, 4, true);
		buf_add_str(&body, "\tfield:unsigned long caller[]");
		add_place(&body, CALLERS_OFFSET, 0, false);
		buf_add_str(&body, "\nprint fmt: \"\"\n");
	}
	if (!buf_string(&body))
		return fail_no_memory(error);
	return catalog_derive(catalog, "ftrace", original ? original->name : "kernel_stack",
			      body.data + 1, ret, error);
}
