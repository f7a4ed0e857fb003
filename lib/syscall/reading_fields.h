/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The fields of one reading: see syscall/readings.h. Each call is false for a field that it lacks.
 */
#pragma once

#include "decode/record.h"

bool reading_number(const struct record *record, const char *name, uint64_t *ret);

/* Gives it without its NUL, which follows. False if it faulted. */
bool reading_string(const struct record *record, const char *name, struct bytes *ret);

/* Whether the numbers that hold the first @len bytes from @pointer were read without a fault. */
bool reading_covers(const struct record *record, uint64_t pointer, size_t len);

/* Of an address: the length that the next argument, which is @pointer, points to. */
bool reading_length(const struct record *record, uint64_t pointer, uint64_t *ret);

enum argv_slot {
	ARGV_UNREADABLE,
	ARGV_FAULTED, /* the slot could be read, but not its string */
	ARGV_STRING,
	ARGV_END,
};

/* Of a part of argv, which is at @pointer. */
enum argv_slot reading_slot(const struct record *record, uint64_t pointer, size_t index,
			    struct bytes *ret);
