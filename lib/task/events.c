// SPDX-License-Identifier: LGPL-2.1-or-later
#include "task/events.h"

#include <sched.h>

#define ID_CACHE_SIZE 64
#define SIGHTING_CACHE_SIZE 64

/* The prev_state of a task's last switch has one of these, X or Z, from Linux 4.14 on. */
#define DEAD_STATES 0x30

/*
 * On x86, an exec that succeeds returns with the number that execve has in the new program's ABI.
 */
#define EXECVE_I386 11
#define EXECVE_X86_64 59

const struct task_event_name task_event_names[TASK_EVENT_COUNT] = {
	[TASK_EVENT_NEWTASK] = { "task", "task_newtask" },
	[TASK_EVENT_RENAME] = { "task", "task_rename" },
	[TASK_EVENT_EXEC] = { "sched", "sched_process_exec" },
	[TASK_EVENT_EXIT] = { "sched", "sched_process_exit" },
	[TASK_EVENT_FORK] = { "sched", "sched_process_fork" },
	[TASK_EVENT_SWITCH] = { "sched", "sched_switch" },
	[TASK_EVENT_CALL] = { "raw_syscalls", "sys_enter" },
	[TASK_EVENT_RETURN] = { "raw_syscalls", "sys_exit" },
	[TASK_EVENT_CLONE_RESULT] = { "syscalls", "sys_exit_clone" },
	[TASK_EVENT_CLONE3_RESULT] = { "syscalls", "sys_exit_clone3" },
	[TASK_EVENT_FORK_RESULT] = { "syscalls", "sys_exit_fork" },
	[TASK_EVENT_VFORK_RESULT] = { "syscalls", "sys_exit_vfork" },
	[TASK_EVENT_OWN_PID] = { "syscalls", "sys_exit_set_tid_address" },
	[TASK_EVENT_UNSHARE] = { "syscalls", "sys_enter_unshare" },
	[TASK_EVENT_SETNS] = { "syscalls", "sys_enter_setns" },
};

/* What the fields of an event are for. */
enum role {
	PID,
	NUMBER,
	OTHER_PID,
	NAME,
	OTHER_NAME,
	RESULT,
	ROLE_COUNT,
};

static const char *const field_names[TASK_EVENT_COUNT][ROLE_COUNT] = {
	[TASK_EVENT_NEWTASK] = { "pid", "clone_flags", [NAME] = "comm" },
	[TASK_EVENT_RENAME] = { "pid", [NAME] = "newcomm", "oldcomm" },
	[TASK_EVENT_EXEC] = { "pid", [OTHER_PID] = "old_pid", "filename" },
	[TASK_EVENT_EXIT] = { "pid", [NAME] = "comm" },
	[TASK_EVENT_FORK] = { "child_pid", NULL, "parent_pid", "child_comm", "parent_comm" },
	[TASK_EVENT_SWITCH] = { "prev_pid", "prev_state", "next_pid", "prev_comm", "next_comm" },
	[TASK_EVENT_CALL] = { [NUMBER] = "id" },
	[TASK_EVENT_RETURN] = { [NUMBER] = "id", [RESULT] = "ret" },
	[TASK_EVENT_CLONE_RESULT] = { [RESULT] = "ret" },
	[TASK_EVENT_CLONE3_RESULT] = { [RESULT] = "ret" },
	[TASK_EVENT_FORK_RESULT] = { [RESULT] = "ret" },
	[TASK_EVENT_VFORK_RESULT] = { [RESULT] = "ret" },
	[TASK_EVENT_OWN_PID] = { [RESULT] = "ret" },
	[TASK_EVENT_UNSHARE] = { [NUMBER] = "unshare_flags" },
	[TASK_EVENT_SETNS] = { [NUMBER] = "flags" },
};

enum task_event task_event_named(const char *system, const char *name)
{
	bool is_call = !strcmp(system, "syscalls");
	enum task_event end = is_call ? TASK_EVENT_COUNT : TASK_EVENT_CLONE_RESULT;

	for (enum task_event event = is_call ? TASK_EVENT_CLONE_RESULT : TASK_EVENT_NEWTASK;
	     event < end; event++)
		if (!strcmp(name, task_event_names[event].name) &&
		    !strcmp(system, task_event_names[event].system))
			return event;
	return NO_TASK_EVENT;
}

/* Reading records. */

struct binding {
	enum task_event event;
	const struct field *fields[ROLE_COUNT]; /* NULL for one that the type lacks */
};

static struct binding bind(const struct event_type *type)
{
	struct binding binding = { .event = task_event_of(type) };

