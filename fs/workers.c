// SPDX-License-Identifier: LGPL-2.1-or-later
#include "workers.h"

#include <sched.h>

#include "base/thread.h"

/* Even on one core, so that a slow open or two hold up nobody else. */
#define MIN_WORKERS 4

static struct job *take_job(struct workers *pool)
{
	struct job *job = TAILQ_FIRST(&pool->jobs);

	if (job)
		TAILQ_REMOVE(&pool->jobs, job, link);
	return job;
}

static struct job *await_job(struct workers *pool)
{
	guard(&pool->lock);
	while (!pool->should_stop && TAILQ_EMPTY(&pool->jobs))
		pthread_cond_wait(&pool->has_work, &pool->lock);
	return pool->should_stop ? NULL : take_job(pool);
}

static void *work(void *context)
{
	struct worker *worker = context;
	struct job *job;

	while ((job = await_job(worker->pool)))
		job->run(job, worker->printer);
	return NULL;
}

int workers_start(struct workers *pool, struct catalog *catalog, struct error *error)
{
	cpu_set_t allowed;

	pthread_mutex_init(&pool->lock, NULL);
	pthread_cond_init(&pool->has_work, NULL);
	TAILQ_INIT(&pool->jobs);
	pool->cores =
		sched_getaffinity(0, sizeof(allowed), &allowed) ? MAX_WORKERS : CPU_COUNT(&allowed);
	pool->cores = MIN(pool->cores, MAX_WORKERS);

	for (; pool->count < MAX(pool->cores, MIN_WORKERS); pool->count++) {
		struct worker *worker = &pool->each[pool->count];
		int err;

		worker->pool = pool;
		worker->printer = printer_create(catalog);
		err = worker->printer ? thread_start("tfv-work", work, worker, &worker->thread) :
					-ENOMEM;
		if (err) {
			printer_destroy(worker->printer);
			return fail_errno(error, err, "cannot start a thread");
		}
	}
	return 0;
}

void workers_add_quietly(struct workers *pool, struct job *job)
{
	guard(&pool->lock);
	TAILQ_INSERT_TAIL(&pool->jobs, job, link);
}

void workers_add(struct workers *pool, struct job *job)
{
	workers_add_quietly(pool, job);
	pthread_cond_signal(&pool->has_work);
}

void workers_stop(struct workers *pool)
{
	if (!pool->count)
		return;
	pthread_mutex_lock(&pool->lock);
	pool->should_stop = true;
	pthread_cond_broadcast(&pool->has_work);
	pthread_mutex_unlock(&pool->lock);
	for (size_t i = 0; i < pool->count; i++)
		pthread_join(pool->each[i].thread, NULL);
}

static struct job *take_leftover(struct workers *pool)
{
	guard(&pool->lock);
	return take_job(pool);
}

void workers_deinit(struct workers *pool)
{
	struct job *job;

	while (pool->count && (job = take_leftover(pool)))
		job->run(job, NULL);
	for (size_t i = 0; i < pool->count; i++)
		printer_destroy(pool->each[i].printer);
}
