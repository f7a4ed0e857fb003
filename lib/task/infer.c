// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The store's answers. A value at some time comes from the nearest facts before and after it, in
 * the same task's life. Either counts if no gap lies between, and across gaps they count only if
 * they agree. If both count and they differ, a change went unrecorded, and the value is unknown.
 */
#include "task/internal.h"

/* How many births, execs and exits of a pid are looked at, in each direction. */
#define MAX_LIFE_FACTS 256
/* How many forks back a value is sought. */
#define MAX_ANCESTORS 128
/* In a longer chain of threads, each made by the last, the births are given their tgids. */
#define MAX_THREAD_CHAIN 16

/* How long after its last switch a task may still be its CPU's, if the host has paused that CPU. */
#define MAX_SWITCH_TIME (100 * MSEC)

#define PID_BITS 22

struct question {
	const struct knowledge *known;
	uint64_t time;
	unsigned int depth; /* how many questions about descendants have led to it */
	struct time_range holds;
};

static struct question about_ancestor(const struct question *question, uint64_t time)
{
	return (struct question){ question->known, time, question->depth + 1, ALL_TIMES };
}

/* The answer may be different from @time on. */
static void note_boundary(struct question *question, uint64_t time)
{
	if (time <= question->time)
		question->holds.since = MAX(question->holds.since, time);
	else
		question->holds.until = MIN(question->holds.until, time);
}

/* The last of the first @count facts that the store sees, or NULL. */
static const struct fact *last_of(const struct knowledge *known, const struct track *track,
				  uint32_t count)
{
	while (count && track->facts[count - 1].serial > known->serial)
		count--;
	return count ? &track->facts[count - 1] : NULL;
}

/* The first that it sees from @index on, or NULL. */
static const struct fact *first_from(const struct knowledge *known, const struct track *track,
				     uint32_t index)
{
	while (index < track->count && track->facts[index].serial > known->serial)
		index++;
	return index < track->count ? &track->facts[index] : NULL;
}

static const struct fact *previous(const struct knowledge *known, const struct track *track,
				   const struct fact *fact)
{
	return last_of(known, track, fact - track->facts);
}

/* Gaps. */

