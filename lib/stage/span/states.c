// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/span/states.h"

/* A trace looks filtered after this many misses, if they are one in so many steps. */
#define FILTER_MIN_MISSES 3
#define FILTER_STEPS_PER_MISS 4

/* A task is trusted after this many of its switches in a row have fitted. */
#define FILTER_TRUSTED_FITS 8

/* After this many switches, a filter would have shown. */
#define FILTER_TRIAL_SWITCHES 64

/* The tasks. */

static void free_task(void *item)
{
	struct sched_task *task = item;

	free(task->attached);
	free(task);
}

int machine_init(struct machine *machine, const struct machine_ops *ops, uint32_t cpu_count)
{
	*machine = (struct machine){ .ops = ops, .cpu_count = cpu_count };
	machine->cpus = calloc(cpu_count + 1, sizeof(*machine->cpus));
	return machine->cpus ? 0 : -ENOMEM;
}

void machine_deinit(struct machine *machine)
{
	hash_map_clear(&machine->tasks, free_task);
	array_deinit(&machine->known);
	array_deinit(&machine->held_runs);
	free(machine->used_pids);
	free(machine->cpus);
}

void machine_begin(struct machine *machine, uint64_t time)
{
	hash_map_clear(&machine->tasks, free_task);
	free(take_ptr(machine->used_pids));
	machine->known.count = machine->held_runs.count = machine->attached_size = 0;
	machine->edge = time;
	machine->unknown_cpus = machine->cpu_count;
	for (uint32_t i = 0; i < machine->cpu_count; i++)
		machine->cpus[i] = (struct sched_cpu){ UNKNOWN_PID, UNKNOWN_PID, .seen_at = time,
						       .is_unmet = true };
}

void *machine_attach(struct machine *machine, struct sched_task *task, size_t size)
{
	if (size == task->attached_size)
		return task->attached;
	free(task->attached);
	machine->attached_size -= task->attached_size;
	task->attached = size ? malloc(size) : NULL;
	task->attached_size = task->attached ? size : 0;
	machine->attached_size += task->attached_size;
	if (size && !task->attached)
		machine->err = -ENOMEM;
	return task->attached;
}

static void list_as_known(struct machine *machine, struct sched_task *task)
{
	if (likely(task->known_index))
		return;
	if (array_add(&machine->known, task))
		task->known_index = machine->known.count;
	else
		machine->err = -ENOMEM;
}

static void unlist(struct machine *machine, struct sched_task *task)
{
	struct sched_task *last;

	if (!task->known_index)
		return;
	last = machine->known.items[--machine->known.count];
	machine->known.items[task->known_index - 1] = last;
	last->known_index = task->known_index;
	task->known_index = 0;
}

static void take_off_cpu(struct machine *machine, const struct sched_task *task)
{
	if (machine->cpus[task->cpu].task == task)
		machine->cpus[task->cpu].task = NULL;
}

static void mark_used(struct machine *machine, int32_t pid)
{
	if (!machine->used_pids)
		machine->used_pids = calloc(1, sizeof(*machine->used_pids));
	if (machine->used_pids)
		pid_set_put(machine->used_pids, pid, true);
	else
		machine->err = -ENOMEM;
}

/* For a task that is not in the map. */
static void discard(struct machine *machine, struct sched_task *task)
{
	mark_used(machine, task->pid);
	take_off_cpu(machine, task);
	unlist(machine, task);
	machine->attached_size -= task->attached_size;
	free_task(task);
}

static void remove_task(struct machine *machine, struct sched_task *task)
{
	hash_map_remove(&machine->tasks, &task->link);
	discard(machine, task);
}

static bool insert(struct machine *machine, struct sched_task *task, int32_t pid)
{
	task->pid = task->label.pid = pid;
	if (!hash_map_add(&machine->tasks, &task->link, &task->pid, sizeof(task->pid)))
		return true;
	machine->err = -ENOMEM;
	discard(machine, task);
	return false;
}

static void set_cpu_pid(struct machine *machine, struct sched_cpu *cpu, int32_t pid)
{
	machine->unknown_cpus += (pid == UNKNOWN_PID) - (cpu->pid == UNKNOWN_PID);
	cpu->pid = pid;
}

