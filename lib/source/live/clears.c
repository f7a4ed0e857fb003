// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/clears.h"

#include <stdio.h>
#include <sys/inotify.h>

void clears_init(struct clears *clears)
{
	pthread_mutex_init(&clears->lock, NULL);
	clears->inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
}

void clears_deinit(struct clears *clears)
{
	close_guarded(&clears->inotify);
}

/* `echo > trace` modifies the file twice, and only the first, which truncates it, is a reset. */
static void note_event(struct clear_watch *watch, uint32_t mask)
{
	if (mask & IN_Q_OVERFLOW)
		watch->count++;
	else if (watch->kind == CLEAR_BY_TRUNCATING)
		watch->count += mask & IN_MODIFY && !watch->is_being_written;
	else
		watch->count += mask & IN_CLOSE_WRITE && watch->is_being_written;
	watch->is_being_written = mask & IN_MODIFY;
}

static void read_events(struct clears *clears)
{
	char events[4096] __attribute__((aligned(__alignof__(struct inotify_event))));
	const struct inotify_event *event;
	struct clear_watch *watch;
	ssize_t len;

	while ((len = read(clears->inotify, events, sizeof(events))) > 0) {
		for (ssize_t at = 0; at < len; at += (ssize_t)(sizeof(*event) + event->len)) {
			event = (const void *)(events + at);
			LIST_FOREACH(watch, &clears->watches, link) {
				if (event->wd == watch->descriptor || event->mask & IN_Q_OVERFLOW)
					note_event(watch, event->mask);
			}
		}
	}
}

void clears_watch(struct clears *clears, struct clear_watch *watch, int dir, const char *path,
		  enum clear_kind kind)
{
	char link[96];

	snprintf(link, sizeof(link), "/proc/self/fd/%d/%s", dir, path);
	guard(&clears->lock);
	read_events(clears);
	*watch = (struct clear_watch){
		.kind = kind,
		.descriptor = inotify_add_watch(clears->inotify, link, IN_MODIFY | IN_CLOSE_WRITE),
	};
	LIST_INSERT_HEAD(&clears->watches, watch, link);
}

void clears_unwatch(struct clears *clears, struct clear_watch *watch)
{
	struct clear_watch *other;

	guard(&clears->lock);
	LIST_REMOVE(watch, link);
	LIST_FOREACH(other, &clears->watches, link)
		if (other->descriptor == watch->descriptor)
			return;
	inotify_rm_watch(clears->inotify, watch->descriptor);
}

void clears_count(struct clears *clears, const struct clear_watch *watches, size_t count,
		  uint64_t *ret)
{
	guard(&clears->lock);
	read_events(clears);
	while (count--)
		ret[count] = watches[count].count;
}
