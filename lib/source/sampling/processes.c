// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The names and mappings of the sampled tasks, as of the record that is being read. The side-band
 * tells of what changes, and /proc of what was there before.
 */
#include <inttypes.h>
#include <stdio.h>

#include "base/process.h"
#include "source/perf/side_band.h"
#include "source/perf/stacks.h"
#include "source/sampling/internal.h"

/* Nothing asks about the past, so a store of our own need keep little of it. */
#define OWN_STORE_LIMIT (8 * MIB)

struct processes {
	struct sampler *sampler;
	struct program_files *files;
	struct proc_reader **proc_reader;
	struct task_store *store;
	struct address_spaces *spaces;
	struct perf_stacks stacks; /* of the latest sample */

	uint64_t time;
	bool has_lost_track;
	uint64_t lost_track_at;

	uint8_t scratch[PERF_RECORD_MAX_SIZE];
};

struct processes *processes_create(struct sampler *sampler, const struct sampler_request *request)
{
	struct processes *processes = calloc(1, sizeof(*processes));

	if (!processes)
		return NULL;
	processes->sampler = sampler;
	processes->files = request->files;
	processes->proc_reader = request->proc_reader;
	processes->store = task_store_ref(request->store) ?: task_store_create(OWN_STORE_LIMIT, 0);
	processes->spaces = address_spaces_create();
	processes->stacks.abi = HOST_BYTE_ORDER;
	processes->stacks.machine = HOST_MACHINE;
	processes->stacks.spaces = processes->spaces;
	processes->stacks.unwinder = processes->spaces ? unwinder_create(processes->spaces) : NULL;
	if (!processes->store || !processes->stacks.unwinder) {
		processes_destroy(processes);
		return NULL;
	}
	/* A gap must count even if the first exec or rename is among what it hides. */
	task_store_set_flags(processes->store,
			     STORE_HAS_CHANGES | STORE_HAS_RENAMES | STORE_HAS_LIVES, 0);
	return processes;
}

void processes_destroy(struct processes *processes)
{
	if (!processes)
		return;
	unwinder_destroy(processes->stacks.unwinder);
	address_spaces_destroy(processes->spaces);
	task_store_unref(processes->store);
	free(processes);
}

void processes_forget_mappings(struct processes *processes)
{
	address_spaces_forget(processes->spaces, 0);
}

void processes_advance(struct processes *processes, uint64_t time, bool is_whole)
{
	if (!is_whole && !processes->has_lost_track) {
		processes->has_lost_track = true;
		processes->lost_track_at = processes->time;
		processes_forget_mappings(processes);
		forget_echoes(processes->sampler, 0);
		sampler_forget_pids(processes->sampler);
	} else if (is_whole && processes->has_lost_track) {
		processes->has_lost_track =
			task_store_add_gap(processes->store, processes->lost_track_at, time);
	}
	processes->time = MAX(processes->time, time);
}

static void add_mapping(struct processes *processes, const struct mapped_file *file,
			uint64_t offset)
{
	address_spaces_map(processes->spaces, file->pid, file->start, file->end,
			   is_anonymous_memory(file->path) ? file->start : offset,
			   program_files_find(processes->files, file));
	program_files_prune(processes->files, processes->spaces);
}

/* /proc shows the present, and the record that is being read is of the past. */

enum change {
	CHANGE_OF_NAME = 1 << 0,
	CHANGE_OF_PROGRAM = 1 << 1,
	CHANGE_UNKNOWN = CHANGE_OF_NAME | CHANGE_OF_PROGRAM,
};

static bool is_exec(struct perf_event_header header)
{
	return header.type == PERF_RECORD_COMM && header.misc & PERF_RECORD_MISC_COMM_EXEC;
}

static bool may_lack_records(const struct processes *processes)
{
	const struct open_channel *side_band = side_band_of(processes->sampler);

	array_for_each(lane, &side_band->lanes)
		if (perf_ring_is_full(&lane->ring, side_band->largest_record))
			return true;
	return processes->has_lost_track;
}

static void unmap_later_mapping(struct processes *processes, const struct perf_ring *ring,
				uint64_t at)
{
	struct side_band_map map;

	if (side_band_parse_map(HOST_BYTE_ORDER, perf_ring_peek(ring, at).header,
				perf_ring_body(ring, at, processes->scratch), &map))
		address_spaces_map(processes->spaces, map.file.pid, map.file.start, map.file.end, 0,
				   NULL);
}

/*
 * Call it after reading /proc. Gives a mask of what the records that are yet to be read have
 * changed in process @tgid. With @unmaps, the ranges that they map become unknown.
 */
static unsigned int find_later_changes(struct processes *processes, int32_t tgid, bool unmaps)
{
	unsigned int changes = 0;

	array_for_each(lane, &side_band_of(processes->sampler)->lanes) {
		const struct perf_ring *ring = &lane->ring;
		struct ring_record record;

		for (uint64_t at = ring->tail, end = perf_ring_written(ring); at < end;
		     at += record.header.size) {
			record = perf_ring_peek(ring, at);
			if (record.tgid != tgid)
				continue;
			if (record.header.type == PERF_RECORD_COMM)
				changes |= is_exec(record.header) ? CHANGE_UNKNOWN : CHANGE_OF_NAME;
			else if (unmaps)
				unmap_later_mapping(processes, ring, at);
		}
	}
	return may_lack_records(processes) ? CHANGE_UNKNOWN : changes;
}

bool processes_may_exec_later(struct processes *processes, int32_t tgid)
{
	return find_later_changes(processes, tgid, false) & CHANGE_OF_PROGRAM;
}

