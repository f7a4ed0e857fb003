// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/event_type.h"

#include <ctype.h>

#include "base/array.h"
#include "base/parse.h"
#include "decode/c_type.h"

#define NAME_MAX_LEN 255
#define FIELD_MAX_EXTENT (8 * MIB)
#define ID_SEARCH_SIZE 512

static bool is_word_char(char c)
{
	return isalnum((uint8_t)c) || c == '_';
}

static bool is_integer_size(uint32_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

const char *event_name_copy(struct arena *arena, const char *name, size_t len)
{
	char *copy = arena_copy(arena, name, MIN(len, NAME_MAX_LEN));

	for (char *c = copy; c && *c; c++)
		if (!isgraph((uint8_t)*c) || (uint8_t)*c > '~' || strchr("\"\\/", *c))
			*c = '_';
	return copy ?: "";
}

void field_set_name(struct field *field, struct arena *arena, const char *name, size_t len)
{
	field->name = event_name_copy(arena, name, len);
	field->name_len = strlen(field->name);
	field->is_common = skip_prefix(field->name, "common_");
}

static bool find_number(const char *line, const char *key, uint32_t *ret)
{
	const char *at = strstr(line, key);
	uint64_t value;

	if (!at)
		return false;
	at += strlen(key);
	at += strspn(at, " ");
	if (!parse_digits(&at, 10, &value) || value > FIELD_MAX_EXTENT)
		return false;
	*ret = value;
	return true;
}

bool format_find_id(const char *format, size_t len, uint16_t *ret)
{
	char head[ID_SEARCH_SIZE] = "\n";
	uint32_t id;

	if (len)
		memcpy(head + 1, format, MIN(len, sizeof(head) - 2));
	if (!find_number(head, "\nID:", &id) || id > UINT16_MAX)
		return false;
	*ret = id;
	return true;
}

uint8_t format_long_size(const char *format)
{
	static const char declaration[] = "field:unsigned long ";
	uint32_t size;

	while ((format = strstr(format, declaration))) {
		format += strlen(declaration);
		while (is_word_char(*format))
			format++;
		if (*format == ';' && find_number(format, "size:", &size) &&
		    (size == 4 || size == 8))
			return size;
	}
	return 0;
}

static void classify_array(struct field *field, const char *base, struct c_type declared,
			   uint32_t count)
{
	const char *plain = skip_prefix(base, "const ") ?: base;
	uint32_t size = declared.size;

	if (field->place == FIELD_FIXED && count && field->size % count == 0)
		size = field->size / count;
	field->element_size = is_integer_size(size) ? size : 1;
	field->kind = FIELD_ARRAY;
	if (skip_prefix(plain, "char") && declared.size == 1)
		field->kind = FIELD_STRING;
	if (field->kind == FIELD_STRING && field->place == FIELD_DATA_LOC && strstr(base, "[]["))
		field->kind = FIELD_STRING_ARRAY;
}

void field_classify(struct field *field, struct abi abi, bool has_bounds, uint32_t count)
{
	const char *data_loc = skip_prefix(field->type, "__data_loc ");
	const char *rel_loc = skip_prefix(field->type, "__rel_loc ");
	const char *base = data_loc ?: rel_loc ?: field->type;
	struct c_type declared = c_type_parse(abi, base, strcspn(base, "["));

	if (data_loc || rel_loc)
		field->place = data_loc ? FIELD_DATA_LOC : FIELD_REL_LOC;
	else
		field->place = field->size ? FIELD_FIXED : FIELD_TAIL;
	if (!strcmp(base, "cpumask_t"))
		declared = c_unsigned(abi.long_size);

	/* The kernel calls every syscall argument unsigned, but only it knows the sign of char. */
	if (declared.size > 1)
		field->is_signed = declared.is_signed;

	if (has_bounds || strchr(base, '[') || field->place != FIELD_FIXED ||
	    !is_integer_size(field->size)) {
		classify_array(field, base, declared, count);
		return;
	}
	field->kind = declared.is_pointer ? FIELD_POINTER : FIELD_INTEGER;
	field->element_size = declared.size ? MIN(declared.size, field->size) : field->size;
}

/* @bounds is what follows a field's name: nothing, "[]", "[16]" or "[2 * N]". */
static uint32_t parse_count(const char *bounds)
{
	uint64_t count;

	if (!*bounds++ || !parse_digits(&bounds, 10, &count) || strcmp(bounds, "]") != 0)
		return 0;
	return MIN(count, FIELD_MAX_EXTENT);
}

/* @line is like "unsigned long args[6];\toffset:16;\tsize:48;\tsigned:0;", and is cut up. */
static bool parse_field(struct field *field, struct arena *arena, struct abi abi, char *line)
{
	char *end = strchr(line, ';'), *bounds = end, *name, *type_end;
	uint32_t is_signed = 0;

	if (!end || !find_number(end, "offset:", &field->offset) ||
	    !find_number(end, "size:", &field->size))
		return false;
	find_number(end, "signed:", &is_signed);
	*end = '\0';

	while (bounds > line && bounds[-1] == ']' && memrchr(line, '[', bounds - line))
		bounds = memrchr(line, '[', bounds - line);
	for (name = bounds; name > line && (is_word_char(name[-1]) || name[-1] == '.');)
		name--;
	for (type_end = name; type_end > line && type_end[-1] == ' ';)
		type_end--;
	if (name == bounds || type_end == line)
		return false;

	field_set_name(field, arena, name, bounds - name);
	field->type = arena_copy(arena, line, type_end - line) ?: "";
	field->is_signed = is_signed;
	field_classify(field, abi, *bounds, parse_count(bounds));
	return true;
}

/* A few of ftrace's own records are not as they are declared. */
static void correct_field(const struct event_type *type, struct field *field)
{
	if (strcmp(type->system, "ftrace") != 0 && strcmp(type->system, PART_STACK_SYSTEM) != 0)
		return;
	if (!strcmp(field->name, "caller") && field->kind == FIELD_ARRAY &&
	    field->place == FIELD_FIXED)
		field->place = FIELD_TAIL;
	if (!strcmp(type->name, "raw_data") && field->kind == FIELD_STRING) {
		field->kind = FIELD_ARRAY;
		field->is_signed = false;
	}
}

bool field_array_add(struct field_array *fields, const struct field *field)
{
	/* Only the first of a name can be referred to. */
	array_for_each(earlier, fields)
		if (!strcmp(earlier->name, field->name))
			return true;
	return array_add(fields, *field);
}

static void parse_line(struct event_type *type, struct arena *arena, char *line,
		       struct field_array *fields)
{
	struct field field = { 0 };
	size_t at;

	line += strspn(line, " \t");
	if (skip_prefix(line, "name:")) {
		at = strlen("name:") + strspn(line + strlen("name:"), " ");
		type->name = event_name_copy(arena, line + at, strcspn(line + at, " \t\r"));
	} else if (skip_prefix(line, "field")) {
		at = strcspn(line, ":");
		at += strspn(line + at, ": ");
		if (fields->count == FORMAT_MAX_FIELDS)
			type->damage = "it has too many fields";
		else if (parse_field(&field, arena, type->abi, line + at))
			arena->failed |= !field_array_add(fields, &field);
		else
			type->damage = "a field's line is malformed";
	}
}

/*
 * Only sched and task events are trusted: elsewhere, a comm field may be the running task's, beside
 * another task's pid.
 */
static void find_task_fields(struct event_type *type)
{
	static const char *const pairs[][2] = {
		{ "pid", "comm" },
		{ "pid", "newcomm" },
		{ "prev_pid", "prev_comm" },
		{ "next_pid", "next_comm" },
		{ "parent_pid", "parent_comm" },
		{ "child_pid", "child_comm" },
	};

	if (strcmp(type->system, "sched") != 0 && strcmp(type->system, "task") != 0)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(pairs) && type->task_count < ARRAY_SIZE(type->tasks);
	     i++) {
		struct task_fields task = { event_type_field(type, pairs[i][0]),
					    event_type_field(type, pairs[i][1]) };

		if (task.pid && task.pid->kind == FIELD_INTEGER && task.name &&
		    task.name->kind == FIELD_STRING)
			type->tasks[type->task_count++] = task;
	}
}

