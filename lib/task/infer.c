// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A value at some time comes from the nearest facts before and after it, in the same task's life.
 * Either counts if no gap lies between, and across gaps they count only if they agree. If both
 * count and they differ, a change went unrecorded, and the value is unknown.
 */
#include "task/infer.h"

#include "task/nspid.h"

/* In a longer chain of threads, each made by the last, the births are given their tgids. */
#define MAX_THREAD_CHAIN 16

/* How long after its last switch a task may still be its CPU's, if the host has paused that CPU. */
#define MAX_SWITCH_TIME (100 * MSEC)

struct evidence {
	bool exists;
	uint64_t time;
	uint32_t value;	  /* 0 if it shows only that there was a change */
	bool is_doubtful; /* it may be of another thread */
};

struct neighbours {
	struct evidence before;
	struct evidence after;
};

static void offer_before(struct neighbours *neighbours, struct evidence evidence)
{
	if (evidence.exists &&
	    (!neighbours->before.exists || evidence.time > neighbours->before.time))
		neighbours->before = evidence;
}

static void offer_after(struct neighbours *neighbours, struct evidence evidence)
{
	if (evidence.exists &&
	    (!neighbours->after.exists || evidence.time < neighbours->after.time))
		neighbours->after = evidence;
}

static struct evidence shown_at(const struct fact *fact, uint32_t value)
{
	return (struct evidence){ true, fact->time, value, fact->flags & CHANGE_OF_ANY_THREAD };
}

/* The facts of a track on both sides of the question's time, within @times. */
static struct neighbours find_neighbours(struct question *question, const struct track *track,
					 struct time_range times, bool is_lookup)
{
	uint32_t count = track_count_until(track, question->time);
	const struct fact *before = last_of(question->known, track, count);
	const struct fact *after = first_from(question->known, track, count);
	struct neighbours found = { 0 };

	if (before)
		note_boundary(question, before->time);
	if (after)
		note_boundary(question, after->time);
	/* A look at the very time is also the first that comes after it. */
	if (before && is_lookup) {
		note_boundary(question, before->time + 1);
		after = before->time == question->time ? before : after;
	}
	if (before && before->time >= times.since)
		found.before = shown_at(before, before->value);
	if (after && after->time < times.until)
		found.after =
			shown_at(after, after->kind == FACT_CHANGED ? after->other : after->value);
	return found;
}

struct findings {
	struct neighbours events;
	struct neighbours lookups;
	bool may_be_untraced; /* its changes may be left out, as a bystander's are */
	bool ignores_gaps;
};

/* With @within_exec, only the facts from between two execs count. */
static struct findings gather(struct question *question, const struct life *life,
			      enum task_attribute attribute, bool within_exec)
{
	const struct fact_table *table = question->known->table;
	struct time_range events = { life->times.since, life->events_until };
	struct time_range lookups = { life->times.since, life->lookups_until };
	unsigned int flags = question->known->flags;

	if (within_exec && life->exec)
		events.since = lookups.since = life->exec->time;
	if (within_exec && life->next_exec)
		events.until = lookups.until = life->next_exec->time;
	return (struct findings){
		find_neighbours(question,
				fact_table_track(table, life->pid, event_track(attribute)), events,
				false),
		find_neighbours(question,
				fact_table_track(table, life->pid, lookup_track(attribute)),
				lookups, true),
		!life->birth || life->birth->flags & BIRTH_OF_WORKER,
		flags & STORE_OUTLASTS_GAPS ||
			(attribute == TASK_TGID && !(flags & STORE_HAS_LIVES)),
	};
}

static bool counts(const struct question *question, const struct findings *found,
		   struct evidence evidence)
{
	if (!evidence.value || found->ignores_gaps)
		return evidence.value;
	return !has_gap(question->known, MIN(evidence.time, question->time),
			MAX(evidence.time, question->time));
}

static uint32_t judge(struct question *question, struct findings found)
{
	struct evidence before = found.events.before, after = found.events.after;
	struct neighbours nearest = found.events;

	offer_before(&nearest, found.lookups.before);
	offer_after(&nearest, found.lookups.after);
	if (before.value && before.value == after.value)
		return before.value;
	/* At its own time an event counts, whatever gap or other event is near. */
	if (before.value)
		note_boundary(question, before.time + 1);
	if (before.value && before.time == question->time)
		return before.value;
	if (question->known->flags & STORE_IS_PARTIAL ||
	    (found.may_be_untraced && nearest.after.time < AFTER_THE_TRACE &&
	     !counts(question, &found, after))) {
		before = nearest.before;
		if (counts(question, &found, nearest.after))
			return nearest.after.value;
	}
	if (counts(question, &found, before))
		return counts(question, &found, after) && !after.is_doubtful ? 0 : before.value;
	if (counts(question, &found, after))
		return after.value;
	if (counts(question, &found, nearest.after))
		return nearest.after.value;
	if (counts(question, &found, nearest.before) || nearest.before.value == nearest.after.value)
		return nearest.before.value;
	return 0;
}

