// SPDX-License-Identifier: LGPL-2.1-or-later
#include "syscall/empty_strings.h"

#include "base/parse.h"

/* Unless it asks, a program has no memory below the first, or where the second's bits are set. */
#define LEAST_POINTER 4096
#define UNUSED_BITS (UINT64_C(0xff) << 48)

/*
 * "spare" is read through a pointer that always faults. The kernel then leaves the field as it
 * prepared it, with all the room that is left. So it does for any text of argv whose slot faults.
 */
struct room {
	const struct record *record;
	struct bytes spare;
};

static void point_at_spare(const struct room *room, const struct field *field, uint32_t len)
{
	const struct record *record = room->record;

	store_u32(record->type->abi, (uint8_t *)record->data + field->offset,
		  len << 16 | (uint32_t)(room->spare.data - record->data));
}

/* The field before a text of argv, or before the mark of a length, has its pointer. */
static bool may_be_empty(const struct record *record, const struct field *field)
{
	uint64_t pointer = LEAST_POINTER;
	struct bytes text;

	if (field->kind != FIELD_STRING || !record_bytes(record, field, &text) || text.len)
		return false;
	if (skip_prefix(field->name, "text") || !strcmp(field->name, "next_mark"))
		record_integer(record, field - 1, &pointer);
	return pointer >= LEAST_POINTER && !(pointer & UNUSED_BITS);
}

/* A slot of argv that did not fault says as much as the mark that lies in it. */
static void restore_mark(const struct room *room, const char *mark_name, const char *text_name)
{
	const struct field *mark = event_type_field(room->record->type, mark_name),
			   *field = event_type_field(room->record->type, text_name);
	struct bytes text;

	if (mark && field && may_be_empty(room->record, mark) &&
	    record_bytes(room->record, field, &text) &&
	    text.data + text.len != room->spare.data + room->spare.len)
		point_at_spare(room, mark, 1);
}

void empty_strings_restore(const struct record *record)
{
	const struct field *fields = record->type->fields,
			   *spare = event_type_field(record->type, "spare");
	struct room room = { .record = record };
	size_t count = 0;

	if (!spare || spare->kind != FIELD_STRING || !record_bytes(record, spare, &room.spare) ||
	    !room.spare.len)
		return;
	memset((uint8_t *)room.spare.data, 0, room.spare.len);
	for (const struct field *field = fields + 1; field < spare; field++)
		count += may_be_empty(record, field);
	/* If there are more such strings than bytes, some have faulted, and nothing says which. */
	for (const struct field *field = fields + 1; count == room.spare.len && field < spare;
	     field++)
		if (may_be_empty(record, field))
			point_at_spare(&room, field, 1);
	restore_mark(&room, "first", "text0");
	restore_mark(&room, "last", "text15");
	point_at_spare(&room, spare, 0);
}
