/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The names of flags and constants, from the headers that we were built with. constants.list has
 * the families, and the build declares each in syscall/families.h. That is compiled beside the
 * kernel's headers, so this includes none of the C library's that would clash with them.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct buf;

/* How far a call's numbers are those of our own headers. */
enum dialect {
	DIALECT_UNKNOWN, /* nothing has a name */
	DIALECT_RELATED, /* another architecture's, or a 32-bit program's: no local family holds */
	DIALECT_OURS,
};

struct constant {
	const char *name;
	uint32_t value;
};

/* A family. An argument has one of its values, in the bits of @value_mask, and any of its flags. */
struct constants {
	const struct constant *items; /* the values, and then the flags */
	uint16_t value_count, flag_count;
	uint32_t value_mask;
	bool is_local; /* its numbers differ among architectures */
};

/* Whether the names mean in @dialect what they do here. @family may be NULL. */
static inline bool constants_hold(const struct constants *family, enum dialect dialect)
{
	return family && dialect >= (family->is_local ? DIALECT_OURS : DIALECT_RELATED);
}

/* The name of one of the family's values, or NULL. */
const char *constants_name(const struct constants *family, uint32_t value);

/* Finds a value or a flag by any of its names. */
bool constants_find(const struct constants *family, const char *name, uint32_t *ret);

/* As O_WRONLY|O_CREAT. Whatever has no name is in hex, at the end. */
void constants_print(const struct constants *family, uint64_t value, struct buf *out);

/* As SIGKILL, or SIGRT_2 for the kernel's third real-time signal. Any other is a number. */
void signal_print(int number, enum dialect dialect, struct buf *out);

/* The reverse of that. 0 if there is none. */
int signal_named(const char *name, enum dialect dialect);