/* NOLINTBEGIN(misc-no-recursion): a task inherits from its creator, up to MAX_ANCESTORS back. */

static bool can_ask_creator(const struct question *question, const struct life *life)
{
	return life->birth && life->birth->other && question->depth < MAX_ANCESTORS;
}

/* An exec has ended all other threads by its rename. */
static bool is_rename_of_exec(const struct life *life, struct neighbours events)
{
	if (life->exec && life->exec->time >= events.before.time)
		return true;
	return life->next_exec &&
	       (!events.after.exists || events.after.time >= life->next_exec->time);
}

/* Unless the leader is seen to end, a later name may be that of the thread that takes its pid. */
static bool may_be_of_successor(const struct knowledge *known, const struct life *life,
				struct evidence after)
{
	const struct track *names =
		fact_table_track(known->table, life->pid, event_track(TASK_NAME));
	const struct fact *rename;

	if (life->events_until <= life->times.until ||
	    (life->exit && after.time <= life->exit->time))
		return false;
	rename = last_of(known, names, track_count_until(names, life->times.until));
	return !rename || rename->kind != FACT_CHANGED || rename->other == after.value;
}

static uint32_t find_name(struct question *question, const struct life *life)
{
	bool has_renames = question->known->flags & STORE_HAS_RENAMES;
	struct findings found = gather(question, life, TASK_NAME, !has_renames);

	if (!has_renames && counts(question, &found, found.lookups.after))
		return found.lookups.after.value;
	if (!has_renames && life->exec && !found.events.before.exists && !found.events.after.exists)
		offer_before(&found.events, shown_at(life->exec, life->exec->value));
	if (!counts(question, &found, found.events.before) &&
	    may_be_of_successor(question->known, life, found.events.after))
		found.events.after.value = 0;
	if (found.events.before.is_doubtful && !is_rename_of_exec(life, found.events))
		found.events.before.value = 0;
	if (has_renames && !found.events.before.exists && can_ask_creator(question, life)) {
		struct question then = about_ancestor(question, life->birth->time);
		struct life creator = life_find(&then, (int32_t)life->birth->other);

		found.events.before = shown_at(life->birth, find_name(&then, &creator));
		if (life->birth->flags & BIRTH_OF_PROCESS)
			found.ignores_gaps = false;
	}
	return judge(question, found);
}

static uint32_t find_tgid(struct question *question, const struct life *life);

static uint32_t find_creators_tgid(const struct question *question, const struct fact *birth)
{
	struct question then = about_ancestor(question, birth->time);
	struct life creator = life_find(&then, (int32_t)birth->other);

	return find_tgid(&then, &creator);
}

static bool lacks_tgid(const struct fact *birth)
{
	return birth && (birth->flags & (BIRTH_OF_THREAD | BIRTH_HAS_TGID)) == BIRTH_OF_THREAD;
}

/* Goes to the start of a chain of threads, and from there gives each birth its tgid. */
static void shorten_chain(const struct knowledge *known, const struct fact *birth)
{
	auto_array ARRAY(struct fact *) chain = { 0 };

	while (lacks_tgid(birth) && array_add(&chain, (struct fact *)birth)) {
		struct question then = { known, .time = birth->time };

		(*array_last(&chain))->flags |= BIRTH_HAS_TGID;
		birth = life_find(&then, (int32_t)birth->other).birth;
	}
	for (size_t i = lacks_tgid(birth) ? 0 : chain.count; i--;)
		chain.items[i]->value =
			find_creators_tgid(&(struct question){ .known = known }, chain.items[i]);
}

static uint32_t find_tgid_at_birth(const struct question *question, const struct life *life)
{
	if (life->birth->flags & BIRTH_OF_PROCESS)
		return life->pid;
	if (lacks_tgid(life->birth) && question->depth < MAX_THREAD_CHAIN)
		return find_creators_tgid(question, life->birth);
	shorten_chain(question->known, life->birth);
	return life->birth->value;
}

