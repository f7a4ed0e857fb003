// SPDX-License-Identifier: LGPL-2.1-or-later
/* trace.dat files made by hand, in every byte order and word size, and exports of them. */
#include "source/dat/dat.h"
#include "query/reader.h"

#include "block/subbuf.h"
#include "export/bundle.h"
#include "unit.h"

#define PAGE 4096
#define PAGES 40

struct option {
	uint16_t id;
	const char *data;
	uint32_t size;
};

/* One CPU, whose sub-buffer N has one event, with value N, at N seconds. */
static void make_file(struct abi abi, struct option option, struct buf *out)
{
	struct subbuf_layout layout = { abi, PAGE, abi.long_size, 8 + abi.long_size };
	static const char format[] = "name: tick\nID: 7\n" COMMON_FIELDS FIELD("int n", 8, 4, 1)
	"print fmt: \"%d of %zu\", REC->n, sizeof(long)\n";
	struct bundle bundle = { 0 };

	subbuf_layout_print(&layout, &bundle.texts[TEXT_HEADER_PAGE]);
	buf_add_str(&bundle.texts[TEXT_SAVED_CMDLINES], "5 a b c\n");
	bundle_add_format(&bundle, "test", format, strlen(format));
	bundle_write(&bundle, &layout, "6", out);
	bundle_deinit(&bundle);
	add_integer(out, abi, 1, 4);
	buf_add(out, DAT_OPTIONS_TAG, DAT_TAG_SIZE);
	add_integer(out, abi, option.id, 2);
	add_integer(out, abi, option.size, 4);
	buf_add(out, option.data, option.size);
	add_integer(out, abi, DAT_OPTION_DONE, 2);
	buf_add(out, DAT_DATA_TAG, DAT_TAG_SIZE);
	add_integer(out, abi, PAGE, 8);
	add_integer(out, abi, (size_t)PAGE * PAGES, 8);
	for (int n = 1; n <= PAGES; n++) {
		buf_fill(out, 0, -out->len % PAGE);
		add_integer(out, abi, n * SEC, 8);
		add_integer(out, abi, 16, abi.long_size);
		add_integer(out, abi, abi.big_endian ? 3 << 27 : 3, 4);
		add_integer(out, abi, 7, 2);
		add_integer(out, abi, 0, 2);
		add_integer(out, abi, 5, 4);
		add_integer(out, abi, n, 4);
	}
	buf_fill(out, 0, -out->len % PAGE);
}

static const struct option unknown_option = { 999, "odd", 3 };

/* Returns why the file cannot be opened, or 0. */
static int read_from(const struct buf *file, size_t len, const char *path, struct buf *out)
{
	struct source *source;
	struct error error = { "" };
	int err = dat_open(memory_file(file->data, len), "file", NULL, &source, &error);

	if (err) {
		assert_contains(error.message, "cannot use the trace.dat file: ");
		return err;
	}
	assert_false(read_tree_file(source, path, out));
	source_destroy(source);
	return 0;
}

static void every_abi_is_read_and_exported(void **state)
{
	for (int i = 0; i < 4; i++) {
		struct abi abi = { i & 1, i & 2 ? 4 : 8 };
		auto_buf struct buf file = { 0 }, text = { 0 }, exported = { 0 }, again = { 0 };
		char expected[128];

		make_file(abi, unknown_option, &file);
		read_from(&file, file.len, "last=1/history", &text);
		snprintf(expected, sizeof(expected),
			 "           a b c-5       [000] .....    40.000000: tick: 40 of %d\n",
			 abi.long_size);
		assert_string_equal(text.data, expected);

		read_from(&file, file.len, "history", &text);
		read_from(&file, file.len, "trace.dat", &exported);
		assert_int_equal(exported.len, 2 * PAGE);
		read_from(&exported, exported.len, "history", &again);
		assert_string_equal(again.data, text.data);
	}
}

