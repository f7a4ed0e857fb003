/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Printing numbers on the hot path. Each put_*() writes at @to and returns the end of its text. It
 * may overwrite bytes past that end, within DIGITS_ROOM of @to. They seldom branch on a number's
 * length, which the processor cannot predict.
 */
#pragma once

#include "base/util.h"
#include "base/vector.h"

#define DIGITS_ROOM 32
#define EIGHT_DIGITS 100000000
#define EACH_BYTE UINT64_C(0x0101010101010101)

/* The library's own data needs no detour through the global offset table. */
#pragma GCC visibility push(hidden)

/* Each number as three digits, and then how many of them are leading zeros. The last is slack. */
extern const char decimal_triples[1000 + 1][4];
extern const uint64_t powers_of_ten[20];

#pragma GCC visibility pop

#define put_literal(to, text) ((char *)mempcpy(to, text, sizeof(text) - 1))

/* Copies in whole vectors: @from must be readable for 32 bytes past @len. */
static inline char *put_padded(char *to, const char *from, size_t len)
{
	size_t done = 0;

	do {
		memcpy(to + done, from + done, 32);
		done += 32;
		/*
		 * Without this, the compiler makes the loop a string instruction, which is slow to
		 * start.
		 */
		__asm__("" : "+r"(done));
	} while (done < len);
	return to + len;
}

static inline char *put_three_digits(char *to, uint32_t value)
{
	memcpy(to, decimal_triples[value], 4);
	return to + 3;
}

static inline char *put_six_digits(char *to, uint32_t value)
{
	return put_three_digits(put_three_digits(to, value / 1000), value % 1000);
}

/* One digit to a byte, the first in the lowest. Each round halves every group of digits at once. */
static inline uint64_t split_digits(uint32_t value)
{
	uint64_t groups = value / 10000 | (uint64_t)(value % 10000) << 32;
	uint64_t high = groups * 10486 >> 20 & UINT64_C(0x0000007f0000007f); /* over 100 */

	groups = high | (groups - 100 * high) << 16;
	high = groups * 103 >> 10 & UINT64_C(0x000f000f000f000f); /* over 10 */
	return high | (groups - 10 * high) << 8;
}

static inline void put_split_digits(char *to, uint64_t digits)
{
	store_u64((struct abi){ .big_endian = false }, to, digits + '0' * EACH_BYTE);
}

static inline char *put_eight_digits(char *to, uint32_t value)
{
	put_split_digits(to, split_digits(value));
	return to + 8;
}

/* @value is below EIGHT_DIGITS. */
static inline char *put_short_decimal(char *to, uint32_t value)
{
	unsigned int zeros;
	uint64_t digits;

	if (value < 1000) {
		zeros = (uint8_t)decimal_triples[value][3];
		memcpy(to, (const char *)decimal_triples + 4 * value + zeros, 4);
		return to + 3 - zeros;
	}
	digits = split_digits(value);
	zeros = __builtin_ctzll(digits) / 8;
	put_split_digits(to, digits >> 8 * zeros);
	return to + 8 - zeros;
}

char *put_long_decimal(char *to, uint64_t value);

static inline char *put_decimal(char *to, uint64_t value)
{
	return likely(value < EIGHT_DIGITS) ? put_short_decimal(to, value) :
					      put_long_decimal(to, value);
}

static inline unsigned int decimal_len(uint64_t value)
{
	/* A bit is worth 1233/4096 of a digit, so this is right or one short. */
	unsigned int len = (64U - __builtin_clzll(value | 1)) * 1233 >> 12;

	return len + ((value | 1) >= powers_of_ten[len]);
}

static inline uint64_t magnitude(int64_t value)
{
	return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

static inline char *put_signed(char *to, int64_t value)
{
	*to = '-';
	return put_decimal(to + (value < 0), magnitude(value));
}

static inline unsigned int signed_len(int64_t value)
{
	return (value < 0) + decimal_len(magnitude(value));
}

#ifdef __SSE2__
static inline void put_sixteen_hex(char *to, uint64_t value)
{
	__m128i bytes = _mm_set_epi64x(0, (int64_t)__builtin_bswap64(value));
	byte_vector digits = (byte_vector)_mm_unpacklo_epi8(_mm_srli_epi64(bytes, 4), bytes) & 0xf;

	digits += '0' + ((digits > 9) & ('a' - '0' - 10));
	memcpy(to, &digits, sizeof(digits));
}
#else
static inline void put_eight_hex(char *to, uint32_t value)
{
	uint64_t nibbles = value, letters;

	/* Spread the nibbles out, one to a byte, and turn them all into digits at once. */
	nibbles = (nibbles | nibbles << 16) & UINT64_C(0x0000ffff0000ffff);
	nibbles = (nibbles | nibbles << 8) & UINT64_C(0x00ff00ff00ff00ff);
	nibbles = (nibbles | nibbles << 4) & 0xf * EACH_BYTE;
	letters = (nibbles + 6 * EACH_BYTE) >> 4 & EACH_BYTE;
	store_u64((struct abi){ .big_endian = true }, to,
		  nibbles + '0' * EACH_BYTE + letters * ('a' - '0' - 10));
}

static inline void put_sixteen_hex(char *to, uint64_t value)
{
	put_eight_hex(to, value >> 32);
	put_eight_hex(to + 8, value);
}
#endif

static inline unsigned int hex_len(uint64_t value, unsigned int min_digits)
{
	return MAX((63U ^ __builtin_clzll(value | 1)) / 4 + 1, min_digits);
}

/* @min_digits is at most 16. */
static inline char *put_hex(char *to, uint64_t value, unsigned int min_digits)
{
	unsigned int digits = hex_len(value, min_digits);

	put_sixteen_hex(to, value << (64 - 4 * digits));
	return to + digits;
}
