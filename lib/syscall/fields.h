/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The fields of span=syscall that show a call's pointees, and what a question needs of its calls.
 */
#pragma once

#include "base/buf.h"
#include "syscall/call.h"

#define UNKNOWN_POINTEE "?"
#define CUT_MARK "..."

#define EVERY_POINTEE ((1U << POINTEE_COUNT) - 1)

/* Only the mounting user may have these, as a command line holds secrets. */
#define PRIVATE_POINTEES (1U << POINTEE_ARGV)

/* DESCRIPTOR_FIELD is a call's first descriptor, whatever the kernel names that argument. */
#define DESCRIPTOR_SUFFIX ".path"
#define DESCRIPTOR_FIELD "fd" DESCRIPTOR_SUFFIX

/* For a message, with the field's name twice. */
#define NOT_RECORDED \
	"the trace does not have %.40s: read the path under start/, or export or record with fields=%.40s"

struct call_field {
	const char *name;
	const char *raw_name; /* of the field that has the pointer */
	enum pointee pointee;
};

extern const struct call_field_table {
	const struct call_field *items;
	size_t count;
} call_fields;

/* All zeroes needs no more than a call's entry and exit. */
struct call_needs {
	pointee_set pointees;
	bool descriptors; /* what they refer to */
	bool words;	  /* those of the file strace, which shows whatever else is known */
};

static inline bool call_needs_any(struct call_needs needs)
{
	return needs.pointees || needs.descriptors || needs.words;
}

static inline struct call_needs call_needs_unite(struct call_needs a, struct call_needs b)
{
	return (struct call_needs){ a.pointees | b.pointees, a.descriptors || b.descriptors,
				    a.words || b.words };
}

/* What it takes to give @name, which is as a path has it: in either case, and with any suffix. */
struct call_needs call_needs_of_name(const char *name);

/* Whether @name, in either case, is a row's or DESCRIPTOR_FIELD, with nothing after it. */
bool call_field_exists(const char *name);

/* Appends the text of @pointee, or UNKNOWN_POINTEE. @abi is the traced machine's. */
void call_print_pointee(const struct call *call, enum pointee pointee, struct abi abi,
			struct buf *out);
