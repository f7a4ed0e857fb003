/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the kernel's events tell of tasks. Any thread may call anything here. */
#pragma once

#include "block/batch.h"
#include "task/store.h"

enum task_event {
	NO_TASK_EVENT,
	/* A started trace records these four. */
	TASK_EVENT_NEWTASK,
	TASK_EVENT_RENAME,
	TASK_EVENT_EXEC,
	TASK_EVENT_EXIT,
	TASK_EVENT_FORK,
	/* It changes nothing, but shows two names, and that a task has ended. */
	TASK_EVENT_SWITCH,
	/* On x86-64, the return from an exec shows the new program's ABI. */
	TASK_EVENT_CALL,
	TASK_EVENT_RETURN,
	/* A started trace records the rest, which are all of syscalls:*, if its path names nspid.
	 */
	TASK_EVENT_CLONE_RESULT,
	TASK_EVENT_CLONE3_RESULT,
	TASK_EVENT_FORK_RESULT,
	TASK_EVENT_VFORK_RESULT,
	TASK_EVENT_OWN_PID,
	TASK_EVENT_UNSHARE,
	TASK_EVENT_SETNS,
	TASK_EVENT_COUNT,
};

#define TASK_EVENT_BIT(event) (1U << (event))
#define RECORDED_TASK_EVENTS                                                      \
	(TASK_EVENT_BIT(TASK_EVENT_NEWTASK) | TASK_EVENT_BIT(TASK_EVENT_RENAME) | \
	 TASK_EVENT_BIT(TASK_EVENT_EXEC) | TASK_EVENT_BIT(TASK_EVENT_EXIT))
#define CLONE_EVENTS (TASK_EVENT_BIT(TASK_EVENT_COUNT) - TASK_EVENT_BIT(TASK_EVENT_CLONE_RESULT))
#define CHANGING_TASK_EVENTS (RECORDED_TASK_EVENTS | TASK_EVENT_BIT(TASK_EVENT_FORK))

/* An exec has returned within this long of its event. */
#define EXEC_RETURN_TIME SEC

struct task_event_name {
	const char *system;
	const char *name;
};

extern const struct task_event_name task_event_names[TASK_EVENT_COUNT];

enum task_event task_event_named(const char *system, const char *name);

/* @type may be NULL. */
static inline enum task_event task_event_of(const struct event_type *type)
{
	return type ? task_event_named(type->system, type->name) : NO_TASK_EVENT;
}

/*
 * Whether @item is a birth, an exec or an exit; if so, @ret is that fact. It compares names, so a
 * hot loop first asks task_event_of() once for each type.
 */
bool task_change_of(struct item item, struct task_fact *ret);

/*
 * Adds what @block's events show, and its gaps. Its CPU has been fed up to *@latest, or 0,
 * which is moved on. Blocks of different CPUs may come in any order.
 */
int task_store_feed(struct task_store *store, const struct block *block, uint64_t *latest);
