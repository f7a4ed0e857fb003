// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/span/scheduler.h"

/* A kernel has about ten. */
#define KNOWN_STATES 16

/* The fields of the rules. */
enum {
	PID,
	COMM,
	PREV_STATE,
	NEXT_PID,
	NEXT_COMM,
};
enum {
	PREEMPTED,
	EXITED,
};

/* The numbers of prev_state differ among kernels, so each is learnt from the event's text. */
struct known_state {
	const struct event_type *type;
	uint64_t number;
	struct prev_state state;
};

/* What is attached to a task. */
struct kept_stacks {
	struct record records[2];
	uint8_t bytes[];
};

struct scheduler {
	struct machine machine;
	struct matcher *matcher;
	struct task_store *store;
	stretch_view *view;

	uint64_t now;
	uint64_t losses; /* those of the matcher's that the machine has been told of */
	uint32_t clock_epoch;
	bool is_before_view;
	bool is_unsettled; /* the next event takes more than its own transition */
	bool has_switch_type;
	bool has_switches;

	struct known_state known_states[KNOWN_STATES];
	size_t known_state_count;
	struct edge end; /* of the matcher's span */
};

/* States. */

static enum task_state state_of_letters(const char *letters)
{
	switch (*letters) {
	case 'R':
		return STATE_RUNNABLE;
	case 'S':
	case 'I':
	case 'P':
		return STATE_SLEEPING;
	case 'D':
		/* Before Linux 4.14, an idle kernel thread was D|N. */
		return strchr(letters, 'N') ? STATE_SLEEPING : STATE_BLOCKED;
	case 'T':
	case 't':
		return STATE_STOPPED;
	case 'X':
	case 'Z':
	case 'x':
		return STATE_DEAD;
	default:
		return STATE_UNKNOWN;
	}
}

static struct prev_state prev_state_of(struct bytes text)
{
	struct prev_state state = { 0 };

	if (text.len)
		memcpy(state.letters, text.data, MIN(text.len, sizeof(state.letters) - 1));
	state.state = state_of_letters(state.letters);
	return state;
}

static const struct prev_state *read_prev_state(struct scheduler *scheduler,
						const struct edge *edge)
{
	uint64_t number = edge_number(edge, PREV_STATE);
	struct known_state *known = scheduler->known_states;

	for (; known < scheduler->known_states + scheduler->known_state_count; known++)
		if (known->number == number && known->type == edge->record.type)
			return &known->state;
	if (scheduler->known_state_count == KNOWN_STATES)
		known--;
	else
		scheduler->known_state_count++;
	*known = (struct known_state){ edge->record.type, number,
				       prev_state_of(matcher_show(scheduler->matcher, edge,
								  PREV_STATE)) };
	return &known->state;
}

/* Names and stacks. */

/* @task may be NULL. */
static void name_task(struct sched_task *task, const struct edge *edge, size_t field)
{
	struct bytes name = task ? edge_text(edge, field) : (struct bytes){ 0 };

	if (!name.len)
		return;
	memset(task->label.name, 0, TASK_NAME_SIZE);
	memcpy(task->label.name, name.data, MIN(name.len, TASK_NAME_SIZE - 1));
	task->labelled_at = edge->time;
}

/* The event at the end of a stretch mostly names its task, and saves asking the store. */
static const struct task *label_at(const struct scheduler *scheduler, struct sched_task *task,
				   uint64_t time)
{
	struct task stored;

	if (likely(task->labelled_at == time && (task->label.tgid || task->has_sought_tgid)))
		return &task->label;
	stored = task_store_find(scheduler->store, task->pid, time, NULL);
	if (task->labelled_at != time && *stored.name)
		memcpy(task->label.name, stored.name, TASK_NAME_SIZE);
	if (stored.tgid)
		task->label.tgid = stored.tgid;
	task->has_sought_tgid = true;
	return &task->label;
}

static void keep_stacks(struct scheduler *scheduler, struct sched_task *task,
			const struct record records[2])
{
	size_t size = records[0].size + records[1].size;
	struct kept_stacks *kept = machine_attach(&scheduler->machine, task,
						  size ? sizeof(*kept) + size + RECORD_SLACK : 0);
	uint8_t *to;

	if (!kept)
		return;
	to = kept->bytes;
	for (size_t i = 0; i < 2; i++) {
		kept->records[i] = (struct record){ records[i].type, to, records[i].size };
		if (records[i].size)
			to = mempcpy(to, records[i].data, records[i].size);
	}
	memset(to, 0, RECORD_SLACK);
}

