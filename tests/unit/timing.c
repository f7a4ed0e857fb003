// SPDX-License-Identifier: LGPL-2.1-or-later
/* What for=, last= and until= cover on a live ring, by the simulated clock. */
#include "lib/sim_world.h"
#include "stage/stage.h"
#include "tree/opening.h"
#include "tree/path.h"
#include "unit.h"

/* Event N is written at N ms, and the file is opened half way between two. */
#define EVENTS_BEFORE 100
#define MAX_TURNS 10000

struct file {
	struct world world;
	struct opening opening;
	struct reader *reader;
	struct stage *stages;
	struct batch batch, spare;

	uint32_t turn; /* in ms */
	uint32_t first, count;
};

/* A millisecond passes. In the middle of it, one of the CPUs may have an event. */
static void take_turn(struct file *file, bool writes)
{
	file->world.kernel.now = SEC + file->turn * MSEC;
	if (writes)
		sim_write(file->world.rings[file->turn % SIM_CPUS], 0, true);
	file->world.kernel.now = SEC + file->turn++ * MSEC + MSEC / 2;
	world_wait();
}

static void count_events(struct file *file)
{
	array_for_each(item, &file->batch) {
		uint32_t number = (item->entry->time - SEC) / MSEC;

		assert_null(item_gap(*item));
		file->first = file->count ? file->first : number;
		assert_int_equal(number, file->first + file->count++);
	}
}

/* Goes as far as it can without waiting. Returns whether the file has ended. */
static bool read_on(struct file *file)
{
	struct opening *opening = &file->opening;
	int more;

	while ((more = opening_step(opening, NULL)) > 0)
		continue;
	if (more == -EAGAIN)
		return false;
	assert_int_equal(more, 0);
	if (!file->reader) {
		assert_false(reader_open(&opening->request, &file->reader, NULL));
		assert_false(plan_stages(&opening->question, file->reader, &file->stages, NULL));
	}
	while ((more = reader_next(file->reader, RANGE_SIZE, &file->batch)) >= 0) {
		if (file->stages)
			assert_false(
				stages_process(file->stages, &file->batch, !more, &file->spare));
		count_events(file);
		if (!more)
			return true;
	}
	assert_int_equal(more, -EAGAIN);
	return false;
}

static void open_file(struct file *file, const char *path, bool can_map)
{
	const struct file_type *type;
	struct place root, place;

	*file = (struct file){ 0 };
	world_init_plain(&file->world, can_map);
	while (file->turn < EVENTS_BEFORE)
		take_turn(file, true);
	root = place_root(file->world.instance);
	assert_false(path_find_file(&root, path, &place, &type, NULL));
	opening_init(&file->opening, type, &place, (struct opener){ .fd = -1 });
	place_deinit(&place);
	place_deinit(&root);
}

static void close_file(struct file *file)
{
	batch_deinit(&file->batch);
	batch_deinit(&file->spare);
	stages_destroy(file->stages);
	reader_close(file->reader);
	opening_deinit(&file->opening);
	world_deinit(&file->world);
}

/* Returns the turn by which it had ended. The writer stops at turn @quiet_from. */
static uint32_t read_to_the_end(struct file *file, uint32_t quiet_from)
{
	while (!read_on(file)) {
		assert_in_range(file->turn, 0, MAX_TURNS);
		take_turn(file, file->turn < quiet_from);
	}
	return file->turn;
}

static void a_file_that_waits_has_its_interval_and_nothing_else(void **state)
{
	static const struct {
		const char *path;
		uint32_t first, count;
	} cases[] = {
		{ "for=300ms/events", 100, 300 },
		{ "for=300ms/history", 100, 300 },
		{ "for=300ms/trace.dat", 100, 300 },
		{ "for=300ms/last=5/history", 395, 5 },
		{ "for=300ms/last=20ms/history", 80, 320 },
		{ "for=300ms/last=20ms/trace.dat", 80, 320 },
		{ "last=20ms/until=1.1305/events", 80, 51 },
		/* Several times what the rings hold. */
		{ "for=5s/history", 100, 5000 },
		{ "for=5s/trace.dat", 100, 5000 },
	};
	struct file file;

	for (size_t i = 0; i < 2 * ARRAY_SIZE(cases); i++) {
		open_file(&file, cases[i / 2].path, i % 2);
		read_to_the_end(&file, MAX_TURNS);
		if (file.first != cases[i / 2].first || file.count != cases[i / 2].count)
			fail_msg("%s has %u events from %u on", cases[i / 2].path, file.count,
				 file.first);
		close_file(&file);
	}
}

static void it_ends_when_the_clock_says_though_no_event_comes(void **state)
{
	static const char *const paths[] = { "for=300ms/events", "for=300ms/trace.dat" };
	struct file file;

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		open_file(&file, paths[i], true);
		assert_in_range(read_to_the_end(&file, 110), 400, 450);
		assert_int_equal(file.count, 10);
		close_file(&file);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_that_waits_has_its_interval_and_nothing_else),
		cmocka_unit_test(it_ends_when_the_clock_says_though_no_event_comes),
	};

	return cmocka_run_group_tests(tests, worlds_set_up, worlds_tear_down);
}
