// SPDX-License-Identifier: LGPL-2.1-or-later
#include "base/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/parse.h"
#include "base/util.h"

#define MAX_MASTER_FD 1024
#define MAX_UNUSED_FDS 16

/* Of a task's flags in its stat file. */
#define FLAG_IS_EXITING 0x4U
#define FLAG_HAS_NO_EXEC 0x40U

const char *proc_path(char path[PROC_PATH_SIZE], pid_t pid, const char *format, ...)
{
	int len = snprintf(path, PROC_PATH_SIZE, "%s/%d/", proc_directory(), pid_to_local(pid));
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path + len, PROC_PATH_SIZE - len, format, arguments);
	va_end(arguments);
	return path;
}

static ssize_t read_proc(pid_t pid, const char *file, char *text, size_t size)
{
	char path[PROC_PATH_SIZE];
	auto_close int fd = open(proc_path(path, pid, "%s", file), O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -1 : read(fd, text, size);
}

bool process_exists(pid_t pid)
{
	pid_t local = pid_to_local(pid);

	return local > 0 && (!kill(local, 0) || errno != ESRCH);
}

/* NSpid has its pid in each namespace, from ours down to its own. Returns how many, or 0. */
static int read_namespace_pids(pid_t pid, uint64_t *innermost)
{
	char status[4 * KIB] = "";
	const char *at;
	int count = 0;

	read_proc(pid, "status", status, sizeof(status) - 1);
	at = strstr(status, "\nNSpid:");
	if (!at)
		return 0;
	for (at += strlen("\nNSpid:"); *at == '\t'; count++) {
		at++;
		if (!parse_digits(&at, 10, innermost))
			return 0;
	}
	return *at == '\n' ? count : 0;
}

bool process_has_other_pids(pid_t pid)
{
	return read_namespace_pids(pid, &(uint64_t){ 0 }) > 1;
}

pid_t process_own_pid(pid_t pid)
{
	uint64_t own;

	return read_namespace_pids(pid, &own) ? (pid_t)own : 0;
}

bool process_shares_namespace_with_children(pid_t pid)
{
	char path[PROC_PATH_SIZE];
	struct stat own, theirs;

	return !stat(proc_path(path, pid, "ns/pid"), &own) &&
	       !stat(proc_path(path, pid, "ns/pid_for_children"), &theirs) &&
	       own.st_ino == theirs.st_ino;
}

bool process_is_alive(pid_t pid)
{
	char stat[128] = "";
	const char *name_end;

	if (!process_exists(pid))
		return false;
	read_proc(pid, "stat", stat, sizeof(stat) - 1);
	name_end = strrchr(stat, ')');
	return !name_end || strncmp(name_end, ") Z", 3) != 0;
}

bool process_runs_own_program(pid_t pid)
{
	char stat[256] = "";
	const char *name_end;
	unsigned int flags;

	read_proc(pid, "stat", stat, sizeof(stat) - 1);
	name_end = strrchr(stat, ')');
	/* NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers. */
	return name_end && sscanf(name_end, ") %*c %*d %*d %*d %*d %*d %u", &flags) == 1 &&
	       !(flags & (FLAG_IS_EXITING | FLAG_HAS_NO_EXEC));
}

bool process_is_told_to_end(pid_t pid)
{
	static const int signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGKILL, SIGTERM };
	char status[4 * KIB] = "";
	const char *at = status;
	uint64_t pending = 0, some;

	read_proc(pid, "status", status, sizeof(status) - 1);
	/* The thread's SigPnd, and its process's ShdPnd. */
	for (int set = 0; set < 2; set++) {
		at = strstr(at, "Pnd:\t");
		at = at ? at + strlen("Pnd:\t") : "";
		if (!parse_digits(&at, 16, &some))
			return true;
		pending |= some;
	}
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		if (pending >> (signals[i] - 1) & 1)
			return true;
	return false;
}

/* The length of the comm that starts /proc/PID/sched, as in "kworker/0:1 (9, #threads: 1)"; or 0.
 */
static size_t read_scheduler_name(pid_t pid, char *text, size_t size)
{
	char rest[PROC_PATH_SIZE];
	const char *end;

	read_proc(pid, "sched", text, size - 1);
	snprintf(rest, sizeof(rest), " (%d, #threads: ", pid_to_local(pid));
	end = strstr(text, rest);
	return end && end - text < PROCESS_NAME_SIZE ? end - text : 0;
}

/* /proc adds "-" or "+" and the workqueue's name to that of a worker or a rescuer. */
static size_t len_without_workqueue(pid_t pid, const char *name, size_t len)
{
	const char *pool = skip_prefix(name, "kworker/");
	char text[PROC_PATH_SIZE] = "";
	size_t own_len;

	if (!strpbrk(name, "-+"))
		return len;
	own_len = read_scheduler_name(pid, text, sizeof(text));
	if (own_len)
		return own_len < len && !memcmp(text, name, own_len) ? own_len : len;
	/* Before Linux 6.15, only kernels with CONFIG_SCHED_DEBUG have that file. */
	if (pool && *pool != 'R' && process_parent(pid) == KTHREADD)
		return strcspn(name, "-+");
	return len;
}

