// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * span=runqueue, offcpu and oncpu.
 *
 * Under set_event_pid, a bystander's switches show only when the other task is a traced one, so two
 * that seem to follow each other may be far apart. A switch from a task that its CPU was never
 * switched to gives such tasks away.
 */
#include "stage/span/matcher.h"

/* Turning tracing off and on again costs any task one. */
#define BYSTANDER_MISSES 2

enum {
	PREV_PID,
	PREV_STATE,
	PREV_COMM,
	NEXT_PID,
	NEXT_COMM
};
enum {
	WOKEN_PID
};

#define SWITCH_RULE(roles, apply)                               \
	{                                                       \
		"sched:sched_switch", roles, apply, .fields = { \
			"prev_pid",                             \
			"prev_state",                           \
			"prev_comm",                            \
			"next_pid",                             \
			"next_comm"                             \
		}                                               \
	}

/* How a wait for a CPU began. */
enum {
	BY_PREEMPTION,
	BY_WAKING,
	BY_WAKEUP
};

static struct slot *slot_of(struct matcher *matcher, int32_t pid)
{
	return pid && matcher_wants(matcher, pid) ? slot_get(matcher, KEY(pid)) : NULL;
}

static void note_miss(struct matcher *matcher, struct slot *slot)
{
	if (!slot)
		return;
	pairing_give_up_all(&matcher->pairing, slot);
	slot->state.thread.is_running = slot->state.thread.has_stack = false;
	slot->state.thread.missed_switches += slot->state.thread.missed_switches < BYSTANDER_MISSES;
	matcher->has_bystanders |= slot->state.thread.missed_switches == BYSTANDER_MISSES;
}

/* Gives the slot of the task that leaves, or NULL for the idle task. */
static struct slot *switch_out(struct matcher *matcher, const struct edge *edge, bool *was_missed)
{
	const struct cpu_sight *sight = &matcher->visibility.cpus[edge->cpu];
	struct occupant *occupant = &matcher->occupants[edge->cpu];
	int32_t pid = (int32_t)edge_number(edge, PREV_PID);
	struct slot *slot;

	*was_missed =
		occupant->is_known && occupant->losses == sight->losses && occupant->pid != pid;
	if (*was_missed)
		note_miss(matcher, slot_of(matcher, occupant->pid));
	*occupant = (struct occupant){ (int32_t)edge_number(edge, NEXT_PID), true, sight->losses };
	slot = slot_of(matcher, pid);
	if (*was_missed)
		note_miss(matcher, slot);
	if (slot) {
		slot->state.thread.is_running = false;
		slot->state.thread.tgid = edge->task.pid == pid ? edge->task.tgid : 0;
		slot->state.thread.has_tgid = slot->state.thread.tgid;
	}
	return slot;
}

static struct slot *switch_in(struct matcher *matcher, const struct edge *edge)
{
	struct slot *slot = slot_of(matcher, (int32_t)edge_number(edge, NEXT_PID));

	if (slot) {
		slot->state.thread.is_running = true;
		slot->state.thread.has_waker = false;
	}
	return slot;
}

/* The first letter of the state that a task leaves in. Its number differs among kernels. */
static char state_letter(struct matcher *matcher, const struct edge *edge)
{
	struct bytes state = matcher_show(matcher, edge, PREV_STATE);

	return (char)(state.len ? *state.data : '?');
}

/*
 * Stacks. A wake-up has the waker's, and a switch has that of the task that leaves. So a span that
 * begins with either takes the stack of its own task's last switch-out, which is where that
 * resumes.
 */

static const struct stacks no_stacks;

/* It is longer than the key of a task's spans, and so never the same. */
static uint64_t stack_key(int32_t pid)
{
	return (uint32_t)pid;
}

static void forget_stack(struct matcher *matcher, int32_t pid)
{
	uint64_t key = stack_key(pid);
	struct slot *keeper = slot_find(matcher, KEY(key));

	if (keeper)
		pairing_give_up_all(&matcher->pairing, keeper);
}

