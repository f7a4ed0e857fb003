// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/perf/side_band.h"

/* Where the fields are. */
enum {
	COMM_TGID = 0,
	COMM_PID = 4,
	COMM_NAME = 8
};
enum {
	TASK_OWN_TGID = 0,
	TASK_PARENT_TGID = 4,
	TASK_OWN_PID = 8,
	TASK_PARENT_PID = 12,
	TASK_END = 16
};
enum {
	MAP_TGID = 0,
	MAP_START = 8,
	MAP_SIZE = 16,
	MAP_OFFSET = 24,
	MAP_PATH = 32
};
enum {
	MAP2_IDENTITY = 32,
	MAP2_PROTECTION = 56,
	MAP2_FLAGS = 60,
	MAP2_PATH = 64
};

static int32_t pid_at(struct abi abi, struct bytes body, size_t offset)
{
	return (int32_t)load_u32(abi, body.data + offset);
}

static void read_identity(struct abi abi, uint16_t misc, const uint8_t *at,
			  struct mapped_file *file)
{
	if (misc & PERF_MAP_HAS_BUILD_ID) {
		file->build_id = (struct bytes){ at + 4, MIN(at[0], PERF_MAP_BUILD_ID_SIZE) };
		return;
	}
	file->major = load_u32(abi, at);
	file->minor = load_u32(abi, at + 4);
	file->inode = load_u64(abi, at + 8);
	file->generation = load_u64(abi, at + 16);
}

bool side_band_parse_map(struct abi abi, struct perf_event_header header, struct bytes body,
			 struct side_band_map *ret)
{
	size_t path_at = header.type == PERF_RECORD_MMAP ? MAP_PATH : MAP2_PATH;
	uint16_t mode = header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct mapped_file *file = &ret->file;

	if ((header.type != PERF_RECORD_MMAP && header.type != PERF_RECORD_MMAP2) ||
	    mode > PERF_RECORD_MISC_USER || body.len <= path_at ||
	    !memchr(body.data + path_at, '\0', body.len - path_at))
		return false;
	*ret = (struct side_band_map){
		.file = { .path = (const char *)body.data + path_at,
			  .pid = pid_at(abi, body, MAP_TGID),
			  .start = load_u64(abi, body.data + MAP_START) },
		.offset = load_u64(abi, body.data + MAP_OFFSET),
		.is_code = !(header.misc & PERF_RECORD_MISC_MMAP_DATA),
	};
	ret->is_kernel = mode == PERF_RECORD_MISC_KERNEL || file->pid == -1;
	if (__builtin_add_overflow(file->start, load_u64(abi, body.data + MAP_SIZE), &file->end))
		file->end = UINT64_MAX;
	if (header.type == PERF_RECORD_MMAP2) {
		read_identity(abi, header.misc, body.data + MAP2_IDENTITY, file);
		ret->protection = load_u32(abi, body.data + MAP2_PROTECTION);
		ret->flags = load_u32(abi, body.data + MAP2_FLAGS);
	}
	return true;
}

static int add_pid_fact(struct task_store *tasks, uint64_t time, int32_t pid,
			enum task_attribute attribute, int32_t number)
{
	return task_store_add(tasks,
			      &(struct task_fact){ FACT_SEEN, time, pid, .attribute = attribute,
						   .number = MAX(number, 0) });
}

static int tell_of_name(struct task_store *tasks, struct abi abi, uint16_t misc, struct bytes body,
			uint64_t time)
{
	const char *text = (const char *)body.data + COMM_NAME;
	struct bytes name = { body.data + COMM_NAME, strnlen(text, body.len - COMM_NAME) };
	int32_t pid = pid_at(abi, body, COMM_PID);
	int err =
		task_store_add(tasks, &(struct task_fact){ FACT_CHANGED, time, pid,
							   .attribute = TASK_NAME, .text = name });

	if (err)
		return err;
	if (misc & PERF_RECORD_MISC_COMM_EXEC)
		return task_store_add(
			tasks, &(struct task_fact){ FACT_EXEC, time, pid, .other_pid = pid });
	return add_pid_fact(tasks, time, pid, TASK_TGID, pid_at(abi, body, COMM_TGID));
}

static int tell_of_birth(struct task_store *tasks, struct abi abi, struct bytes body, uint64_t time)
{
	int32_t tgid = pid_at(abi, body, TASK_OWN_TGID), pid = pid_at(abi, body, TASK_OWN_PID);
	struct task_fact birth = { FACT_BIRTH, time, pid, pid_at(abi, body, TASK_PARENT_PID),
				   .flags = pid == tgid ? BIRTH_OF_PROCESS : BIRTH_OF_THREAD };
	int err = task_store_add(tasks, &birth);

	if (err)
		return err;
	if (pid == tgid)
		return add_pid_fact(tasks, time, pid, TASK_PPID,
				    pid_at(abi, body, TASK_PARENT_TGID));
	return add_pid_fact(tasks, time, pid, TASK_TGID, tgid);
}

int side_band_tell_tasks(struct task_store *tasks, struct abi abi, struct perf_event_header header,
			 struct bytes body, uint64_t time)
{
	if (header.type == PERF_RECORD_COMM && body.len > COMM_NAME)
		return tell_of_name(tasks, abi, header.misc, body, time);
	if (header.type == PERF_RECORD_FORK && body.len >= TASK_END)
		return tell_of_birth(tasks, abi, body, time);
	if (header.type == PERF_RECORD_EXIT && body.len >= TASK_END)
		return task_store_add(
			tasks, &(struct task_fact){ FACT_EXIT, time,
						    .pid = pid_at(abi, body, TASK_OWN_PID) });
	return 0;
}

int side_band_tell_spaces(struct address_spaces *spaces, struct abi abi,
			  struct perf_event_header header, struct bytes body)
{
	int32_t tgid, parent;

	if (header.type == PERF_RECORD_COMM && body.len > COMM_NAME &&
	    header.misc & PERF_RECORD_MISC_COMM_EXEC)
		address_spaces_exec(spaces, pid_at(abi, body, COMM_TGID));
	if (body.len < TASK_END)
		return 0;
	tgid = pid_at(abi, body, TASK_OWN_TGID);
	parent = pid_at(abi, body, TASK_PARENT_TGID);
	if (header.type == PERF_RECORD_EXIT)
		address_spaces_exit(spaces, tgid, pid_at(abi, body, TASK_OWN_PID));
	if (header.type != PERF_RECORD_FORK)
		return 0;
	if (pid_at(abi, body, TASK_OWN_PID) != tgid)
		return address_spaces_fork(spaces, tgid, tgid);
	/* perf makes up the fork of a process that was there already, and then lists its mappings.
	 */
	if (header.misc & PERF_RECORD_MISC_FORK_EXEC || parent == tgid)
		return 0;
	return address_spaces_fork(spaces, parent, tgid);
}
