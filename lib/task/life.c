// SPDX-License-Identifier: LGPL-2.1-or-later
#include "task/life.h"

#define PID_BITS 22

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

struct life life_find(struct question *question, int32_t pid)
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
static struct life life_find_before(const struct question *question, const struct life *life)
{
	struct question earlier = about_ancestor(question, life->times.since - 1);

	return life_find(&earlier, life->pid);
}

struct life life_find_process(struct question *question, int32_t tgid, bool has_other_thread)
{
	struct life process = life_find(question, tgid), part = process;
	bool goes_back = part.takeover || (has_other_thread && life_is_vacancy(&part));

	for (int left = MAX_ANCESTORS; goes_back && part.times.since && left; left--) {
		part = life_find_before(question, &part);
		process.times.since = part.times.since;
		process.birth = part.birth;
		process.exec = process.exec ?: part.exec;
		goes_back = part.takeover;
	}
	return process;
}

/* The life that a thread had under its own pid. The old leader may have ended under that one. */
static struct life find_former_life(const struct question *question, const struct fact *takeover)
{
	struct question then = about_ancestor(question, takeover->time - !!takeover->time);
	struct life life = life_find(&then, (int32_t)takeover->other);

	return life_is_vacancy(&life) ? life_find_before(question, &life) : life;
}

struct task_life life_summarise(struct question *question, int32_t pid)
{
	struct life life = life_find(question, pid);
	struct life first = life.takeover ? find_former_life(question, life.takeover) : life;
	bool is_free = life_is_vacancy(&life) &&
		       !has_gap(question->known, life.times.since, question->time);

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

struct task_life infer_life(const struct knowledge *known, int32_t pid, uint64_t time)
{
	return life_summarise(&(struct question){ known, .time = time }, pid);
}
