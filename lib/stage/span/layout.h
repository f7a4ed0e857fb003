/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The event type of some spans. Its record has the span's own fields, and then any that it takes
 * over from its beginning and its end. It is an ordinary type, so nothing later need know more.
 */
#pragma once

#include "decode/catalog.h"
#include "syscall/call.h"

#define SPAN_MAX_OWN_FIELDS 6
#define SPAN_MAX_ADDED_FIELDS 16
#define ADDED_NAME_SIZE 48
#define NO_ARGUMENT (-1)

enum span_side {
	BEGINNING,
	END,
};

enum span_outcome {
	SPAN_WHOLE,
	SPAN_OPEN,     /* it has not ended: it lacks what only an end can tell, and has `cut` */
	SPAN_UNPAIRED, /* a gap or a missing event broke it: it lacks `duration` too */
	SPAN_NONE,     /* it can never end, so there is nothing to say of it */
};

/* Which of its two events' fields a span takes over. */
enum inheritance {
	INHERITS_NOTHING,
	INHERITS_ARGUMENTS, /* of a syscall */
	INHERITS_BEGINNING,
	INHERITS_BOTH,
};

struct span_shape {
	const char *fields[SPAN_MAX_OWN_FIELDS]; /* after start and duration, as "TYPE NAME" */
	/* Its print format, but for the duration. What it inherits goes in place of each '@'. */
	const char *text, *arguments;
	enum inheritance inheritance;
};

/* A field that the span of a system call has only where the answer needs it. */
struct added_field {
	enum added_kind {
		ADDED_POINTEE, /* the text that its argument points to, which is shown in its place
				*/
		ADDED_POINTER, /* the argument itself */
		ADDED_TARGET,  /* what its argument, a descriptor, refers to; shown after it */
		ADDED_WORDS,   /* the whole call, and its result, as the file strace has them */
		ADDED_RESULT,
	} kind;
	int argument; /* its index, or NO_ARGUMENT */
	enum pointee pointee;
	char name[ADDED_NAME_SIZE]; /* it may have a suffix, as fd.path does */
};

struct added_fields {
	struct added_field items[SPAN_MAX_ADDED_FIELDS];
	size_t count;
};

/* Appends @field under @name, unless that is taken or too long, or there is no room. */
void added_fields_put(struct added_fields *fields, const char *name, struct added_field field);

/* A field of varying size, which has to be moved and located again. */
struct relocation {
	struct field from;
	uint32_t locator_offset;
	enum span_side side;
};

struct span_layout {
	const struct event_type *type;
	const struct field *start, *duration, *own; /* @own is an array */
	size_t own_count;
	const struct field *cut;   /* NULL unless it is added to the shape's own */
	const struct field *added; /* an array */
	size_t added_count;
	uint32_t fixed_size;

	/* By side: the bytes that are copied as they are, from the end of the common fields on. */
	struct {
		uint32_t from, to, size;
	} copies[2];
	ARRAY(struct relocation) relocations;
};

struct layout_request {
	struct catalog *catalog;
	const char *name;
	const struct span_shape *shape;
	const struct event_type *sides[2]; /* NULL for just the span's own fields */
	bool counts_nanoseconds;
	enum span_outcome outcome;
	bool measures_time;		  /* so even a whole span may be cut */
	const struct added_fields *added; /* may be NULL */
};

/* Whether the type gets the field `cut`, after those of its shape. */
bool layout_adds_cut(const struct layout_request *request);

/* Even if it fails, deinit it. */
int span_layout_init(struct span_layout *layout, const struct layout_request *request,
		     struct error *error);
void span_layout_deinit(struct span_layout *layout);

/* How long a record of @type must be to have all its fields. */
uint32_t fixed_size_of(const struct event_type *type);

/* The type that a stack has among spans: a count and then addresses, as the kernel's has. */
int span_stack_type(struct catalog *catalog, const struct event_type *original,
		    const struct event_type **ret, struct error *error);

/* Where the addresses start in the kernel stack that span_stack_type() gives for no original. */
#define CALLERS_OFFSET 16