/* A switch has the stacks of the task that leaves, which is where it waits and then resumes. */
static void keep_stacks_of_event(struct scheduler *scheduler, struct sched_task *task)
{
	struct stacks stacks = stacks_of(scheduler->matcher->in, *scheduler->matcher->item);
	struct record records[2] = { 0 };

	if (stacks.kernel.block)
		records[0] = item_record(stacks.kernel);
	if (stacks.user.block)
		records[1] = item_record(stacks.user);
	if (records[0].size || records[1].size || task->attached)
		keep_stacks(scheduler, task, records);
}

/* Spans. */

struct span *scheduler_span(struct scheduler *scheduler, const struct stretch *stretch,
			    uint64_t start)
{
	static const struct record no_stacks[2];
	struct matcher *matcher = scheduler->matcher;
	const struct kept_stacks *kept = stretch->task->attached;
	struct span *span = &matcher->span;

	scheduler->end.cpu = stretch->task->cpu;
	scheduler->end.time = stretch->end;
	/* What is cut at the end of an interval belongs to that interval, and not to the next. */
	if (stretch->ending == AT_EDGE && matcher->period && start < stretch->end &&
	    !(stretch->end % matcher->period))
		scheduler->end.time--;
	span->beginning = NULL;
	span->end = &scheduler->end;
	span->start = start;
	span->duration = stretch->end - MIN(start, stretch->end);
	span->task = label_at(scheduler, stretch->task, stretch->end);
	span->stacks = no_stacks;
	if (kept && stretch->task->switch_out != SWITCH_OUT_UNKNOWN)
		span->stacks = kept->records;
	span->shape = matcher->kind.shape;
	span->is_cut = span->has_callers = false;
	return span;
}

void scheduler_give(struct scheduler *scheduler, const struct span *span, enum span_outcome outcome)
{
	span_give(scheduler->matcher, span, outcome);
}

void scheduler_give_part(struct scheduler *scheduler, const struct stretch *stretch,
			 const struct span *span)
{
	bool is_open = stretch->ending == AT_EDGE && scheduler->matcher->gives_open;

	if (span->duration || !span->is_cut || is_open)
		span_give(scheduler->matcher, span, is_open ? SPAN_OPEN : SPAN_WHOLE);
}

static void give_stretch(struct machine *machine, const struct stretch *stretch)
{
	struct scheduler *scheduler = container_of(machine, struct scheduler, machine);
	struct stretch hidden;

	if (unlikely(scheduler->is_before_view))
		return;
	if (likely(scheduler->has_switches)) {
		scheduler->view(scheduler, stretch);
		return;
	}
	/* A file may describe events that it did not record, and then no task seems ever to stop.
	 */
	if (!scheduler->has_switch_type)
		return;
	hidden = *stretch;
	hidden.state = STATE_UNKNOWN;
	scheduler->view(scheduler, &hidden);
}

/* Whom the trace followed. */

/* An export keeps the tasks' histories, though it may lack the events of their births. */
static bool descends_from_followed(const struct scheduler *scheduler, struct task_life life)
{
	const struct matcher *matcher = scheduler->matcher;

	for (uint64_t time = UINT64_MAX;
	     life.creator && life.born_at >= matcher->coverage.begin && life.born_at < time;) {
		if (matcher_wants(matcher, life.creator))
			return true;
		time = life.born_at;
		life = task_store_life(scheduler->store, life.creator, time, NULL);
	}
	return false;
}

static bool is_followed(const struct scheduler *scheduler, int32_t pid, uint64_t time,
			struct task_life life)
{
	struct matcher *matcher = scheduler->matcher;

