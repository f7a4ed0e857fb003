/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An event's print format, compiled: a flat list of steps. Immutable, but for @logged_fault. */
#pragma once

#include <stdatomic.h>

#include "decode/conversion.h"
#include "decode/enums.h"

/* What a conversion may write when it is done the quick way. */
#define STEP_ROOM 128

/* The common conversions have steps of their own; any can be done by STEP_GENERAL. */
enum step_kind {
	STEP_END,
	STEP_SIGNED,
	STEP_UNSIGNED,
	STEP_HEX,    /* with conversion.width digits at least */
	STEP_STRING, /* a plain %s of a field */
	STEP_GENERAL,
	STEP_REMEMBERED, /* as STEP_GENERAL, but its text follows from one field's value */
};

/* Narrows to a type, and extends again, without a branch. */
struct narrowing {
	uint64_t mask;
	uint64_t sign;
};

static inline uint64_t narrow(uint64_t value, struct narrowing narrowing)
{
	return ((value & narrowing.mask) ^ narrowing.sign) - narrowing.sign;
}

/* Some fixed text, and then a conversion. */
struct step {
	const char *text; /* followed by ARENA_SLACK */
	uint32_t text_len;
	enum step_kind kind;

	/*
	 * If a record has @load_end bytes, the integer is the low end of the word at
	 * @load_offset.
	 */
	uint32_t load_offset;
	uint32_t load_end;
	struct narrowing as_field;
	struct narrowing as_argument;

	const struct expr *arg;
	struct conversion conversion;
	const struct expr *width;     /* for a `*`, else NULL */
	const struct expr *precision; /* the same */
	bool needs_escape;
};

struct program {
	const struct step *steps;
	size_t room;	      /* for all of its text, with every conversion done the quick way */
	uint32_t name_len;    /* how much of the first step's text is "name: " */
	const char *fallback; /* why it prints name=value instead, or NULL */
	_Atomic(const char *) logged_fault;
};

/* Always gives something that prints, unless memory runs out. @enums may be NULL. */
struct program *program_compile(struct arena *arena, const struct event_type *type,
				struct enums *enums);
