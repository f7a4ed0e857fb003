// SPDX-License-Identifier: LGPL-2.1-or-later
/* A program that calls the library again after an error has missed nothing. */
#include "lib/failing_allocators.h"
#include "tracefs-view.h"
#include "unit.h"

static int allocations_left = -1;

static bool should_fail(void)
{
	return allocations_left >= 0 && !allocations_left--;
}

/* Reads @path while the allocation after @count more fails. Returns whether any did. */
static bool read_times(struct tfv_source *source, const char *path, int count, struct buf *out)
{
	const struct tfv_event *event;
	struct tfv_reader *reader;
	int more, errors = 0;

	assert_false(tfv_reader_open(source, path, &reader));
	do {
		allocations_left = count;
		more = tfv_reader_next(reader, &event);
		count = allocations_left;
		allocations_left = -1;
		assert_true(more >= 0 || (more == -ENOMEM && count < 0 && !errors++));
		if (more > 0)
			buf_printf(out, "%s", tfv_event_format(event, TFV_JSON));
	} while (more);
	tfv_reader_close(reader);
	return count < 0;
}

static void whichever_allocation_fails_nothing_is_skipped(void **state)
{
	static const char *const paths[] = { "history", "backward", "filter=common_pid>0/history" };
	struct tfv_source *source;

	assert_false(tfv_source_open(FIXTURES "/0.1.0/recording", &source));
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		auto_buf struct buf expected = { 0 };
		bool has_failed = true;
		int count = 0;

		read_times(source, paths[i], -1, &expected);
		for (; has_failed; count++) {
			auto_buf struct buf got = { 0 };

			has_failed = read_times(source, paths[i], count, &got);
			assert_string_equal(buf_string(&got), buf_string(&expected));
		}
		assert_true(count > 10 && expected.len > 10000);
	}
	tfv_source_close(source);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(whichever_allocation_fails_nothing_is_skipped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