static void add_listed_mapping(struct processes *processes, int32_t tgid, const char *line)
{
	struct mapped_file file = { .pid = tgid };
	char permissions[5];
	uint64_t offset;
	int path_at;

	/* NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers. */
	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
		   &file.start, &file.end, permissions, &offset, &file.major, &file.minor,
		   &file.inode, &path_at) != 7 ||
	    !strchr(permissions, 'x'))
		return;
	file.path = line + path_at;
	add_mapping(processes, &file, offset);
}

/*
 * It goes by the thread, since a main thread that has exited shows no mappings. Returns false if it
 * has asked /proc in vain.
 */
static bool learn_mappings(struct processes *processes, int32_t tgid, int32_t pid)
{
	struct task_files task = { .wanted = 1U << TASK_MAPS };
	struct buf *text = &task.texts[TASK_MAPS];
	bool has_any;

	if (tgid <= 0 || address_spaces_knows(processes->spaces, tgid) ||
	    may_lack_records(processes))
		return true;
	task.pid = sampler_root_pid(processes->sampler, pid);
	proc_reader_read(processes->proc_reader, &task, 1);
	has_any = text->len && !text->failed;
	address_spaces_advance(processes->spaces, processes->time);
	/* It is known from here on, even if it has gone. */
	address_spaces_exec(processes->spaces, tgid);
	for (char *rest = has_any ? text->data : NULL; rest;)
		add_listed_mapping(processes, tgid, strsep(&rest, "\n"));
	buf_deinit(text);
	if (!(find_later_changes(processes, tgid, true) & CHANGE_OF_PROGRAM))
		return has_any;
	address_spaces_map(processes->spaces, tgid, 0, UINT64_MAX, 0, NULL);
	return false;
}

static struct task find_task(struct processes *processes, int32_t tgid, int32_t pid)
{
	struct task task = { pid, .tgid = tgid }, known;

	if (pid <= 0 || processes->has_lost_track)
		return task;
	known = task_store_find(processes->store, pid, processes->time, NULL);
	if (*known.name) {
		memcpy(task.name, known.name, sizeof(task.name));
		return task;
	}
	if (!process_name(sampler_root_pid(processes->sampler, pid), task.name) ||
	    find_later_changes(processes, tgid, false) & CHANGE_OF_NAME)
		return (struct task){ pid, .tgid = tgid };
	task_store_add_task(processes->store, FACT_LOOKED_UP, processes->time, &task);
	return task;
}

void processes_meet(struct processes *processes, int32_t tgid, int32_t pid)
{
	/* Its root pid can be learnt only while it lives. */
	sampler_root_pid(processes->sampler, pid);
	sampler_root_pid(processes->sampler, tgid);
	find_task(processes, tgid, pid);
	/* Another thread of it, or a child, may yet show what this one could not. */
	if (!learn_mappings(processes, tgid, pid))
		address_spaces_forget(processes->spaces, tgid);
}

/* The side-band. */

static uint64_t wall_time_of(const struct processes *processes, uint64_t time)
{
	uint64_t now = sampler_now(processes->sampler);

	return read_clock(CLOCK_REALTIME) - (now - MIN(now, time));
}

void processes_take_record(struct processes *processes, const struct ring_record *record,
			   struct bytes body)
{
	struct perf_event_header header = record->header;
	struct side_band_map map;

	if (side_band_tell_tasks(processes->store, HOST_BYTE_ORDER, header, body, record->time))
		processes_advance(processes, record->time, false);
	if (processes->has_lost_track)
		return;
	if (header.type == PERF_RECORD_SAMPLE)
		sampler_see_birth(processes->sampler, record->pid, body);
	if (header.type == PERF_RECORD_FORK) {
		/* The child's pid follows two tgids. */
		int32_t child = (int32_t)load_u32(HOST_BYTE_ORDER, body.data + 2 * sizeof(int32_t));

		/* It takes over what its parent has. */
		processes_meet(processes, record->tgid, record->pid);
		forget_echoes(processes->sampler, child);
		sampler_see_fork(processes->sampler, record->pid, child);
	}
	address_spaces_advance(processes->spaces, record->time);
	side_band_tell_spaces(processes->spaces, HOST_BYTE_ORDER, header, body);
	if (!side_band_parse_map(HOST_BYTE_ORDER, header, body, &map) || !map.is_code)
		return;
	learn_mappings(processes, record->tgid, record->pid);
	map.file.mapped_at = wall_time_of(processes, record->time);
	add_mapping(processes, &map.file, map.offset);
}

/* Samples. */

bool processes_describe(struct processes *processes, struct perf_event_header header,
			const struct perf_sample *parsed, struct sample *sample)
{
	struct perf_stacks *stacks = &processes->stacks;

	sample->task = find_task(processes, sample->task.tgid, sample->task.pid);
	learn_mappings(processes, sample->task.tgid, sample->task.pid);
	if (!perf_stacks_find(stacks, parsed, header.misc & PERF_RECORD_MISC_CPUMODE_MASK, NULL))
		return false;
	sample->kernel_stack = stacks->kernel.addresses;
	sample->kernel_depth = stacks->kernel.count;
	sample->user_stack = &stacks->user;
	return true;
}

/* A task that is not sampled has no side-band, so what /proc says of it would go stale. */
void sampler_unwind_past(struct sampler *sampler, const struct task *task, uint64_t time,
			 const uint64_t *addresses, size_t count, struct user_stack *ret)
{
	struct processes *processes = sampler->processes;
	int32_t tgid = sampler_local_pid(sampler, task->tgid);

	if (sampler->is_of_machine)
		learn_mappings(processes, tgid, sampler_local_pid(sampler, task->pid));
	unwind_past_chain(processes->stacks.unwinder, tgid, time, addresses, count, ret);
}