bool process_name(pid_t pid, char name[PROCESS_NAME_SIZE])
{
	char line[PROCESS_NAME_SIZE];
	ssize_t len = read_proc(pid, "comm", line, sizeof(line));

	if (len < 2)
		return false;
	line[len - 1] = '\0';
	memset(name, 0, PROCESS_NAME_SIZE);
	memcpy(name, line, len_without_workqueue(pid, line, len - 1));
	return true;
}

pid_t process_of_thread(pid_t pid, pid_t guess)
{
	pid_t local = pid_to_local(pid);
	char status[KIB] = "";
	const char *at;
	uint64_t tgid;

	if (!local)
		return 0;
	/* Sending no signal is far quicker than reading /proc. */
	if (!tgkill(guess ? pid_to_local(guess) : local, local, 0) || errno == EPERM)
		return guess ?: pid;
	if (!process_exists(pid))
		return 0;
	read_proc(pid, "status", status, sizeof(status) - 1);
	at = strstr(status, "\nTgid:\t");
	at = at ? at + strlen("\nTgid:\t") : "";
	return parse_digits(&at, 10, &tgid) ? pid_to_root((pid_t)tgid) : 0;
}

pid_t process_parent(pid_t pid)
{
	char stat[256] = "";
	const char *at;
	uint64_t parent;

	if (read_proc(pid, "stat", stat, sizeof(stat) - 1) < 0)
		return last_errno();
	at = strrchr(stat, ')');
	if (!at || strlen(at) < strlen(") S "))
		return -ESRCH;
	at += strlen(") S ");
	if (!parse_digits(&at, 10, &parent))
		return -ESRCH;
	return parent ? pid_to_root((pid_t)parent) ?: -ESRCH : 0;
}

int process_list_all(struct pid_list *list)
{
	return pids_list(".", list);
}

int process_list_threads(pid_t pid, struct pid_list *list)
{
	char path[PROC_PATH_SIZE];
	int err;

	snprintf(path, sizeof(path), "%d/task", pid_to_local(pid));
	err = pids_list(path, list);
	return err == -ENOENT ? -ESRCH : err;
}

/* Empty if that cannot be told. */
static const char *name_open_file(pid_t pid, int fd, char name[PROC_PATH_SIZE])
{
	char path[PROC_PATH_SIZE];
	ssize_t len = readlink(proc_path(path, pid, "fd/%d", fd), name, PROC_PATH_SIZE - 1);

	name[MAX(len, 0)] = '\0';
	return name;
}

/*
 * Whether @pid has the master side of a terminal open. Only its first descriptors are searched: a
 * terminal emulator's master is among them, and a server can have very many.
 */
static bool holds_master(pid_t pid, const char *terminal_number)
{
	char name[PROC_PATH_SIZE], line[PROC_PATH_SIZE];

	snprintf(line, sizeof(line), "\ntty-index:\t%.10s\n", terminal_number);
	for (int fd = 0, misses = 0; fd < MAX_MASTER_FD && misses < MAX_UNUSED_FDS; fd++) {
		char info[256] = "", file[32];

		misses = *name_open_file(pid, fd, name) ? 0 : misses + 1;
		if (strcmp(basename(name), "ptmx") != 0)
			continue;
		snprintf(file, sizeof(file), "fdinfo/%d", fd);
		if (read_proc(pid, file, info, sizeof(info) - 1) > 0 && strstr(info, line))
			return true;
	}
	return false;
}

int process_list_downstream(pid_t pid, int fd, bool with_terminal, struct pid_list *list)
{
	auto_array struct pid_list processes = { 0 };
	char output[PROC_PATH_SIZE], input[PROC_PATH_SIZE];
	size_t next = list->count;

	for (;; pid = list->items[next++], fd = STDOUT_FILENO) {
		const char *terminal = skip_prefix(name_open_file(pid, fd, output), "/dev/pts/");
		bool is_passed_on = (terminal && with_terminal) || skip_prefix(output, "pipe:");
		int err = is_passed_on && !processes.count ? process_list_all(&processes) : 0;

		for (size_t i = 0; is_passed_on && !err && i < processes.count; i++)
			if (terminal ?
				    holds_master(processes.items[i], terminal) :
				    !strcmp(name_open_file(processes.items[i], STDIN_FILENO, input),
					    output))
				err = pid_list_add(list, processes.items[i]) ? 0 : -ENOMEM;
		if (err || next == list->count)
			return err;
	}
}

int process_list_directories(struct inode_list *inodes)
{
	DIR *proc = opendir("/proc");
	const struct dirent *entry;
	int err = 0;

	if (!proc)
		return last_errno();
	while ((entry = readdir(proc))) {
		char path[NAME_MAX + sizeof("/cwd")];
		struct statx info;
		uint64_t pid;

		snprintf(path, sizeof(path), "%s/cwd", entry->d_name);
		if (parse_number(entry->d_name, &pid) &&
		    !statx(dirfd(proc), path, AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT, STATX_INO,
			   &info) &&
		    !array_add(inodes, info.stx_ino))
			err = -ENOMEM;
	}
	closedir(proc);
	return err;
}