	if (matcher->coverage.tasks == COVERS_PROCESSES)
		return pid_list_has(&matcher->coverage.pids,
				    task_store_find(scheduler->store, pid, time, NULL).tgid ?: pid);
	if (!matcher->follows_births)
		return matcher_wants(matcher, pid);
	/* A trace has no birth of a stranger that gets the pid of a followed task. */
	if (machine_has_used(&scheduler->machine, pid) && life.exited_at && life.exited_at <= time)
		pid_set_put(matcher->tasks, pid, false);
	else if (!matcher_wants(matcher, pid) && descends_from_followed(scheduler, life))
		pid_set_put(matcher->tasks, pid, true);
	return matcher_wants(matcher, pid);
}

static bool wants_task(struct machine *machine, int32_t pid, uint64_t time, uint64_t *born_at)
{
	struct scheduler *scheduler = container_of(machine, struct scheduler, machine);
	struct task_life life = task_store_life(scheduler->store, pid, time, NULL);

	*born_at = life.born_at;
	return is_followed(scheduler, pid, time, life);
}

/* Gaps and edges. */

static void report_trouble(struct scheduler *scheduler)
{
	struct machine *machine = &scheduler->machine;

	matcher_fail(scheduler->matcher, machine->err);
	scheduler->matcher->pairing.has_overflowed |= machine->has_overflowed;
	machine->has_overflowed = false;
}

static void tell_of_gaps(struct scheduler *scheduler, uint64_t time)
{
	const struct visibility *visibility = &scheduler->matcher->visibility;

	for (uint32_t cpu = 0;
	     scheduler->losses != visibility->losses && cpu < visibility->cpu_count; cpu++)
		if (visibility->cpus[cpu].losses > scheduler->losses)
			machine_gap(&scheduler->machine, cpu);
	scheduler->losses = visibility->losses;
	scheduler->machine.is_blind = visibility->dark_count ||
				      (visibility->blind_until && time <= visibility->blind_until);
}

/* Applies what has happened up to @time, besides events. */
static __attribute__((noinline)) void catch_up(struct scheduler *scheduler, uint64_t time)
{
	struct matcher *matcher = scheduler->matcher;
	struct machine *machine = &scheduler->machine;

	tell_of_gaps(scheduler, time);
	if (scheduler->is_before_view && time >= matcher->since) {
		machine_edge(machine, matcher->since);
		scheduler->is_before_view = false;
	}
	scheduler->is_unsettled = scheduler->is_before_view || machine->is_blind;
}

/* Times do not compare across a change of clock, so the trace ends there and begins again. */
static void change_clock(struct scheduler *scheduler, uint32_t clock_epoch, uint64_t time)
{
	machine_edge(&scheduler->machine, scheduler->now);
	machine_begin(&scheduler->machine, time);
	scheduler->clock_epoch = clock_epoch;
}

static inline struct scheduler *reach_event(struct matcher *matcher, const struct item *item)
{
	struct scheduler *scheduler = matcher->state;
	uint64_t time = item->entry->time;

	if (unlikely(scheduler->is_unsettled || scheduler->losses != matcher->visibility.losses)) {
		if (item->block->origin.clock_epoch != scheduler->clock_epoch)
			change_clock(scheduler, item->block->origin.clock_epoch, time);
		catch_up(scheduler, time);
	}
	if (unlikely(scheduler->machine.err || scheduler->machine.has_overflowed))
		report_trouble(scheduler);
	scheduler->now = time;
	return scheduler;
}

void scheduler_reach_edge(struct matcher *matcher, uint64_t time, bool is_last)
{
	struct scheduler *scheduler = matcher->state;

	if (!scheduler)
		return;
	catch_up(scheduler, time);
	machine_edge(&scheduler->machine, time);
	report_trouble(scheduler);
}

/* Who is on a CPU. */

/*
 * A thread that calls exec takes its leader's pid as soon as the leader has exited, and no event
 * says so until the exec is over. @leader_pid is then in the thread's own events.
 */
static bool has_taken_pid(const struct scheduler *scheduler, const struct sched_task *thread,
			  int32_t leader_pid)
{
	const struct sched_task *leader = machine_find(&scheduler->machine, leader_pid);
	int32_t tgid;

	if (leader ? !leader->is_exiting : !machine_has_used(&scheduler->machine, leader_pid))
		return false;
	if (task_store_life(scheduler->store, thread->pid, thread->since, NULL).next_pid ==
	    leader_pid)
		return true;
	/* A saved trace's store knows every exec, but a live one's may not have got so far. */
	if (leader && !reader_is_endless(scheduler->matcher->reader))
		return false;
	tgid = task_store_find(scheduler->store, thread->pid, thread->since, NULL).tgid;
	return tgid == leader_pid || (!tgid && !leader);
}

