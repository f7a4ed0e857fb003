// SPDX-License-Identifier: LGPL-2.1-or-later
#include "summary/wide.h"

#include <inttypes.h>

#include "base/digits.h"
#include "base/quantity.h"

#define BILLION 1000000000

/* Divides a @value that is not negative, 32 bits at a time, and returns the remainder. */
static uint32_t divide_by_billion(struct wide *value)
{
	uint64_t upper = (uint64_t)(value->high % BILLION) << 32 | value->low >> 32;
	uint64_t lower = upper % BILLION << 32 | (uint32_t)value->low;

	*value = (struct wide){ upper / BILLION << 32 | lower / BILLION, value->high / BILLION };
	return lower % BILLION;
}

static struct wide print_sign(struct wide value, struct buf *out)
{
	if (value.high >= 0)
		return value;
	buf_add_char(out, '-');
	return wide_negated(value);
}

void wide_print(struct wide value, struct buf *out)
{
	uint32_t billions[3];
	size_t count = 0;
	char *to;

	for (value = print_sign(value, out); value.high;)
		billions[count++] = divide_by_billion(&value);
	to = buf_reserve(out, DIGITS_ROOM);
	if (to)
		out->len = put_decimal(to, value.low) - out->data;
	while (count)
		buf_printf(out, "%09" PRIu32, billions[--count]);
}

void wide_print_duration(struct wide nanoseconds, struct buf *out)
{
	struct wide value = print_sign(nanoseconds, out);

	if (!value.high) {
		duration_print(value.low, out);
		return;
	}
	value = wide_sum(value, wide_of(BILLION / 2));
	divide_by_billion(&value);
	wide_print(value, out);
	buf_add_str(out, " s");
}