static uint32_t find_tgid(struct question *question, const struct life *life)
{
	struct findings found = gather(question, life, TASK_TGID, false);

	if (life->exec)
		offer_before(&found.events, shown_at(life->exec, life->pid));
	else if (life->birth && !found.events.before.exists)
		offer_before(&found.events,
			     shown_at(life->birth, find_tgid_at_birth(question, life)));
	if (life->next_exec)
		offer_after(&found.events, shown_at(life->next_exec, life->pid));
	if (life->move)
		offer_after(&found.events, shown_at(life->move, life->move->other));
	/* That the pid is a leader's before one gap and after another says nothing of the time
	 * between. */
	if (!counts(question, &found, found.events.before) &&
	    !counts(question, &found, found.events.after))
		found.events.after.value = 0;
	return judge(question, found);
}

static uint32_t find_of_process(struct question *question, enum task_attribute attribute,
				int32_t tgid, bool has_other_thread)
{
	bool ends_at_exec = task_attributes[attribute].ends_at_exec;
	struct life process = life_find_process(question, tgid, has_other_thread);
	struct findings found = gather(question, &process, attribute, ends_at_exec);
	const struct fact *birth = process.birth;
	struct question then;
	uint32_t value;

	if (found.events.before.exists || (ends_at_exec && process.exec) ||
	    !can_ask_creator(question, &process))
		return judge(question, found);
	then = about_ancestor(question, birth->time);
	value = find_creators_tgid(question, birth);
	if (value && (attribute != TASK_PPID || birth->flags & BIRTH_OF_SIBLING))
		value = find_of_process(&then, attribute, (int32_t)value, value != birth->other);
	offer_before(&found.events, shown_at(birth, value));
	return judge(question, found);
}

/* NOLINTEND(misc-no-recursion) */

/*
 * Whether the pid's events are still those of the task that has just ended. The kernel records its
 * last switch first, and then that switch's stack and TLB flush.
 */
static bool is_in_last_switch(struct question *question, const struct life *life)
{
	const struct knowledge *known = question->known;
	uint64_t end = life->times.since;
	const struct fact *last;

	if (!life_is_vacancy(life))
		return false;
	note_boundary(question, end + MAX_SWITCH_TIME);
	last = last_of(known, life->track, track_count_until(life->track, question->time));
	return last && last->kind == FACT_END && !last->other &&
	       question->time < end + MAX_SWITCH_TIME && !has_gap(known, end, question->time) &&
	       !gather(question, life, TASK_NAME, false).events.before.exists;
}

/* Gives the @life that the pid's events are from. Returns what to ask of it, maybe in @spare. */
static struct question *find_running(struct question *question, int32_t pid, struct life *life,
				     struct question *spare)
{
	*life = life_find(question, pid);
	if (!is_in_last_switch(question, life))
		return question;
	*spare = about_ancestor(question, life->times.since - 1);
	*life = life_find(spare, pid);
	return spare;
}

static uint32_t find_stated(struct question *question, enum task_attribute attribute, int32_t pid)
{
	const struct track *track =
		fact_table_track(question->known->table, pid, event_track(attribute));

	return find_neighbours(question, track, ALL_TIMES, false).before.value;
}

uint32_t infer_attribute(struct question *question, enum task_attribute attribute, int32_t pid)
{
	struct question spare;
	struct life life;
	uint32_t tgid;

	if (task_attributes[attribute].is_stated)
		return find_stated(question, attribute, pid);
	question = find_running(question, pid, &life, &spare);
	if (attribute == TASK_NAME)
		return find_name(question, &life);
	if (attribute >= TASK_NSPID && attribute <= TASK_CLONE_RESULT)
		return nspid_infer(question, attribute, &life);
	tgid = find_tgid(question, &life);
	if (attribute == TASK_TGID || !tgid)
		return tgid;
	return find_of_process(question, attribute, (int32_t)tgid, tgid != (uint32_t)pid);
}

struct task infer_task_of_life(struct question *question, const struct life *life)
{
	struct bytes name = fact_table_text(question->known->table, find_name(question, life));
	struct task task = { life->pid, .tgid = (int32_t)(find_tgid(question, life) & INT32_MAX) };

	if (name.len)
		memcpy(task.name, name.data, name.len);
	return task;
}

struct task infer_task(struct question *question, int32_t pid)
{
	struct question spare;
	struct life life;

	question = find_running(question, pid, &life, &spare);
	return infer_task_of_life(question, &life);
}

uint32_t infer_value(const struct knowledge *known, enum task_attribute attribute, int32_t pid,
		     uint64_t time)
{
	struct question question = { known, .time = time };

	if (task_attributes[attribute].is_of_process)
		return find_of_process(&question, attribute, pid, true);
	return infer_attribute(&question, attribute, pid);
}
