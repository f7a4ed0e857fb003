// SPDX-License-Identifier: LGPL-2.1-or-later
/* The executor's promises. A broken one shows as a test that never ends. */
#include "exec/executor.h"

#include <semaphore.h>

#include "unit.h"

#define CORES 2
#define SPARES 6

struct rig {
	struct kernel *kernel;
	struct executor executor;
	sem_t started, released;
};

struct chore {
	struct job job;
	struct rig *rig;
	bool blocks;
	atomic_uint runs, cleanups;
};

static void run_chore(struct job *job, struct worker *worker)
{
	struct chore *chore = container_of(job, struct chore, job);

	if (!worker) {
		chore->cleanups++;
		return;
	}
	chore->runs++;
	sem_post(&chore->rig->started);
	if (chore->blocks)
		sem_wait(&chore->rig->released);
}

static int set_up(void **state)
{
	struct rig *rig = *state = calloc(1, sizeof(*rig));

	require(rig);
	rig->kernel = kernel_create(HOST_ABI, NULL, NULL);
	sem_init(&rig->started, 0, 0);
	sem_init(&rig->released, 0, 0);
	return executor_start(&rig->executor, CORES, SPARES, rig->kernel->catalog, NULL);
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	executor_deinit(&rig->executor);
	kernel_destroy(rig->kernel);
	free(rig);
	return 0;
}

static void add_chores(struct rig *rig, struct chore *chores, size_t count, bool blocks)
{
	for (size_t i = 0; i < count; i++) {
		chores[i] = (struct chore){ { .run = run_chore }, rig, .blocks = blocks };
		assert_true(executor_add(&rig->executor, &chores[i].job));
	}
}

static void await_starts(struct rig *rig, size_t count)
{
	while (count--)
		sem_wait(&rig->started);
}

static void release(struct rig *rig, size_t count)
{
	while (count--)
		sem_post(&rig->released);
}

static void every_job_runs_once(void **state)
{
	static struct chore chores[2000];
	struct rig *rig = *state;

	add_chores(rig, chores, ARRAY_SIZE(chores), false);
	await_starts(rig, ARRAY_SIZE(chores));
	executor_stop(&rig->executor);
	for (size_t i = 0; i < ARRAY_SIZE(chores); i++)
		assert_int_equal(chores[i].runs, 1);
}

static void blocked_jobs_hold_up_no_other(void **state)
{
	struct chore blocked[CORES + SPARES - 1], quick[50];
	struct rig *rig = *state;

	add_chores(rig, blocked, ARRAY_SIZE(blocked), true);
	add_chores(rig, quick, ARRAY_SIZE(quick), false);
	await_starts(rig, ARRAY_SIZE(blocked) + ARRAY_SIZE(quick));
	release(rig, ARRAY_SIZE(blocked));
	executor_stop(&rig->executor);
	assert_int_equal(quick[ARRAY_SIZE(quick) - 1].runs, 1);
}

static void check_kind(struct rig *rig, enum job_kind kind)
{
	struct chore stuck[5 * (CORES + SPARES)], quick[50];

	for (size_t i = 0; i < ARRAY_SIZE(stuck); i++) {
		stuck[i] = (struct chore){ { run_chore, .kind = kind }, rig, .blocks = true };
		executor_add(&rig->executor, &stuck[i].job);
	}
	add_chores(rig, quick, ARRAY_SIZE(quick), false);
	while (!quick[ARRAY_SIZE(quick) - 1].runs)
		await_starts(rig, 1);
	assert_int_equal(stuck[ARRAY_SIZE(stuck) - 1].runs, 0);

	/* Slow ones that are stuck make way for more, in time. */
	while (!stuck[CORES].runs)
		await_starts(rig, 1);
	release(rig, ARRAY_SIZE(stuck));
	executor_stop(&rig->executor);
	executor_deinit(&rig->executor);
	rig->executor = (struct executor){ 0 };
}

static void any_number_of_slow_jobs_hold_up_only_each_other(void **state)
{
	check_kind(*state, JOB_SLOW);
}

static void so_do_any_number_of_blocking_jobs(void **state)
{
	check_kind(*state, JOB_BLOCKING);
}

static void a_job_is_queued_once_but_can_run_beside_itself(void **state)
{
	struct chore blocked[CORES + SPARES - 1], waiting;
	struct rig *rig = *state;

	add_chores(rig, blocked, ARRAY_SIZE(blocked), true);
	await_starts(rig, ARRAY_SIZE(blocked));
	assert_true(executor_add(&rig->executor, &blocked->job));
	await_starts(rig, 1);
	assert_int_equal(blocked->runs, 2);

	/* Now no worker is free to take it. */
	add_chores(rig, &waiting, 1, false);
	assert_false(executor_add(&rig->executor, &waiting.job));
	release(rig, CORES + SPARES);
	await_starts(rig, 1);
	executor_stop(&rig->executor);
	assert_int_equal(waiting.runs, 1);
}

static void a_job_that_is_left_only_cleans_up(void **state)
{
	struct rig *rig = *state;
	struct chore late;

	executor_stop(&rig->executor);
	add_chores(rig, &late, 1, false);
	executor_deinit(&rig->executor);
	rig->executor = (struct executor){ 0 };
	assert_int_equal(late.runs, 0);
	assert_int_equal(late.cleanups, 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_job_runs_once),
		TEST(blocked_jobs_hold_up_no_other),
		TEST(a_job_is_queued_once_but_can_run_beside_itself),
		TEST(any_number_of_slow_jobs_hold_up_only_each_other),
		TEST(so_do_any_number_of_blocking_jobs),
		TEST(a_job_that_is_left_only_cleans_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
