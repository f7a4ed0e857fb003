/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One field of a record, as text. Nothing is escaped. printer_print_field() is the way in. */
#pragma once

#include "decode/format/field_display.h"

enum cell_kind {
	CELL_NONE,   /* the event has no such field, and nothing was appended */
	CELL_NUMBER, /* a decimal number, valid as such in JSON */
	CELL_TEXT,   /* any bytes: nothing is escaped yet */
};

static inline char *put_integer(char *to, const struct field *field, uint64_t value)
{
	return field->is_signed ? put_signed(to, (int64_t)value) : put_decimal(to, value);
}

/* As JSON has it: a decimal, a pointer in hex, a string, or [1,2,3]. */
enum cell_kind add_field_value(struct buf *out, const struct record *record,
			       const struct field *field);

/* [1,2,3], for what record_bytes() gave for an array. */
void add_array(struct buf *out, struct abi abi, const struct field *field, struct bytes array);

/* Appends to eval->out. CELL_NONE if the text would have a question mark. */
enum cell_kind print_phrase(struct evaluation *eval, const struct phrase *phrase,
			    const struct field *field);
