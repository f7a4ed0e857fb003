/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The event type of some spans. Its record has the span's own fields, and then any that it takes
 * over from its beginning and its end. It is an ordinary type, so nothing later need know more.
 */
#pragma once

#include "decode/catalog.h"

#define SPAN_MAX_OWN_FIELDS 6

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
	const struct field *cut; /* NULL unless it is added to the shape's own */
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
	bool measures_time; /* so even a whole span may be cut */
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
