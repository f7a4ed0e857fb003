// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/clears.h"

#include <stdio.h>
#include <sys/inotify.h>
#include <sys/stat.h>

void clears_init(struct clears *clears)
{
	pthread_mutex_init(&clears->lock, NULL);
	clears->inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
}

void clears_deinit(struct clears *clears)
{
	close_guarded(&clears->inotify);
}

static uint64_t read_mtime(const struct clear_watch *watch)
{
	struct stat info;

	return stat(watch->path, &info) ? UINT64_MAX :
					  info.st_mtim.tv_sec * SEC + info.st_mtim.tv_nsec;
}

/*
 * inotify reports truncating and writing alike, but in tracefs only truncating sets the mtime. The
 * mtime stands still for a tick, and within that tick the first change after an open is taken for a
 * truncation.
 */
static bool was_truncated(const struct clears *clears, struct clear_watch *watch)
{
	uint64_t earlier = watch->truncated_at;

	watch->truncated_at = read_mtime(watch);
	return watch->truncated_at != earlier ||
	       (earlier >= clears->read_at && !watch->is_being_written);
}

static void note_event(const struct clears *clears, struct clear_watch *watch, uint32_t mask)
{
	if (mask & IN_Q_OVERFLOW)
		watch->count++;
	else if (watch->kind == CLEAR_BY_TRUNCATING)
		watch->count += mask & IN_MODIFY && was_truncated(clears, watch);
	else if (watch->kind == CLEAR_BY_WRITING)
		watch->count += mask & IN_CLOSE_WRITE && watch->is_being_written;
	else
		watch->count += !!(mask & IN_MODIFY);
	watch->is_being_written = mask & IN_MODIFY;
}

static void read_events(struct clears *clears)
{
	char events[4096] __attribute__((aligned(__alignof__(struct inotify_event))));
	const struct inotify_event *event;
	struct clear_watch *watch;
	uint64_t now = read_clock(CLOCK_REALTIME_COARSE);
	ssize_t len;

	while ((len = read(clears->inotify, events, sizeof(events))) > 0) {
		for (ssize_t at = 0; at < len; at += (ssize_t)(sizeof(*event) + event->len)) {
			event = (const void *)(events + at);
			LIST_FOREACH(watch, &clears->watches, link) {
				if (event->wd == watch->descriptor || event->mask & IN_Q_OVERFLOW)
					note_event(clears, watch, event->mask);
			}
		}
	}
	clears->read_at = now;
}

void clears_watch(struct clears *clears, struct clear_watch *watch, int dir, const char *path,
		  enum clear_kind kind)
{
	guard(&clears->lock);
	read_events(clears);
	*watch = (struct clear_watch){ .kind = kind };
	snprintf(watch->path, sizeof(watch->path), "/proc/self/fd/%d/%s", dir, path);
	watch->descriptor =
		inotify_add_watch(clears->inotify, watch->path, IN_MODIFY | IN_CLOSE_WRITE);
	watch->truncated_at = read_mtime(watch);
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
