// SPDX-License-Identifier: LGPL-2.1-or-later
/* What files hold until they are read: how little, where, and what they say when room runs out. */
#include <inttypes.h>

#include "lib/fake_source.h"
#include "query/gather.h"
#include "unit.h"

#define CPUS 3
#define TICKS 120000
#define SMALL_MEMORY (64 * KIB)

/* Spans, each from a tick to the next. */
#define SPANS "span=tick,tick/"

static _Atomic uint64_t bytes_read;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
int __real_spill_read(const struct spill *spill, const struct extent *extent, size_t skip, void *to,
		      size_t size);
int __wrap_spill_read(const struct spill *spill, const struct extent *extent, size_t skip, void *to,
		      size_t size);
int __wrap_spill_read(const struct spill *spill, const struct extent *extent, size_t skip, void *to,
		      size_t size)
{
	bytes_read += size;
	return __real_spill_read(spill, extent, skip, to, size);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static int set_up(void **state)
{
	struct fake_source *fake = *state = fake_source_create(CPUS, false);

	fake_add_ticks(fake, TICKS);
	return 0;
}

static int tear_down(void **state)
{
	struct fake_source *fake = *state;

	assert_int_equal(store_usage(&fake->source.store).captured, 0);
	assert_int_equal(fake->source.store.spilled, 0);
	source_destroy(&fake->source);
	return 0;
}

static void set_room(struct fake_source *fake, uint64_t memory, uint64_t disk)
{
	store_set_limits(&fake->source.store, 0, memory);
	fake->source.store.spill_max = disk;
}

/* Gathering. */

static uint64_t count_held(struct fake_source *fake)
{
	return store_usage(&fake->source.store).captured + fake->source.store.spilled;
}

/* Gives a reader of what was gathered, and the most that was held meanwhile. */
static int gather(struct fake_source *fake, const char *path, enum reader_mode mode,
		  unsigned int flags, struct reader **ret, uint64_t *most_held)
{
	struct reader_request request = { &fake->root, fake_query(fake, path), mode,
					  .flags = flags };
	struct gatherer *gatherer;
	int more;

	require(!gatherer_create(request, &gatherer, NULL));
	*ret = NULL;
	*most_held = 0;
	do {
		more = gatherer_step(gatherer, NULL);
		*most_held = MAX(*most_held, count_held(fake));
	} while (more > 0);
	if (!more) {
		gatherer_hand_over(gatherer, &request);
		require(!reader_open(&request, ret, NULL));
	}
	gatherer_destroy(gatherer);
	query_unref(request.query);
	return more;
}

/* One line for each item, and closes @reader. */
static const char *list_items(struct reader *reader, struct buf *out)
{
	struct batch batch = { 0 };

	while (reader_next(reader, RANGE_SIZE, &batch) > 0) {
		array_for_each(item, &batch) {
			struct position at = position_of(*item);

			if (item_gap(*item))
				buf_printf(out, "%s", loss_cause_name(item_gap(*item)->cause));
			else
				buf_printf(out, "%" PRIu32 " %" PRIu64, fake_value(*item), at.seq);
			buf_printf(out, " at %" PRIu64 " on %" PRIu32 "\n", at.time, at.stream_id);
		}
	}
	batch_deinit(&batch);
	reader_close(reader);
	return buf_string(out);
}

static void add_random_blocks(struct fake_source *fake, uint64_t *seed)
{
	for (uint32_t cpu = 0; cpu < CPUS; cpu++) {
		for (uint64_t time = 1; time < 5000;) {
			size_t count = 1 + next_random(seed) % 100;
			struct fake_entry entries[100];

			for (size_t i = 0; i < count; i++) {
				time += next_random(seed) % 8;
				entries[i] =
					(struct fake_entry){ time, 0, 1 + next_random(seed) % 100,
							     !(next_random(seed) % 40) };
			}
			fake_add_block(fake, cpu, entries, count);
		}
	}
}

static void what_is_gathered_is_what_the_view_has(void **state)
{
	for (uint64_t round = 1; round <= 200; round++) {
		struct fake_source *fake = fake_source_create(CPUS, false);
		auto_buf struct buf path = { 0 }, expected = { 0 }, got = { 0 };
		enum reader_mode mode = round % 2 ? READ_HISTORY : READ_BACKWARD;
		uint64_t seed = round, held;
		struct reader *reader;

		add_random_blocks(fake, &seed);
		set_room(fake, round % 3 ? KIB : 0, SPILL_MAX);
		buf_printf(&path, "until=0.00000%04d", (int)(next_random(&seed) % 6000));
		if (next_random(&seed) % 4)
			buf_printf(&path, "/filter=value<%d", (int)(next_random(&seed) % 30));
		if (next_random(&seed) % 2)
			buf_printf(&path, "/last=%d", (int)(next_random(&seed) % 200));
		assert_false(
			gather(fake, buf_string(&path), mode, READER_MAY_SPILL, &reader, &held));
		assert_string_equal(list_items(reader, &got),
				    list_items(fake_open(fake, path.data, mode, 0), &expected));
		tear_down((void **)&fake);
	}
}

static void views_narrow_before_anything_is_held(void **state)
{
	static const char *const paths[] = { "", "last=10", "filter=value<=100",
					     "filter=value&1/last=10" };
	uint64_t held[ARRAY_SIZE(paths)];

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		struct reader *reader;

		assert_false(gather(*state, paths[i], READ_HISTORY, 0, &reader, &held[i]));
		reader_close(reader);
		assert_true(!i || held[i] < held[0] / 10);
	}
}