/*
 * Whom a foreign trace followed. Under set_event_pid, another task shows only where it meets a
 * traced one, so two of its events that fit together may have whole runs between them. Such a
 * trace gives itself away, since about every other step of those tasks does not fit. From then on,
 * a task has known states only if it has been proved traced, or has long had no miss.
 */

static bool is_trusted(const struct sched_task *task)
{
	return task->is_traced || task->fits == FILTER_TRUSTED_FITS;
}

static bool is_doubted(const struct machine *machine, const struct sched_task *task)
{
	if (likely(is_trusted(task)) || machine->unproven_misses < FILTER_MIN_MISSES)
		return false;
	return task->misses == FILTER_MIN_MISSES ||
	       machine->unproven_misses * FILTER_STEPS_PER_MISS >= machine->unproven_steps;
}

static void count_miss(struct sched_task *task)
{
	if (!task)
		return;
	task->fits = 0;
	task->misses += task->misses < FILTER_MIN_MISSES;
}

/* Either may be NULL. The filter lets a switch by if one of its tasks is traced. */
static void weigh_missing_switch(struct machine *machine, struct sched_task *prev,
				 struct sched_task *next)
{
	if ((prev && prev->is_traced) || (next && next->is_traced))
		return;
	machine->unproven_misses++;
	/* A switch that was merely dropped would not have taken the wake-up with it. */
	if (next && machine->latest_step_met != NOT_WOKEN && next->switch_out == SWITCH_OUT_SEEN &&
	    next->state != STATE_RUNNABLE && next->wake == NOT_WOKEN)
		machine->unproven_misses = MAX(machine->unproven_misses, FILTER_MIN_MISSES);
	count_miss(prev);
	count_miss(next);
}

/* @task may be NULL. If @partner is idle or seems not to be traced, the switch is @task's. */
static void count_fit(struct sched_task *task, const struct sched_task *partner, bool is_idle)
{
	if (!task || task->is_traced)
		return;
	if (is_idle || (!task->misses && partner && partner->misses && !is_trusted(partner)))
		task->is_traced = true;
	else if (task->fits < FILTER_TRUSTED_FITS && ++task->fits == FILTER_TRUSTED_FITS)
		task->misses = 0;
}

static void release_held_runs(struct machine *machine)
{
	array_for_each(held, &machine->held_runs) {
		const struct sched_task *task = machine_find(machine, held->task.pid);

		held->stretch.task = &held->task;
		if (is_doubted(machine, task ?: &held->task))
			held->stretch.state = STATE_UNKNOWN;
		machine->ops->give(machine, &held->stretch);
	}
	machine->held_runs.count = 0;
}

void machine_weigh_switch(struct machine *machine, uint32_t cpu, int32_t next_pid, uint64_t time)
{
	struct sched_task *next = machine_meet(machine, next_pid, cpu, time);
	struct sched_task *prev = machine->cpus[cpu].task;

	if (unlikely(++machine->switches == FILTER_TRIAL_SWITCHES))
		release_held_runs(machine);
	machine->unproven_steps += (prev && !is_trusted(prev)) || (next && !is_trusted(next));
	count_fit(prev, next, !next_pid);
	count_fit(next, prev, !machine->cpus[cpu].pid);
}

/* Stretches. */

static bool hold_run(struct machine *machine, const struct stretch *stretch)
{
	struct held_run held = { *stretch->task, *stretch };

	if (held.task.is_traced || stretch->ending == AT_EDGE ||
	    machine->switches >= FILTER_TRIAL_SWITCHES)
		return false;
	held.task.attached = NULL;
	if (!array_add(&machine->held_runs, held))
		machine->err = -ENOMEM;
	return true;
}

static void give(struct machine *machine, struct sched_task *task, uint64_t end, enum bound ending,
		 enum task_state next)
{
	struct stretch stretch = { task,   task->state, next, task->beginning,
				   ending, task->since, end };

	if (likely(!task->is_backdated) || end == task->since || !hold_run(machine, &stretch))
		machine->ops->give(machine, &stretch);
	task->is_backdated = false;
	task->since = end;
}

static void forget_wait(struct sched_task *task)
{
	task->wake = NOT_WOKEN;
	task->waker = UNKNOWN_PID;
	task->is_preempted = task->may_be_running = false;
}

