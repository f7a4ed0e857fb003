// SPDX-License-Identifier: LGPL-2.1-or-later
/* A program to try tfv on. It sleeps, computes, and waits for a lock that another thread holds. */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BATCHES 8
#define RECORDS 40000

/* Each of these stays a frame of its own. */
#define STEP __attribute__((noinline))

static pthread_mutex_t journal = PTHREAD_MUTEX_INITIALIZER;
static char records[RECORDS][16];

static STEP void await_request(void)
{
	poll(NULL, 0, 40);
}

static STEP void format_records(unsigned int batch)
{
	for (unsigned int i = 0; i < RECORDS; i++)
		snprintf(records[i], sizeof(records[i]), "%u", (i + batch) * 2654435761U);
}

static int compare_records(const void *a, const void *b)
{
	return strcmp(a, b);
}

static STEP void sort_records(void)
{
	qsort(records, RECORDS, sizeof(*records), compare_records);
}

static STEP void commit(void)
{
	pthread_mutex_lock(&journal);
	pthread_mutex_unlock(&journal);
}

static void *flush_journal(void *unused)
{
	pthread_mutex_lock(&journal);
	poll(NULL, 0, 30);
	pthread_mutex_unlock(&journal);
	return NULL;
}

int main(void)
{
	for (unsigned int batch = 0; batch < BATCHES; batch++) {
		pthread_t flusher;

		format_records(batch);
		sort_records();
		if (pthread_create(&flusher, NULL, flush_journal, NULL))
			return 1;
		poll(NULL, 0, 1);
		commit();
		pthread_join(flusher, NULL);
		await_request();
	}
	return 0;
}