/* How many gaps are over by @time. */
static size_t count_gaps_until(const struct knowledge *known, uint64_t time)
{
	size_t low = 0, high = known->gaps.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (known->gaps.items[middle].before <= time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool has_gap(const struct knowledge *known, uint64_t from, uint64_t to)
{
	size_t next = count_gaps_until(known, from);

	return known->flags & STORE_HAS_CHANGES && from < to && next < known->gaps.count &&
	       known->gaps.items[next].after < to;
}

static void note_gaps(struct question *question)
{
	const struct knowledge *known = question->known;
	size_t next = count_gaps_until(known, question->time);

	if (next)
		note_boundary(question, known->gaps.items[next - 1].before);
	if (next < known->gaps.count) {
		note_boundary(question, known->gaps.items[next].after + 1);
		note_boundary(question, known->gaps.items[next].before);
	}
}

/* Lives. */

/* A task's time under one pid. Any fact may be NULL. */
struct life {
	int32_t pid;
	const struct track *track;
	struct time_range times;
	uint64_t events_until;	/* what an event shows before this is of the task */
	uint64_t lookups_until; /* the kernel's lists keep a name until the pid is used again */
	const struct fact *birth;
	const struct fact *takeover; /* the exec by which it has its leader's pid */
	const struct fact *exec;     /* the last before the question's time */
	const struct fact *next_exec;
	const struct fact *exit;
	const struct fact *move; /* it ends by taking its leader's pid */
};

static bool is_takeover(const struct life *life, const struct fact *fact)
{
	return fact->kind == FACT_EXEC && fact->other && fact->other != (uint32_t)life->pid;
}

/* sched_process_fork follows task_newtask, and tells of the same birth. */
static bool repeats_birth(const struct knowledge *known, const struct life *life,
			  const struct fact *fact)
{
	const struct fact *before = previous(known, life->track, fact);

	return fact->kind == FACT_BIRTH && !fact->flags && before && before->kind == FACT_BIRTH &&
	       before->flags && before->other == fact->other;
}

/* A thread has its leader's pid some time before the exec's event, and by its rename at the latest.
 */
static uint64_t takeover_time(const struct knowledge *known, const struct life *life,
			      const struct fact *exec)
{
	const struct fact *before = previous(known, life->track, exec), *name;
	const struct track *names =
		fact_table_track(known->table, life->pid, event_track(TASK_NAME));
	uint64_t earliest = before ? before->time : 0;

	if (before && before->kind == FACT_END && !has_gap(known, earliest, exec->time))
		return earliest;
	name = last_of(known, names, track_count_until(names, exec->time));
	for (int left = MAX_LIFE_FACTS; name && name->kind != FACT_CHANGED && left; left--)
		name = previous(known, names, name);
	if (name && name->kind == FACT_CHANGED && name->time > earliest &&
	    !has_gap(known, name->time, exec->time))
		return name->time;
	return exec->time;
}

static void end_life(struct life *life, uint64_t time)
{
	life->times.until = MIN(life->times.until, time);
	life->events_until = MIN(life->events_until, time);
	life->lookups_until = time;
}

/* Returns whether the task goes on after @fact, or at least no other has its pid yet. */
static bool pass_forward(struct question *question, struct life *life, const struct fact *fact)
{
	bool has_ended = life->times.until != UINT64_MAX;
	uint64_t time;

	if (is_takeover(life, fact)) {
		time = takeover_time(question->known, life, fact);
		note_boundary(question, time);
		if (time > question->time) {
			end_life(life, time);
			/* The events before the rename may be of either, so its old name must
			 * agree. */
			life->events_until += !has_ended;
			return false;
		}
		life->times.since = time;
		life->takeover = fact;
	}
	if (fact->kind == FACT_END) {
		life->times.until = life->events_until = MIN(life->times.until, fact->time);
		life->move = fact->other ? fact : life->move;
	} else if (fact->kind == FACT_BIRTH || has_ended || (life->exit && !life->takeover)) {
		end_life(life, fact->time);
		return false;
	} else if (fact->kind == FACT_EXEC) {
		life->next_exec = life->next_exec ?: fact;
	} else {
		life->exit = life->exit ?: fact;
	}
	return true;
}

/* Returns whether the task was there before @fact. */
static bool pass_backward(const struct knowledge *known, struct life *life, const struct fact *fact)
{
	life->times.since = fact->time;
	if (fact->kind == FACT_BIRTH)
		life->birth = fact;
	else if (fact->kind == FACT_EXIT)
		life->exit = fact;
	else if (fact->kind == FACT_EXEC)
		life->exec = life->exec ?: fact;
	if (!is_takeover(life, fact))
		return fact->kind >= FACT_EXEC;
	life->times.since = takeover_time(known, life, fact);
	life->takeover = fact;
	return false;
}

static struct life find_life(struct question *question, int32_t pid)
{
	const struct knowledge *known = question->known;
	const struct track *track = fact_table_track(known->table, pid, LIFE_TRACK);
	struct life life = { pid, track, ALL_TIMES, .events_until = UINT64_MAX,
			     .lookups_until = UINT64_MAX };
	uint32_t count = track_count_until(track, question->time);
	const struct fact *fact = first_from(known, track, count);

	for (int left = MAX_LIFE_FACTS; fact && left; left--) {
		note_boundary(question, fact->time);
		if (!repeats_birth(known, &life, fact) && !pass_forward(question, &life, fact))
			break;
		fact = first_from(known, track, fact + 1 - track->facts);
	}
	fact = life.takeover ? NULL : last_of(known, track, count);
	for (int left = MAX_LIFE_FACTS; fact && left; left--) {
		note_boundary(question, fact->time);
		if (!repeats_birth(known, &life, fact) && !pass_backward(known, &life, fact))
			return life;
		fact = previous(known, track, fact);
	}
	if (!fact && !life.takeover)
		life.times.since = 0;
	return life;
}

/* The life under the same pid that ends where @life begins. */
static struct life find_life_before(const struct question *question, const struct life *life)
{
	struct question earlier = about_ancestor(question, life->times.since - 1);

	return find_life(&earlier, life->pid);
}

/* Whether it is only what follows another task's end. */
static bool is_vacancy(const struct life *life)
{
	return life->times.since && !life->birth && !life->takeover && !life->exec;
}

/* A process outlives its leader, whose pid another thread may take. */
static struct life find_process(struct question *question, int32_t tgid, bool has_other_thread)
{
	struct life process = find_life(question, tgid), part = process;
	bool goes_back = part.takeover || (has_other_thread && is_vacancy(&part));

	for (int left = MAX_ANCESTORS; goes_back && part.times.since && left; left--) {
		part = find_life_before(question, &part);
		process.times.since = part.times.since;
		process.birth = part.birth;
		process.exec = process.exec ?: part.exec;
		goes_back = part.takeover;
	}
	return process;
}

/* Values. */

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
		struct life creator = find_life(&then, (int32_t)life->birth->other);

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
	struct life creator = find_life(&then, (int32_t)birth->other);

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
		birth = find_life(&then, (int32_t)birth->other).birth;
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
	struct life process = find_process(question, tgid, has_other_thread);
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

	if (!is_vacancy(life))
		return false;
	note_boundary(question, end + MAX_SWITCH_TIME);
	last = last_of(known, life->track, track_count_until(life->track, question->time));
	return last && last->kind == FACT_END && !last->other &&
	       question->time < end + MAX_SWITCH_TIME && !has_gap(known, end, question->time) &&
	       !gather(question, life, TASK_NAME, false).events.before.exists;
}

static uint32_t find_value(struct question *question, enum task_attribute attribute, int32_t pid)
{
	struct life life = find_life(question, pid);
	struct question alive;
	uint32_t tgid;

	if (is_in_last_switch(question, &life)) {
		alive = about_ancestor(question, life.times.since - 1);
		question = &alive;
		life = find_life(question, pid);
	}
	if (attribute == TASK_NAME)
		return find_name(question, &life);
	tgid = find_tgid(question, &life);
	if (attribute == TASK_TGID || !tgid)
		return tgid;
	return find_of_process(question, attribute, (int32_t)tgid, tgid != (uint32_t)pid);
}

static struct task describe(struct question *question, const struct life *life)
{
	struct bytes name = fact_table_text(question->known->table, find_name(question, life));
	struct task task = { life->pid, .tgid = (int32_t)(find_tgid(question, life) & INT32_MAX) };

	if (name.len)
		memcpy(task.name, name.data, name.len);
	return task;
}

/* The life that a thread had under its own pid. The old leader may have ended under that one. */
static struct life find_former_life(const struct question *question, const struct fact *takeover)
{
	struct question then = about_ancestor(question, takeover->time - !!takeover->time);
	struct life life = find_life(&then, (int32_t)takeover->other);

	return is_vacancy(&life) ? find_life_before(question, &life) : life;
}

static struct task_life summarise(struct question *question, int32_t pid)
{
	struct life life = find_life(question, pid);
	struct life first = life.takeover ? find_former_life(question, life.takeover) : life;
	bool is_free =
		is_vacancy(&life) && !has_gap(question->known, life.times.since, question->time);

	return (struct task_life){
		.id = first.times.since << PID_BITS | (uint32_t)first.pid,
		.born_at = first.birth ? first.birth->time : 0,
		.creator = first.birth ? (int32_t)first.birth->other : 0,
		.exited_at = life.exit ? life.exit->time : 0,
		.last_exec_at = life.exec ? life.exec->time : 0,
		.free_since = is_free ? life.times.since : 0,
		.former_pid = life.takeover ? first.pid : 0,
		.next_pid = life.move ? (int32_t)life.move->other : 0,
	};
}

/* For the rest of the layer. */

uint32_t infer_value(const struct knowledge *known, enum task_attribute attribute, int32_t pid,
		     uint64_t time)
{
	struct question question = { known, .time = time };

	if (task_attributes[attribute].is_of_process)
		return find_of_process(&question, attribute, pid, true);
	return find_value(&question, attribute, pid);
}

struct task_life infer_life(const struct knowledge *known, int32_t pid, uint64_t time)
{
	return summarise(&(struct question){ known, .time = time }, pid);
}

/* The store's questions. */

/* Returns false if the store has forgotten that time. */
static bool begin(struct question *question, const struct task_store *store, uint64_t time)
{
	*question = (struct question){ &store->known, MIN(time, AFTER_THE_TRACE), 0, ALL_TIMES };
	note_boundary(question, store->known.start);
	note_gaps(question);
	return time >= store->known.start;
}

static void conclude(const struct question *question, struct time_range *holds)
{
	if (holds)
		*holds = (struct time_range){ MAX(holds->since, question->holds.since),
					      MIN(holds->until, question->holds.until) };
}

struct task task_store_find(struct task_store *store, int32_t pid, uint64_t time,
			    struct time_range *holds)
{
	struct task task = { .pid = pid };
	struct question question;

	if (!store || pid <= 0)
		return task;
	guard(task_store_lock(store));
	if (begin(&question, store, time)) {
		struct life life = find_life(&question, pid);
		struct question alive = about_ancestor(&question, life.times.since - 1);

		if (is_in_last_switch(&question, &life)) {
			life = find_life(&alive, pid);
			task = describe(&alive, &life);
		} else {
			task = describe(&question, &life);
		}
	}
	conclude(&question, holds);
	return task;
}

struct task task_store_find_leader(struct task_store *store, int32_t pid, uint64_t time,
				   struct time_range *holds)
{
	int32_t tgid = task_store_find(store, pid, time, holds).tgid;
	struct question question;
	struct task leader;
	struct life life;

	if (!tgid)
		return (struct task){ 0 };
	guard(task_store_lock(store));
	begin(&question, store, time);
	life = find_life(&question, tgid);
	leader = describe(&question, &life);
	conclude(&question, holds);
	if (!*leader.name && is_vacancy(&life)) {
		question.time = life.times.since - 1;
		life = find_life(&question, tgid);
		leader = describe(&question, &life);
	}
	leader.tgid = tgid;
	return leader;
}

static uint32_t ask(struct task_store *store, enum task_attribute attribute, int32_t pid,
		    uint64_t time, struct time_range *holds)
{
	struct question question;
	uint32_t value = begin(&question, store, time) ? find_value(&question, attribute, pid) : 0;

	conclude(&question, holds);
	return value;
}

uint32_t task_store_number(struct task_store *store, enum task_attribute attribute, int32_t pid,
			   uint64_t time, struct time_range *holds)
{
	if (!store)
		return 0;
	guard(task_store_lock(store));
	return ask(store, attribute, pid, time, holds);
}

bool task_store_text(struct task_store *store, enum task_attribute attribute, int32_t pid,
		     uint64_t time, struct time_range *holds, struct buf *out)
{
	struct bytes text;

	if (!store)
		return false;
	guard(task_store_lock(store));
	text = fact_table_text(store->known.table, ask(store, attribute, pid, time, holds));
	buf_add(out, text.data, text.len);
	return text.len;
}

/* Whether the last that is known, across any gap or exec, is that it was a 32-bit program. */
static bool was_compat(const struct question *asked, int32_t pid)
{
	struct knowledge known = *asked->known;
	struct question question = { &known, asked->time, .holds = ALL_TIMES };
	uint32_t abi;

	known.gaps.count = 0;
	abi = find_value(&question, TASK_ABI, pid);
	if (!abi) {
		const struct fact *exec = find_life(&question, pid).exec;

		question.time = exec ? exec->time - !!exec->time : question.time;
		abi = find_value(&question, TASK_ABI, pid);
	}
	return abi > ABI_NATIVE;
}

enum task_abi task_store_abi(struct task_store *store, int32_t pid, uint64_t time,
			     struct time_range *holds)
{
	struct question question;
	uint32_t abi = 0;

	if (!store)
		return 0;
	guard(task_store_lock(store));
	if (begin(&question, store, time))
		abi = find_value(&question, TASK_ABI, pid);
	conclude(&question, holds);
	if (!abi && time >= store->known.start && was_compat(&question, pid))
		return ABI_IN_DOUBT;
	return MIN(abi, ABI_IN_DOUBT);
}

static bool has_change(const struct track *track, struct time_range times)
{
	uint32_t i = times.since ? track_count_until(track, times.since - 1) : 0;

	for (; i < track->count && track->facts[i].time < times.until; i++) {
		enum fact_kind kind = track->facts[i].kind;

		if (kind == FACT_BIRTH || kind == FACT_EXEC || kind == FACT_CHANGED)
			return true;
	}
	return false;
}

bool task_store_is_quiet(struct task_store *store, int32_t pid, struct time_range times)
{
	const struct knowledge *known = &store->known;

	guard(task_store_lock(store));
	return !has_gap(known, times.since, times.until) &&
	       !has_change(fact_table_track(known->table, pid, LIFE_TRACK), times) &&
	       !has_change(fact_table_track(known->table, pid, event_track(TASK_NAME)), times);
}

struct task_life task_store_life(struct task_store *store, int32_t pid, uint64_t time,
				 struct time_range *holds)
{
	struct task_life life = { .id = (uint32_t)pid };
	struct question question;

	if (!store)
		return life;
	guard(task_store_lock(store));
	if (begin(&question, store, time))
		life = summarise(&question, pid);
	conclude(&question, holds);
	return life;
}

bool task_store_has_looked(struct task_store *store, enum task_attribute attribute, int32_t pid,
			   uint64_t time)
{
	const struct track *track;
	const struct fact *last;

	if (!store)
		return false;
	guard(task_store_lock(store));
	track = fact_table_track(store->known.table, pid, lookup_track(attribute));
	last = last_of(&store->known, track, track->count);
	return last && last->time >= time;
}
