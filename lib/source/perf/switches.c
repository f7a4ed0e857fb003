// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/perf/switches.h"

#include "source/source.h"

#define PREEMPTED_OFFSET RECORD_HEADER_SIZE
#define EXITED_OFFSET (RECORD_HEADER_SIZE + 1)

struct pid_alias {
	struct hash_link link;
	int32_t pid;
	int32_t kernel_pid;
};

void perf_switches_deinit(struct perf_switches *switches)
{
	free(switches->tasks);
	hash_map_clear(&switches->aliases, free);
}

int perf_switches_note_task(struct perf_switches *switches, int32_t pid)
{
	if (!switches->tasks && !(switches->tasks = calloc(1, sizeof(*switches->tasks))))
		return -ENOMEM;
	pid_set_put(switches->tasks, pid, true);
	return 0;
}

int perf_switches_note_alias(struct perf_switches *switches, int32_t pid, int32_t kernel_pid)
{
	struct pid_alias *alias = hash_map_find(&switches->aliases, &pid, sizeof(pid));

	if (alias || pid >= PID_LIMIT)
		return 0;
	alias = malloc(sizeof(*alias));
	if (!alias)
		return -ENOMEM;
	*alias = (struct pid_alias){ .pid = pid, .kernel_pid = kernel_pid };
	if (!hash_map_add(&switches->aliases, &alias->link, &alias->pid, sizeof(pid)))
		return 0;
	free(alias);
	return -ENOMEM;
}

int32_t perf_switches_kernel_pid(const struct perf_switches *switches, int32_t pid)
{
	const struct pid_alias *alias;

	if (!hash_map_count(&switches->aliases))
		return pid;
	alias = hash_map_find(&switches->aliases, &pid, sizeof(pid));
	return alias ? alias->kernel_pid : -1;
}

static void find_wake_ups(struct perf_switches *switches, struct catalog *catalog)
{
	static const char *const names[] = { "sched_waking", "sched_wakeup", "sched_wakeup_new" };
	const struct event_type *type;

	for (uint32_t index = 0; (type = catalog_type_at(catalog, index)); index++)
		for (size_t i = 0; i < ARRAY_SIZE(names); i++)
			if (event_type_is(type, "sched", names[i]))
				switches->wake_ids[i] = type->id;
}

static int add_type(struct catalog *catalog, const char *name, uint16_t *id, struct error *error)
{
	auto_type_builder struct type_builder type;

	*id = UINT16_MAX;
	while (*id > 1 && catalog_find(catalog, *id, UINT32_MAX))
		--*id;
	type_builder_init(&type, catalog->abi, SWITCH_RECORD_SYSTEM, name);
	type_builder_add(&type, "unsigned char", "preempted", PREEMPTED_OFFSET, 1);
	type_builder_add(&type, "unsigned char", "exited", EXITED_OFFSET, 1);
	buf_add_str(&type.print_format, "\"\"");
	return catalog_add_built(catalog, &type, *id, NULL, error);
}

static int list_tasks(const struct perf_switches *switches, struct coverage *coverage)
{
	for (int32_t pid = 1; pid < PID_LIMIT; pid++) {
		if (!switches->tasks->words[pid / 32])
			pid |= 31;
		else if (pid_set_has(switches->tasks, pid) &&
			 perf_switches_kernel_pid(switches, pid) > 0 &&
			 !array_add(&coverage->pids, perf_switches_kernel_pid(switches, pid)))
			return -ENOMEM;
	}
	coverage->tasks = COVERS_ONLY;
	return 0;
}

int perf_switches_settle(struct perf_switches *switches, struct catalog *catalog,
			 struct coverage *coverage, struct error *error)
{
	int err;

	find_wake_ups(switches, catalog);
	if (!switches->tasks)
		return 0;
	if (!switches->is_cpu_wide && list_tasks(switches, coverage))
		return fail_no_memory(error);
	catalog_end_listing(catalog);
	err = add_type(catalog, "switch_in", &switches->in_id, error);
	return err ?: add_type(catalog, "switch_out", &switches->out_id, error);
}

bool perf_switches_make_event(const struct perf_switches *switches, struct abi abi,
			      enum switch_record record, int32_t pid,
			      uint8_t event[SWITCH_EVENT_SIZE])
{
	int32_t kernel_pid = perf_switches_kernel_pid(switches, pid);

	/* A CPU's own records go on to the task's last switch, where it may have lost its pid. */
	if (switches->is_cpu_wide ? record == SWITCH_EXIT : kernel_pid <= 0)
		return false;
	memset(event, 0, SWITCH_EVENT_SIZE);
	store_u16(abi, event, record == SWITCH_IN ? switches->in_id : switches->out_id);
	store_u32(abi, event + USUAL_PID_OFFSET, kernel_pid);
	event[PREEMPTED_OFFSET] = record == SWITCH_OUT_PREEMPTED;
	event[EXITED_OFFSET] = record == SWITCH_EXIT;
	return true;
}
