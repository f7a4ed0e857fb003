/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An event's format file, parsed: its name, id and fields. Immutable, and owned by a catalog. */
#pragma once

#include "base/abi.h"
#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"

#define FORMAT_MAX_SIZE MIB
#define FORMAT_MAX_FIELDS 1024
#define RECORD_HEADER_SIZE 8 /* the common fields */
#define USUAL_PID_OFFSET 4
#define NO_PID_OFFSET INT32_MAX /* past the end of any record */

/* Its events are of our own making: see stage/span. */
#define SPAN_SYSTEM "span"

/* So are these: see decode/sample.h. A stack of the second is a part of its event, and no event. */
#define SAMPLE_SYSTEM "sample"
#define PART_STACK_SYSTEM "stack"

/* What our probes read of a program's memory: see syscall/readings.h. */
#define POINTEE_SYSTEM "pointee"

/* The blk tracer's records have no format in tracefs, so decode/helpers/blk.c gives them one. */
#define BLK_EVENT "blk"

/* An exported format whose enums are resolved has this extra space, which other tools skip. */
#define RESOLVED_ENUMS_MARK "\nID:  "

enum field_kind {
	FIELD_INTEGER,
	FIELD_POINTER,
	FIELD_STRING,
	FIELD_STRING_ARRAY, /* a probe's: each four bytes locate one string */
	FIELD_ARRAY,	    /* of integers */
};

enum field_place {
	FIELD_FIXED,
	FIELD_DATA_LOC,
	FIELD_REL_LOC,
	FIELD_TAIL, /* from its offset to the end of the record */
};

struct field {
	const char *name; /* followed by ARENA_SLACK */
	size_t name_len;
	const char *type; /* as declared */
	enum field_kind kind;
	enum field_place place;
	uint32_t offset;
	uint32_t size;
	uint32_t element_size; /* of an integer, as declared: it may have a wider slot */
	bool is_signed;
	bool is_common;
};

struct field_array {
	ARRAY_OF(struct field);
};

/* Two fields that tell of one task, as prev_pid and prev_comm do. */
struct task_fields {
	const struct field *pid;
	const struct field *name;
};

/* The kernel writes each as a record of its own, after the event that it belongs to. */
enum stack_kind {
	STACK_KERNEL = 1 << 0,
	STACK_USER = 1 << 1,
};

#define STACK_ANY (STACK_KERNEL | STACK_USER)

struct event_type {
	const char *system; /* followed by ARENA_SLACK */
	const char *name;   /* followed by ARENA_SLACK */
	uint16_t system_len;
	uint16_t name_len;
	const char
		*call; /* the system call whose arguments it has, as its entry is named; or NULL */
	enum stack_kind stack; /* 0 unless its records are stacks */
	bool is_part;	       /* they are stacks of PART_STACK_SYSTEM */
	bool is_sample;
	const char *format; /* the whole file */
	size_t format_len;
	const char *print_format; /* within @format, or NULL */
	const char *damage;	  /* what is wrong with the file, or NULL */
	bool has_resolved_enums;  /* any name still in the print format was sought in BTF */
	uint16_t id;
	uint32_t index; /* counts from 0 within the catalog, for tables by type */
	struct abi abi;
	uint32_t pid_offset; /* of common_pid, 4 bytes */
	bool lacks_flags;    /* as a hypervisor's events do */
	bool is_user_event;
	bool needs_context; /* its text depends on its time or its task, as well as on its record */
	size_t field_count;
	const struct field *fields;
	size_t task_count;
	struct task_fields tasks[2];
};

struct type_list {
	ARRAY_OF(const struct event_type *);
};

bool format_find_id(const char *format, size_t len, uint16_t *ret);

/* The size of long, if a field of @format shows it; else 0. */
uint8_t format_long_size(const char *format);

/* Fails only for want of memory or of an ID line. Everything is allocated from @arena. */
int event_type_parse(struct event_type *type, struct arena *arena, struct abi abi,
		     const char *system, const char *format, size_t len, struct error *error);

/* The steps that the parser shares with decode/type_builder.h. */

/* Names go into lines, paths and JSON keys as they are, so the copy has nothing special in it. */
const char *event_name_copy(struct arena *arena, const char *name, size_t len);
void field_set_name(struct field *field, struct arena *arena, const char *name, size_t len);
/* Sets the kind, place and sign by the type and size. @count is 0 if the bounds do not give it. */
void field_classify(struct field *field, struct abi abi, bool has_bounds, uint32_t count);
/* Leaves out a field whose name is taken. False if out of memory. */
bool field_array_add(struct field_array *fields, const struct field *field);
/*
 * The last step: it sets all that follows from the type's names and its fields, which it borrows.
 */
void event_type_set_fields(struct event_type *type, struct field *fields, size_t count);

const struct field *event_type_field(const struct event_type *type, const char *name);

static inline bool event_type_is(const struct event_type *type, const char *system,
				 const char *name)
{
	return !strcmp(type->name, name) && !strcmp(type->system, system);
}

/* String number @index of a FIELD_STRING_ARRAY, which has size / 4 of them. */
static inline struct field field_string_at(const struct field *field, uint32_t index)
{
	struct field string = *field;

	string.kind = FIELD_STRING;
	string.offset += 4 * index;
	string.size = 4;
	return string;
}
