// SPDX-License-Identifier: LGPL-2.1-or-later
#include "task/cgroups.h"

#include "base/parse.h"

/* Containers. Their parts are kept apart by NULs, since a name may have any other byte. */

void container_encode(const struct container *container, struct buf *out)
{
	buf_printf(out, "%s%c%s%c%s%c%s", container->cgroup, '\0', container->id, '\0',
		   container->name, '\0', container->pod_name);
}

struct container container_decode(const char *text, size_t len)
{
	const char *parts[4], *end = text + len;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		parts[i] = text;
		text += strlen(text);
		text += text < end;
	}
	return (struct container){ parts[0], parts[1], parts[2], parts[3] };
}

void container_print(const struct container *container, struct buf *out)
{
	if (*container->name)
		buf_add_str(out, container->name);
	else
		buf_add(out, container->id, strnlen(container->id, SHORT_ID_LEN));
}

/* Members. */

bool cgroup_is_within(const char *path, const char *ancestor)
{
	const char *rest = skip_prefix(path, ancestor);

	return rest && (!*rest || *rest == '/' || !strcmp(ancestor, "/"));
}

static bool text_is_within(struct buf *path, const char *ancestor)
{
	return path->len && buf_string(path) && cgroup_is_within(path->data, ancestor);
}

void membership_cache_destroy(struct membership_cache *cache)
{
	if (cache)
		buf_deinit(&cache->cgroup.text);
	free(cache);
}

/* A switch or a wake-up names a task other than the one that it ran in. */
static void read_of_other(struct task_store *store, struct item event, int32_t pid,
			  struct task_value *ret)
{
	ret->validity =
		(struct validity){ { .pid = pid }, event.block->origin.clock_epoch, ALL_TIMES };
	ret->text.len = 0;
	if (task_store_clock_epoch(store) == ret->validity.clock_epoch)
		task_store_text(store, TASK_CGROUP, pid, event.entry->time, &ret->validity.times,
				&ret->text);
}

bool task_is_member(struct task_store *store, struct item event, int32_t pid, const char *cgroup,
		    struct membership_cache *cache)
{
	struct membership *cached = &cache->tasks[(uint32_t)pid % MEMBERSHIP_CACHE_SIZE];

	if (pid <= 0 || cache->cgroup.text.failed)
		return false;
	if (cached->validity.task.pid == pid && validity_has_time(&cached->validity, event))
		return cached->is_member;
	if (pid == item_task(event)->pid)
		task_field_read(task_field_named("cgroup"), store, event, &cache->cgroup);
	else
		read_of_other(store, event, pid, &cache->cgroup);
	*cached = (struct membership){ cache->cgroup.validity,
				       text_is_within(&cache->cgroup.text, cgroup) };
	return cached->is_member;
}

bool task_stays_in(struct task_store *store, int32_t pid, struct time_range times,
		   const char *cgroup)
{
	auto_buf struct buf path = { 0 };

	for (; times.since < times.until;
	     times.since = task_store_next_change(store, TASK_CGROUP, pid, times.since)) {
		buf_clear(&path);
		task_store_text(store, TASK_CGROUP, pid, times.since, NULL, &path);
		if (!text_is_within(&path, cgroup))
			return false;
	}
	return true;
}
