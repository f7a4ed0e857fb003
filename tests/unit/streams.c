// SPDX-License-Identifier: LGPL-2.1-or-later
/* A CPU that has two streams: a ring and a perf buffer. */

#include "lib/fake_source.h"
#include "query/gather.h"
#include "stage/span/visibility.h"
#include "stage/top.h"
#include "unit.h"

#define EVENT(at)                           \
	{                                   \
		.time = (at), .value = (at) \
	}
#define GAP(at, lost)                                         \
	{                                                     \
		.time = (at), .value = (lost), .is_gap = true \
	}

#define ADD(fake, cpu, kind, ...)                                                        \
	fake_add_block(fake, stream_id(cpu, kind), (struct fake_entry[]){ __VA_ARGS__ }, \
		       sizeof((struct fake_entry[]){ __VA_ARGS__ }) / sizeof(struct fake_entry))

/* As describe() has it: the CPU, r or p for the kind, and an event's time or a gap's size. */
#define MERGED "0r10 0p15 0r20 0p20 1r20 0p[5] 0p30 1r35 0r[3] 0r40 0p45 1p50 0p[7] 0p60 "

static int set_up(void **state)
{
	struct fake_source *fake = *state = fake_source_create(2, false);

	fake->is_numbered = true;
	ADD(fake, 0, STREAM_RING, EVENT(10), EVENT(20));
	ADD(fake, 0, STREAM_RING, GAP(40, 3), EVENT(40));
	ADD(fake, 0, STREAM_PERF, EVENT(15), EVENT(20), GAP(30, 5), EVENT(30));
	ADD(fake, 0, STREAM_PERF, EVENT(45), GAP(60, 7), EVENT(60));
	ADD(fake, 1, STREAM_RING, EVENT(20), EVENT(35));
	ADD(fake, 1, STREAM_PERF, EVENT(50));
	return 0;
}

static int tear_down(void **state)
{
	source_destroy(&((struct fake_source *)*state)->source);
	return 0;
}

static void describe(const struct batch *batch, struct buf *out)
{
	array_for_each(item, batch) {
		const struct block_origin *origin = &item->block->origin;

		buf_printf(out, "%u%c", origin->cpu, origin->kind == STREAM_RING ? 'r' : 'p');
		buf_printf(out, item_gap(*item) ? "[%u] " : "%u ", fake_value(*item));
	}
}

static const char *text_of(struct buf *text)
{
	buf_add_str(text, "");
	return buf_string(text);
}

/* Reads it in ranges of @size bytes, and closes it. */
static void assert_gives(struct reader *reader, size_t size, const char *expected)
{
	auto_buf struct buf text = { 0 };
	struct batch batch = { 0 };

	while (reader_next(reader, size, &batch) > 0)
		describe(&batch, &text);
	assert_string_equal(text_of(&text), expected);
	batch_deinit(&batch);
	reader_close(reader);
}

static void they_are_merged_by_time_each_with_its_own_gaps(void **state)
{
	assert_gives(fake_open(*state, "", READ_HISTORY, 0), 1, MERGED);
	assert_gives(fake_open(*state, "", READ_HISTORY, 0), RANGE_SIZE, MERGED);
	assert_gives(fake_open(*state, "", READ_BACKWARD, 0), RANGE_SIZE,
		     "0p60 0p[7] 1p50 0p45 0r40 0r[3] 1r35 0p30 0p[5] 1r20 0p20 0r20 0p15 0r10 ");
	assert_gives(fake_open(*state, "cpu=1", READ_HISTORY, 0), RANGE_SIZE, "1r20 1r35 1p50 ");
}

static void after_resumes_from_an_event_of_either(void **state)
{
	struct reader *reader = fake_open(*state, "", READ_HISTORY, READER_GIVES_TOKENS);
	const char *rest = MERGED;
	struct batch batch = { 0 };

	assert_int_equal(reader_next(reader, RANGE_SIZE, &batch), 1);
	assert_int_equal(batch.count, 14);
	array_for_each(item, &batch) {
		char path[TOKEN_TEXT_SIZE + 32] = "after=";
		struct token token;

		rest = strchr(rest, ' ') + 1;
		if (!batch_token(&batch, *item, &token))
			continue;
		*token_put(path + strlen(path), &token) = '\0';
		assert_gives(fake_open(*state, path, READ_HISTORY, 0), RANGE_SIZE, rest);
	}
	batch_deinit(&batch);
	reader_close(reader);
}

static void a_rings_position_has_its_cpus_number(void **state)
{
	struct token token = { 0xab,
			       { 1, 0x20, stream_id(7, STREAM_RING), seq_run_start(2) + 3 },
			       0 };
	char text[TOKEN_TEXT_SIZE + 32];

	*token_put(text, &token) = '\0';
	assert_string_equal(text, "ab-1-20-7-2-3");
}

