// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/print/conversion.h"

#include <ctype.h>

#include "base/digits.h"
#include "base/parse.h"
#include "decode/c_type.h"

static int32_t parse_amount(const char **at)
{
	uint64_t value;

	if (**at == '*') {
		++*at;
		return FROM_ARGUMENT;
	}
	return parse_digits(at, 10, &value) ? (int32_t)MIN(value, WIDTH_MAX) : NOT_GIVEN;
}

static uint8_t parse_size_letters(struct abi abi, const char **at)
{
	char letter = **at;
	bool is_doubled;

	if (!letter || !strchr("hlLzZtj", letter))
		return 4;
	is_doubled = (*at)[1] == letter;
	*at += 1 + is_doubled;
	if (letter == 'h')
		return is_doubled ? 1 : 2;
	return is_doubled || letter == 'L' || letter == 'j' ? 8 : abi.long_size;
}

static const char *parse_conversion(struct abi abi, const char *at, struct conversion *ret)
{
	*ret = (struct conversion){ .precision = NOT_GIVEN };
	for (; *at && strchr("-+ #0", *at); at++) {
		ret->is_left |= *at == '-';
		ret->is_alternate |= *at == '#';
		ret->pads_with_zeros |= *at == '0';
		if (*at == '+' || (*at == ' ' && !ret->sign))
			ret->sign = *at;
	}
	ret->width = parse_amount(&at);
	if (*at == '.') {
		at++;
		ret->precision = parse_amount(&at);
	}
	ret->size = parse_size_letters(abi, &at);
	ret->letter = *at;
	at += !!*at;

	if (ret->letter == 'c')
		ret->size = 1;
	if (ret->letter != 'p')
		return at;
	ret->size = abi.long_size;
	for (size_t len = 0; isalnum((uint8_t)*at); at++)
		if (len < sizeof(ret->extension) - 1)
			ret->extension[len++] = *at;
	return at;
}

bool conversion_next(struct abi abi, const char **format, struct buf *text, struct conversion *ret)
{
	for (;;) {
		const char *percent = strchrnul(*format, '%');

		buf_add(text, *format, percent - *format);
		*format = percent;
		if (!*percent)
			return false;
		*format = parse_conversion(abi, percent + 1, ret);
		if (ret->letter != '%')
			break;
		buf_add_char(text, '%');
	}
	/* The kernel stops printing at a conversion that it does not know. */
	return ret->letter && strchr("diuoxXcsp", ret->letter);
}

void conversion_set_width(struct conversion *conversion, int32_t width)
{
	conversion->is_left |= width < 0;
	conversion->width = (int32_t)MIN(llabs(width), WIDTH_MAX);
}

void conversion_set_precision(struct conversion *conversion, int32_t precision)
{
	conversion->precision = MAX(precision, 0);
}

void conversion_fit(const struct conversion *conversion, struct buf *out, size_t start)
{
	size_t len = out->len - start, padding;

	if (conversion->precision >= 0 && len > (size_t)conversion->precision)
		len = conversion->precision;
	out->len = start + len;
	if (conversion->width <= 0 || len >= (size_t)conversion->width)
		return;
	padding = conversion->width - len;
	buf_fill(out, ' ', padding);
	if (!conversion->is_left && !out->failed) {
		memmove(out->data + start + padding, out->data + start, len);
		memset(out->data + start, ' ', padding);
	}
}

static size_t write_digits(char letter, uint64_t value, char digits[DIGITS_ROOM])
{
	size_t len = 0;

	if (letter == 'o') {
		len = (66 - __builtin_clzll(value | 1)) / 3;
		for (size_t i = len; i--; value >>= 3)
			digits[i] = (char)('0' + (value & 7));
		return len;
	}
	if ((letter | 0x20) != 'x')
		return put_decimal(digits, value) - digits;
	len = put_hex(digits, value, 1) - digits;
	for (size_t i = 0; letter == 'X' && i < len; i++)
		digits[i] = (char)toupper(digits[i]);
	return len;
}

static char *put_filler(char *to, char filler, size_t count)
{
	return count ? (char *)memset(to, filler, count) + count : to;
}

void add_number(struct buf *out, const struct conversion *conversion, uint64_t value)
{
	char letter = conversion->letter, digits[DIGITS_ROOM], prefix[2] = "", *to;
	bool is_signed = conversion_is_signed(conversion);
	int prefix_len, len, zeros, spaces;

	value = c_narrow(value, conversion->size, is_signed);
	if (is_signed && (int64_t)value < 0) {
		prefix[0] = '-';
		value = -value;
	} else if (is_signed) {
		prefix[0] = conversion->sign;
	} else if (conversion->is_alternate && letter != 'u' && (value || letter != 'o')) {
		/* Unlike the C library, the kernel writes 0x before a zero too. */
		prefix[0] = '0';
		prefix[1] = (char)(letter == 'o' ? '\0' : letter);
	}
	prefix_len = !!prefix[0] + !!prefix[1];
	len = (int)write_digits(letter, value, digits);
	zeros = MAX(MIN(conversion->precision, WIDTH_MAX) - len, 0);
	spaces = MAX(conversion->width - prefix_len - zeros - len, 0);
	if (conversion->pads_with_zeros && !conversion->is_left) {
		zeros += spaces;
		spaces = 0;
	}

	to = buf_reserve(out, spaces + prefix_len + zeros + DIGITS_ROOM);
	if (!to)
		return;
	if (!conversion->is_left)
		to = put_filler(to, ' ', spaces);
	memcpy(to, prefix, sizeof(prefix));
	to = put_padded(put_filler(to + prefix_len, '0', zeros), digits, len);
	if (conversion->is_left)
		to = put_filler(to, ' ', spaces);
	out->len = to - out->data;
}

void add_decimal(struct buf *out, uint64_t value)
{
	char *end = buf_reserve(out, DIGITS_ROOM);

	if (end)
		out->len += put_decimal(end, value) - end;
}

void add_hex(struct buf *out, uint64_t value, unsigned int min_digits)
{
	char *end = buf_reserve(out, DIGITS_ROOM);

	if (end)
		out->len += put_hex(end, value, min_digits) - end;
}

void add_hex_bytes(struct buf *out, const uint8_t *bytes, size_t len, char separator)
{
	char *to = len ? buf_reserve(out, 3 * len) : NULL;

	if (!to)
		return;
	for (size_t i = 0; i < len; i++) {
		*to++ = "0123456789abcdef"[bytes[i] >> 4];
		*to++ = "0123456789abcdef"[bytes[i] & 0xf];
		*to = separator;
		to += !!separator;
	}
	out->len = to - !!separator - out->data;
}

void add_as_ascii(struct buf *out, struct bytes bytes)
{
	for (const uint8_t *byte = bytes.data; byte < bytes.data + bytes.len; byte++)
		buf_add_char(out, (char)(is_printable(*byte) ? *byte : '.'));
}
