// SPDX-License-Identifier: LGPL-2.1-or-later
/* An event gets the stack of its own hit, or none. */
#include "source/sampling/hits.h"
#include "unit.h"

#define CPUS 3
#define TASKS 4
#define HITS_PER_RUN 300
#define IP 0x1000 /* of every stack, so only the order tells them apart */
#define NONE 0

enum {
	TRACEPOINT = 10,
	STOOD_IN_FOR,
	KPROBE,
	UNSAMPLED,
	STACK_ID
};

static const struct abi abi = { .long_size = 8 };
static struct hits *hits;

static int set_up(void **state)
{
	static const struct sampled_event events[] = { { TRACEPOINT, TRACEPOINT, false },
						       { STOOD_IN_FOR, TRACEPOINT, false },
						       { KPROBE, KPROBE, true } };

	hits = hits_create(abi, STACK_ID);
	hits_expect(hits, events, ARRAY_SIZE(events));
	return 0;
}

static int tear_down(void **state)
{
	hits_destroy(hits);
	return 0;
}

static struct hit_event event_at(uint64_t time, uint16_t type)
{
	return (struct hit_event){ time, .pid = 1, type, IP, UINT64_MAX };
}

static void sample(struct hit_event at, uint64_t caller)
{
	static struct user_stack stack = { .depth = 2, .addresses = { IP } };
	uint8_t raw[RECORD_HEADER_SIZE] = { 0 };

	stack.addresses[1] = caller;
	store_u16(abi, raw, at.type);
	store_u32(abi, raw + USUAL_PID_OFFSET, at.pid);
	hits_consumer(hits)->take(hits_consumer(hits),
				  &(struct sample){ at.cpu, at.time, .raw = { raw, sizeof(raw) },
						    .user_stack = &stack });
}

/* The caller in the stack that @event gets, or NONE. */
static uint64_t take(struct hit_event event)
{
	struct bytes record;

	if (hits_take(hits, &event, &record) != HIT_FOUND)
		return NONE;
	return load_u64(abi, record.data + record.len - sizeof(uint64_t));
}

static void the_nearest_sample_is_not_the_one(void **state)
{
	sample(event_at(100, TRACEPOINT), 1);
	sample(event_at(201, TRACEPOINT), 2);
	sample(event_at(299, KPROBE), 3);
	sample(event_at(400, KPROBE), 4);
	assert_int_equal(take(event_at(200, TRACEPOINT)), 1);
	assert_int_equal(take(event_at(300, KPROBE)), 4);
	assert_int_equal(take(event_at(500, UNSAMPLED)), NONE);
}

static void a_stack_is_for_one_event_of_each_type_however_often_that_asks(void **state)
{
	sample(event_at(100, TRACEPOINT), 1);
	for (int i = 0; i < 2; i++) {
		assert_int_equal(take(event_at(110, TRACEPOINT)), 1);
		assert_int_equal(take(event_at(120, STOOD_IN_FOR)), 1);
		assert_int_equal(take(event_at(130, TRACEPOINT)), NONE);
		assert_int_equal(take(event_at(140, STOOD_IN_FOR)), NONE);
	}
}

static void a_doubt_gives_no_stack(void **state)
{
	struct hit_event elsewhere = event_at(110, TRACEPOINT), over = event_at(390, KPROBE);

	sample(event_at(100, TRACEPOINT), 1);
	sample(event_at(200, TRACEPOINT), 2);
	sample(event_at(300, KPROBE), 3);
	sample(event_at(400, KPROBE), 4);
	elsewhere.ip++;
	over.over_by = 395;
	assert_int_equal(take(elsewhere), NONE);
	assert_int_equal(take(event_at(200, TRACEPOINT)), NONE);
	assert_int_equal(take(event_at(300, KPROBE)), NONE);
	assert_int_equal(take(over), NONE);
	assert_int_equal(take(event_at(2 * SEC, TRACEPOINT)), NONE);
	hits_pause(hits, 500);
	hits_resume(hits, 600);
	assert_int_equal(take(event_at(700, TRACEPOINT)), NONE);
}

static void the_oldest_are_forgotten(void **state)
{
	struct hit_event first = event_at(15, TRACEPOINT);
	struct bytes record;

	for (uint64_t i = 1; i <= HITS_MAX + 2; i++)
		sample(event_at(10 * i, TRACEPOINT), 1 + i % 7);
	assert_int_equal(hits_take(hits, &first, &record), HIT_LOST);
	assert_int_equal(take(event_at(35, TRACEPOINT)), 4);
	hits_pass(hits, 0, SEC + 45);
	assert_int_equal(take(event_at(45, TRACEPOINT)), NONE);
	assert_int_equal(take(event_at(55, TRACEPOINT)), 6);
}

/* Tasks move between CPUs, even within a hit. Returns how many of the events have a stack. */
static size_t run_machine(unsigned int seed, int loss_percent)
{
	struct hit_event events[HITS_PER_RUN];
	uint32_t cpus[TASKS] = { 0 };
	size_t found = 0;
	uint64_t time = 1;

	for (size_t i = 0; i < HITS_PER_RUN; i++) {
		int32_t task = rand_r(&seed) % TASKS;
		struct hit_event at =
			event_at(time += 100, rand_r(&seed) % 3 ? TRACEPOINT : KPROBE);

		at.pid = task + 1;
		at.cpu = cpus[task];
		if (rand_r(&seed) % 100 < loss_percent)
			hits_consumer(hits)->lose(hits_consumer(hits), at.cpu,
						  (struct gap){ .lost = 1 }, time);
		else
			sample(at, i + 1);
		events[i] = at;
		events[i].time += at.type == KPROBE ? -10 : 10;
		if (rand_r(&seed) % 4)
			continue;
		cpus[task] = rand_r(&seed) % CPUS;
		time += 20 * USEC;
		if (at.type == TRACEPOINT && rand_r(&seed) % 2) {
			events[i].cpu = cpus[task];
			events[i].time = time;
		}
	}
	/* The rings are drained one after the other, and lose events of their own. */
	for (uint32_t cpu = 0; cpu < CPUS; cpu++) {
		for (size_t i = 0; i < HITS_PER_RUN; i++) {
			uint64_t caller;

			if (events[i].cpu != cpu || rand_r(&seed) % 100 < loss_percent)
				continue;
			caller = take(events[i]);
			if (caller != NONE && caller != i + 1)
				fail_msg("event %zu has the stack of %zu", i, (size_t)caller - 1);
			found += caller != NONE;
		}
	}
	hits_clear(hits);
	return found;
}

static void with_no_loss_every_event_has_its_stack_and_with_loss_none_has_anothers(void **state)
{
	for (unsigned int seed = 1; seed <= 200; seed++) {
		assert_int_equal(run_machine(seed, 0), HITS_PER_RUN);
		assert_true(run_machine(seed, 1 + (int)seed % 30) > HITS_PER_RUN / 10);
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_nearest_sample_is_not_the_one),
		TEST(a_stack_is_for_one_event_of_each_type_however_often_that_asks),
		TEST(a_doubt_gives_no_stack),
		TEST(the_oldest_are_forgotten),
		TEST(with_no_loss_every_event_has_its_stack_and_with_loss_none_has_anothers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