/* The late event's time is before the file's end, so only its stream's own number finds it. */
static void a_files_end_is_kept_for_each_stream(void **state)
{
	struct reader *reader = fake_open(*state, "", READ_HISTORY, READER_GIVES_TOKENS);
	char path[TOKEN_TEXT_SIZE + 32] = "after=";
	struct batch batch = { 0 };
	struct token token;

	assert_int_equal(reader_next(reader, RANGE_SIZE, &batch), 1);
	assert_true(batch_token(&batch, *array_last(&batch), &token));
	*token_put(path + strlen(path), &token) = '\0';
	batch_deinit(&batch);
	reader_close(reader);

	ADD(*state, 0, STREAM_RING, EVENT(55));
	ADD(*state, 1, STREAM_PERF, EVENT(56), GAP(70, 2), EVENT(70));
	assert_gives(fake_open(*state, path, READ_HISTORY, 0), RANGE_SIZE, "0r55 1p56 1p[2] 1p70 ");
}

/* An export has the streams one after another, and makes any part again from a bookmark. */
static void going_by_stream_keeps_them_apart(void **state)
{
	static const char by_stream[] =
		"0r10 0r20 0r[3] 0r40 0p15 0p20 0p[5] 0p30 0p45 0p[7] 0p60 1r20 1r35 1p50 ";
	const unsigned int flags = READER_GOES_BY_STREAM | READER_CUTS_EXACTLY;
	struct reader *reader = fake_open(*state, "", READ_HISTORY, flags);
	auto_free void *bookmark = malloc(reader_bookmark_size(reader));
	auto_buf struct buf text = { 0 };
	struct batch batch = { 0 };

	do {
		struct reader *other = fake_open(*state, "", READ_HISTORY, flags);

		describe(&batch, &text);
		reader_save(reader, bookmark);
		reader_restore(other, bookmark);
		assert_gives(other, 1, by_stream + text.len);
	} while (reader_next(reader, 1, &batch) > 0);
	assert_string_equal(text_of(&text), by_stream);
	batch_deinit(&batch);
	reader_close(reader);
}

static void gathering_keeps_them_apart(void **state)
{
	struct fake_source *fake = *state;
	struct reader_request request = { &fake->root, empty_query, .mode = READ_HISTORY };
	struct gatherer *gatherer;
	struct reader *reader;

	assert_false(gatherer_create(request, &gatherer, NULL));
	while (gatherer_step(gatherer, NULL) > 0)
		continue;
	gatherer_hand_over(gatherer, &request);
	assert_false(reader_open(&request, &reader, NULL));
	assert_int_equal(cpu_stream_id(reader_streams(reader)->streams[1]),
			 stream_id(0, STREAM_PERF));
	assert_gives(reader, RANGE_SIZE, MERGED);
	gatherer_destroy(gatherer);
}

static void top_adds_up_the_losses_of_each(void **state)
{
	struct reader *reader = fake_open(*state, "value=value/top=1", READ_HISTORY, 0);
	struct batch in = { 0 }, out = { 0 };
	auto_buf struct buf text = { 0 };
	struct stage *top;

	assert_false(top_stage_create(reader, &top, NULL));
	assert_int_equal(reader_next(reader, RANGE_SIZE, &in), 1);
	assert_true(top->ops->process(top, &in, true, &out) >= 0);
	describe(&out, &text);
	assert_contains(text_of(&text), "0p[12] ");
	assert_contains(text_of(&text), "0r[3] ");
	batch_deinit(&in);
	batch_deinit(&out);
	stages_destroy(top);
	reader_close(reader);
}

/* The ring of CPU 0 has lost events between 20 and 40. */
static void only_a_rings_gap_hides_the_ends_of_spans(void **state)
{
	static const size_t sizes[] = { 1, RANGE_SIZE };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct reader *reader = fake_open(*state, "", READ_HISTORY, READER_LOOKS_AHEAD);
		auto_buf struct buf dark = { 0 };
		struct visibility visibility;
		struct batch batch = { 0 };

		assert_false(visibility_init(&visibility, reader_streams(reader)));
		while (reader_next(reader, sizes[i], &batch) > 0) {
			assert_false(visibility_survey(&visibility, &batch));
			array_for_each(item, &batch) {
				visibility_reach(&visibility, item);
				if (visibility.dark_count && !item_gap(*item))
					buf_printf(&dark, "%u ", fake_value(*item));
				visibility_pass(&visibility, item, item - batch.items);
			}
		}
		assert_string_equal(text_of(&dark), "20 20 30 35 ");
		assert_true(visibility.missed_since == UINT64_MAX);
		visibility_deinit(&visibility);
		batch_deinit(&batch);
		reader_close(reader);
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(they_are_merged_by_time_each_with_its_own_gaps),
		TEST(after_resumes_from_an_event_of_either),
		TEST(a_rings_position_has_its_cpus_number),
		TEST(a_files_end_is_kept_for_each_stream),
		TEST(going_by_stream_keeps_them_apart),
		TEST(gathering_keeps_them_apart),
		TEST(top_adds_up_the_losses_of_each),
		TEST(only_a_rings_gap_hides_the_ends_of_spans),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