/* What is left of the leader has the thread's pid, and may show before the thread has its own. */
static void look_for_old_leader(struct scheduler *scheduler, int32_t pid)
{
	const struct sched_task *thread = machine_find(&scheduler->machine, pid);
	int32_t tgid;

	if (!thread || thread->state != STATE_RUNNING)
		return;
	tgid = task_store_find(scheduler->store, pid, thread->since, NULL).tgid;
	if (tgid != pid && machine_find(&scheduler->machine, tgid) &&
	    has_taken_pid(scheduler, thread, tgid))
		machine_exchange_pids(&scheduler->machine, pid, tgid);
}

static __attribute__((noinline)) void look_for_exec(struct scheduler *scheduler, uint32_t cpu,
						    int32_t pid)
{
	const struct sched_task *occupant = scheduler->machine.cpus[cpu].task;

	if (!occupant || occupant->pid == pid || !pid)
		return;
	if (has_taken_pid(scheduler, occupant, pid))
		machine_exchange_pids(&scheduler->machine, occupant->pid, pid);
	else if (occupant->is_exiting)
		look_for_old_leader(scheduler, pid);
}

static inline void see(struct scheduler *scheduler, uint32_t cpu, int32_t pid, uint64_t time)
{
	if (unlikely(scheduler->machine.cpus[cpu].pid != pid))
		look_for_exec(scheduler, cpu, pid);
	machine_see(&scheduler->machine, cpu, pid, time);
}

/* A task is still the current one for a while after its sched_switch, with interrupts off. */
static bool may_trail_switch(const struct scheduler *scheduler, struct item item, int32_t pid)
{
	struct record record = item_record(item);
	const uint8_t *flags = record_flags(&record);

	if (!record.type || record.type->stack)
		return true;
	return pid == scheduler->machine.cpus[item.block->origin.cpu].previous_pid &&
	       (record.type->lacks_flags || flags[0] & FLAG_IRQS_OFF || flags[1]);
}

/* Returns whether the event shows its task to be on its CPU. */
static inline bool see_event(struct scheduler *scheduler, const struct item *item)
{
	uint32_t cpu = item->block->origin.cpu;
	int32_t pid = item_task(*item)->pid;

	if (pid < 0 || (unlikely(scheduler->machine.cpus[cpu].pid != pid) &&
			may_trail_switch(scheduler, *item, pid)))
		return false;
	see(scheduler, cpu, pid, item->entry->time);
	return true;
}

/* The running task, or NULL. set_event_pid would have left out any other task's own event. */
static struct sched_task *see_own_event(struct scheduler *scheduler, const struct item *item)
{
	struct sched_task *task;

	if (!see_event(scheduler, item))
		return NULL;
	task = scheduler->machine.cpus[item->block->origin.cpu].task;
	if (task && unlikely(!task->is_traced)) {
		const struct event_type *type = item_record(*item).type;

		/* That list has no say in markers, stacks and the tracers' records. */
		task->is_traced = type && strcmp(type->system, "ftrace") != 0;
	}
	return task;
}

void scheduler_see(struct matcher *matcher, const struct item *item)
{
	see_own_event(reach_event(matcher, item), item);
}

/* Switches. */

static struct sched_task *meet_next(struct scheduler *scheduler, int32_t pid,
				    const struct edge *edge)
{
	struct sched_task *next = machine_meet(&scheduler->machine, pid, edge->cpu, edge->time);

	if (likely(!next || next->state != STATE_RUNNING))
		return next;
	look_for_old_leader(scheduler, pid);
	return machine_find(&scheduler->machine, pid);
}

static void leave(struct scheduler *scheduler, const struct edge *edge,
		  const struct prev_state *state)
{
	struct sched_task *task = scheduler->machine.cpus[edge->cpu].task;

	if (task && edge->task.tgid && edge->task.pid == task->pid)
		task->label.tgid = edge->task.tgid;
	task = machine_leave(&scheduler->machine, edge->cpu, state, edge->time);
	if (task)
		keep_stacks_of_event(scheduler, task);
}