static void only_a_reader_that_may_spill_passes_frozen_max(void **state)
{
	struct fake_source *fake = *state;
	struct reader *reader;
	uint64_t held;

	set_room(fake, SMALL_MEMORY, SPILL_MAX);
	assert_int_equal(gather(fake, "", READ_HISTORY, 0, &reader, &held), -ENOMEM);
	assert_in_range(held, 0, SMALL_MEMORY);
	assert_false(gather(fake, "", READ_HISTORY, READER_MAY_SPILL, &reader, &held));
	assert_in_range(store_usage(&fake->source.store).captured, 0, SMALL_MEMORY);
	assert_true(fake->source.store.spilled > MIB);
	reader_close(reader);
}

/* @text is some first lines of @whole, and then one line with @loss for each CPU. */
static void check_truncated(const char *text, const char *whole, const char *loss)
{
	const char *rest = strstr(text, loss);

	assert_non_null(rest);
	while (rest > text && rest[-1] != '\n')
		rest--;
	assert_in_range(rest - text, 100 * KIB, strlen(whole) - 1);
	assert_memory_equal(text, whole, rest - text);
	for (int cpu = 0; cpu < CPUS; cpu++) {
		assert_contains(rest, loss);
		rest = strchr(strstr(rest, loss), '\n') + 1;
	}
	assert_string_equal(rest, "");
}

static void past_the_limit_each_gathered_cpu_ends_with_a_gap(void **state)
{
	auto_buf struct buf whole = { 0 }, got = { 0 };
	struct reader *reader;
	uint64_t held;

	set_room(*state, SMALL_MEMORY, MIB);
	assert_false(gather(*state, "", READ_HISTORY, READER_MAY_SPILL, &reader, &held));
	assert_in_range(held, MIB / 2, 2 * MIB);
	check_truncated(list_items(reader, &got),
			list_items(fake_open(*state, "", READ_HISTORY, 0), &whole), "truncated");
}

/* Spooling. */

static const char *read_whole(struct fake_source *fake, const char *path, struct buf *out)
{
	assert_int_equal(read_tree_file(&fake->source, path, out), 0);
	return buf_string(out);
}

static void text_is_the_same_from_disk_and_ends_with_gaps_past_the_limit(void **state)
{
	static const char *const cases[][2] = {
		{ "graph", "LOST EVENTS" },
		{ SPANS "history", "LOST EVENTS" },
		{ SPANS "history.jsonl", "\"cause\":\"truncated\"" },
		{ SPANS "history.csv", "[lost]" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		auto_buf struct buf whole = { 0 }, got = { 0 };

		set_room(*state, 0, 0);
		read_whole(*state, cases[i][0], &whole);
		set_room(*state, SMALL_MEMORY, SPILL_MAX);
		assert_true(!strcmp(read_whole(*state, cases[i][0], &got), whole.data));
		set_room(*state, SMALL_MEMORY, 256 * KIB);
		check_truncated(read_whole(*state, cases[i][0], &got), whole.data, cases[i][1]);
	}
}

static void spans_that_are_held_back_go_to_disk_too(void **state)
{
	static const char *const paths[] = { SPANS "backward", SPANS "last=50000/history" };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		auto_buf struct buf whole = { 0 }, got = { 0 };

		set_room(*state, 0, 0);
		read_whole(*state, paths[i], &whole);
		set_room(*state, SMALL_MEMORY, SPILL_MAX);
		assert_true(!strcmp(read_whole(*state, paths[i], &got), whole.data));
		set_room(*state, SMALL_MEMORY, 2 * MIB);
		assert_contains(read_whole(*state, paths[i], &got), "LOST EVENTS");
		assert_in_range(got.len, 100 * KIB, whole.len - 1);
	}
}

/* All the text of top= is one piece, and larger than the memory for pieces. */
static void no_byte_that_is_held_is_copied_out_twice(void **state)
{
	auto_buf struct buf got = { 0 };

	bytes_read = 0;
	read_whole(*state, SPANS "top=100000/history.jsonl", &got);
	assert_in_range(got.len, 18 * MIB, SIZE_MAX);
	assert_in_range(bytes_read, got.len, got.len + got.len / 2);

	/* Here each span is held, and then its text. */
	bytes_read = 0;
	read_whole(*state, SPANS "backward.jsonl", &got);
	assert_in_range(bytes_read, got.len, 3 * got.len);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_gathered_is_what_the_view_has),
		TEST(views_narrow_before_anything_is_held),
		TEST(only_a_reader_that_may_spill_passes_frozen_max),
		TEST(past_the_limit_each_gathered_cpu_ends_with_a_gap),
		TEST(text_is_the_same_from_disk_and_ends_with_gaps_past_the_limit),
		TEST(spans_that_are_held_back_go_to_disk_too),
		TEST(no_byte_that_is_held_is_copied_out_twice),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
