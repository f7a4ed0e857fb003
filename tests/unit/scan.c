// SPDX-License-Identifier: LGPL-2.1-or-later
/* What a path is compiled into, and how much of a trace it takes to find where that starts. */
#include "decode/symbols/objects.h"
#include "lib/fake_source.h"
#include "unit.h"

#define TICKS 100000
#define CPUS 4

static int set_up(void **state)
{
	*state = fake_source_create(CPUS, false);
	fake_add_ticks(*state, TICKS);
	return 0;
}

static int tear_down(void **state)
{
	source_destroy(&((struct fake_source *)*state)->source);
	return 0;
}

static void compile(struct fake_source *fake, const char *path, enum reader_mode mode,
		    struct scan *ret)
{
	const struct query *query = fake_query(fake, path);

	assert_false(scan_init(ret, &fake->root, query, mode, 0));
	query_unref(query);
}

static void clauses_become_cpus_a_filter_and_a_count(void **state)
{
	static const struct {
		const char *path;
		uint64_t cpus, events_needed;
		bool has_filter, skips_nothing;
	} cases[] = {
		{ "", 0xf, 0, false, true },
		{ "cpu=0-2/cpu=1-9/until=5", 0x6, 0, false, true },
		{ "last=9/last=5/last=7", 0xf, 5, false, false },
		{ "last=0", 0xf, 1, false, false },
		{ "last=5/since=1", 0xf, 5, false, false },
		{ "last=5/until=1", 0xf, 0, false, false },
		{ "last=5/pid=1", 0xf, 0, true, false },
		{ "last=5s", 0xf, 0, false, false },
		{ "event=tick", 0xf, 0, true, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct scan scan;

		compile(*state, cases[i].path, READ_HISTORY, &scan);
		assert_int_equal(scan.cpus.words[0], cases[i].cpus);
		assert_int_equal(scan_events_needed(&scan), cases[i].events_needed);
		assert_int_equal(scan.filter != NULL, cases[i].has_filter);
		assert_int_equal(query_has_only(scan.query, KEY_SKIPS_NOTHING),
				 cases[i].skips_nothing);
		scan_deinit(&scan);
	}
}

static void the_narrowest_times_win_in_any_order(void **state)
{
	static const char *const paths[] = {
		"since=2.000000000/since=1/until=9/until=7.000000000/last=9s",
		"last=9s/until=7.000000000/until=9/since=1/since=2.000000000",
		"since=1/last=8s/until=now/until=7.000000000",
	};
	struct stream_set set = { .clock = trace_clock_parse("local"), .now = 10 * SEC };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		struct scan scan;

		compile(*state, paths[i], READ_HISTORY, &scan);
		assert_true(scan.depends_on_now);
		assert_false(scan_set_bounds(&scan, &set, NULL));
		assert_int_equal(scan.bounds.lower.time, 2 * SEC);
		assert_int_equal(scan.bounds.upper.time, 7 * SEC);
		assert_int_equal(
			scan_bounds(&scan, &set, &(struct cpu_stream){ .cut_time = 6 * SEC })
				.upper.time,
			6 * SEC);
		scan_deinit(&scan);
	}
}

static void after_is_the_bound_that_a_reader_starts_from(void **state)
{
	struct fake_source *fake = *state;
	struct token token = { fake->source.id, { 0, 5 * SEC, 1, 40 }, 0 };
	struct stream_set set = { .clock = trace_clock_parse("local") };
	char path[sizeof("after=/since=6") + TOKEN_TEXT_SIZE];
	char *end = token_put(stpcpy(path, "after="), &token);
	struct scan forward, backward, overtaken;

	*end = '\0';
	compile(fake, path, READ_HISTORY, &forward);
	compile(fake, path, READ_BACKWARD, &backward);
	stpcpy(end, "/since=6");
	compile(fake, path, READ_HISTORY, &overtaken);
	assert_false(scan_set_bounds(&forward, &set, NULL) ||
		     scan_set_bounds(&backward, &set, NULL) ||
		     scan_set_bounds(&overtaken, &set, NULL));

	assert_true(forward.resumes && backward.resumes && !overtaken.resumes);
	assert_int_equal(forward.bounds.lower.seq, 41);
	assert_int_equal(backward.bounds.upper.seq, 39);
	assert_true(overtaken.bounds.lower.time > 5 * SEC);
	scan_deinit(&forward);
	scan_deinit(&backward);
	scan_deinit(&overtaken);
}

