/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Turns records into the kernel's text. A printer is scratch space and caches for one thread. */
#pragma once

#include "decode/catalog.h"
#include "decode/print/field_text.h"
#include "decode/print/record_cache.h"
#include "decode/symbols/stack.h"

struct printer;

struct printer *printer_create(struct catalog *catalog);
void printer_destroy(struct printer *printer);

/* Prints with @symtab from now on, and holds it. Lookups are noted in @usage, unless NULL. */
void printer_use(struct printer *printer, struct symtab *symtab, struct symtab_usage *usage);

/*
 * A cache for text that depends only on a record and the symtab. printer_use() empties it when
 * needed.
 */
struct record_cache *printer_cache(struct printer *printer);

/* It names frames by the printer's symtab. They last until the next printer_use(). */
struct frame_table *printer_frames(struct printer *printer);

/* For the next record, if its type needs it. */
void printer_set_context(struct printer *printer, uint64_t time, bool in_nanoseconds,
			 const char *comm);

enum print_name {
	PRINT_NO_NAME,
	PRINT_USUAL_NAME, /* start with "name: ", where the kernel does */
};

/*
 * Appends what the kernel prints after the time, without the final newline, and with the control
 * bytes of event data escaped. It always prints something, and logs a fault once for each type.
 */
void printer_print(struct printer *printer, const struct record *record, enum print_name name,
		   struct buf *out);

/* How much it would append with PRINT_USUAL_NAME, or 0 if memory runs out. */
size_t printer_measure(struct printer *printer, const struct record *record);

/* These append text that is not escaped. @field is one of the record's type. */

/* As the event's text shows it, with no padding or quotes; else as add_field_value() does. */
enum cell_kind printer_print_field(struct printer *printer, const struct record *record,
				   const struct field *field, struct buf *out);

/*
 * As printer_print_field(), but where the text has both a number and a name, as in "vec=1
 * [action=TIMER]", this prints the name.
 */
enum cell_kind printer_print_field_name(struct printer *printer, const struct record *record,
					const struct field *field, struct buf *out);

/* A traced function's arguments, with no parentheses. Nothing unless func-args recorded them. */
void printer_print_arguments(struct printer *printer, const struct record *record,
			     uint64_t function, struct buf *out);

/* As %ps. */
void printer_print_symbol(struct printer *printer, uint64_t address, struct buf *out);

/* @type's compiled print format. NULL if out of memory. */
const struct program *printer_program(struct printer *printer, const struct event_type *type);
