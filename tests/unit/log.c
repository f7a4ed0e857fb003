// SPDX-License-Identifier: LGPL-2.1-or-later
/* Whose blocks go when keep= is full. */
#include "log/captured.h"
#include "unit.h"

#define BLOCK_SIZE (64 * KIB)
#define LOGS 2
#define READERS 3

/* It stands for @events events after @written, and seems to take BLOCK_SIZE. */
static struct block *make_block(uint64_t written, uint64_t events, uint64_t time)
{
	struct block *block = block_of_gaps(
		&(struct block_origin){ 0 }, written,
		&(struct timed_gap){ { .lost = events, .cause = LOSS_OVERRUN }, time }, 1);

	block->footprint = BLOCK_SIZE;
	block->seen_at = time;
	return block;
}

/* Returns how many events the next block stands for, or 0 if there is none. */
static uint64_t take(struct log *log, struct follower *follower, bool *was_skipped)
{
	uint64_t number = follower->next, events;
	struct block *block;

	if (log_take(log, follower, &number, &block))
		return 0;
	events = block->gaps->gap.lost;
	*was_skipped |= block->gaps->gap.cause == LOSS_SLOW_READER;
	block_unref(block);
	return events;
}

/* Reader 0 has every log and does the draining. The others fall behind at random. */
static void every_reader_accounts_for_every_event(void **state)
{
	uint64_t seed = 1, written[LOGS] = { 0 }, seen[READERS][LOGS] = { 0 };
	struct follower followers[READERS][LOGS];
	struct consumer consumers[READERS] = { 0 };
	bool was_skipped[READERS] = { 0 };
	struct log logs[LOGS];
	struct store store;

	store_init(&store, 10 * BLOCK_SIZE, 0);
	for (int i = 0; i < LOGS * READERS; i++) {
		if (i < LOGS)
			log_init(&logs[i], &store);
		followers[i / LOGS][i % LOGS].consumer = &consumers[i / LOGS];
		log_follow(&logs[i % LOGS], &followers[i / LOGS][i % LOGS],
			   &(struct cpu_stream){ 0 });
	}
	for (uint64_t time = 1; time < 20000; time++) {
		uint64_t events = 1 + next_random(&seed) % 100, at = next_random(&seed) % LOGS;
		uint64_t reader = next_random(&seed) % 8 / 3;

		if (time % 2 && log_make_room(&logs[at], UINT64_MAX)) {
			assert_false(
				log_append(&logs[at], make_block(written[at], events, time), NULL));
			written[at] += events;
		}
		seen[0][at] += take(&logs[at], &followers[0][at], &was_skipped[0]);
		seen[reader][at] += take(&logs[at], &followers[reader][at], &was_skipped[reader]);
		assert_true(store.kept <= 11 * BLOCK_SIZE);
	}
	for (int i = 0; i < LOGS * READERS; i++) {
		uint64_t events;

		while ((events = take(&logs[i % LOGS], &followers[i / LOGS][i % LOGS],
				      &was_skipped[i / LOGS])))
			seen[i / LOGS][i % LOGS] += events;
		assert_int_equal(seen[i / LOGS][i % LOGS], written[i % LOGS]);
		log_unfollow(&logs[i % LOGS], &followers[i / LOGS][i % LOGS]);
	}
	assert_false(was_skipped[0]);
	assert_true(was_skipped[2]);
	log_deinit(&logs[0]);
	log_deinit(&logs[1]);
	assert_int_equal(store.kept, 0);
}

static void the_oldest_goes_first_whatever_its_cpu(void **state)
{
	struct log quiet, busy;
	struct store store;

	store_init(&store, 4 * BLOCK_SIZE + KIB, 0);
	log_init(&quiet, &store);
	log_init(&busy, &store);
	log_append(&busy, make_block(0, 1, 1), NULL);
	log_append(&quiet, make_block(0, 1, 2), NULL);
	for (int time = 3; time <= 5; time++)
		log_append(&busy, make_block(0, 1, time), NULL);
	assert_int_equal(busy.first, 1);
	assert_int_equal(quiet.first, 0);
	log_append(&busy, make_block(0, 1, 6), NULL);
	assert_int_equal(busy.first, 1);
	assert_int_equal(quiet.first, 1);
	log_deinit(&quiet);
	log_deinit(&busy);
}

static void captured_files_pay_once_for_a_shared_block(void **state)
{
	struct block *block = make_block(0, 1, 1);
	struct captured_stream *streams[2];
	struct error error;
	struct store store;

	store_init(&store, 0, BLOCK_SIZE);
	for (int i = 0; i < 2; i++) {
		streams[i] = captured_stream_create(&store, 0);
		assert_false(captured_stream_add(streams[i], block_ref(block), &error));
	}
	assert_int_equal(captured_stream_add(streams[0], make_block(0, 1, 2), &error), -ENOMEM);
	assert_contains(error.message, "frozen_max");
	for (int i = 0; i < 2; i++)
		captured_stream_base(streams[i])->ops->destroy(captured_stream_base(streams[i]));
	assert_int_equal(store.captured, 0);
	block_unref(block);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_reader_accounts_for_every_event),
		cmocka_unit_test(the_oldest_goes_first_whatever_its_cpu),
		cmocka_unit_test(captured_files_pay_once_for_a_shared_block),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
