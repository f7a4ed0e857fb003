// SPDX-License-Identifier: LGPL-2.1-or-later
#include "base/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/parse.h"
#include "base/util.h"

static ssize_t read_proc(pid_t pid, const char *file, char *text, size_t size)
{
	auto_close int fd = -1;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, file);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? -1 : read(fd, text, size);
}

bool process_is_alive(pid_t pid)
{
	char stat[128] = "";
	const char *name_end;

	if (kill(pid, 0) && errno == ESRCH)
		return false;
	read_proc(pid, "stat", stat, sizeof(stat) - 1);
	name_end = strrchr(stat, ')');
	return !name_end || strncmp(name_end, ") Z", 3) != 0;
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

bool process_name(pid_t pid, char name[PROCESS_NAME_SIZE])
{
	char line[PROCESS_NAME_SIZE];
	ssize_t len = read_proc(pid, "comm", line, sizeof(line));

	if (len < 2)
		return false;
	memset(name, 0, PROCESS_NAME_SIZE);
	memcpy(name, line, len - 1);
	return true;
}

pid_t process_of_thread(pid_t pid, pid_t guess)
{
	char status[KIB] = "";
	const char *at;
	uint64_t tgid;

	/* Sending no signal is far quicker than reading /proc. */
	if (!tgkill(guess ?: pid, pid, 0) || errno == EPERM)
		return guess ?: pid;
	if (kill(pid, 0) && errno == ESRCH)
		return 0;
	read_proc(pid, "status", status, sizeof(status) - 1);
	at = strstr(status, "\nTgid:\t");
	at = at ? at + strlen("\nTgid:\t") : "";
	return parse_digits(&at, 10, &tgid) ? (pid_t)tgid : 0;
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
