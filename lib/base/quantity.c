// SPDX-License-Identifier: LGPL-2.1-or-later
#include "base/quantity.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/parse.h"

#define MAX_DECIMALS 9
#define BILLION UINT64_C(1000000000)

struct unit {
	uint64_t size;
	const char *names; /* each with a space after it */
};

static const struct unit time_units[] = {
	{ 1, "ns nsec nsecs nanosecond nanoseconds " },
	{ USEC, "us \u00b5s \u03bcs usec usecs microsecond microseconds " },
	{ MSEC, "ms msec msecs millisecond milliseconds " },
	{ SEC, "s sec secs second seconds " },
	{ 60 * SEC, "m min mins minute minutes " },
	{ 3600 * SEC, "h hr hrs hour hours " },
	{ 86400 * SEC, "d day days " },
	{ 0 },
};

static const struct unit size_units[] = {
	{ 1, "b byte bytes " },
	{ UINT64_C(1) << 10, "k kb ki kib " },
	{ UINT64_C(1) << 20, "m mb mi mib " },
	{ UINT64_C(1) << 30, "g gb gi gib " },
	{ UINT64_C(1) << 40, "t tb ti tib " },
	{ 0 },
};

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, " \t\r\n");
}

/* Returns its size, or 0 if *@text does not start with one of @units. */
static uint64_t take_unit(const char **text, const struct unit *units)
{
	const char *word = skip_spaces(*text);
	size_t len = strcspn(word, "0123456789. \t\r\n");

	*text = skip_spaces(word + len);
	for (; units->size; units++)
		for (const char *name = units->names; *name; name = strchr(name, ' ') + 1)
			if (!strncasecmp(name, word, len) && name[len] == ' ')
				return units->size;
	return 0;
}

/* Reads a number and its unit. What is finer than the smallest unit is dropped. */
static bool take_term(const char **text, const struct unit *units, uint64_t *unit, uint64_t *ret)
{
	uint64_t whole = 0, billionths = 0;

	if (**text == '.' ? !isdigit((uint8_t)(*text)[1]) : !parse_digits(text, 10, &whole))
		return false;
	if (**text == '.') {
		const char *fraction = ++*text;

		for (int i = 0; i < MAX_DECIMALS; i++)
			billionths = 10 * billionths +
				     (isdigit((uint8_t)*fraction) ? *fraction++ - '0' : 0);
		*text += strspn(*text, "0123456789");
	}
	*unit = take_unit(text, units);
	if (!*unit || whole >= UINT64_MAX / *unit)
		return false;
	*ret = whole * *unit + billionths * (*unit / BILLION) +
	       billionths * (*unit % BILLION) / BILLION;
	return true;
}

bool duration_parse(const char *text, uint64_t *ret)
{
	uint64_t larger = UINT64_MAX, unit, term;

	*ret = 0;
	text = skip_spaces(text);
	do {
		if (!take_term(&text, time_units, &unit, &term) || unit >= larger ||
		    __builtin_add_overflow(*ret, term, ret))
			return false;
		larger = unit;
	} while (*text);
	return true;
}

bool size_parse(const char *text, uint64_t *ret)
{
	uint64_t unit;

	text = skip_spaces(text);
	return count_parse(text, ret) || (take_term(&text, size_units, &unit, ret) && !*text);
}

bool count_parse(const char *text, uint64_t *ret)
{
	const char *start = text = skip_spaces(text);
	bool may_have_groups;

	if (!parse_digits(&text, 10, ret))
		return false;
	/* Only whole groups of thousands follow, so that 1,5 is not taken for 15. */
	may_have_groups = text - start <= 3 && *start != '0';
	while (may_have_groups && (*text == ',' || *text == '_')) {
		uint64_t group;

		start = ++text;
		if (!parse_digits(&text, 10, &group) || text - start != 3 ||
		    *ret >= UINT64_MAX / 1000)
			return false;
		*ret = 1000 * *ret + group;
	}
	return !*skip_spaces(text);
}

void duration_print(uint64_t nanoseconds, struct buf *out)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	uint64_t size = 1, step = 1, rounded;
	size_t unit = 0;

	/* @step is the value of the last digit that is shown, and is at most a second. */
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
