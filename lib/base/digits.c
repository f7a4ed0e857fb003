// SPDX-License-Identifier: LGPL-2.1-or-later
#include "base/digits.h"

#define TENS(t) t, '0', t, '1', t, '2', t, '3', t, '4', t, '5', t, '6', t, '7', t, '8', t, '9'

const char decimal_pairs[200] = { TENS('0'), TENS('1'), TENS('2'), TENS('3'), TENS('4'),
				  TENS('5'), TENS('6'), TENS('7'), TENS('8'), TENS('9') };

/* NOLINTNEXTLINE(misc-no-recursion): at most three deep */
char *put_large_decimal(char *to, uint64_t value)
{
	uint32_t low = value % 100000000;

	if (value == low)
		to = put_decimal(to, low / 10000);
	else
		to = put_four_digits(put_decimal(to, value / 100000000), low / 10000);
	return put_four_digits(to, low % 10000);
}
