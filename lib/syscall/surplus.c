// SPDX-License-Identifier: LGPL-2.1-or-later
#include "syscall/surplus.h"

#include <stdio.h>

#include "base/parse.h"
#include "syscall/empty_strings.h"
#include "syscall/reading_fields.h"
#include "syscall/readings.h"

/* Zeroes from @start to @end, as far as they are within the record. */
static void erase(const struct record *record, size_t start, size_t end)
{
	end = MIN(end, record->size);
	if (start < end)
		memset((uint8_t *)record->data + start, 0, end - start);
}

static size_t offset_of(const struct record *record, const char *name)
{
	const struct field *field = event_type_field(record->type, name);

	return field ? field->offset : record->size;
}

/* An empty string is as good a mark, and one that faulted is left with no byte. */
static void erase_marks(const struct record *record)
{
	static const char *const names[] = { "first", "last", "next_mark" };
	struct bytes text;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		size_t offset = offset_of(record, names[i]);

		if (reading_string(record, names[i], &text))
			memset((uint8_t *)text.data, 0, text.len);
		else
			erase(record, offset, offset + sizeof(uint32_t));
	}
}

/* The next argument is either the length, or points to that of an address yet to be written. */
static void erase_after_address(const struct record *record)
{
	size_t words = offset_of(record, "word0"), room = ADDRESS_WORDS * 8;
	uint64_t next = 0, is_late = 0, len = 0;

	reading_number(record, "next", &next);
	reading_number(record, "is_late", &is_late);
	if (!reading_length(record, next, &len))
		len = (uint32_t)next <= room ? (uint32_t)next : 0;
	else if (!is_late)
		len = 0;
	erase(record, words + MIN(len, room), words + room);
}

static void erase_after_argv(const struct record *record, struct argv_cursor *cursor)
{
	size_t fields_end = offset_of(record, "spare") + sizeof(uint32_t), kept_end = fields_end;
	uint64_t part = 0, list = 0;
	struct bytes text;
	char name[32];
	size_t count;

	reading_number(record, "pointer", &part);
	reading_number(record, "list", &list);
	if (part != list && part != cursor->next_part) {
		erase(record, offset_of(record, "first"), record->size);
		cursor->next_part = 0;
		return;
	}
	/* The strings are stored in the order of their fields, but for some that are empty. */
	for (count = 0; count < ARGV_PART_SLOTS; count++) {
		enum argv_slot slot = reading_slot(record, part, count, &text);

		if (slot == ARGV_END || slot == ARGV_UNREADABLE)
			break;
		if (slot == ARGV_STRING && text.len)
			kept_end = text.data + text.len - record->data;
	}
	cursor->next_part = count == ARGV_PART_SLOTS ? part + 8 * count : 0;
	snprintf(name, sizeof(name), "slot%zu", count);
	erase(record, offset_of(record, name), fields_end);
	erase(record, kept_end, record->size);
}

void surplus_erase(struct block *block, struct argv_cursor *cursor)
{
	for (uint32_t i = 0; i < block->entry_count; i++) {
		struct record record;

		if (entry_is_gap(&block->entries[i])) {
			cursor->next_part = 0;
			continue;
		}
		record = block_record(block, &block->entries[i]);
		/* The events that only carry arguments have read nothing. */
		if (!is_reading(record.type) || !event_type_field(record.type, "pointer"))
			continue;
		empty_strings_restore(&record);
		if (skip_prefix(record.type->name, "path_"))
			continue;
		erase_marks(&record);
		if (!strcmp(record.type->name, "argv"))
			erase_after_argv(&record, cursor);
		else if (skip_prefix(record.type->name, "address_"))
			erase_after_address(&record);
	}
}
