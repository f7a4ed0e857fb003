/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An event's print format, compiled: a flat list of steps. Immutable, but for @logged_fault. */
#pragma once

#include <stdatomic.h>

#include "decode/conversion.h"
#include "decode/enums.h"

/* The common conversions have steps of their own; any can be done by STEP_GENERAL. */
enum step_kind {
	STEP_END,
	STEP_SIGNED,
	STEP_UNSIGNED,
	STEP_HEX, /* with conversion.width digits at least */
	STEP_GENERAL,
	STEP_REMEMBERED, /* as STEP_GENERAL, but its text follows from one field's value */
};

/* Some fixed text, and then a conversion. */
struct step {
	const char *text; /* followed by ARENA_SLACK */
	uint32_t text_len;
	enum step_kind kind;
	const struct expr *arg;
	struct conversion conversion;
	const struct expr *width;     /* for a `*`, else NULL */
	const struct expr *precision; /* the same */
	bool needs_escape;
};

struct program {
	const struct step *steps;
	uint32_t name_len;    /* how much of the first step's text is "name: " */
	const char *fallback; /* why it prints name=value instead, or NULL */
	_Atomic(const char *) logged_fault;
};

/* Always gives something that prints, unless memory runs out. @enums may be NULL. */
struct program *program_compile(struct arena *arena, const struct event_type *type,
				struct enums *enums);