static void options_move_the_time_or_are_skipped(void **state)
{
	static const struct {
		struct option option;
		const char *time;
	} cases[] = {
		{ { DAT_OPTION_OFFSET, "-500000000", 11 }, " 39.500000:" },
		{ { DAT_OPTION_DATE, "0xf4240", 7 }, " 41.000000:" },
		{ { DAT_OPTION_TSC_TO_NS, "\3\0\0\0\1\0\0\0\0\0\0\0\0\0\0\0", 16 }, " 60.000000:" },
		{ { DAT_OPTION_TSC_TO_NS, "\3\0\0\0\1", 5 }, " 40.000000:" },
		{ { DAT_OPTION_BUFFER, "\1", 1 }, " 40.000000:" },
		{ { DAT_OPTION_OFFSET, "", 0 }, " 40.000000:" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		auto_buf struct buf file = { 0 }, text = { 0 };

		make_file((struct abi){ false, 8 }, cases[i].option, &file);
		assert_false(read_from(&file, file.len, "last=1/history", &text));
		assert_contains(text.data, cases[i].time);
	}
}

static size_t count_of(const char *text, const char *part)
{
	size_t count = 0;

	while (text && (text = strstr(text, part)))
		text++, count++;
	return count;
}

static void a_truncated_file_serves_what_is_whole(void **state)
{
	auto_buf struct buf file = { 0 }, text = { 0 };

	make_file(HOST_ABI, unknown_option, &file);
	for (size_t len = 0; len < file.len; len += len < PAGE ? 7 : PAGE / 2) {
		for (int backward = 0; backward < 2; backward++) {
			if (read_from(&file, len, backward ? "backward" : "history", &text)) {
				assert_true(len < PAGE);
				continue;
			}
			assert_int_equal(count_of(text.data, "tick"), MAX(len / PAGE, 1) - 1);
			assert_int_equal(count_of(text.data, "[LOST EVENTS]"), 1);
		}
	}
}

static void a_damaged_sub_buffer_costs_only_itself(void **state)
{
	auto_buf struct buf file = { 0 }, text = { 0 };

	make_file(HOST_ABI, unknown_option, &file);
	for (size_t page = 1; page <= PAGES; page++) {
		store_u64(HOST_ABI, file.data + page * PAGE + 8, 5000);
		for (int backward = 0; backward < 2; backward++) {
			read_from(&file, file.len, backward ? "backward.jsonl" : "history.jsonl",
				  &text);
			assert_int_equal(count_of(text.data, "tick"), PAGES - 1);
			assert_int_equal(count_of(text.data, "\"damaged\""), 1);
		}
		store_u64(HOST_ABI, file.data + page * PAGE + 8, 16);
	}
}

static void large_sub_buffers_on_many_cpus_are_refused(void **state)
{
	auto_buf struct buf file = { 0 };
	struct subbuf_layout layout = { HOST_ABI, 8 * MIB, HOST_ABI.long_size,
					8 + HOST_ABI.long_size };
	struct bundle bundle = { 0 };
	struct source *source;
	struct reader *reader;
	struct error error;

	subbuf_layout_print(&layout, &bundle.texts[TEXT_HEADER_PAGE]);
	bundle_write(&bundle, &layout, "6", &file);
	bundle_deinit(&bundle);
	add_integer(&file, HOST_ABI, 512, 4);
	buf_add(&file, DAT_DATA_TAG, DAT_TAG_SIZE);
	buf_fill(&file, 0, 512 * 16);
	require(!dat_open(memory_file(file.data, file.len), "file", NULL, &source, NULL));
	assert_int_equal(
		reader_open(&(struct reader_request){ .instance = source->root }, &reader, &error),
		-EINVAL);
	assert_contains(error.message, "512 CPUs with sub-buffers of 8388608 bytes");
	source_destroy(source);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_abi_is_read_and_exported),
		cmocka_unit_test(options_move_the_time_or_are_skipped),
		cmocka_unit_test(a_truncated_file_serves_what_is_whole),
		cmocka_unit_test(a_damaged_sub_buffer_costs_only_itself),
		cmocka_unit_test(large_sub_buffers_on_many_cpus_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
