// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * test-rows [PATH]: the library's tables and stacks are those of the files. With a PATH, it prints
 * that summary of the running kernel instead.
 */
#include <inttypes.h>
#include <poll.h>

#include "base/file.h"
#include "tracefs-view.h"
#include "unit.h"

static int set_up(void **state)
{
	return tfv_source_open(FIXTURES "/tour/events.dat", (struct tfv_source **)state);
}

static int tear_down(void **state)
{
	tfv_source_close(*state);
	return 0;
}

/* These write what summary.jsonl does, for texts that need no escaping. */

static void add_stack(const struct tfv_stack *stack, struct buf *out)
{
	const struct tfv_frame *frame;

	buf_add_char(out, '[');
	for (size_t i = 0; (frame = tfv_stack_frame(stack, i)); i++)
		buf_printf(out, "%s\"%s\"", i ? "," : "", tfv_frame_name(frame));
	buf_add_char(out, ']');
}

static void add_key(const struct tfv_row *row, size_t index, struct buf *out)
{
	const struct tfv_stack *stack;
	enum tfv_key_kind kind;
	const char *text;
	uint64_t number;
	size_t len;

	require(!tfv_row_key_kind(row, index, &kind));
	if (kind == TFV_KEY_STACK) {
		require(!tfv_row_stack(row, index, &stack));
		add_stack(stack, out);
	} else if (kind == TFV_KEY_STRING) {
		require(!tfv_row_string(row, index, &text, &len));
		buf_printf(out, "\"%.*s\"", (int)len, text);
	} else {
		require(!tfv_row_integer(row, index, &number));
		buf_printf(out, kind == TFV_KEY_NEGATIVE ? "%" PRId64 : "%" PRIu64, number);
	}
}

static void add_figures(const struct tfv_row *row, struct buf *out)
{
	static const struct {
		const char *name;
		unsigned int percent;
	} figures[] = { { "min", 0 }, { "p50", 50 }, { "p90", 90 }, { "p99", 99 }, { "max", 100 } };
	int64_t figure;

	require(!tfv_row_sum(row, &figure));
	buf_printf(out, ",\"sum\":%" PRId64, figure);
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++) {
		require(!tfv_row_percentile(row, figures[i].percent, &figure));
		buf_printf(out, ",\"%s\":%" PRId64, figures[i].name, figure);
	}
}

static void begin_line(const struct tfv_table *table, struct buf *out)
{
	uint64_t time = tfv_table_time(table);

	buf_add_char(out, '{');
	if (time)
		buf_printf(out, "\"time\":\"%" PRIu64 ".%09" PRIu64 "\",", time / SEC, time % SEC);
}

static void add_table(const struct tfv_table *table, struct buf *out)
{
	const struct tfv_row *row;
	uint64_t open, longest;
	const char *name;

	for (size_t i = 0; (row = tfv_table_row(table, i)); i++) {
		begin_line(table, out);
		buf_add_str(out, "\"keys\":{");
		for (size_t key = 0; (name = tfv_table_key_name(table, key)); key++) {
			buf_printf(out, "%s\"%s\":", key ? "," : "", name);
			add_key(row, key, out);
		}
		buf_printf(out, "},\"count\":%" PRIu64, tfv_row_count(row));
		if (tfv_table_value_name(table))
			add_figures(row, out);
		buf_add_str(out, "}\n");
	}
	open = tfv_table_open_spans(table, &longest);
	if (!tfv_table_lost(table) && !tfv_table_unpaired(table) && !open)
		return;
	begin_line(table, out);
	buf_printf(out, "\"lost\":%" PRIu64 ",\"unpaired\":%" PRIu64 ",\"open\":%" PRIu64,
		   tfv_table_lost(table), tfv_table_unpaired(table), open);
	if (open)
		buf_printf(out, ",\"longest_open\":%" PRIu64, longest);
	buf_add_str(out, "}\n");
}

static void check_against_file(struct tfv_source *source, const char *views)
{
	auto_buf struct buf expected = { 0 }, got = { 0 };
	auto_close int fd = memory_file("", 0);
	const struct tfv_table *table;
	struct tfv_summary *summary;
	char path[256];
	int more;

	snprintf(path, sizeof(path), "%ssummary.jsonl", views);
	assert_false(tfv_source_copy(source, path, fd));
	require(!lseek(fd, 0, SEEK_SET) && !file_read_fd(fd, SIZE_MAX, &expected));
	snprintf(path, sizeof(path), "%ssummary", views);
	assert_false(tfv_summary_open(source, path, &summary));
	while ((more = tfv_summary_next(summary, &table)) > 0)
		add_table(table, &got);
	assert_int_equal(more, 0);
	assert_int_equal(tfv_summary_next(summary, &table), 0);
	assert_contains(buf_string(&got), "keys");
	assert_string_equal(got.data, buf_string(&expected));
	tfv_summary_close(summary);
}

