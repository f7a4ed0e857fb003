/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a record is to a call graph, whichever kernel's formats it has. */
#pragma once

#include "decode/record.h"

/* No kernel's shadow stack is this deep. A record that says more is taken to be at this depth. */
#define CALL_MAX_DEPTH 255

#define CALL_FORMAT_SLOTS 64

enum call_kind {
	CALL_ENTRY,
	CALL_EXIT,
	CALL_MESSAGE, /* a marker or trace_printk(), whose text starts with who wrote it */
	CALL_LINE,    /* the kernel never makes a comment of it */
	CALL_OTHER,
};

/* All but @kind are for entries and exits. */
struct call {
	enum call_kind kind;
	uint64_t function;
	int depth;
	uint64_t caller;    /* an entry's, under funcgraph-retaddr; else 0 */
	bool has_arguments; /* an entry has them under funcgraph-args */
	uint64_t duration;
	bool has_duration; /* an exit has one, unless its clock stepped back */
};

struct call_format {
	const struct event_type *type;
	enum call_kind kind;
	const struct field *function, *depth, *caller, *start, *end, *arguments;
};

/* The types that were met lately. All zeroes is none. */
struct call_formats {
	struct call_format slots[CALL_FORMAT_SLOTS];
};

/* An entry or exit that lacks a field, or is cut short, is CALL_OTHER. */
struct call call_of(struct call_formats *formats, const struct record *record);