static void forget_state(struct machine *machine, struct sched_task *task)
{
	take_off_cpu(machine, task);
	forget_wait(task);
	task->state = STATE_UNKNOWN;
	task->switch_out = SWITCH_OUT_UNKNOWN;
	task->is_ready = false;
}

/* The task's state is known up to @time at most. @next is the one that it is found in. */
static void lose_before(struct machine *machine, struct sched_task *task, uint64_t time,
			enum task_state next)
{
	uint64_t start = task->since;

	if (task->wake == WAKING && task->state != STATE_RUNNING && task->state != STATE_RUNNABLE)
		time = MIN(time, task->queued_at);
	if (task->state == STATE_UNKNOWN || task->may_be_running || is_doubted(machine, task))
		time = task->since;
	give(machine, task, MAX(time, task->since), AT_LOSS, next);
	if (task->since > start || task->beginning == AT_LOSS)
		task->beginning = AT_CHANGE;
	forget_state(machine, task);
}

static void lose(struct machine *machine, struct sched_task *task, uint64_t time)
{
	lose_before(machine, task, time, STATE_UNKNOWN);
}

/* The latest time at which an event bore the task's state out. */
static uint64_t last_seen(const struct machine *machine, const struct sched_task *task)
{
	if (task->state == STATE_RUNNING)
		return machine->cpus[task->cpu].seen_at;
	if (task->wake == WAKING && task->state != STATE_RUNNABLE)
		return task->queued_at;
	return task->since;
}

/* A transition does not fit the task's state, so it has left that state unseen. */
static void contradict(struct machine *machine, struct sched_task *task)
{
	lose(machine, task, last_seen(machine, task));
}

/* Two CPUs' clocks can disagree by enough to put a stretch's end before its start. */
static void change(struct machine *machine, struct sched_task *task, enum task_state next,
		   uint64_t time)
{
	if (unlikely(time < task->since || is_doubted(machine, task))) {
		lose(machine, task, task->since);
		time = MAX(time, task->since);
	}
	give(machine, task, time, AT_CHANGE, next);
	task->state = next;
	task->beginning = AT_CHANGE;
	list_as_known(machine, task);
}

/* A CPU whose events are being lost may wake or run any task that is not on another. */
static void lose_if_blind(struct machine *machine, struct sched_task *task)
{
	if (unlikely(machine->is_blind))
		lose(machine, task, task->since);
}

/* A task that had begun to exit is taken to have ended where it was last seen. */
static bool has_time_left(const struct sched_task *task)
{
	return !task->is_exiting || task->state != STATE_UNKNOWN;
}

static void end_unseen(struct machine *machine, struct sched_task *task, uint64_t time)
{
	contradict(machine, task);
	if (has_time_left(task))
		change(machine, task, STATE_DEAD, time);
	remove_task(machine, task);
}

/* Meeting tasks. */

static bool is_full(const struct machine *machine)
{
	return hash_map_count(&machine->tasks) >= MACHINE_MAX_TASKS ||
	       machine->attached_size >= MACHINE_MAX_ATTACHED;
}

static void make_room(struct machine *machine, uint64_t time)
{
	hash_map_for_each(struct sched_task, task, &machine->tasks) {
		if (!is_full(machine))
			return;
		if (task->state == STATE_RUNNING)
			continue;
		machine->has_overflowed |= has_time_left(task);
		end_unseen(machine, task, time);
	}
}

static struct sched_task *add_task(struct machine *machine, int32_t pid, uint32_t cpu,
				   uint64_t time)
{
	struct sched_task *task;
	uint64_t born_at = 0;

	if (pid <= 0 || !machine->ops->wants(machine, pid, time, &born_at))
		return NULL;
	if (unlikely(is_full(machine)))
		make_room(machine, time);
	task = malloc(sizeof(*task));
	if (!task) {
		machine->err = -ENOMEM;
		return NULL;
	}
	*task = (struct sched_task){ .cpu = cpu,
				     .since = machine->edge,
				     .waker = UNKNOWN_PID,
				     .is_traced = machine->knows_coverage };
	if (machine_has_used(machine, pid))
		task->since = MAX(time, machine->edge);
	else if (born_at > machine->edge)
		task->since = born_at;
	/* A CPU's first task has been on it since the edge, which one born later cannot have. */
	task->is_unmet = task->since == machine->edge;
	task->beginning = task->is_unmet ? AT_EDGE : AT_CHANGE;
	return insert(machine, task, pid) ? task : NULL;
}