/* @slot is that of the task that leaves, and may be gone afterwards. */
static void keep_stack(struct matcher *matcher, const struct edge *edge, struct slot *slot)
{
	struct stacks stacks = stacks_of(matcher->in, *matcher->item);
	struct open_span *kept;
	uint64_t key;

	slot->state.thread.has_stack = stacks.kernel.block || stacks.user.block;
	if (!slot->state.thread.has_stack)
		return;
	key = stack_key((int32_t)edge_number(edge, PREV_PID));
	slot = slot_get(matcher, KEY(key));
	if (!slot)
		return;
	pairing_give_up_all(&matcher->pairing, slot);
	kept = span_begin_with(matcher, slot, edge, &stacks);
	if (kept) {
		kept->is_keepsake = true;
		kept->note = (int64_t)matcher->visibility.losses;
	}
}

/* A gap on any CPU may have hidden a later switch-out. */
static void use_kept_stack(struct matcher *matcher, struct span *span, int32_t pid)
{
	uint64_t key = stack_key(pid);
	const struct slot *keeper = slot_find(matcher, KEY(key));
	const struct open_span *kept = keeper ? keeper->innermost : NULL;

	if (kept && (uint64_t)kept->note == matcher->visibility.losses &&
	    !matcher->visibility.dark_count)
		span->stacks = kept->stacks;
}

/* The next task to have its pid is another. */
static bool forget_if_dead(struct matcher *matcher, const struct edge *edge, struct slot *slot,
			   char state)
{
	if (state != 'X' && state != 'Z' && state != 'x')
		return false;
	if (matcher->tasks)
		pid_set_put(matcher->tasks, (int32_t)edge_number(edge, PREV_PID), false);
	if (slot->state.thread.has_stack)
		forget_stack(matcher, (int32_t)edge_number(edge, PREV_PID));
	slot->state.thread = (struct thread){ 0 };
	return true;
}

/* Ends @span, which is about the task in the switch's fields @pid and @comm. */
static void end_for(struct matcher *matcher, struct slot *slot, struct span *span, size_t pid,
		    size_t comm)
{
	struct task task = { .pid = (int32_t)edge_number(span->end, pid) };
	struct bytes name = edge_text(span->end, comm);

	if (slot->state.thread.missed_switches >= BYSTANDER_MISSES) {
		pairing_give_up(&matcher->pairing, slot);
		return;
	}
	if (!slot->state.thread.has_tgid)
		slot->state.thread.tgid =
			instance_find_tgid(matcher->instance, task.pid, span->end->time);
	slot->state.thread.has_tgid = true;
	task.tgid = slot->state.thread.tgid;
	if (name.len)
		memcpy(task.name, name.data, MIN(name.len, TASK_NAME_SIZE - 1));
	if (slot->state.thread.has_stack)
		use_kept_stack(matcher, span, task.pid);
	span->task = &task;
	span_end(matcher, slot, span);
}

/* Off and on a CPU. */

static void switch_off_cpu(struct matcher *matcher, struct edge *edge)
{
	bool was_missed;
	struct slot *slot = switch_out(matcher, edge, &was_missed);
	struct span *span;

	if (slot)
		pairing_give_up_all(&matcher->pairing, slot);
	if (slot && !forget_if_dead(matcher, edge, slot, state_letter(matcher, edge))) {
		if (was_missed)
			span_give_up_edge(matcher, edge);
		else
			span_begin(matcher, slot, edge);
	}
	slot = switch_in(matcher, edge);
	if (!slot || !slot->innermost)
		return;
	span = span_to(matcher, slot, edge);
	span->values[0].text = matcher_show(matcher, &span->beginning->edge, PREV_STATE);
	end_for(matcher, slot, span, NEXT_PID, NEXT_COMM);
}

static void switch_on_cpu(struct matcher *matcher, struct edge *edge)
{
	bool was_missed;
	struct slot *slot = switch_out(matcher, edge, &was_missed);

	edge->tag = edge->cpu;
	if (unwind_to(matcher, slot, edge->tag)) {
		struct span *span = span_to(matcher, slot, edge);

		span->values[0].text = matcher_show(matcher, edge, PREV_STATE);
		end_for(matcher, slot, span, PREV_PID, PREV_COMM);
	}
	if (slot && !forget_if_dead(matcher, edge, slot, state_letter(matcher, edge)))
		keep_stack(matcher, edge, slot);
	slot = switch_in(matcher, edge);
	if (slot) {
		pairing_give_up_all(&matcher->pairing, slot);
		span_begin_with(matcher, slot, edge, &no_stacks);
	}
}

