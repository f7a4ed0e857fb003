// SPDX-License-Identifier: LGPL-2.1-or-later
#include "syscall/reading_fields.h"

#include <stdio.h>

/* No machine has smaller pages. */
#define LEAST_PAGE_SIZE 4096

/* Some kernels from 6.0 to 6.4 store this in place of a string that faulted. */
#define FAULT_TEXT "(fault)"

bool reading_number(const struct record *record, const char *name, uint64_t *ret)
{
	const struct field *field = event_type_field(record->type, name);

	return field && field->kind == FIELD_INTEGER && record_integer(record, field, ret);
}

bool reading_string(const struct record *record, const char *name, struct bytes *ret)
{
	const struct field *field = event_type_field(record->type, name);
	const uint8_t *end;

	if (!field || field->kind != FIELD_STRING || !record_bytes(record, field, ret) || !ret->len)
		return false;
	end = memchr(ret->data, '\0', ret->len);
	if (!end)
		return false;
	ret->len = end - ret->data;
	return ret->len != strlen(FAULT_TEXT) || memcmp(ret->data, FAULT_TEXT, ret->len) != 0;
}

static bool has_mark(const struct record *record, const char *name)
{
	struct bytes text;

	return reading_string(record, name, &text);
}

static bool is_in_one_page(uint64_t pointer, size_t len)
{
	return pointer % LEAST_PAGE_SIZE + len <= LEAST_PAGE_SIZE;
}

/* A number is read whole or not at all. */
bool reading_covers(const struct record *record, uint64_t pointer, size_t len)
{
	return has_mark(record, "first") &&
	       (is_in_one_page(pointer, (len + 7) / 8 * 8) || has_mark(record, "last"));
}

bool reading_length(const struct record *record, uint64_t pointer, uint64_t *ret)
{
	uint64_t next;

	return reading_number(record, "next", &next) && next == pointer &&
	       has_mark(record, "next_mark") && is_in_one_page(pointer, sizeof(uint32_t)) &&
	       reading_number(record, "next_value", ret);
}

enum argv_slot reading_slot(const struct record *record, uint64_t pointer, size_t index,
			    struct bytes *ret)
{
	uint64_t string;
	char name[32];

	snprintf(name, sizeof(name), "slot%zu", index);
	if (!reading_covers(record, pointer, 8 * (index + 1)) ||
	    !reading_number(record, name, &string))
		return ARGV_UNREADABLE;
	if (!string)
		return ARGV_END;
	snprintf(name, sizeof(name), "text%zu", index);
	return reading_string(record, name, ret) ? ARGV_STRING : ARGV_FAULTED;
}