/* /proc may have been read after the task's first event, and then it shows a later state. */
static bool may_postdate(const struct machine *machine, const struct sched_task *task,
			 uint64_t time)
{
	return task->is_unmet && time <= machine->read_by;
}

struct sched_task *machine_meet(struct machine *machine, int32_t pid, uint32_t cpu, uint64_t time)
{
	struct sched_task *task = pid > 0 ? machine_find(machine, pid) : NULL;

	if (!task)
		return add_task(machine, pid, cpu, time);
	if (unlikely(may_postdate(machine, task, time)))
		forget_state(machine, task);
	/* It did not end after all, but its time before the edge can no longer be given. */
	if (unlikely(task->since < machine->edge))
		task->since = machine->edge;
	return task;
}

struct sched_task *machine_first_state(struct machine *machine, int32_t pid, uint32_t cpu,
				       const struct prev_state *state)
{
	struct sched_task *task;

	if (state->state == STATE_DEAD) {
		mark_used(machine, pid);
		return NULL;
	}
	if (cpu >= machine->cpu_count || machine_find(machine, pid))
		return NULL;
	task = add_task(machine, pid, cpu, machine->edge);
	if (!task || machine->is_blind)
		return task;
	list_as_known(machine, task);
	if (state->state == STATE_RUNNING && !machine->cpus[cpu].task) {
		task->state = STATE_RUNNING;
		machine->cpus[cpu].task = task;
	} else if (state->state == STATE_RUNNING || state->state == STATE_RUNNABLE) {
		task->is_ready = true;
	} else if (state->state != STATE_UNKNOWN) {
		task->state = state->state;
		task->switch_out = SWITCH_OUT_BEFORE_TRACE;
		task->left_at = machine->edge;
		task->left_in = *state;
	}
	return task;
}

/* Switches. */

static void put_on_cpu(struct machine *machine, uint32_t number, int32_t pid,
		       struct sched_task *task)
{
	struct sched_cpu *cpu = &machine->cpus[number];

	set_cpu_pid(machine, cpu, pid);
	cpu->task = task;
	cpu->is_unmet = false;
	if (!task)
		return;
	forget_wait(task);
	task->cpu = number;
	task->is_unmet = task->is_ready = task->is_newborn = false;
}

/* The task is on a CPU that was not seen to switch to it. */
static void find_running(struct machine *machine, const struct sched_cpu *cpu,
			 struct sched_task *task, uint64_t time)
{
	if (cpu->is_unmet && task->is_unmet && task->state == STATE_UNKNOWN) {
		task->state = STATE_RUNNING;
		task->is_backdated = true;
		list_as_known(machine, task);
		return;
	}
	/* It was on that CPU already when it was woken, and so began no wait. */
	if (task->may_be_running)
		task->wake = NOT_WOKEN;
	if (task->state == STATE_UNKNOWN || task->may_be_running)
		contradict(machine, task);
	else
		lose_before(machine, task, last_seen(machine, task), STATE_RUNNING);
	change(machine, task, STATE_RUNNING, time);
	task->beginning = AT_LOSS;
}

static void displace(struct machine *machine, struct sched_task *task, uint64_t time)
{
	if (may_postdate(machine, task, time))
		forget_state(machine, task);
	else
		contradict(machine, task);
}

void machine_see_another(struct machine *machine, uint32_t number, int32_t pid, uint64_t time)
{
	struct sched_cpu *cpu = &machine->cpus[number];
	struct sched_task *task = cpu->task;

	if (!task || task->pid != pid) {
		task = machine_meet(machine, pid, number, time);
		if (!machine->knows_coverage && cpu->pid != UNKNOWN_PID && cpu->previous_pid != pid)
			weigh_missing_switch(machine, machine_find(machine, cpu->pid), task);
		if (cpu->task)
			displace(machine, cpu->task, time);
		if (task)
			find_running(machine, cpu, task, time);
	}
	cpu->previous_pid = UNKNOWN_PID;
	put_on_cpu(machine, number, pid, task);
}

