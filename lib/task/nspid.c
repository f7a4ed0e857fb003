// SPDX-License-Identifier: LGPL-2.1-or-later
#include "task/nspid.h"

/* /proc still has a task that has exited. Much later, it may have another with that pid. */
#define MAX_LOOK_AFTER_EXIT SEC

/* The facts of a track on both sides of the question's time, within @times. Either may be NULL. */
struct sides {
	const struct fact *before;
	const struct fact *after;
};

static struct sides find_sides(struct question *question, int32_t pid, unsigned int number,
			       struct time_range times)
{
	const struct track *track = fact_table_track(question->known->table, pid, number);
	uint32_t count = track_count_until(track, question->time);
	const struct fact *before = last_of(question->known, track, count);
	const struct fact *after = first_from(question->known, track, count);

	if (before)
		note_boundary(question, before->time);
	if (after)
		note_boundary(question, after->time);
	return (struct sides){ before && before->time >= times.since ? before : NULL,
			       after && after->time < times.until ? after : NULL };
}

static struct sides find_events(struct question *question, const struct life *life,
				enum task_attribute attribute)
{
	return find_sides(question, life->pid, event_track(attribute), life->times);
}

static struct sides find_lookups(struct question *question, const struct life *life,
				 enum task_attribute attribute)
{
	struct time_range times = { life->times.since, life->lookups_until };

	if (life->exit && life->exit->time < times.until - MIN(times.until, MAX_LOOK_AFTER_EXIT))
		times.until = life->exit->time + MAX_LOOK_AFTER_EXIT;
	return find_sides(question, life->pid, lookup_track(attribute), times);
}

/* Whether there is such a @fact, and no gap can hide a change between it and the question. */
static bool reaches(const struct question *question, const struct fact *fact)
{
	return fact && !has_gap(question->known, MIN(fact->time, question->time),
				MAX(fact->time, question->time));
}

/* For a value that stays the same throughout a life. */
static uint32_t constant_of(const struct question *question, struct sides sides)
{
	if (reaches(question, sides.after))
		return sides.after->value;
	if (reaches(question, sides.before) ||
	    (sides.before && sides.after && sides.before->value == sides.after->value))
		return sides.before->value;
	return 0;
}

/* An excerpt keeps an earlier birth with no creator, and without the gaps since. */
static bool has_whole_birth(const struct question *question, const struct life *life)
{
	return question->known->flags & STORE_HAS_CLONES && life->birth && life->birth->other;
}

static uint32_t find_child_namespace(struct question *question, const struct life *life)
{
	struct sides events = find_events(question, life, TASK_CHILD_NAMESPACE);
	struct sides lookups = find_lookups(question, life, TASK_CHILD_NAMESPACE);

	if (events.before &&
	    (events.before->value == CHILDREN_MAY_DIFFER || reaches(question, events.before)))
		return events.before->value;
	if (has_whole_birth(question, life) && reaches(question, life->birth))
		return CHILDREN_SHARE;
	/* A later setns may have brought its children back to its own namespace. */
	if (reaches(question, lookups.before) ||
	    (!events.after && reaches(question, lookups.after)))
		return CHILDREN_SHARE;
	return 0;
}

/* The birth is followed by its own result, if it has any, and then by the creator's next birth. */
static uint32_t find_by_clone(const struct question *question, const struct fact *birth)
{
	struct question then = about_ancestor(question, birth->time);
	struct life creator = life_find(&then, (int32_t)birth->other);
	const struct track *track =
		fact_table_track(then.known->table, creator.pid, event_track(TASK_CLONE_RESULT));
	uint32_t count = track_count_until(track, birth->time);
	const struct fact *result = first_from(then.known, track, count);

	/* A coarse clock can give several of them one time, and so no order. */
	if (count != track_count_until(track, birth->time - !!birth->time) + 1 ||
	    !reaches(&then, result) || result->value == CLONE_UNDER_WAY)
		return 0;
	if (birth->flags & BIRTH_OF_THREAD ||
	    find_child_namespace(&then, &creator) == CHILDREN_SHARE)
		return result->value;
	return 0;
}

static uint32_t find_under_own_pid(struct question *question, const struct life *life)
{
	uint32_t nspid = constant_of(question, find_events(question, life, TASK_NSPID));

	if (!nspid)
		nspid = constant_of(question, find_lookups(question, life, TASK_NSPID));
	if (!nspid && has_whole_birth(question, life) && reaches(question, life->birth))
		nspid = find_by_clone(question, life->birth);
	return nspid;
}

/* A thread that takes its leader's pid in an exec takes that of every namespace. */
static uint32_t find_nspid(struct question *question, const struct life *life)
{
	uint32_t nspid = find_under_own_pid(question, life);
	struct question earlier = about_ancestor(question, life->times.since - 1);
	struct life leader;

	if (nspid || !life->takeover || !life->times.since ||
	    has_gap(question->known, earlier.time, question->time))
		return nspid;
	leader = life_find(&earlier, life->pid);
	return find_under_own_pid(&earlier, &leader);
}

uint32_t nspid_infer(struct question *question, enum task_attribute attribute,
		     const struct life *life)
{
	if (attribute == TASK_NSPID)
		return find_nspid(question, life);
	/* A result is of one moment, and is no value that lasts. */
	return attribute == TASK_CHILD_NAMESPACE ? find_child_namespace(question, life) : 0;
}
