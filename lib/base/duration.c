// SPDX-License-Identifier: LGPL-2.1-or-later
#include "base/duration.h"

#include <inttypes.h>
#include <strings.h>

#include "base/parse.h"

#define MAX_DECIMALS 9

static uint64_t unit_size(const char *name)
{
	static const struct {
		const char *name;
		uint64_t size;
	} units[] = { { "ns", 1 },    { "us", USEC }, { "\u00b5s", USEC }, { "\u03bcs", USEC },
		      { "ms", MSEC }, { "s", SEC },   { "m", 60 * SEC } };

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (!strcasecmp(name, units[i].name))
			return units[i].size;
	return 0;
}

bool duration_parse(const char *text, uint64_t *ret)
{
	uint64_t whole, billionths = 0, size;

	if (!parse_digits(&text, 10, &whole))
		return false;
	if (*text == '.') {
		const char *fraction = ++text;

		if (!parse_digits(&text, 10, &billionths) || text - fraction > MAX_DECIMALS)
			return false;
		for (ptrdiff_t i = text - fraction; i < MAX_DECIMALS; i++)
			billionths *= 10;
	}
	size = unit_size(text + (*text == ' '));
	if (!size || whole >= UINT64_MAX / size)
		return false;
	*ret = whole * size + (size < SEC ? billionths * size / SEC : billionths * (size / SEC));
	return true;
}

void duration_print(uint64_t nanoseconds, struct buf *out)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	uint64_t size = 1, step = 1, rounded;
	size_t unit = 0;

	/* The last digit that is shown counts in steps, and seconds are the largest step. */
	while (step < SEC && nanoseconds >= 1000 * step - step / 2)
		step *= 10;
	rounded = nanoseconds / step + (step > 1 && nanoseconds % step >= step / 2);
	for (; size < step; size *= 1000)
		unit++;
	buf_printf(out, "%" PRIu64, rounded / (size / step));
	rounded %= size / step;
	if (rounded)
		buf_add_char(out, '.');
	for (uint64_t place = size / step / 10; rounded; rounded %= place, place /= 10)
		buf_add_char(out, (char)('0' + rounded / place));
	buf_printf(out, " %s", units[unit]);
}
