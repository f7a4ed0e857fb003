/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A pool of threads that take jobs in turn. Each has a printer of its own. */
#pragma once

#include <sys/queue.h>

#include "decode/printer.h"

#define MAX_WORKERS 8

struct job {
	TAILQ_ENTRY(job) link;
	/* @printer is NULL if the pool has stopped: then the job only cleans up. */
	void (*run)(struct job *job, struct printer *printer);
};

struct worker {
	struct workers *pool;
	pthread_t thread;
	struct printer *printer;
};

struct workers {
	pthread_mutex_t lock;
	pthread_cond_t has_work;
	TAILQ_HEAD(, job) jobs;
	bool should_stop;

	size_t cores; /* how many are worth using for one file */
	size_t count;
	struct worker each[MAX_WORKERS];
};

int workers_start(struct workers *pool, struct catalog *catalog, struct error *error);
void workers_add(struct workers *pool, struct job *job);
/*
 * The same, from a job that is about to return: its own worker will do, and waking one is
 * costly.
 */
void workers_add_quietly(struct workers *pool, struct job *job);

/* These cope with a pool that is all zeroes. Jobs may still be added between the two. */
void workers_stop(struct workers *pool);
void workers_deinit(struct workers *pool);