	for (enum role role = 0; binding.event && role < ROLE_COUNT; role++) {
		const char *name = field_names[binding.event][role];
		const struct field *field = name ? event_type_field(type, name) : NULL;

		if (field && field->kind == (role == NAME || role == OTHER_NAME ? FIELD_STRING :
										  FIELD_INTEGER))
			binding.fields[role] = field;
	}
	return binding;
}

struct reading {
	const struct binding *binding;
	struct record record;
	uint64_t time;
	int32_t running; /* the pid of the task that it was recorded in */
};

static bool read_number(const struct reading *reading, enum role role, uint64_t *ret)
{
	const struct field *field = reading->binding->fields[role];

	return field && record_integer(&reading->record, field, ret);
}

static int32_t read_pid(const struct reading *reading, enum role role)
{
	uint64_t pid;

	return read_number(reading, role, &pid) ? (int32_t)pid : 0;
}

static struct bytes read_text(const struct reading *reading, enum role role)
{
	const struct field *field = reading->binding->fields[role];
	struct bytes text;

	return field && record_string(&reading->record, field, &text) ? text : (struct bytes){ 0 };
}

static unsigned int birth_flags(uint64_t clone_flags)
{
	if (clone_flags & CLONE_THREAD)
		return BIRTH_OF_THREAD | (clone_flags & CLONE_UNTRACED ? BIRTH_OF_WORKER : 0);
	return BIRTH_OF_PROCESS | (clone_flags & CLONE_PARENT ? BIRTH_OF_SIBLING : 0);
}

/* An exec names the task after the path's last part, unless it is of a descriptor. */
static struct bytes name_from_path(struct bytes path)
{
	static const char descriptors[] = "/dev/fd/";
	const uint8_t *slash = path.len ? memrchr(path.data, '/', path.len) : NULL;
	size_t directory_len = slash ? slash + 1 - path.data : 0;

	if (!slash)
		return path;
	if (directory_len == strlen(descriptors) && !memcmp(path.data, descriptors, directory_len))
		return (struct bytes){ 0 };
	return (struct bytes){ slash + 1, path.len - directory_len };
}

static bool read_change(const struct reading *reading, struct task_fact *ret)
{
	uint64_t clone_flags;

	*ret = (struct task_fact){ FACT_BIRTH, reading->time, .pid = read_pid(reading, PID) };
	switch (reading->binding->event) {
	case TASK_EVENT_NEWTASK:
	case TASK_EVENT_FORK:
		ret->other_pid = reading->running;
		if (read_number(reading, NUMBER, &clone_flags))
			ret->flags = birth_flags(clone_flags);
		break;
	case TASK_EVENT_EXEC:
		ret->kind = FACT_EXEC;
		ret->other_pid = read_pid(reading, OTHER_PID) ?: ret->pid;
		ret->text = name_from_path(read_text(reading, NAME));
		break;
	case TASK_EVENT_EXIT:
		ret->kind = FACT_EXIT;
		break;
	default:
		return false;
	}
	return ret->pid > 0;
}

static struct reading start_reading(const struct binding *binding, struct item item)
{
	return (struct reading){ binding, item_record(item), item.entry->time,
				 item_task(item)->pid };
}

bool task_change_of(struct item item, struct task_fact *ret)
{
	struct binding binding = bind(item_gap(item) ? NULL : item_record(item).type);
	struct reading reading;

	if (!binding.event)
		return false;
	reading = start_reading(&binding, item);
	return read_change(&reading, ret);
}

/* Feeding. */

/* Switches show the same names again and again. Only the first and last of such a run are added. */
struct sighting {
	int32_t pid;
	struct bytes name;
	uint64_t last_time;
	bool is_owed;
};

struct feeder {
	struct task_store *store;
	int err;
	bool has_clones;
	int32_t unmapper; /* the task that last entered call 11 on this CPU, which may be munmap */
	uint32_t ids_plus_one[ID_CACHE_SIZE];
	struct binding bindings[ID_CACHE_SIZE];
	struct sighting sightings[SIGHTING_CACHE_SIZE];
};

static void add(struct feeder *feeder, struct task_fact fact)
{
	feeder->err = feeder->err ?: task_store_add(feeder->store, &fact);
}

static void add_name(struct feeder *feeder, int32_t pid, uint64_t time, struct bytes name)
{
	add(feeder,
	    (struct task_fact){ FACT_SEEN, time, pid, .attribute = TASK_NAME, .text = name });
}

static void end_run(struct feeder *feeder, struct sighting *sighting)
{
	if (sighting->is_owed)
		add_name(feeder, sighting->pid, sighting->last_time, sighting->name);
	*sighting = (struct sighting){ 0 };
}

static void end_runs(struct feeder *feeder)
{
	for (size_t i = 0; i < SIGHTING_CACHE_SIZE; i++)
		end_run(feeder, &feeder->sightings[i]);
}