static void tables_are_those_of_the_file(void **state)
{
	check_against_file(*state, "");
	check_against_file(*state, "span=syscall/by=name,ret.raw/");
	check_against_file(*state, "span=offcpu/by=comm,stack/top=9/");
	check_against_file(*state, "span=runqueue/by=cpu/every=50ms/");
	check_against_file(*state, "event=kmalloc/by=node/value=node/");
}

/* The first table's first row. */
static const struct tfv_row *open_row(struct tfv_source *source, const char *path,
				      struct tfv_summary **ret)
{
	const struct tfv_table *table;

	assert_false(tfv_summary_open(source, path, ret));
	assert_int_equal(tfv_summary_next(*ret, &table), 1);
	assert_false(tfv_table_is_inexact(table, NULL));
	return tfv_table_row(table, 0);
}

static void failures_have_causes(void **state)
{
	const struct tfv_stack *stack;
	struct tfv_summary *summary;
	const struct tfv_row *row;
	const char *text;
	uint64_t number;
	int64_t figure;
	size_t len;

	assert_int_equal(tfv_summary_open(*state, "history", &summary), -EINVAL);
	assert_contains(tfv_last_error(), "expected summary");
	assert_int_equal(tfv_summary_open(*state, "by=com/summary", &summary), -EINVAL);
	assert_contains(tfv_last_error(), "did you mean");

	row = open_row(*state, "by=comm,stack/summary", &summary);
	assert_false(tfv_row_is_other(row) || tfv_row_is_partial(row));
	assert_int_equal(tfv_row_integer(row, 0, &number), -EINVAL);
	assert_int_equal(tfv_row_stack(row, 0, &stack), -EINVAL);
	assert_int_equal(tfv_row_string(row, 1, &text, &len), -EINVAL);
	assert_int_equal(tfv_row_string(row, 2, &text, &len), -ERANGE);
	assert_int_equal(tfv_row_sum(row, &figure), -ENODATA);
	tfv_summary_close(summary);

	row = open_row(*state, "event=kmalloc/by=ptr.log2/value=ptr/summary", &summary);
	assert_int_equal(tfv_row_integer(row, 0, &number), -EOVERFLOW);
	assert_int_equal(tfv_row_sum(row, &figure), -EOVERFLOW);
	assert_int_equal(tfv_row_percentile(row, 101, &figure), -EINVAL);
	tfv_summary_close(summary);

	assert_null(open_row(*state, "pid=99999/summary", &summary));
	tfv_summary_close(summary);
}

static int check_stack(const struct tfv_event *event, void *context)
{
	auto_buf struct buf expected = { 0 };
	const struct tfv_stack *stack;
	const char *json;
	size_t *frames = context;

	assert_false(tfv_event_stack(event, &stack));
	/* The stack outlasts the event's printing. */
	json = tfv_event_format(event, TFV_JSON);
	buf_add_str(&expected, ",\"stack\":");
	add_stack(stack, &expected);
	if (!tfv_stack_depth(stack)) {
		assert_null(strstr(json, ",\"stack\":"));
		return 0;
	}
	assert_contains(json, buf_string(&expected));
	assert_string_equal(tfv_frame_object(tfv_stack_frame(stack, 0)), "[kernel]");
	assert_in_range(tfv_frame_offset(tfv_stack_frame(stack, 0)), 0xffffffff80000000,
			TFV_OFFSET_UNKNOWN - 1);
	*frames += tfv_stack_depth(stack);
	return 0;
}

static void an_events_frames_are_those_of_its_json(void **state)
{
	static const char *const paths[] = { "history", "span=offcpu/backward",
					     "stack=user/history" };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		struct tfv_reader *reader;
		size_t frames = 0;

		assert_false(tfv_reader_open(*state, paths[i], &reader));
		assert_false(tfv_reader_each(reader, check_stack, &frames));
		assert_int_equal(!frames, !!strstr(paths[i], "user"));
		tfv_reader_close(reader);
	}
}

static int follow(const char *path)
{
	auto_buf struct buf text = { 0 };
	const struct tfv_table *table;
	struct tfv_summary *summary;
	struct tfv_source *source;
	int more;

	require(!tfv_source_open(NULL, &source) && !tfv_summary_open(source, path, &summary));
	while ((more = tfv_summary_next(summary, &table))) {
		if (more == -EAGAIN) {
			poll(&(struct pollfd){ tfv_summary_fd(summary), .events = POLLIN }, 1, -1);
			continue;
		}
		require(more == 1);
		buf_clear(&text);
		add_table(table, &text);
		require(!file_write_fd(STDOUT_FILENO, text.data, text.len));
	}
	tfv_summary_close(summary);
	tfv_source_close(source);
	return 0;
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(tables_are_those_of_the_file),
		cmocka_unit_test(failures_have_causes),
		cmocka_unit_test(an_events_frames_are_those_of_its_json),
	};

	return argc > 1 ? follow(argv[1]) : cmocka_run_group_tests(tests, set_up, tear_down);
}
