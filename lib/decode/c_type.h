/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* C's integer and pointer types, as a kernel of some word size has them. */
#pragma once

#include <stddef.h>

#include "base/abi.h"

struct c_type {
	uint8_t size; /* 0 for void, and for a type that we do not know */
	bool is_signed;
	bool is_bool;
	bool is_pointer;
	uint8_t target_size; /* of what a pointer points to, as @size */
	bool target_is_signed;
};

#define C_INT ((struct c_type){ .size = 4, .is_signed = true })

static inline struct c_type c_unsigned(unsigned int size)
{
	return (struct c_type){ .size = size };
}

/* Values are kept in 64 bits, extended as their type says. @size is 1 to 8. */
static inline uint64_t c_narrow(uint64_t value, unsigned int size, bool is_signed)
{
	unsigned int spare = 64 - 8 * size;

	value <<= spare;
	return is_signed ? (uint64_t)((int64_t)value >> spare) : value >> spare;
}

struct c_type c_pointer_to(struct abi abi, struct c_type target);

/* From a spelling such as "const unsigned long *". Plain char is unsigned, as in the kernel. */
struct c_type c_type_parse(struct abi abi, const char *text, size_t len);

/* Whether a word is a keyword or a well-known typedef, and so starts a type. */
bool c_type_starts_with(const char *word, size_t len);

/* The integer promotions, and the usual arithmetic conversions. */
struct c_type c_promote(struct c_type type);
struct c_type c_common_type(struct c_type a, struct c_type b);
