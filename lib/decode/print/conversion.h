/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* printf's conversions, as the kernel's printf does them. */
#pragma once

#include "base/abi.h"
#include "base/buf.h"
#include "base/digits.h"
#include "decode/record.h"

/* One event's text is cut here, plus a few bytes for each of its record's. */
#define TEXT_MAX_SIZE (16 * KIB)
#define WIDTH_MAX 4096

#define NOT_GIVEN (-1)
#define FROM_ARGUMENT (-2)

struct conversion {
	char letter;
	char extension[7]; /* what follows %p */
	uint8_t size;	   /* of the integer that it takes */
	char sign;	   /* before a positive number: '+', ' ' or NUL */
	bool is_left;
	bool pads_with_zeros;
	bool is_alternate;
	int32_t width;
	int32_t precision;
};

static inline bool conversion_is_signed(const struct conversion *conversion)
{
	return conversion->letter == 'd' || conversion->letter == 'i';
}

/* Appends to @text what precedes the next conversion of *@format. False if there is none. */
bool conversion_next(struct abi abi, const char **format, struct buf *text, struct conversion *ret);

/* For a `*`. */
void conversion_set_width(struct conversion *conversion, int32_t width);
void conversion_set_precision(struct conversion *conversion, int32_t precision);

/* Cuts and pads what @out has from @start on. */
void conversion_fit(const struct conversion *conversion, struct buf *out, size_t start);

/* %09u, for the nanoseconds of a time. */
static inline char *put_nine_digits(char *to, uint32_t value)
{
	return put_six_digits(put_three_digits(to, value / 1000000), value % 1000000);
}

void add_number(struct buf *out, const struct conversion *conversion, uint64_t value);
void add_decimal(struct buf *out, uint64_t value);
void add_hex(struct buf *out, uint64_t value, unsigned int min_digits);

static inline bool is_printable(uint8_t byte)
{
	return byte >= ' ' && byte <= '~';
}

/* With a dot for each byte that is not printable. */
void add_as_ascii(struct buf *out, struct bytes bytes);
/* @separator may be NUL, for none. */
void add_hex_bytes(struct buf *out, const uint8_t *bytes, size_t len, char separator);
