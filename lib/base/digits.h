/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Text for the hot path. Each put_*() writes at @to, returns the end of what it meant to write, and
 * may scribble past that, within DIGITS_ROOM bytes.
 */
#pragma once

#include "base/abi.h"
#include "base/util.h"

#define DIGITS_ROOM 32

extern const char decimal_pairs[200];

#define put_literal(to, text) ((char *)mempcpy(to, text, sizeof(text) - 1))

/* Copies in whole words: @from must be readable for 16 bytes past @len. */
static inline char *put_padded(char *to, const char *from, size_t len)
{
	size_t done = 0;

	do {
		memcpy(to + done, from + done, 16);
		done += 16;
		/* Or the compiler makes it a string instruction, which is slow to start. */
		__asm__("" : "+r"(done));
	} while (done < len);
	return to + len;
}

static inline char *put_two_digits(char *to, uint32_t value)
{
	return mempcpy(to, &decimal_pairs[2 * (size_t)value], 2);
}

static inline char *put_four_digits(char *to, uint32_t value)
{
	return put_two_digits(put_two_digits(to, value / 100), value % 100);
}

static inline char *put_six_digits(char *to, uint32_t value)
{
	return put_four_digits(put_two_digits(to, value / 10000), value % 10000);
}

char *put_large_decimal(char *to, uint64_t value);

/* NOLINTNEXTLINE(misc-no-recursion): at most three deep */
static inline char *put_decimal(char *to, uint64_t value)
{
	uint32_t small = value;

	if (value >= 10000)
		return put_large_decimal(to, value);
	if (small >= 1000)
		return put_four_digits(to, small);
	if (small >= 100) {
		*to = (char)('0' + small / 100);
		return put_two_digits(to + 1, small % 100);
	}
	if (small >= 10)
		return put_two_digits(to, small);
	*to = (char)('0' + small);
	return to + 1;
}

static inline unsigned int decimal_len(uint64_t value)
{
	unsigned int len = 1;

	for (; value >= 100000; value /= 100000)
		len += 5;
	return len + (value >= 10) + (value >= 100) + (value >= 1000) + (value >= 10000);
}

static inline char *put_signed(char *to, int64_t value)
{
	*to = '-';
	return put_decimal(to + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value);
}

static inline void put_eight_hex(char *to, uint32_t value)
{
	const uint64_t ones = UINT64_C(0x0101010101010101);
	uint64_t nibbles = value, letters;

	/* Spread the nibbles out, one to a byte, and turn them all into digits at once. */
	nibbles = (nibbles | nibbles << 16) & UINT64_C(0x0000ffff0000ffff);
	nibbles = (nibbles | nibbles << 8) & UINT64_C(0x00ff00ff00ff00ff);
	nibbles = (nibbles | nibbles << 4) & 0xf * ones;
	letters = (nibbles + 6 * ones) >> 4 & ones;
	store_u64((struct abi){ .big_endian = true }, to,
		  nibbles + '0' * ones + letters * ('a' - '0' - 10));
}

static inline unsigned int hex_len(uint64_t value, unsigned int min_digits)
{
	return MAX((67U - __builtin_clzll(value | 1)) / 4, min_digits);
}

/* @min_digits is at most 16. */
static inline char *put_hex(char *to, uint64_t value, unsigned int min_digits)
{
	unsigned int digits = hex_len(value, min_digits);

	value <<= 64 - 4 * digits;
	put_eight_hex(to, value >> 32);
	if (digits > 8)
		put_eight_hex(to + 8, value);
	return to + digits;
}
