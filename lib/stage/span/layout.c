// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/span/layout.h"

#include "base/parse.h"
#include "decode/format/builtin_formats.h"
#include "stage/span/print_format.h"

#define COMMON_FIELD_COUNT 4
#define LOCATOR_SIZE 4
#define SLOT_SIZE 8 /* of each of a span's own fields, whatever its type */

/* A locator has 16 bits for an offset, and some room must be left for what it locates. */
#define MAX_FIXED_SIZE (32 * KIB)

struct draft {
	const struct layout_request *request;
	struct span_layout *layout;
	struct type_builder type;
	struct arena arena;
	const char **names[2]; /* by side and field: its name in the span, or NULL */
	bool has_failed;
};

/* Returns the three strings joined, or if out of memory, @middle. */
static const char *join(struct draft *draft, const char *prefix, const char *middle,
			const char *suffix)
{
	char *joined =
		arena_alloc(&draft->arena, strlen(prefix) + strlen(middle) + strlen(suffix) + 1);

	if (!joined)
		return middle;
	stpcpy(stpcpy(stpcpy(joined, prefix), middle), suffix);
	return joined;
}

static void add_slot(struct draft *draft, const char *type, const char *name)
{
	type_builder_add(&draft->type, type, name, draft->layout->fixed_size,
			 skip_prefix(type, "__data_loc") ? LOCATOR_SIZE : SLOT_SIZE);
	draft->layout->fixed_size += SLOT_SIZE;
}

static void add_own_field(struct draft *draft, const char *declaration)
{
	const char *space = strrchr(declaration, ' ');

	add_slot(draft, arena_copy(&draft->arena, declaration, space - declaration) ?: "",
		 space + 1);
}

void added_fields_put(struct added_fields *fields, const char *name, struct added_field field)
{
	array_for_each(known, fields)
		if (!strcmp(known->name, name))
			return;
	if (fields->count == SPAN_MAX_ADDED_FIELDS || strlen(name) >= sizeof(field.name))
		return;
	memcpy(field.name, name, strlen(name) + 1);
	array_put(fields, field);
}

static void add_added_fields(struct draft *draft)
{
	array_for_each(field, draft->request->added)
		add_slot(draft, field->kind == ADDED_POINTER ? "u64" : "__data_loc char[]",
			 field->name);
	draft->layout->added_count = draft->request->added->count;
}

/* Whether an added field has the text of the call's @argument, and under the same name. */
static bool is_replaced(const struct draft *draft, const struct field *argument)
{
	const struct layout_request *request = draft->request;

	if (!request->added)
		return false;
	array_for_each(field, request->added)
		if (!strcmp(field->name, argument->name) &&
		    syscall_argument_at(request->sides[BEGINNING], field->argument) == argument)
			return true;
	return false;
}

static bool is_taken(const struct draft *draft, const char *name)
{
	array_for_each(field, &draft->type.fields)
		if (!strcmp(field->name, name))
			return true;
	return false;
}

static const char *find_free_name(struct draft *draft, enum span_side side, const char *name)
{
	while (is_taken(draft, name) && !draft->arena.failed)
		name = join(draft, side == BEGINNING ? "begin_" : "end_", name, "");
	return name;
}

static void relocate(struct draft *draft, enum span_side side, const struct field *field,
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

/* Its data comes after the span's fields, wherever the event had it. */
static const char *located_type(struct draft *draft, const struct field *field)
{
	const char *relative = skip_prefix(field->type, "__rel_loc ");

	if (field->place == FIELD_DATA_LOC)
		return field->type;
	if (relative)
		return join(draft, "__data_loc ", relative, "");
	return join(draft, "__data_loc ", field->type, strchr(field->type, '[') ? "" : "[]");
}

static void inherit_field(struct draft *draft, enum span_side side, const struct field *field,
			  const char *name)
{
	struct span_layout *layout = draft->layout;
	struct field copy = *field;

	copy.name = name;
	copy.offset = field->offset - layout->copies[side].from + layout->copies[side].to;
	if (field->place == FIELD_TAIL) {
		copy.offset = layout->fixed_size;
		copy.size = LOCATOR_SIZE;
		layout->fixed_size += LOCATOR_SIZE;
	}
	if (field->place != FIELD_FIXED) {
		copy.type = located_type(draft, field);
		copy.place = FIELD_DATA_LOC;
		relocate(draft, side, field, copy.offset);
	}
	type_builder_add_field(&draft->type, &copy);
}

uint32_t fixed_size_of(const struct event_type *type)
{
	uint32_t size = RECORD_HEADER_SIZE;

	for (const struct field *field = type->fields; field < type->fields + type->field_count;
	     field++)
		size = MAX(size, field->offset + (field->place == FIELD_TAIL ? 0 : field->size));
	return size;
}

static void inherit(struct draft *draft, enum span_side side)
{
	const struct event_type *type = draft->request->sides[side];
	bool is_call = draft->request->shape->inheritance == INHERITS_ARGUMENTS;
	struct span_layout *layout = draft->layout;
	const char **names = arena_alloc(&draft->arena, (type->field_count + 1) * sizeof(*names));

	draft->names[side] = names;
	if (side == BEGINNING)
		draft->type.call = type->call;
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
		if (is_replaced(draft, field)) {
			names[kept - type->fields] = field->name;
			continue;
		}
		names[kept - type->fields] = find_free_name(draft, side, field->name);
		inherit_field(draft, side, kept, names[kept - type->fields]);
	}
}

