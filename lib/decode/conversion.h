/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* printf's conversions, as the kernel's printf does them. */
#pragma once

#include "decode/eval.h"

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

/* Appends to @text what precedes the next conversion of *@format. False if there is none. */
bool conversion_next(struct abi abi, const char **format, struct buf *text, struct conversion *ret);

/* For a `*`. */
void conversion_set_width(struct conversion *conversion, int32_t width);
void conversion_set_precision(struct conversion *conversion, int32_t precision);

/* Appends @arg to eval->out. Nothing is escaped. */
void conversion_print(struct evaluation *eval, const struct conversion *conversion,
		      const struct expr *arg);

/* Cuts and pads what @out has from @start on. */
void conversion_fit(const struct conversion *conversion, struct buf *out, size_t start);

void add_number(struct buf *out, const struct conversion *conversion, uint64_t value);
void add_hex(struct buf *out, uint64_t value, unsigned int min_digits);
/* @separator may be NUL, for none. */
void add_hex_bytes(struct buf *out, const uint8_t *bytes, size_t len, char separator);

/* The %p family, in pointer.c. */

/* Whether it prints the address itself, rather than what is there. */
bool conversion_takes_address(const struct conversion *conversion);
void print_pointer(struct evaluation *eval, const struct conversion *conversion,
		   const struct expr *arg);

enum symbol_style {
	SYMBOL_BARE,
	SYMBOL_WITH_MODULE,
	SYMBOL_WITH_OFFSET,
	SYMBOL_OF_RETURN, /* as SYMBOL_WITH_OFFSET, for an address just after a call */
};

void print_symbol(struct evaluation *eval, uint64_t address, enum symbol_style style);
void print_bitmap(struct evaluation *eval, const struct expr *map, size_t bits, bool as_list);
