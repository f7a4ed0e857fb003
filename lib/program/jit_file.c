// SPDX-License-Identifier: LGPL-2.1-or-later
#include "program/jit_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "base/file.h"
#include "base/parse.h"
#include "base/pid_namespace.h"

/* A file's times, and a process's start, are only as fine as the kernel's tick. */
#define TIME_SLACK (20 * MSEC)

#define STAT_START_TIME 22
#define MAX_STATUS_SIZE MIB

static void replace_handle(struct jit_look *look, enum handle_role role, int handle)
{
	if (handle < 0)
		return;
	close_guarded(&look->handles[role]);
	look->handles[role] = handle;
}

/* 0 if it has gone. */
static uint64_t read_start_ticks(int process)
{
	auto_buf struct buf stat = { 0 };
	const char *at;
	uint64_t ticks;

	if (process < 0 || file_read(process, "stat", MAX_STATUS_SIZE, &stat))
		return 0;
	at = strrchr(stat.data, ')');
	for (int field = 2; at && field < STAT_START_TIME; field++)
		at = strchr(at + 1, ' ');
	return at && (at++, parse_digits(&at, 10, &ticks)) ? ticks + 1 : 0;
}

static uint64_t wall_time_of(uint64_t start_ticks)
{
	return read_clock(CLOCK_REALTIME) - read_clock(CLOCK_BOOTTIME) +
	       (start_ticks - 1) * (SEC / sysconf(_SC_CLK_TCK));
}

/* The numbers on a line of /proc/PID/status. Returns how many there are. */
static size_t parse_status(const char *status, const char *key, uint64_t *values, size_t room)
{
	const char *at = strstr(status, key);
	size_t count = 0;

	for (at = at ? at + strlen(key) : ""; count < room && *at++ == '\t'; count++)
		if (!parse_digits(&at, 10, &values[count]))
			break;
	return count;
}

static void read_identity(int handle, struct jit_process *process)
{
	auto_buf struct buf status = { 0 };
	uint64_t values[40];
	size_t count;

	if (file_read(handle, "status", MAX_STATUS_SIZE, &status))
		return;
	if (parse_status(status.data, "\nUid:", values, 2) == 2) {
		process->users[0] = values[0];
		process->users[1] = values[1];
	}
	count = parse_status(status.data, "\nNSpid:", values, ARRAY_SIZE(values));
	if (count)
		process->own_pid = (int32_t)values[count - 1];
	process->is_contained |= count > 1;
}

static void find_directory(struct jit_look *look, int process)
{
	auto_close int root = openat(process, "root", O_PATH | O_CLOEXEC);
	auto_close int ours = handle_open(O_DIRECTORY, "/tmp");
	int theirs = handle_open_in_root(root, "/tmp", O_DIRECTORY);
	struct file_stamp a, b;

	if (file_stamp_read(ours, &a) && file_stamp_read(theirs, &b))
		look->process.is_contained |= a.device != b.device || a.inode != b.inode;
	replace_handle(look, HANDLE_DIRECTORY, theirs);
}

static void look_at_process(struct jit_look *look)
{
	struct jit_process *process = &look->process;
	auto_close int handle = handle_open(O_DIRECTORY, "%s/%d", proc_directory(), process->pid);
	uint64_t ticks = read_start_ticks(handle);
	uint64_t started_at = ticks ? wall_time_of(ticks) : 0;

	if (!process->own_pid && ticks &&
	    (!process->mapped_at || started_at <= process->mapped_at + TIME_SLACK)) {
		process->start_ticks = ticks;
		process->started_at = started_at;
	} else if (!process->own_pid) {
		/* A JIT writes its lines after it has mapped their memory. */
		process->started_at = process->mapped_at ?: UINT64_MAX;
	}
	process->own_pid = process->own_pid ?: process->pid;
	if (!ticks || ticks != process->start_ticks) {
		process->ended_by = started_at ?: read_clock(CLOCK_REALTIME) + TIME_SLACK;
		return;
	}
	read_identity(handle, process);
	find_directory(look, handle);
	replace_handle(look, HANDLE_PROCESS, take_fd(&handle));
}

static int find_map(const struct jit_look *look)
{
	const struct jit_process *process = &look->process;
	char name[32];

	snprintf(name, sizeof(name), "perf-%" PRId32 ".map", process->own_pid);
	if (look->handles[HANDLE_DIRECTORY] >= 0)
		return handle_open_in_root(look->handles[HANDLE_DIRECTORY], name, O_NOFOLLOW);
	if (process->is_contained)
		return -ENOENT;
	return handle_open(O_NOFOLLOW, "%s/tmp/%s", look->symfs ?: "", name);
}

/*
 * Anyone can put a file in /tmp, and by a link or a mount, even one that they cannot read. Whoever
 * gives symfs= vouches for what is there.
 */
static int check_trust(const struct jit_look *look, const struct file_stamp *map)
{
	const uid_t *users = look->process.users;

	if (look->symfs)
		return 0;
	if (map->owner && map->owner != users[0] && map->owner != users[1])
		return -EPERM;
	return map->has_other_names ? -EMLINK : 0;
}

static bool read_tail(int fd, uint64_t offset, char *tail, size_t size)
{
	size_t len = MIN(offset, size);

	memset(tail, 0, size);
	return file_read_at(fd, tail, len, offset - len) == (ssize_t)len;
}

static int read_news(struct jit_look *look, int fd, const struct file_stamp *stamp)
{
	struct jit_position *position = &look->position;
	char tail[sizeof(position->tail)];
	bool is_stale = stamp->written_at + TIME_SLACK < look->process.started_at;
	ssize_t got;

	if (look->only_finds && !is_stale)
		return 0;
	look->is_rewritten = stamp->size < position->offset ||
			     !read_tail(fd, position->offset, tail, sizeof(tail)) ||
			     memcmp(tail, position->tail, sizeof(tail)) != 0;
	if (look->is_rewritten)
		*position = look->first = (struct jit_position){ 0 };
	/* Python appends to the map of an earlier process, whose lines are therefore skipped. */
	if (is_stale)
		position->offset = stamp->size;
	else if (stamp->size > TABLE_MAX_SIZE)
		return -EFBIG;
	if (!buf_reserve(&look->text, stamp->size - position->offset))
		return -ENOMEM;
	got = file_read_at(fd, look->text.data, stamp->size - position->offset, position->offset);
	look->text.len = MAX(got, 0);
	position->offset += look->text.len;
	read_tail(fd, position->offset, position->tail, sizeof(position->tail));
	if (is_stale)
		look->first = *position;
	position->stamp = *stamp;
	return (int)MIN(got, 0);
}

int jit_file_look(struct jit_look *look)
{
	struct jit_process *process = &look->process;
	struct file_stamp stamp, kept;
	auto_close int handle = -1;
	auto_close int fd = -1;

	if (process->is_live && !process->ended_by)
		look_at_process(look);
	handle = find_map(look);
	if (file_stamp_read(handle, &stamp) && stamp.is_regular &&
	    (!process->ended_by || stamp.written_at < process->ended_by)) {
		int err = check_trust(look, &stamp);

		if (!err)
			replace_handle(look, HANDLE_FILE, take_fd(&handle));
		else if (!file_stamp_read(look->handles[HANDLE_FILE], &kept))
			return err;
	}
	fd = handle_read(look->handles[HANDLE_FILE], &stamp);
	if (fd < 0 || (process->ended_by && stamp.written_at >= process->ended_by))
		return 0;
	return read_news(look, fd, &stamp);
}
