// SPDX-License-Identifier: LGPL-2.1-or-later
/* The kernel's statistics, as they reach the ledger. */
#include "source/live/ledger.h"
#include "unit.h"

static struct ring_stats stats_of(const char *overrun, const char *nested, const char *dropped)
{
	auto_buf struct buf text = { 0 };

	buf_printf(&text,
		   "entries: 5\noverrun: %s\ncommit overrun: %s\nbytes: 200\n"
		   "oldest event ts:    12.000002\nnow ts:    13.500000\n"
		   "dropped events: %s\nread events: 0\n",
		   overrun, nested, dropped);
	return ring_parse_stats(buf_string(&text));
}

static void nested_writes_that_found_no_room_are_drops(void **state)
{
	struct ledger ledger = { .long_size = 8 };
	struct gap gaps[LEDGER_MAX_GAPS];

	ledger_observe(&ledger, stats_of("0", "3", "4"), false, 0);
	assert_int_equal(ledger_unlogged(&ledger, gaps), 1);
	assert_int_equal(gaps->cause, LOSS_DROPPED);
	assert_int_equal(gaps->lost, 7);
}

static void a_lapse_is_told_once_and_takes_no_number(void **state)
{
	struct ledger ledger = { .long_size = 8 };
	struct gap gaps[LEDGER_MAX_GAPS];
	struct account account;

	ledger_observe(&ledger, stats_of("0", "0", "0"), false, 0);
	account = ledger.logged;
	ledger.lapses = 2;
	assert_int_equal(ledger_unlogged(&ledger, gaps), 1);
	assert_int_equal(ledger_advance(&ledger, &account, account_place(&account), gaps), 1);
	assert_int_equal(gaps->cause, LOSS_MISSED);
	assert_int_equal(gaps->lost, LOST_UNKNOWN);
	assert_int_equal(ledger_seq(&ledger, &account), ledger_seq(&ledger, &ledger.logged));
	assert_int_equal(ledger_advance(&ledger, &account, account_place(&account), gaps), 0);
}

static void a_count_that_a_32_bit_kernel_prints_as_negative_is_no_reset(void **state)
{
	static const char *const counts[] = { "2147483000", "-2147483000", "-5", "20" };
	struct ledger ledger = { .long_size = 4 };
	struct gap gaps[LEDGER_MAX_GAPS];

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		assert_false(ledger_observe(&ledger, stats_of(counts[i], "0", "0"), false, 0));
	assert_int_equal(ledger_unlogged(&ledger, gaps), 1);
	assert_int_equal(gaps->lost, (UINT64_C(1) << 32) + 20);
	assert_true(ledger_observe(&ledger, stats_of("19", "0", "0"), false, 0));
}

static void a_rounded_time_is_given_as_a_range(void **state)
{
	struct ring_stats stats = stats_of("0", "0", "0");

	assert_int_equal(stats.oldest_time, 12000001500);
	assert_int_equal(stats.oldest_limit, 12000002499);
	assert_int_equal(stats.now, 13500000499);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nested_writes_that_found_no_room_are_drops),
		cmocka_unit_test(a_lapse_is_told_once_and_takes_no_number),
		cmocka_unit_test(a_count_that_a_32_bit_kernel_prints_as_negative_is_no_reset),
		cmocka_unit_test(a_rounded_time_is_given_as_a_range),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