/*
 * The CPU has its pid, but the task was given up since. If it runs elsewhere, this is the end of
 * its run before, out of order by the two CPUs' clocks.
 */
static struct sched_task *find_leaver(struct machine *machine, uint32_t number, uint64_t time)
{
	struct sched_cpu *cpu = &machine->cpus[number];
	struct sched_task *task = machine_meet(machine, cpu->pid, number, time);

	if (!task || task->state == STATE_RUNNING)
		return NULL;
	find_running(machine, cpu, task, time);
	put_on_cpu(machine, number, cpu->pid, task);
	return task;
}

struct sched_task *machine_leave(struct machine *machine, uint32_t number,
				 const struct prev_state *state, uint64_t time)
{
	struct sched_cpu *cpu = &machine->cpus[number];
	struct sched_task *task = cpu->task ?: find_leaver(machine, number, time);

	cpu->previous_pid = cpu->pid;
	cpu->task = NULL;
	set_cpu_pid(machine, cpu, UNKNOWN_PID);
	if (!task)
		return NULL;
	task->left_in = *state;
	change(machine, task, state->state, time);
	if (state->state == STATE_DEAD) {
		remove_task(machine, task);
		return NULL;
	}
	task->switch_out = SWITCH_OUT_SEEN;
	task->left_at = task->queued_at = task->since;
	if (state->state == STATE_RUNNABLE) {
		task->wake = NOT_WOKEN;
		task->waker = 0;
		task->is_preempted = true;
	}
	lose_if_blind(machine, task);
	return task;
}

/* The task is about to run, so it has been runnable, whether or not an event has said so. */
static void end_sleep(struct machine *machine, struct sched_task *task)
{
	if (task->wake == WAKING) {
		machine->expects_wakeups = machine->latest_step_met == WOKEN;
		change(machine, task, STATE_RUNNABLE, MAX(task->queued_at, task->since));
	} else if (task->is_ready) {
		task->state = STATE_RUNNABLE;
	} else if (machine->latest_step_met != NOT_WOKEN) {
		task->state = STATE_UNKNOWN;
	}
}

void machine_arrive(struct machine *machine, uint32_t number, int32_t pid, struct sched_task *task,
		    uint64_t time)
{
	struct sched_cpu *cpu = &machine->cpus[number];

	if (unlikely(cpu->task))
		displace(machine, cpu->task, time);
	if (task) {
		if (unlikely(task->state == STATE_RUNNING))
			contradict(machine, task);
		if (task->state != STATE_RUNNABLE)
			end_sleep(machine, task);
		task->cpu = number;
		change(machine, task, STATE_RUNNING, time);
	}
	put_on_cpu(machine, number, pid, task);
	cpu->seen_at = time;
}

/* Wake-ups. */

static void note_wake(struct sched_task *task, enum wake_step step, int32_t waker, uint64_t time)
{
	/* The first step is always the waker's own event, where the second may be any task's. */
	if (step == WAKING || task->wake != WAKING)
		task->waker = waker;
	task->wake = step;
	task->queued_at = time;
	task->is_unmet = task->is_ready = task->is_newborn = false;
}

void machine_wake(struct machine *machine, struct sched_task *task, enum wake_step step,
		  int32_t waker, uint64_t time)
{
	if (unlikely(step > machine->latest_step_met) && !task->is_newborn) {
		machine->latest_step_met = step;
		machine->expects_wakeups |= step == WOKEN;
	}
	/* A task can be woken on its way to sleep, while it runs or is preempted. */
	if (task->is_preempted)
		return;
	if (task->state == STATE_RUNNING) {
		note_wake(task, step, waker, time);
		if (step == WOKEN)
			forget_wait(task);
		return;
	}
	/* Only a task that has run since the last wake-up can have another. */
	if (task->wake >= step && !task_is_woken_early(task)) {
		machine->unproven_steps += !task->is_traced;
		weigh_missing_switch(machine, task, NULL);
		contradict(machine, task);
	}
	note_wake(task, step, waker, time);
	list_as_known(machine, task);
	if (step == WAKING && machine->expects_wakeups) {
		if (unlikely(machine->is_blind))
			forget_wait(task);
		return;
	}
	if (task->state != STATE_RUNNABLE && likely(!machine->is_blind)) {
		bool may_be_running = task->state == STATE_UNKNOWN && machine->unknown_cpus &&
				      task->switch_out == SWITCH_OUT_UNKNOWN;

		change(machine, task, STATE_RUNNABLE, time);
		task->may_be_running = may_be_running;
	}
	lose_if_blind(machine, task);
}

