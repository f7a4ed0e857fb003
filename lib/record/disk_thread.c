// SPDX-License-Identifier: LGPL-2.1-or-later
/* For where io_uring is refused: a thread that calls pwrite(). */
#include "base/error.h"
#include "base/thread.h"
#include "record/disk.h"

struct queue {
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	bool should_stop;

	/* Each counts on for ever, and indexes the ring of slots. */
	size_t submitted, tried, reaped;
	struct {
		struct disk_write *write;
		ssize_t result;
	} slots[DISK_DEPTH];
};

static void *run(void *context)
{
	struct queue *queue = context;

	guard(&queue->lock);
	while (!queue->should_stop) {
		const struct disk_write *write = queue->slots[queue->tried % DISK_DEPTH].write;
		ssize_t result;

		if (queue->tried == queue->submitted) {
			pthread_cond_wait(&queue->changed, &queue->lock);
			continue;
		}
		pthread_mutex_unlock(&queue->lock);
		result =
			pwrite(write->fd, write->data.data + write->done,
			       write->data.len - write->done, (off_t)(write->offset + write->done));
		if (result < 0)
			result = last_errno();
		pthread_mutex_lock(&queue->lock);
		queue->slots[queue->tried++ % DISK_DEPTH].result = result;
		pthread_cond_broadcast(&queue->changed);
	}
	return NULL;
}

static int start(void **ret)
{
	auto_free struct queue *queue = calloc(1, sizeof(*queue));
	int err;

	if (!queue)
		return -ENOMEM;
	pthread_mutex_init(&queue->lock, NULL);
	pthread_cond_init(&queue->changed, NULL);
	err = thread_start("tfv-disk", run, queue, &queue->thread);
	if (!err)
		*ret = take_ptr(queue);
	return err;
}

static int submit(void *context, struct disk_write *write)
{
	struct queue *queue = context;

	guard(&queue->lock);
	queue->slots[queue->submitted++ % DISK_DEPTH].write = write;
	pthread_cond_broadcast(&queue->changed);
	return 0;
}

static struct disk_write *reap(void *context, bool waits, ssize_t *result)
{
	struct queue *queue = context;

	guard(&queue->lock);
	while (waits && queue->reaped == queue->tried)
		pthread_cond_wait(&queue->changed, &queue->lock);
	if (queue->reaped == queue->tried)
		return NULL;
	*result = queue->slots[queue->reaped % DISK_DEPTH].result;
	return queue->slots[queue->reaped++ % DISK_DEPTH].write;
}

static void stop(void *context)
{
	struct queue *queue = context;

	pthread_mutex_lock(&queue->lock);
	queue->should_stop = true;
	pthread_cond_broadcast(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
	pthread_join(queue->thread, NULL);
	free(queue);
}

const struct disk_engine disk_thread = { "pwrite", start, submit, reap, stop };