static struct sighting *sighting_of(struct feeder *feeder, int32_t pid)
{
	return &feeder->sightings[(uint32_t)pid % SIGHTING_CACHE_SIZE];
}

static void see_name(struct feeder *feeder, const struct reading *reading, enum role pid_role,
		     enum role name_role)
{
	int32_t pid = read_pid(reading, pid_role);
	struct sighting *sighting = sighting_of(feeder, pid);
	struct bytes name = pid > 0 ? read_text(reading, name_role) : (struct bytes){ 0 };

	if (!name.len)
		return;
	if (sighting->pid == pid && sighting->name.len == name.len &&
	    !memcmp(sighting->name.data, name.data, name.len)) {
		sighting->last_time = reading->time;
		sighting->is_owed = true;
		return;
	}
	end_run(feeder, sighting);
	*sighting = (struct sighting){ pid, .name = name };
	add_name(feeder, pid, reading->time, name);
}

static void feed_switch(struct feeder *feeder, const struct reading *reading)
{
	int32_t pid = read_pid(reading, PID);
	uint64_t state;

	see_name(feeder, reading, PID, NAME);
	see_name(feeder, reading, OTHER_PID, OTHER_NAME);
	if (!read_number(reading, NUMBER, &state) || !(state & DEAD_STATES))
		return;
	end_run(feeder, sighting_of(feeder, pid));
	add(feeder, (struct task_fact){ FACT_END, reading->time + 1, .pid = pid });
}

static void feed_rename(struct feeder *feeder, const struct reading *reading)
{
	int32_t pid = read_pid(reading, PID);

	end_run(feeder, sighting_of(feeder, pid ?: reading->running));
	add(feeder, (struct task_fact){ FACT_CHANGED, reading->time, pid ?: reading->running,
					.flags = pid ? 0 : CHANGE_OF_ANY_THREAD,
					.attribute = TASK_NAME, .text = read_text(reading, NAME),
					.old_text = read_text(reading, OTHER_NAME) });
}

static void see_number(struct feeder *feeder, const struct reading *reading, int32_t pid,
		       enum task_attribute attribute, uint32_t number)
{
	add(feeder, (struct task_fact){ FACT_SEEN, reading->time, pid, .attribute = attribute,
					.number = number });
}

static void feed_birth_for_nspid(struct feeder *feeder, const struct reading *reading,
				 int32_t child)
{
	uint64_t clone_flags;

	if (read_number(reading, NUMBER, &clone_flags) && clone_flags & CLONE_NEWPID)
		see_number(feeder, reading, child, TASK_NSPID, 1);
	if (feeder->has_clones)
		see_number(feeder, reading, reading->running, TASK_CLONE_RESULT, CLONE_UNDER_WAY);
}

/* With no flag, setns enters a namespace of any kind. */
static bool may_move_children(const struct reading *reading)
{
	uint64_t flags;

	return !read_number(reading, NUMBER, &flags) || flags & CLONE_NEWPID ||
	       (reading->binding->event == TASK_EVENT_SETNS && !(uint32_t)flags);
}

static void feed_clone_event(struct feeder *feeder, const struct reading *reading)
{
	enum task_event event = reading->binding->event;
	int32_t result = MAX(read_pid(reading, RESULT), 0);

	if (event == TASK_EVENT_OWN_PID)
		see_number(feeder, reading, reading->running, TASK_NSPID, result);
	else if (feeder->has_clones && event != TASK_EVENT_UNSHARE && event != TASK_EVENT_SETNS)
		see_number(feeder, reading, reading->running, TASK_CLONE_RESULT, result);
	else if (feeder->has_clones && may_move_children(reading))
		see_number(feeder, reading, reading->running, TASK_CHILD_NAMESPACE,
			   CHILDREN_MAY_DIFFER);
}

static void feed_change(struct feeder *feeder, const struct reading *reading)
{
	struct task_fact change;

	if (!read_change(reading, &change))
		return;
	end_run(feeder, sighting_of(feeder, change.pid));
	add(feeder, change);
	if (reading->binding->event == TASK_EVENT_NEWTASK)
		feed_birth_for_nspid(feeder, reading, change.pid);
	if (change.kind != FACT_EXEC) {
		add_name(feeder, change.pid, change.time, read_text(reading, NAME));
		see_name(feeder, reading, OTHER_PID, OTHER_NAME);
		return;
	}
	add(feeder,
	    (struct task_fact){ FACT_SEEN, change.time, change.pid, .attribute = TASK_PROGRAM,
				.text = read_text(reading, NAME) });
	feeder->unmapper = 0;
	if (change.other_pid != change.pid)
		add(feeder, (struct task_fact){ FACT_END, change.time, change.other_pid,
						.other_pid = change.pid });
}

