/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A task's attributes as the fields of an event: task.ppid and the like, and the suffix .comm.
 * Columns, filters and the library all read them here. Any thread may call anything here.
 */
#pragma once

#include "block/frame_fields.h"
#include "task/store.h"

#define TASK_FIELD_PREFIX "task."

/* What stands for an attribute that a task lacks. */
#define UNKNOWN_TEXT "[unknown]"

/* The events that an answer is right for. All zeroes is none. */
struct validity {
	struct task task;
	uint32_t clock_epoch;
	struct time_range times;
};

/* All zeroes is unknown. */
struct task_value {
	uint32_t number; /* 0 if it is unknown, or a text */
	struct buf text; /* empty if it is unknown, or a number */
	struct validity validity;
};

struct task_field {
	const char *name; /* without TASK_FIELD_PREFIX */
	const char *description;
	void (*read)(struct task_store *store, const struct task *task, uint64_t time,
		     struct task_value *ret);
	enum {
		TASK_FIELD_TEXT,
		TASK_FIELD_PID,
		TASK_FIELD_NUMBER,
	} kind;
	bool is_in_block;   /* it needs no store */
	bool is_private;    /* only the mounting user may ask for it */
	bool needs_cgroups; /* they are followed only for a path that asks */
};

extern const struct task_field_table {
	const struct task_field *items;
	size_t count;
} task_fields;

/* @name may have TASK_FIELD_PREFIX. NULL if there is none such. */
const struct task_field *task_field_named(const char *name);

/* A set of task fields and frame fields. */
typedef uint32_t field_set;

#define EVERY_FIELD UINT32_MAX

static inline field_set task_field_bit(const struct task_field *field)
{
	return (field_set)1 << (field - task_fields.items);
}

static inline field_set frame_field_bit(const struct frame_field *field)
{
	return (field_set)1 << (task_fields.count + (field - frame_fields.items));
}

/* Those that need no prefix, because none of @types has a field of that name. */
field_set fields_unshadowed(const struct type_list *types);

/*
 * Replaces the value in @ret, and keeps its memory. @store may be NULL. Running out of memory shows
 * in ret->text.failed.
 */
void task_field_read(const struct task_field *field, struct task_store *store, struct item event,
		     struct task_value *ret);

static inline bool task_value_is_known(const struct task_value *value)
{
	return value->number || value->text.len;
}

/* A store that is being fed may know better later, so keep an answer for one batch at most. */
bool validity_covers(const struct validity *validity, struct item event);
/* The same, whichever task the event is of. */
bool validity_has_time(const struct validity *validity, struct item event);

#define NAME_CACHE_SIZE 32

/* The answers of task_name_of(), for one thread and one batch. All zeroes is empty. */
struct name_cache {
	struct validity names[NAME_CACHE_SIZE];
};

/*
 * The name of the task that a field of @event means by @pid, or NULL if that is unknown. It lasts
 * until the next call with @cache.
 */
const char *task_name_of(struct task_store *store, struct item event, int32_t pid,
			 struct name_cache *cache);