void scheduler_switch(struct matcher *matcher, struct edge *edge)
{
	struct scheduler *scheduler = reach_event(matcher, matcher->item);
	struct machine *machine = &scheduler->machine;
	int32_t prev_pid = (int32_t)edge_number(edge, PID);
	int32_t next_pid = (int32_t)edge_number(edge, NEXT_PID);
	struct sched_task *next;

	if (unlikely(prev_pid < 0 || next_pid < 0 || prev_pid == next_pid))
		return;
	scheduler->has_switches = true;
	see(scheduler, edge->cpu, prev_pid, edge->time);
	name_task(machine->cpus[edge->cpu].task, edge, COMM);
	if (!machine->knows_coverage)
		machine_weigh_switch(machine, edge->cpu, next_pid, edge->time);
	leave(scheduler, edge, read_prev_state(scheduler, edge));
	next = meet_next(scheduler, next_pid, edge);
	name_task(next, edge, NEXT_COMM);
	machine_arrive(machine, edge->cpu, next_pid, next, edge->time);
}

/* perf's own records come after a sched_switch, which says more, if the file has that too. */
void scheduler_switch_out(struct matcher *matcher, struct edge *edge)
{
	static const struct prev_state exited = { STATE_DEAD, "X" },
				       preempted = { STATE_RUNNABLE, "R" },
				       asleep = { STATE_UNKNOWN, "?" };
	struct scheduler *scheduler = reach_event(matcher, matcher->item);
	const struct sched_cpu *cpu = &scheduler->machine.cpus[edge->cpu];

	scheduler->has_switches = true;
	if (edge->task.pid < 0 ||
	    (cpu->pid != edge->task.pid && cpu->previous_pid == edge->task.pid))
		return;
	see_own_event(scheduler, matcher->item);
	if (edge_number(edge, EXITED))
		leave(scheduler, edge, &exited);
	else
		leave(scheduler, edge, edge_number(edge, PREEMPTED) ? &preempted : &asleep);
}

void scheduler_switch_in(struct matcher *matcher, struct edge *edge)
{
	struct scheduler *scheduler = reach_event(matcher, matcher->item);
	struct machine *machine = &scheduler->machine;
	int32_t pid = edge->task.pid;

	scheduler->has_switches = true;
	if (pid >= 0 && machine->cpus[edge->cpu].pid != pid)
		machine_arrive(machine, edge->cpu, pid, meet_next(scheduler, pid, edge),
			       edge->time);
	see_own_event(scheduler, matcher->item);
}

/* Wake-ups. */

/* @task may be NULL. An interrupt's task is only the one that happened to be running. */
static void wake(struct scheduler *scheduler, struct sched_task *task, const struct edge *edge,
		 enum wake_step step)
{
	int32_t waker = record_is_in_interrupt(&edge->record) ? 0 : edge->task.pid;

	if (!task)
		return;
	name_task(task, edge, COMM);
	machine_wake(&scheduler->machine, task, step, waker, edge->time);
}

static void wake_sleeper(struct matcher *matcher, const struct edge *edge, enum wake_step step)
{
	struct scheduler *scheduler = reach_event(matcher, matcher->item);
	int32_t pid = (int32_t)edge_number(edge, PID);

	see_event(scheduler, matcher->item);
	wake(scheduler, machine_meet(&scheduler->machine, pid, edge->cpu, edge->time), edge, step);
}

void scheduler_waking(struct matcher *matcher, struct edge *edge)
{
	wake_sleeper(matcher, edge, WAKING);
}

void scheduler_wakeup(struct matcher *matcher, struct edge *edge)
{
	wake_sleeper(matcher, edge, WOKEN);
}

/* Births, execs and exits. */

static struct sched_task *bear(struct scheduler *scheduler, const struct edge *edge)
{
	return machine_birth(&scheduler->machine, (int32_t)edge_number(edge, PID), edge->cpu,
			     edge->time);
}

void scheduler_wakeup_new(struct matcher *matcher, struct edge *edge)
{
	struct scheduler *scheduler = reach_event(matcher, matcher->item);

	see_event(scheduler, matcher->item);
	wake(scheduler, bear(scheduler, edge), edge, WOKEN);
}

