/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which conversions of a compiled print format show each field. */
#pragma once

#include "decode/print/argument.h"

struct step;

static inline bool field_is_number(const struct field *field)
{
	return field->kind == FIELD_INTEGER || field->kind == FIELD_POINTER;
}

/* 0 if the record has no number of that name. */
static inline uint64_t record_number(const struct record *record, const char *name)
{
	const struct field *field = event_type_field(record->type, name);
	uint64_t value = 0;

	if (field && field_is_number(field))
		record_integer(record, field, &value);
	return value;
}

/* Adjacent conversions of one field, with the punctuation between them: "%d,%d". */
struct phrase {
	const struct step *steps;
	uint32_t count;	    /* 0 if there is no such phrase */
	char prefix[3];	    /* a literal "0x" or "0" before it */
	bool follows_value; /* its text depends on an integer field's own bytes alone */
};

struct field_display {
	struct phrase shown; /* none if the text lacks the field, or has its plain value */
	struct phrase named; /* one that gives a symbol, or names from a table */
	bool is_symbol;	     /* that of @named */
};

/* One for each field of @type, whose program is @steps. NULL if out of memory. */
const struct field_display *field_displays_find(struct arena *arena, const struct event_type *type,
						const struct step *steps);