static void a_small_answer_loads_few_blocks(void **state)
{
	static const struct {
		const char *path;
		uint32_t first, count;
	} cases[] = {
		{ "last=10", TICKS - 9, 10 },
		{ "last=3/cpu=0", TICKS - 11, 3 },
		{ "last=2/filter=value&1", TICKS - 3, 2 },
		{ "last=1us", TICKS - 1000, 1001 },
		{ "until=0.000050000/last=4", 49997, 4 },
		{ "since=0.000000005/until=0.000000007/last=9", 5, 3 },
	};
	struct fake_source *fake = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		unsigned int loads = fake->loads;
		struct reader *reader = fake_open(fake, cases[i].path, READ_HISTORY, 0);
		struct batch batch = { 0 };

		assert_int_equal(reader_next(reader, RANGE_SIZE, &batch), 1);
		assert_int_equal(batch.count, cases[i].count);
		assert_int_equal(fake_value(batch.items[0]), cases[i].first);
		assert_int_equal(reader_next(reader, RANGE_SIZE, &batch), 0);
		assert_in_range(fake->loads - loads, 1, 5 * CPUS);
		batch_deinit(&batch);
		reader_close(reader);
	}
}

static void a_search_of_the_whole_trace_goes_in_short_steps(void **state)
{
	struct fake_source *fake = *state;
	struct reader_request request = { .instance = &fake->root,
					  .query = fake_query(fake, "filter=value==3/last=1") };
	unsigned int loads = fake->loads, steps = 0;
	struct batch batch = { 0 };
	struct reader *reader;
	int more;

	assert_false(reader_create(&request, &reader, NULL));
	do {
		assert_in_range(fake->loads - loads, 0, 30);
		loads = fake->loads;
		steps++;
	} while ((more = reader_seek(reader, NULL)) > 0);
	assert_int_equal(more, 0);
	assert_true(steps > 20);
	assert_int_equal(reader_next(reader, KIB, &batch), 1);
	assert_int_equal(fake_value(batch.items[0]), 3);
	batch_deinit(&batch);
	reader_close(reader);
	query_unref(request.query);
}

static bool sees_object(struct reader *reader, uint32_t id)
{
	struct batch batch = { 0 };
	bool is_seen;

	require(reader_next(reader, KIB, &batch) == 1);
	is_seen = objects_find(symtab_objects(batch.symtab), id);
	batch_deinit(&batch);
	reader_close(reader);
	return is_seen;
}

static void a_reader_that_ends_keeps_the_objects_that_it_began_with(void **state)
{
	struct fake_source *fake = fake_source_create(1, true);
	struct objects *objects = objects_create();
	struct object *object;
	struct reader *early;

	fake->root.objects = objects;
	fake_add_ticks(fake, 10);
	require(!objects_add_saved(objects, 1, "/no/such/program", &object));
	early = fake_open(fake, "", READ_HISTORY, 0);
	objects_drop(objects, object);
	assert_false(sees_object(fake_open(fake, "", READ_HISTORY, 0), 1));
	assert_true(sees_object(early, 1));
	source_destroy(&fake->source);
	objects_unref(objects);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(clauses_become_cpus_a_filter_and_a_count),
		cmocka_unit_test(the_narrowest_times_win_in_any_order),
		cmocka_unit_test(after_is_the_bound_that_a_reader_starts_from),
		cmocka_unit_test(a_small_answer_loads_few_blocks),
		cmocka_unit_test(a_search_of_the_whole_trace_goes_in_short_steps),
		cmocka_unit_test(a_reader_that_ends_keeps_the_objects_that_it_began_with),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