void scheduler_fork(struct matcher *matcher, struct edge *edge)
{
	struct scheduler *scheduler = reach_event(matcher, matcher->item);

	see_own_event(scheduler, matcher->item);
	name_task(bear(scheduler, edge), edge, COMM);
}

void scheduler_exec(struct matcher *matcher, struct edge *edge)
{
	struct scheduler *scheduler = reach_event(matcher, matcher->item);
	struct machine *machine = &scheduler->machine;
	const struct sched_cpu *cpu = &machine->cpus[edge->cpu];
	int32_t old_pid = (int32_t)edge_number(edge, PID);
	const struct sched_task *thread =
		old_pid == edge->task.pid ? NULL : machine_find(machine, old_pid);

	/* If its events since the change have been taken for another task's, its time ends there.
	 */
	if (thread && !thread->is_exiting && cpu->task && cpu->pid == edge->task.pid)
		machine_vanish(machine, old_pid, cpu->task->since);
	else if (thread && !thread->is_exiting && edge->task.pid > 0)
		machine_exchange_pids(machine, old_pid, edge->task.pid);
	see_own_event(scheduler, matcher->item);
	if (cpu->task)
		cpu->task->is_exiting = false;
}

void scheduler_exit(struct matcher *matcher, struct edge *edge)
{
	struct scheduler *scheduler = reach_event(matcher, matcher->item);

	if (see_own_event(scheduler, matcher->item))
		machine_exit(&scheduler->machine, edge->cpu);
}

/* The start. */

static void take_first_state(struct scheduler *scheduler, const struct first_state *first)
{
	struct prev_state state = prev_state_of((struct bytes){ (const void *)&first->state, 1 });
	struct record stacks[2] = { 0 };
	struct sched_task *task;

	if (!first->state)
		return;
	if (state.state == STATE_RUNNABLE && first->is_on_cpu)
		state.state = STATE_RUNNING;
	task = machine_first_state(&scheduler->machine, first->pid, first->cpu, &state);
	if (!task)
		return;
	matcher_first_stack(scheduler->matcher, first, &stacks[0]);
	keep_stacks(scheduler, task, stacks);
}

static bool has_type(const struct matcher *matcher, const char *system, const char *name)
{
	array_for_each(type, &matcher->types)
		if (event_type_is(*type, system, name))
			return true;
	return false;
}

void scheduler_start(struct matcher *matcher, stretch_view *view)
{
	static const struct machine_ops ops = { wants_task, give_stretch };
	const struct coverage *coverage = &matcher->coverage;
	struct scheduler *scheduler = calloc(1, sizeof(*scheduler));
	struct machine *machine = &scheduler->machine;

	if (!scheduler || machine_init(machine, &ops, matcher->visibility.cpu_count)) {
		free(scheduler);
		matcher_fail(matcher, -ENOMEM);
		return;
	}
	matcher->state = scheduler;
	scheduler->matcher = matcher;
	scheduler->store = reader_streams(matcher->reader)->tasks;
	scheduler->view = view;
	scheduler->now = coverage->begin;
	scheduler->clock_epoch = matcher->edge_block.origin.clock_epoch;
	scheduler->is_before_view = matcher->since > coverage->begin;
	scheduler->has_switch_type = has_type(matcher, "sched", "sched_switch") ||
				     has_type(matcher, "perf", "switch_in");
	machine->knows_coverage = coverage->tasks != COVERS_UNKNOWN;
	scheduler->has_switches = scheduler->has_switch_type && machine->knows_coverage;
	machine->expects_wakeups = has_type(matcher, "sched", "sched_wakeup");
	machine->read_by = coverage->read_by;
	machine_begin(machine, coverage->begin);
	for (uint32_t cpu = 0; matcher->visibility.blind_until && cpu < machine->cpu_count; cpu++)
		machine_gap(machine, cpu);
	array_for_each(first, &coverage->states)
		take_first_state(scheduler, first);
	catch_up(scheduler, coverage->begin);
}

void scheduler_destroy(struct matcher *matcher)
{
	struct scheduler *scheduler = matcher->state;

	if (scheduler)
		machine_deinit(&scheduler->machine);
	free(scheduler);
}