/* 11 is also munmap's number, so it counts only as the first sign after an exec. */
static bool may_end_exec(struct task_store *store, int32_t pid, uint64_t time)
{
	uint64_t exec_time = task_store_life(store, pid, time, NULL).last_exec_at;

	return exec_time && time - exec_time < EXEC_RETURN_TIME &&
	       !task_store_number(store, TASK_ABI, pid, time, NULL) &&
	       task_store_is_quiet(store, pid, (struct time_range){ exec_time + 1, time });
}

/*
 * The exec may be in another CPU's block, and yet to be fed. So the surer sign overrules the other.
 */
static void feed_return(struct feeder *feeder, const struct reading *reading, uint64_t call)
{
	struct task_fact fact = { FACT_SEEN, reading->time, reading->running, .attribute = TASK_ABI,
				  .number = ABI_NATIVE };
	uint64_t result;

	if (!read_number(reading, RESULT, &result) || result)
		return;
	if (call == EXECVE_I386) {
		if (fact.pid == feeder->unmapper ||
		    !may_end_exec(feeder->store, fact.pid, fact.time))
			return;
		fact.kind = FACT_LOOKED_UP;
		fact.number = ABI_I386;
	}
	add(feeder, fact);
}

/* Nearly every call has another number, and costs only that one load. */
static inline void feed_call(struct feeder *feeder, const struct binding *binding, struct item item)
{
	const struct field *number = binding->fields[NUMBER];
	struct reading reading;
	uint64_t call;

	if (!number || number->size != sizeof(call) ||
	    number->offset + sizeof(call) > item.entry->size)
		return;
	call = load_u64(item.block->abi, item.block->data + item.entry->offset + number->offset);
	if (likely(call != EXECVE_X86_64 && call != EXECVE_I386))
		return;
	reading = start_reading(binding, item);
	if (binding->event == TASK_EVENT_RETURN)
		feed_return(feeder, &reading, call);
	else
		feeder->unmapper = call == EXECVE_I386 ? reading.running : 0;
}

static void feed_event(struct feeder *feeder, struct item item)
{
	uint16_t id = load_u16(item.block->abi, item.block->data + item.entry->offset);
	struct binding *binding = &feeder->bindings[id % ID_CACHE_SIZE];
	struct reading reading;

	if (unlikely(feeder->ids_plus_one[id % ID_CACHE_SIZE] != id + 1U)) {
		feeder->ids_plus_one[id % ID_CACHE_SIZE] = id + 1U;
		*binding = bind(item_record(item).type);
	}
	if (!binding->event)
		return;
	if (binding->event == TASK_EVENT_CALL || binding->event == TASK_EVENT_RETURN) {
		feed_call(feeder, binding, item);
		return;
	}
	reading = start_reading(binding, item);
	if (binding->event == TASK_EVENT_SWITCH)
		feed_switch(feeder, &reading);
	else if (binding->event == TASK_EVENT_RENAME)
		feed_rename(feeder, &reading);
	else if (TASK_EVENT_BIT(binding->event) & CLONE_EVENTS)
		feed_clone_event(feeder, &reading);
	else
		feed_change(feeder, &reading);
}

/* A gap has the time of the event after it, or of when it was noticed. Damage may have none. */
static void feed_gap(struct feeder *feeder, struct item item, uint64_t latest)
{
	enum loss_cause cause = item_gap(item)->cause;
	uint64_t end = item.entry->time;

	/* Missed probes, late stacks and lost samples hide no event about tasks. */
	if (cause == LOSS_MISSED || cause == LOSS_LATE || item_is_of_samples(item))
		return;
	if (item.entry + 1 < item.block->entries + item.block->entry_count)
		end = MAX(end, item.entry[1].time);
	/* A ring that is copied again may have lost what an earlier copy had. */
	if (end && end < latest)
		return;
	end_runs(feeder);
	feeder->err = feeder->err ?: task_store_add_gap(feeder->store, latest, end);
}

int task_store_feed(struct task_store *store, const struct block *block, uint64_t *latest)
{
	struct feeder feeder = { store, .has_clones = task_store_flags(store) & STORE_HAS_CLONES };

	for (uint32_t i = 0; i < block->entry_count; i++) {
		struct item item = { block, &block->entries[i] };

		if (unlikely(entry_is_gap(item.entry))) {
			feed_gap(&feeder, item, *latest);
		} else {
			feed_event(&feeder, item);
			*latest = MAX(*latest, item.entry->time);
		}
	}
	end_runs(&feeder);
	return feeder.err;
}
