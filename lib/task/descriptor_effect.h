/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An effect is what one system call does to its task's tables. This is what the effects share. */
#pragma once

#include <fcntl.h>

#include "task/descriptor_state.h"

/* In place of the index of a call's flags. */
#define NO_FLAGS (-1)
#define UNKNOWN_FLAGS (-2)

/* One call, as it begins or ends. */
struct step {
	struct descriptors *descriptors;
	struct descriptor_tables *tables;
	struct targets *targets;
	struct table_user *user;
	const struct call *call;
	const struct effect *effect;
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): rows read best in this order. */
struct effect {
	const char *call;
	void (*begin)(const struct step *step);
	void (*end)(const struct step *step);
	int flags; /* the index of that argument */
	uint32_t cloexec_flag;
	pointee_set pointees;
	const char *name; /* of what it makes, as /proc has it */
	/* What may have happened, if only its exit is seen. */
	enum {
		GUESS_NOTHING,
		GUESS_FILES,
		GUESS_DIRECTORY,
		GUESS_ANYTHING
	} guess;
};

/* The kernel takes every descriptor and flag as an int. */
static inline uint32_t argument(const struct step *step, int index)
{
	return (uint32_t)step->call->arguments[index];
}

static inline uint32_t flags_of(const struct step *step)
{
	return step->effect->flags < 0 ? 0 : argument(step, step->effect->flags);
}

static inline bool survives_exec(const struct step *step)
{
	return step->effect->flags != UNKNOWN_FLAGS &&
	       !(flags_of(step) & (step->effect->cloexec_flag ?: O_CLOEXEC));
}

static inline bool has_failed(const struct step *step)
{
	return step->call->result < 0;
}

/* Empty unless all of it is known. */
static inline struct bytes pointee(const struct step *step, enum pointee which)
{
	const struct pointee_value *value = &step->call->pointees[which];

	return value->is_known && !value->is_cut ? value->bytes : (struct bytes){ 0 };
}

static inline struct target *find(const struct step *step, enum table_kind kind, uint32_t number,
				  uint64_t time)
{
	const struct descriptor *found =
		fd_table_find(step->tables, step->user->tables[kind], number, time);

	return found ? found->target : NULL;
}

/* What the call's first argument refers to, as it ends. May be NULL. */
static inline struct target *first_target(const struct step *step)
{
	return step->descriptors->named[0];
}

/* It takes the reference to @target. */
static inline void give(const struct step *step, int which, uint32_t number, struct target *target,
			bool survives)
{
	step->descriptors->named[which] = target;
	fd_table_install(step->tables, step->user, number, target, survives);
}

static inline void give_result(const struct step *step, struct target *target, bool survives)
{
	if (has_failed(step))
		target_unref(step->targets, target);
	else
		give(step, DESCRIPTOR_OF_RESULT, MIN(step->call->result, INT32_MAX), target,
		     survives);
}

static inline void give_pair(const struct step *step, struct target *first, struct target *second)
{
	struct bytes pair = pointee(step, POINTEE_DESCRIPTORS);
	int32_t numbers[2];

	if (has_failed(step) || pair.len != sizeof(numbers)) {
		target_unref(step->targets, first);
		target_unref(step->targets, second);
		return;
	}
	memcpy(numbers, pair.data, sizeof(numbers));
	give(step, DESCRIPTOR_OF_PAIR, numbers[0], first, survives_exec(step));
	give(step, DESCRIPTOR_OF_PAIR + 1, numbers[1], second, survives_exec(step));
}

/* descriptor_sockets.c */

void effect_end_socket(const struct step *step);
void effect_end_socketpair(const struct step *step);
void effect_hold_socket(const struct step *step);
void effect_end_bind(const struct step *step);
void effect_begin_connect(const struct step *step);
void effect_end_connect(const struct step *step);
void effect_end_accept(const struct step *step);
void effect_end_getsockname(const struct step *step);
void effect_end_getpeername(const struct step *step);
