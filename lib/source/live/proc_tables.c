// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/proc_tables.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/kcmp.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "base/parse.h"
#include "base/process.h"

#define RING_NAME "anon_inode:[io_uring]"

/* Who shares a table. */

enum order {
	SAME,
	LESS,
	GREATER,
};

/* An enum order, or -1 with errno. */
static long compare_tables(enum table_kind kind, int32_t a, int32_t b)
{
	return syscall(SYS_kcmp, pid_to_local(a), pid_to_local(b),
		       kind == TABLE_OF_FILES ? KCMP_FILES : KCMP_FS, 0L, 0L);
}

/* Zombies all lack a table, and the kernel's threads share theirs with init. */
static bool runs_program(int32_t pid)
{
	char path[PROC_PATH_SIZE], byte;

	return readlink(proc_path(path, pid, "exe"), &byte, 1) > 0;
}

/* @sorted has room, and one process for each table. One that has gone is taken out. */
static void sort_in(enum table_kind kind, struct pid_list *sorted, int32_t pid,
		    struct pid_set *sharers)
{
	size_t low = 0, high = sorted->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		int32_t *other = &sorted->items[middle];
		long order = compare_tables(kind, pid, *other);

		if (order == SAME && runs_program(*other) && runs_program(pid)) {
			pid_set_put(sharers, pid, true);
			pid_set_put(sharers, *other, true);
			return;
		}
		if (order == LESS) {
			high = middle;
		} else if (order == GREATER) {
			low = middle + 1;
		} else if (compare_tables(kind, pid, pid) != SAME || !runs_program(pid)) {
			return;
		} else {
			memmove(other, other + 1, (--sorted->count - middle) * sizeof(pid));
			high--;
		}
	}
	memmove(&sorted->items[low + 1], &sorted->items[low],
		(sorted->count++ - low) * sizeof(pid));
	sorted->items[low] = pid;
}

void proc_find_sharers(enum table_kind kind, struct pid_set *sharers)
{
	auto_array struct pid_list processes = { 0 }, sorted = { 0 };

	process_list_all(&processes);
	if (!array_reserve(&sorted, processes.count))
		return;
	array_for_each(pid, &processes)
		sort_in(kind, &sorted, *pid, sharers);
}

/* A process nearly always has one table of each kind, so a few comparisons do for each thread. */
static bool add_user(enum table_kind kind, int32_t pid, size_t first, struct fd_listings *out)
{
	struct fd_listing *listing;

	for (size_t i = first; i < out->count; i++) {
		long order = compare_tables(kind, pid, *out->items[i]->users.items);

		if (order == SAME)
			fd_listing_add_user(out->items[i], pid);
		if (order <= SAME)
			return order == SAME;
	}
	listing = fd_listing_create(kind);
	if (listing)
		fd_listing_add_user(listing, pid);
	if (listing && listing->users.count && array_add(out, listing))
		return true;
	fd_listing_unref(listing);
	return false;
}

/* A listing of a directory can miss a thread while others come and go, so it is made twice. */
void proc_list_users(int32_t pid, struct fd_listings *out)
{
	auto_array struct pid_list threads = { 0 }, again = { 0 };
	bool is_steady;

	if (process_list_threads(pid, &threads) || !threads.count)
		return;
	is_steady = !process_list_threads(pid, &again) && again.count == threads.count &&
		    !memcmp(again.items, threads.items, threads.count * sizeof(pid));
	for (enum table_kind kind = 0; kind < TABLE_KIND_COUNT; kind++) {
		bool has_all = is_steady;
		size_t first = out->count;

		array_for_each(thread, &threads)
			has_all &= add_user(kind, *thread, first, out);
		for (size_t i = first; has_all && i < out->count; i++)
			out->items[i]->flags |= LISTING_HAS_ALL_USERS;
	}
}

/* What is in a table. */

static bool read_link(const char *path, char name[PATH_MAX])
{
	ssize_t len = readlink(path, name, PATH_MAX);

	if (len <= 0 || len == PATH_MAX)
		return false;
	name[len] = '\0';
	return true;
}

/* /proc has paths as we see them, and the trace as their tasks do. */
static const char *within(const char *root, const char *name)
{
	const char *rest = skip_prefix(name, root);

	if (!rest || !root[1] || (*rest && *rest != '/'))
		return name;
	return *rest ? rest : "/";
}

static bool survives_exec(int32_t pid, int32_t number)
{
	char path[PROC_PATH_SIZE], text[128] = "";
	auto_close int fd = open(proc_path(path, pid, "fdinfo/%d", number), O_RDONLY | O_CLOEXEC);
	const char *at;
	uint64_t flags;

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0 || !(at = strstr(text, "\nflags:\t")))
		return false;
	at += strlen("\nflags:\t");
	return parse_digits(&at, 8, &flags) && !(flags & O_CLOEXEC);
}

static void add_descriptor(struct fd_listing *listing, const char *root, int32_t number)
{
	char path[PROC_PATH_SIZE], name[PATH_MAX], protocol[NAME_MAX] = "";
	int32_t pid = *listing->users.items;
	unsigned int flags = LISTED_HAS_NO_LINKS;
	const char *inode;

	if (!read_link(proc_path(path, pid, "fd/%d", number), name))
		return;
	if (survives_exec(pid, number))
		flags |= LISTED_SURVIVES_EXEC;
	if (!strcmp(name, RING_NAME))
		listing->flags |= LISTING_IS_UNRELIABLE;
	inode = skip_prefix(name, "socket:");
	if (inode && getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) / 2) > 0) {
		snprintf(protocol + strlen(protocol), sizeof(protocol) / 2, ":%.32s", inode);
		fd_listing_add(listing, number, flags, protocol);
	} else {
		fd_listing_add(listing, number, flags, within(root, name));
	}
}

static void add_descriptors(struct fd_listing *listing, const char *root)
{
	char path[PROC_PATH_SIZE];
	DIR *directory = opendir(proc_path(path, *listing->users.items, "fd"));
	uint64_t number;

	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));)
		if (parse_number(entry->d_name, &number) && number < DESCRIPTOR_LIMIT)
			add_descriptor(listing, root, (int32_t)number);
	closedir(directory);
}

void proc_list_descriptors(struct fd_listing *listing, int32_t number)
{
	char path[PROC_PATH_SIZE], root[PATH_MAX], name[PATH_MAX];
	int32_t pid = *listing->users.items;

	if (!read_link(proc_path(path, pid, "root"), root))
		return;
	if (listing->kind == TABLE_OF_DIRECTORY) {
		if (read_link(proc_path(path, pid, "cwd"), name))
			fd_listing_add(listing, 0, LISTED_HAS_NO_LINKS, within(root, name));
	} else if (number < 0) {
		add_descriptors(listing, root);
	} else {
		add_descriptor(listing, root, number);
	}
}
