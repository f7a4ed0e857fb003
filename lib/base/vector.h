/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Sixteen bytes at a time. The compiler makes plain code of it where there are no vectors. */
#pragma once

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/abi.h"

#define VECTOR_SIZE 16

/* The bytes are signed, so those that are not ASCII compare below a space. */
typedef int8_t byte_vector __attribute__((vector_size(VECTOR_SIZE)));

/* A macro, since not every ABI can pass a vector to a function. */
#define load_vector(from)                           \
	({                                          \
		byte_vector bytes_;                 \
                                                    \
		memcpy(&bytes_, from, VECTOR_SIZE); \
		bytes_;                             \
	})

/* Where the result of a comparison is first true, or VECTOR_SIZE if nowhere. */
static inline unsigned int first_match(const byte_vector *matches)
{
#ifdef __SSE2__
	return __builtin_ctz(_mm_movemask_epi8((__m128i)*matches) | 1 << VECTOR_SIZE);
#else
	const struct abi first_is_low = { .big_endian = false };
	uint64_t low = load_u64(first_is_low, matches);
	uint64_t high = load_u64(first_is_low, (const char *)matches + 8);

	return low ? __builtin_ctzll(low) / 8 : high ? 8 + __builtin_ctzll(high) / 8 : VECTOR_SIZE;
#endif
}
