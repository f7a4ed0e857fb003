/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What the values of TASK_CGROUP and TASK_CONTAINER mean. The first is a path in the cgroup v2
 * hierarchy, from "/" on. Any thread may call anything here.
 */
#pragma once

#include "task/fields.h"

/* As much of a container's id as its runtime's tools show. */
#define SHORT_ID_LEN 12

/* Any of these may be empty. */
struct container {
	const char *cgroup; /* its own; its tasks may be below that */
	const char *id;
	const char *name;
	const char *pod_name; /* in Kubernetes, POD_NAMESPACE_NAME */
};

/* Appends it as a value of TASK_CONTAINER. */
void container_encode(const struct container *container, struct buf *out);
/* The reverse. There is a NUL at @text[@len], and the result points into @text. */
struct container container_decode(const char *text, size_t len);

/* Appends its name, or else its short id. */
void container_print(const struct container *container, struct buf *out);

/* Whether the cgroup at @path is @ancestor, or is below it. */
bool cgroup_is_within(const char *path, const char *ancestor);

#define MEMBERSHIP_CACHE_SIZE 256

/* The answers of task_is_member(), for one thread and one batch. All zeroes is empty. */
struct membership_cache {
	struct task_value cgroup;
	struct membership {
		struct validity validity;
		bool is_member;
	} tasks[MEMBERSHIP_CACHE_SIZE];
};

/* Accepts NULL. */
void membership_cache_destroy(struct membership_cache *cache);

/*
 * Whether the task that @event means by @pid is in @cgroup or below it. A cache is for one @cgroup.
 * Running out of memory shows in cache->cgroup.text.failed.
 */
bool task_is_member(struct task_store *store, struct item event, int32_t pid, const char *cgroup,
		    struct membership_cache *cache);

/* Whether the task is in @cgroup or below it for all of @times. */
bool task_stays_in(struct task_store *store, int32_t pid, struct time_range times,
		   const char *cgroup);