bool layout_adds_cut(const struct layout_request *request)
{
	return request->outcome != SPAN_WHOLE || request->measures_time;
}

static void add_fields(struct draft *draft)
{
	const struct layout_request *request = draft->request;
	enum inheritance inheritance =
		request->sides[BEGINNING] ? request->shape->inheritance : INHERITS_NOTHING;

	add_own_field(draft, "u64 start");
	add_own_field(draft, request->outcome == SPAN_UNPAIRED ? "u64 __unused" : "u64 duration");
	for (size_t i = 0; i < SPAN_MAX_OWN_FIELDS && request->shape->fields[i];
	     i++, draft->layout->own_count++)
		add_own_field(draft, request->shape->fields[i]);
	if (layout_adds_cut(request))
		add_own_field(draft, "int cut");
	if (request->added)
		add_added_fields(draft);
	if (inheritance != INHERITS_NOTHING)
		inherit(draft, BEGINNING);
	if (inheritance == INHERITS_BOTH)
		inherit(draft, END);
}

static int make_type(struct draft *draft, struct error *error)
{
	const struct layout_request *request = draft->request;
	struct span_layout *layout = draft->layout;
	int err;

	add_fields(draft);
	if (draft->has_failed || draft->arena.failed)
		return fail_no_memory(error);
	write_print_format(request, draft->names, &draft->type.print_format);
	if (layout->fixed_size > MAX_FIXED_SIZE || draft->type.fields.count > FORMAT_MAX_FIELDS ||
	    draft->type.print_format.len > FORMAT_MAX_SIZE / 2)
		return fail(error, -EINVAL, "%s and its end have too many fields for a span",
			    request->sides[BEGINNING]->name);
	err = catalog_derive(request->catalog, &draft->type, &layout->type, error);
	if (err)
		return err;
	layout->start = &layout->type->fields[COMMON_FIELD_COUNT];
	layout->duration = layout->start + 1;
	layout->own = layout->duration + 1;
	if (layout_adds_cut(request))
		layout->cut = layout->own + layout->own_count;
	layout->added = layout->own + layout->own_count + !!layout->cut;
	return 0;
}

int span_layout_init(struct span_layout *layout, const struct layout_request *request,
		     struct error *error)
{
	struct draft draft = { request, .layout = layout };
	int err;

	*layout = (struct span_layout){ .fixed_size = RECORD_HEADER_SIZE };
	type_builder_init(&draft.type, request->catalog->abi, SPAN_SYSTEM, request->name);
	err = make_type(&draft, error);
	type_builder_deinit(&draft.type);
	arena_deinit(&draft.arena);
	return err;
}

void span_layout_deinit(struct span_layout *layout)
{
	array_deinit(&layout->relocations);
}

int span_stack_type(struct catalog *catalog, const struct event_type *original,
		    const struct event_type **ret, struct error *error)
{
	auto_type_builder struct type_builder type;

	if (original) {
		type_builder_init_from(&type, original);
	} else {
		type_builder_init(&type, catalog->abi, "ftrace", "kernel_stack");
		type_builder_add(&type, "int", "size", RECORD_HEADER_SIZE, 4);
		type_builder_add_array(&type, "unsigned long", "caller", CALLERS_OFFSET, 0);
		buf_add_str(&type.print_format, "\"\"");
	}
	return catalog_derive(catalog, &type, ret, error);
}