/* Births and exits. */

struct sched_task *machine_birth(struct machine *machine, int32_t pid, uint32_t cpu, uint64_t time)
{
	struct sched_task *task = machine_find(machine, pid);

	if (task && task->is_newborn)
		return task;
	if (task && may_postdate(machine, task, time))
		remove_task(machine, task);
	else if (task)
		end_unseen(machine, task, time);
	task = add_task(machine, pid, cpu, time);
	if (!task)
		return NULL;
	task->state = machine->is_blind ? STATE_UNKNOWN : STATE_RUNNABLE;
	task->since = MAX(time, machine->edge);
	task->beginning = AT_CHANGE;
	task->is_unmet = false;
	task->is_newborn = true;
	list_as_known(machine, task);
	return task;
}

void machine_exit(struct machine *machine, uint32_t cpu)
{
	if (machine->cpus[cpu].task)
		machine->cpus[cpu].task->is_exiting = true;
}

static void change_pid(struct machine *machine, struct sched_task *task, int32_t pid)
{
	struct sched_cpu *cpu = &machine->cpus[task->cpu];

	if (insert(machine, task, pid) && cpu->task == task)
		set_cpu_pid(machine, cpu, pid);
}

void machine_exchange_pids(struct machine *machine, int32_t thread_pid, int32_t leader_pid)
{
	struct sched_task *thread = machine_find(machine, thread_pid);
	struct sched_task *leader = machine_find(machine, leader_pid);

	if (!thread || thread == leader)
		return;
	hash_map_remove(&machine->tasks, &thread->link);
	if (leader) {
		hash_map_remove(&machine->tasks, &leader->link);
		leader->is_exiting = true;
		change_pid(machine, leader, thread_pid);
	}
	thread->label.tgid = leader_pid;
	change_pid(machine, thread, leader_pid);
	mark_used(machine, thread_pid);
}

void machine_vanish(struct machine *machine, int32_t pid, uint64_t time)
{
	struct sched_task *task = machine_find(machine, pid);

	if (task)
		end_unseen(machine, task, time);
}

/* Gaps and edges. */

void machine_gap(struct machine *machine, uint32_t number)
{
	struct sched_cpu *cpu = &machine->cpus[number];

	for (size_t i = machine->known.count; i--;) {
		struct sched_task *task = machine->known.items[i];

		if (task->state == STATE_RUNNING && task != cpu->task) {
			task->switch_out = SWITCH_OUT_UNKNOWN;
			continue;
		}
		lose(machine, task, cpu->seen_at);
		unlist(machine, task);
	}
	set_cpu_pid(machine, cpu, UNKNOWN_PID);
	cpu->previous_pid = UNKNOWN_PID;
	cpu->is_unmet = false;
}

/* Whether only the task's next event can tell which state it is in. */
static bool is_unsettled(const struct machine *machine, const struct sched_task *task)
{
	return task->may_be_running || (task_is_woken_early(task) && !machine->expects_wakeups);
}

static void cut(struct machine *machine, struct sched_task *task, uint64_t time)
{
	enum task_state state;

	if (is_doubted(machine, task))
		lose(machine, task, task->since);
	state = task->state;
	if (is_unsettled(machine, task))
		task->state = STATE_UNKNOWN;
	give(machine, task, MAX(time, task->since), AT_EDGE, state);
	task->state = state;
	task->beginning = AT_EDGE;
}

void machine_edge(struct machine *machine, uint64_t time)
{
	release_held_runs(machine);
	hash_map_for_each(struct sched_task, task, &machine->tasks)
		if (has_time_left(task))
			cut(machine, task, time);
	machine->edge = MAX(machine->edge, time);
}