/* Whether a field of the event's own is where the flags and the pid usually are. */
static bool has_own_header(const struct event_type *type)
{
	for (size_t i = 0; i < type->field_count; i++)
		if (!type->fields[i].is_common && type->fields[i].offset < RECORD_HEADER_SIZE)
			return true;
	return false;
}

static uint32_t find_pid_offset(const struct event_type *type)
{
	const struct field *pid = event_type_field(type, "common_pid");

	if (pid)
		return pid->offset;
	return has_own_header(type) ? NO_PID_OFFSET : USUAL_PID_OFFSET;
}

static bool is_stack(const struct event_type *type, const char *name)
{
	return event_type_is(type, "ftrace", name) || event_type_is(type, PART_STACK_SYSTEM, name);
}

void event_type_set_fields(struct event_type *type, struct field *fields, size_t count)
{
	for (size_t i = 0; i < count; i++)
		correct_field(type, &fields[i]);
	type->fields = fields;
	type->field_count = count;
	type->system_len = strlen(type->system);
	type->name_len = strlen(type->name);
	type->pid_offset = find_pid_offset(type);
	type->lacks_flags = !event_type_field(type, "common_flags") && has_own_header(type);
	type->is_user_event =
		!strcmp(type->system, "user_events") || !strcmp(type->system, "user_events_multi");
	type->needs_context = event_type_is(type, "ftrace", "func_repeats") ||
			      event_type_is(type, "ftrace", BLK_EVENT);
	find_task_fields(type);
	if (!strcmp(type->system, "syscalls"))
		type->call = skip_prefix(type->name, "sys_enter_");
	type->is_sample = !strcmp(type->system, SAMPLE_SYSTEM);
	if (is_stack(type, "kernel_stack"))
		type->stack = STACK_KERNEL;
	else if (is_stack(type, "user_stack"))
		type->stack = STACK_USER;
	type->is_part = type->stack && !strcmp(type->system, PART_STACK_SYSTEM);
}

