// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/sampling/thread.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/thread.h"

/* A wake-up for each mapping would be prompter, but the sampled task would pay for it. */
#define DRAIN_INTERVAL_MS 10

struct sampler_thread {
	pthread_t thread;
	atomic_bool should_stop;
	int kick;   /* an eventfd */
	int wakers; /* an epoll of that, and of the samplers */

	pthread_mutex_t lock;
	ARRAY(struct sampler *) samplers;
	struct sampler *current; /* it is being drained */
	pthread_cond_t turn_ended;
};

/* Ends one turn, and begins that of the sampler at @index. NULL after the last. */
static struct sampler *take_turn(struct sampler_thread *thread, size_t index)
{
	guard(&thread->lock);
	thread->current = index < thread->samplers.count ? thread->samplers.items[index] : NULL;
	pthread_cond_broadcast(&thread->turn_ended);
	return thread->current;
}

static void *run(void *context)
{
	struct sampler_thread *thread = context;

	for (size_t count = 0; !thread->should_stop;) {
		struct epoll_event ready;
		struct sampler *sampler;
		eventfd_t kicks;

		if (epoll_wait(thread->wakers, &ready, 1, count ? DRAIN_INTERVAL_MS : -1) > 0)
			eventfd_read(thread->kick, &kicks);
		for (count = 0; (sampler = take_turn(thread, count)); count++)
			sampler_drain(sampler);
	}
	return NULL;
}

static int watch(struct sampler_thread *thread, int fd)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };

	return epoll_ctl(thread->wakers, EPOLL_CTL_ADD, fd, &event) ? last_errno() : 0;
}

static void destroy(struct sampler_thread *thread)
{
	close_guarded(&thread->kick);
	close_guarded(&thread->wakers);
	array_deinit(&thread->samplers);
	free(thread);
}

int sampler_thread_start(struct sampler_thread **ret)
{
	struct sampler_thread *thread = calloc(1, sizeof(*thread));
	int err;

	if (!thread)
		return -ENOMEM;
	pthread_mutex_init(&thread->lock, NULL);
	pthread_cond_init(&thread->turn_ended, NULL);
	thread->kick = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	thread->wakers = epoll_create1(EPOLL_CLOEXEC);
	err = thread->kick < 0 || thread->wakers < 0 ? last_errno() : watch(thread, thread->kick);
	if (!err)
		err = thread_start("tfv-sample", run, thread, &thread->thread);
	if (err)
		destroy(thread);
	else
		*ret = thread;
	return err;
}

void sampler_thread_stop(struct sampler_thread *thread)
{
	if (!thread)
		return;
	thread->should_stop = true;
	eventfd_write(thread->kick, 1);
	pthread_join(thread->thread, NULL);
	destroy(thread);
}

int sampler_thread_add(struct sampler_thread *thread, struct sampler *sampler)
{
	guard(&thread->lock);
	if (!array_add(&thread->samplers, sampler))
		return -ENOMEM;
	eventfd_write(thread->kick, 1);
	return watch(thread, sampler_poll_fd(sampler));
}

void sampler_thread_remove(struct sampler_thread *thread, struct sampler *sampler)
{
	guard(&thread->lock);
	epoll_ctl(thread->wakers, EPOLL_CTL_DEL, sampler_poll_fd(sampler), NULL);
	array_for_each(added, &thread->samplers)
		if (*added == sampler)
			*added = thread->samplers.items[--thread->samplers.count];
	while (thread->current == sampler)
		pthread_cond_wait(&thread->turn_ended, &thread->lock);
}
