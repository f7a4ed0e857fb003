// SPDX-License-Identifier: LGPL-2.1-or-later
/* Times, sizes and counts, as people write them. */
#include "base/quantity.h"
#include "unit.h"

#define REFUSED UINT64_MAX

struct form {
	const char *text;
	uint64_t value;
};

static void check(bool (*parse)(const char *, uint64_t *), const struct form *forms)
{
	for (; forms->text; forms++) {
		uint64_t value;

		if ((parse(forms->text, &value) ? value : REFUSED) != forms->value)
			fail_msg("'%s' is misread", forms->text);
	}
}

static void times_have_any_usual_unit(void **state)
{
	check(duration_parse, (const struct form[]){ { "100ns", 100 },
						     { "250 us", 250 * USEC },
						     { "1\u00b5s", USEC },
						     { "2msec", 2 * MSEC },
						     { ".5s", SEC / 2 },
						     { "5.s", 5 * SEC },
						     { "2sec", 2 * SEC },
						     { " 2 Seconds\r\n", 2 * SEC },
						     { "1M", 60 * SEC },
						     { "5min", 300 * SEC },
						     { "1h", 3600 * SEC },
						     { "1.5d", 129600 * SEC },
						     { "1h30m", 5400 * SEC },
						     { "1m 0.25s", 60250 * MSEC },
						     { "0.30000000000000004s", 300 * MSEC },
						     { "", REFUSED },
						     { "10", REFUSED },
						     { "s", REFUSED },
						     { ".s", REFUSED },
						     { "-1s", REFUSED },
						     { "1,5s", REFUSED },
						     { "1.2.3s", REFUSED },
						     { "1h30", REFUSED },
						     { "1s1s", REFUSED },
						     { "1mo", REFUSED },
						     { "213504d", REFUSED },
						     { "213503d24h", REFUSED },
						     { 0 } });
}

static void sizes_are_in_powers_of_1024(void **state)
{
	check(size_parse, (const struct form[]){ { "4096", 4096 },
						 { "4,096", 4096 },
						 { "4096B", 4096 },
						 { "4k", 4096 },
						 { "64MB", 64 * MIB },
						 { "64MiB", 64 * MIB },
						 { "64 mb", 64 * MIB },
						 { "64Mi", 64 * MIB },
						 { "1.5G", 1536 * MIB },
						 { ".5T", UINT64_C(1) << 39 },
						 { "", REFUSED },
						 { "M", REFUSED },
						 { "1.5", REFUSED },
						 { "1,5G", REFUSED },
						 { "1G1M", REFUSED },
						 { "64Mbit", REFUSED },
						 { "16777216T", REFUSED },
						 { 0 } });
}

static void counts_may_group_their_thousands(void **state)
{
	check(count_parse, (const struct form[]){ { "0", 0 },
						  { "010", 10 },
						  { "10,000", 10000 },
						  { "1_000_000", 1000000 },
						  { " 7\n", 7 },
						  { "", REFUSED },
						  { "1,5", REFUSED },
						  { "0,500", REFUSED },
						  { "1000,000", REFUSED },
						  { "1.000", REFUSED },
						  { "1,", REFUSED },
						  { "18,446,744,073,709,551,616", REFUSED },
						  { 0 } });
}

static void a_printed_time_reads_back_to_three_digits(void **state)
{
	uint64_t random = 1;

	for (int i = 0; i < 10000; i++) {
		auto_buf struct buf text = { 0 };
		uint64_t time, read;

		random = random * UINT64_C(6364136223846793005) + 1;
		time = random >> (4 + i % 60);
		duration_print(time, &text);
		assert_true(duration_parse(buf_string(&text), &read));
		assert_true(MAX(time, read) - MIN(time, read) <= time / 200);
	}
}

int main(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test(times_have_any_usual_unit),
		cmocka_unit_test(sizes_are_in_powers_of_1024),
		cmocka_unit_test(counts_may_group_their_thousands),
		cmocka_unit_test(a_printed_time_reads_back_to_three_digits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