int event_type_parse(struct event_type *type, struct arena *arena, struct abi abi,
		     const char *system, const char *format, size_t len, struct error *error)
{
	static const char print_key[] = "\nprint fmt:";
	auto_array struct field_array fields = { 0 };
	auto_free char *head = NULL;
	struct field *kept;
	const char *print;

	*type = (struct event_type){ .abi = abi };
	if (!format_find_id(format, len, &type->id))
		return fail(error, -EINVAL, "a format of system %s has no ID line", system);
	type->system = event_name_copy(arena, system, strlen(system));
	type->name = event_name_copy(arena, "unnamed", strlen("unnamed"));
	type->format_len = MIN(len, FORMAT_MAX_SIZE);
	type->format = arena_copy(arena, format, type->format_len);
	if (!type->format)
		return fail_no_memory(error);

	type->has_resolved_enums = strstr(type->format, RESOLVED_ENUMS_MARK);
	print = strstr(type->format, print_key);
	head = strndup(type->format, print ? (size_t)(print - type->format) : type->format_len);
	for (char *rest = head; rest;)
		parse_line(type, arena, strsep(&rest, "\n"), &fields);
	if (len > FORMAT_MAX_SIZE)
		type->damage = "its format is over 1 MiB";
	else if (!print)
		type->damage = "it has no print format";
	else
		type->print_format = print + strlen(print_key);

	kept = (void *)arena_copy(arena, fields.items, fields.count * sizeof(*kept));
	if (!head || arena->failed)
		return fail_no_memory(error);
	event_type_set_fields(type, kept, fields.count);
	return 0;
}

const struct field *event_type_field(const struct event_type *type, const char *name)
{
	for (size_t i = 0; i < type->field_count; i++)
		if (*type->fields[i].name == *name && !strcmp(type->fields[i].name, name))
			return &type->fields[i];
	return NULL;
}
