// SPDX-License-Identifier: LGPL-2.1-or-later
/* The machine's memory: a record for each task that has not ended. */
#include "stage/states/internal.h"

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
	memset(machine->recent, 0, sizeof(machine->recent));
	free(take_ptr(machine->used_pids));
	machine->known.count = machine->held_runs.count = machine->attached_size = 0;
	machine->edge = time;
	machine->unknown_cpus = machine->cpu_count;
	for (uint32_t i = 0; i < machine->cpu_count; i++)
		machine->cpus[i] = (struct sched_cpu){ UNKNOWN_PID, UNKNOWN_PID, .seen_at = time,
						       .is_unmet = true };
}

struct sched_task *machine_search(struct machine *machine, int32_t pid)
{
	struct sched_task *task = hash_map_find(&machine->tasks, &pid, sizeof(pid));

	if (task)
		*machine_recent(machine, pid) = task;
	return task;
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

void sched_tasks_list_as_known(struct machine *machine, struct sched_task *task)
{
	if (array_add(&machine->known, task))
		task->known_index = machine->known.count;
	else
		machine->err = -ENOMEM;
}

void sched_tasks_unlist(struct machine *machine, struct sched_task *task)
{
	struct sched_task *last;

	if (!task->known_index)
		return;
	last = machine->known.items[--machine->known.count];
	machine->known.items[task->known_index - 1] = last;
	last->known_index = task->known_index;
	task->known_index = 0;
}

void sched_tasks_take_off_cpu(struct machine *machine, const struct sched_task *task)
{
	if (machine->cpus[task->cpu].task == task)
		machine->cpus[task->cpu].task = NULL;
}

void sched_tasks_mark_used(struct machine *machine, int32_t pid)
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
	sched_tasks_mark_used(machine, task->pid);
	sched_tasks_take_off_cpu(machine, task);
	sched_tasks_unlist(machine, task);
	machine->attached_size -= task->attached_size;
	free_task(task);
}

void sched_tasks_detach(struct machine *machine, struct sched_task *task)
{
	hash_map_remove(&machine->tasks, &task->link);
	*machine_recent(machine, task->pid) = NULL;
}

void sched_tasks_remove(struct machine *machine, struct sched_task *task)
{
	sched_tasks_detach(machine, task);
	discard(machine, task);
}

bool sched_tasks_insert(struct machine *machine, struct sched_task *task, int32_t pid)
{
	task->pid = task->label.pid = pid;
	if (!hash_map_add(&machine->tasks, &task->link, &task->pid, sizeof(task->pid)))
		return true;
	machine->err = -ENOMEM;
	discard(machine, task);
	return false;
}
