// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * test-api [PATH]: the shared library. With a PATH, it follows that on the running kernel
 * instead.
 */
#include <inttypes.h>
#include <poll.h>

#include "base/file.h"
#include "tracefs-view.h"
#include "unit.h"

static int set_up(void **state)
{
	return tfv_source_open(FIXTURES "/capture", (struct tfv_source **)state);
}

static int tear_down(void **state)
{
	tfv_source_close(*state);
	return 0;
}

static void copy(struct tfv_source *source, const char *path, struct buf *out)
{
	auto_close int fd = memory_file("", 0);

	assert_false(tfv_source_copy(source, path, fd));
	require(!lseek(fd, 0, SEEK_SET) && !file_read_fd(fd, SIZE_MAX, out));
	assert_true(out->len > 10000);
}

struct walk {
	uint64_t seed;
	struct buf text;
	char position[128];
};

static int add_and_maybe_stop(const struct tfv_event *event, void *context)
{
	struct walk *walk = context;

	buf_add_str(&walk->text, tfv_event_format(event, TFV_JSON));
	snprintf(walk->position, sizeof(walk->position), "%s",
		 tfv_event_format(event, TFV_POSITION));
	return next_random(&walk->seed) % 9 ? 0 : 7;
}

static void check_resuming(struct tfv_source *source, const char *file, bool reopens)
{
	auto_buf struct buf whole = { 0 };
	struct walk walk = { .seed = 1 };
	struct tfv_reader *reader;
	char path[256];
	int stop;

	copy(source, file, &whole);
	assert_false(tfv_reader_open(source, file, &reader));
	while ((stop = tfv_reader_each(reader, add_and_maybe_stop, &walk))) {
		assert_int_equal(stop, 7);
		if (!reopens)
			continue;
		tfv_reader_close(reader);
		snprintf(path, sizeof(path), "after=%s/%s", walk.position, file);
		assert_false(tfv_reader_open(source, path, &reader));
	}
	assert_string_equal(buf_string(&walk.text), whole.data);
	tfv_reader_close(reader);
	buf_deinit(&walk.text);
}

static void a_callback_that_stops_resumes_at_the_next_event(void **state)
{
	check_resuming(*state, "history.jsonl", false);
	check_resuming(*state, "backward.jsonl", false);
}

static void a_position_resumes_at_the_next_event(void **state)
{
	check_resuming(*state, "history.jsonl", true);
	check_resuming(*state, "backward.jsonl", true);
}

static void fields_have_types(void **state)
{
	const struct tfv_event *event;
	struct tfv_reader *reader;
	enum tfv_field_kind kind;
	size_t count, len;
	const char *text;
	uint64_t value;

	assert_false(tfv_reader_open(*state, "cpu0/event=kp:open/history", &reader));
	assert_int_equal(poll(&(struct pollfd){ tfv_reader_fd(reader), POLLIN, 0 }, 1, 0), 1);
	assert_int_equal(tfv_reader_next(reader, &event), 1);
	assert_null(tfv_event_loss(event, NULL));
	assert_int_equal(tfv_event_time(event) / SEC, 12);
	assert_int_equal(tfv_event_cpu(event), 0);
	assert_int_equal(tfv_event_pid(event), 185);
	assert_string_equal(tfv_event_comm(event), "wl");
	assert_string_equal(tfv_event_system(event), "kp");
	assert_string_equal(tfv_event_name(event), "open");
	assert_string_equal(tfv_event_field_name(event, 1), "dfd");
	assert_null(tfv_event_field_name(event, 6));

	assert_false(tfv_event_integer(event, "dfd", 0, &value));
	assert_int_equal(value, UINT64_C(0) - 100);
	assert_false(tfv_event_field_kind(event, "how", &kind, &count));
	assert_true(kind == TFV_FIELD_UNSIGNED && count == 3);
	assert_false(tfv_event_integer(event, "how", 1, &value));
	assert_int_equal(value, 0644);
	assert_false(tfv_event_string(event, "path", 0, &text, &len));
	assert_true(len == 5 && !memcmp(text, "a.txt", 5));

	assert_int_equal(tfv_event_integer(event, "how", 3, &value), -ERANGE);
	assert_int_equal(tfv_event_integer(event, "path", 0, &value), -EINVAL);
	assert_int_equal(tfv_event_integer(event, "nothing", 0, &value), -ENOENT);
	tfv_reader_close(reader);
}

static void each_string_of_an_array_is_its_own(void **state)
{
	const struct tfv_event *event;
	struct tfv_reader *reader;
	enum tfv_field_kind kind;
	size_t count, len;
	const char *text;

	assert_false(tfv_reader_open(*state, "cpu1/event=kp:execve/history", &reader));
	assert_int_equal(tfv_reader_next(reader, &event), 1);
	assert_int_equal(tfv_event_cpu(event), 1);
	assert_false(tfv_event_field_kind(event, "argv", &kind, &count));
	assert_true(kind == TFV_FIELD_STRING && count == 3);
	assert_false(tfv_event_string(event, "argv", 1, &text, &len));
	assert_true(len == 3 && !memcmp(text, "net", 3));
	tfv_reader_close(reader);
}