static const struct span_shape with_state = { { "__data_loc char[] state" },
					      "state=%s",
					      .arguments = ", __get_str(state)" };

const struct kind offcpu_kind = { &with_state,
				  { "sched:sched_switch", "sched:sched_switch" },
				  .reach = REACHES_NEIGHBOURS,
				  .rules = { SWITCH_RULE(BEGINS | ENDS, switch_off_cpu) } };

const struct kind oncpu_kind = { &with_state,
				 { "sched:sched_switch", "sched:sched_switch" },
				 .is_per_cpu = true,
				 .reach = REACHES_NEIGHBOURS,
				 .rules = { SWITCH_RULE(BEGINS | ENDS, switch_on_cpu) } };

/* Waiting for a CPU. The tag of a beginning is the waker. */

static void begin_wait(struct matcher *matcher, struct slot *slot, const struct edge *edge, int how)
{
	struct open_span *open_span = span_begin_with(matcher, slot, edge, &no_stacks);

	if (open_span)
		open_span->note = how;
}

static void wake(struct matcher *matcher, struct edge *edge, int how)
{
	struct slot *slot = slot_of(matcher, (int32_t)edge_number(edge, WOKEN_PID));
	const struct open_span *open = slot ? slot->innermost : NULL;

	if (!slot)
		return;
	/* sched_waking is always the waker's event, where sched_wakeup may be any task's. */
	if (how == BY_WAKING || !slot->state.thread.has_waker)
		slot->state.thread.waker = edge->task.pid;
	slot->state.thread.has_waker = how == BY_WAKING;
	/* A task can be woken before it has gone to sleep, and then it waits no longer for that. */
	if (slot->state.thread.is_running || (open && open->note == BY_PREEMPTION))
		return;
	if (open)
		(open->note < how ? pairing_close : pairing_give_up)(&matcher->pairing, slot);
	edge->tag = slot->state.thread.waker;
	begin_wait(matcher, slot, edge, how);
}

static void start_waking(struct matcher *matcher, struct edge *edge)
{
	wake(matcher, edge, BY_WAKING);
}

static void wake_up(struct matcher *matcher, struct edge *edge)
{
	wake(matcher, edge, BY_WAKEUP);
}

static void switch_run_queue(struct matcher *matcher, struct edge *edge)
{
	bool was_missed;
	struct slot *slot = switch_out(matcher, edge, &was_missed);
	char state = (char)(slot ? state_letter(matcher, edge) : '\0');
	struct span *span;

	/* If it was woken, it was running at the time. */
	if (slot && slot->innermost)
		(slot->innermost->note == BY_PREEMPTION ? pairing_give_up :
							  pairing_close)(&matcher->pairing, slot);
	if (slot && !forget_if_dead(matcher, edge, slot, state)) {
		if (state == 'R' && was_missed)
			span_give_up_edge(matcher, edge);
		else if (state == 'R')
			begin_wait(matcher, slot, edge, BY_PREEMPTION);
		keep_stack(matcher, edge, slot);
	}
	slot = switch_in(matcher, edge);
	if (!slot || !slot->innermost)
		return;
	span = span_to(matcher, slot, edge);
	span->values[0].number = span->beginning->note == BY_PREEMPTION;
	span->values[1].number = span->beginning->edge.tag;
	end_for(matcher, slot, span, NEXT_PID, NEXT_COMM);
}

const struct kind runqueue_kind = {
	&(const struct span_shape){ { "int preempted", "pid_t waker" },
				    "preempted=%d waker=%d",
				    .arguments = ", REC->preempted, REC->waker" },
	{ "sched:sched_wakeup or sched:sched_waking", "sched:sched_switch" },
	.reach = REACHES_NEIGHBOURS,
	.rules = {
		{ "sched:sched_waking", BEGINS, start_waking, .fields = { "pid" } },
		{ "sched:sched_wakeup", BEGINS, wake_up, .fields = { "pid" } },
		{ "sched:sched_wakeup_new", BEGINS, wake_up, .fields = { "pid" } },
		SWITCH_RULE(ENDS, switch_run_queue),
	},
};