static void losses_and_pointers_are_told_apart(void **state)
{
	const struct tfv_event *event;
	struct tfv_source *source;
	struct tfv_reader *reader;
	enum tfv_field_kind kind;
	uint64_t lost = 0;
	size_t count;

	assert_false(tfv_source_open(FIXTURES "/0.1.0/trace.dat", &source));
	assert_false(tfv_reader_open(source, "event=sys_enter_write/history", &reader));
	assert_int_equal(tfv_reader_next(reader, &event), 1);
	assert_string_equal(tfv_event_loss(event, &lost), "overrun");
	assert_int_equal(lost, 12);
	assert_int_equal(tfv_event_pid(event), -1);
	assert_null(tfv_event_comm(event));
	assert_null(tfv_event_system(event));
	assert_null(tfv_event_name(event));
	assert_string_equal(tfv_event_format(event, TFV_TEXT), "CPU:1 [LOST 12 EVENTS]\n");
	assert_string_equal(tfv_event_format(event, TFV_POSITION), "");

	assert_int_equal(tfv_reader_next(reader, &event), 1);
	assert_false(tfv_event_field_kind(event, "buf", &kind, &count));
	assert_int_equal(kind, TFV_FIELD_POINTER);
	tfv_reader_close(reader);
	tfv_source_close(source);
}

static void attributes_of_tasks_have_kinds(void **state)
{
	const struct tfv_event *event;
	struct tfv_reader *reader;
	const char *text;
	uint64_t number;
	size_t len;

	assert_false(tfv_reader_open(*state, "filter=common_pid==0/history", &reader));
	while (tfv_reader_next(reader, &event) == 1 && tfv_event_loss(event, NULL))
		assert_int_equal(tfv_event_task_string(event, "comm", &text, &len), -ENODATA);
	assert_false(tfv_event_task_string(event, "task.process", &text, &len));
	assert_int_equal(len, strlen("<idle>"));
	assert_memory_equal(text, "<idle>", len);
	assert_int_equal(tfv_event_task_integer(event, "ppid", &number), -ENODATA);
	assert_int_equal(tfv_event_task_string(event, "cmdline", &text, &len), -ENODATA);
	assert_int_equal(tfv_event_task_integer(event, "process", &number), -EINVAL);
	assert_int_equal(tfv_event_task_string(event, "tgid", &text, &len), -EINVAL);
	assert_int_equal(tfv_event_task_integer(event, "colour", &number), -ENOENT);
	tfv_reader_close(reader);
}

static void failures_have_causes(void **state)
{
	struct tfv_source *source;
	struct tfv_reader *reader;

	assert_int_equal(tfv_source_open(FIXTURES "/absent", &source), -ENOENT);
	assert_contains(tfv_last_error(), "absent");
	assert_int_equal(tfv_reader_open(*state, "pid=x/history", &reader), -EINVAL);
	assert_contains(tfv_last_error(), "view 'pid=x': expected pids");
	assert_int_equal(tfv_reader_open(*state, "cpu9/history", &reader), -ENOENT);
	assert_int_equal(tfv_reader_open(*state, "status", &reader), -EINVAL);
}

/* It says when it has to wait, since a descriptor that is always ready would deliver too. */
static void spans_are_events_and_add_up_to_their_summary(void **state)
{
	auto_buf struct buf lines = { 0 }, whole = { 0 }, summary = { 0 };
	auto_close int fd = memory_file("", 0);
	uint64_t count = 0, sum = 0, duration;
	const struct tfv_event *event;
	struct tfv_source *source;
	struct tfv_reader *reader;
	char expected[128];

	assert_false(tfv_source_open(FIXTURES "/tour/events.dat", &source));
	assert_false(tfv_reader_open(source, "span=offcpu/history", &reader));
	for (; tfv_reader_next(reader, &event) == 1; count++) {
		assert_string_equal(tfv_event_system(event), "span");
		assert_false(tfv_event_integer(event, "duration", 0, &duration));
		sum += duration;
		buf_add_str(&lines, tfv_event_format(event, TFV_JSON));
	}
	tfv_reader_close(reader);
	copy(source, "span=offcpu/history.jsonl", &whole);
	assert_string_equal(buf_string(&lines), buf_string(&whole));
	assert_non_null(strstr(lines.data, "\"stack\":[\""));

	assert_false(tfv_source_copy(source, "span=offcpu/summary.tsv", fd));
	require(!lseek(fd, 0, SEEK_SET) && !file_read_fd(fd, SIZE_MAX, &summary));
	snprintf(expected, sizeof(expected), "\noffcpu\t%" PRIu64 "\t%" PRIu64 "\t", count, sum);
	assert_non_null(strstr(buf_string(&summary), expected));
	tfv_source_close(source);
}

static void wait_for(const struct tfv_reader *reader)
{
	struct pollfd ready = { tfv_reader_fd(reader), POLLIN, 0 };

	require(!fflush(stdout));
	if (!poll(&ready, 1, 0))
		require(fputs("waiting\n", stderr) >= 0);
	require(poll(&ready, 1, -1) == 1);
}

/* Prints a stream until it ends, waiting on the descriptor. */
static int follow(const char *path)
{
	const struct tfv_event *event;
	struct tfv_source *source;
	struct tfv_reader *reader;
	int more;

	require(!tfv_source_open(NULL, &source) && !tfv_reader_open(source, path, &reader));
	while ((more = tfv_reader_next(reader, &event))) {
		if (more == -EAGAIN)
			wait_for(reader);
		else
			require(more == 1 && fputs(tfv_event_format(event, TFV_TEXT), stdout) > 0);
	}
	tfv_reader_close(reader);
	tfv_source_close(source);
	return 0;
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_callback_that_stops_resumes_at_the_next_event),
		cmocka_unit_test(a_position_resumes_at_the_next_event),
		cmocka_unit_test(fields_have_types),
		cmocka_unit_test(each_string_of_an_array_is_its_own),
		cmocka_unit_test(losses_and_pointers_are_told_apart),
		cmocka_unit_test(failures_have_causes),
		cmocka_unit_test(attributes_of_tasks_have_kinds),
		cmocka_unit_test(spans_are_events_and_add_up_to_their_summary),
	};

	return argc > 1 ? follow(argv[1]) : cmocka_run_group_tests(tests, set_up, tear_down);
}
