// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A translator answers only for a local pid. So a root pid is sought among the answers that are
 * kept, then among the pids that our namespace has given out since, and last among all its tasks.
 */
#include "base/pid_namespace.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/parse.h"

#define ROOT_PID_NAMESPACE_INODE 0xeffffffcU

/* No pid is used again this soon, so an answer is believed for as long. */
#define TRUSTED_MS 100

/* A scan of all tasks may take one part in this many of the time. */
#define SCAN_SHARE 50
#define USUAL_SCAN_INTERVAL SEC
#define MAX_NEW_PIDS 4096

struct answers {
	struct pid_map map;
	uint32_t asked_at_ms[PID_LIMIT]; /* by local pid */
	int32_t last_pid; /* the latest that had been given out, at the last search */
	uint64_t next_scan;
};

static struct state {
	pthread_mutex_t lock;
	atomic_bool is_examined;
	bool is_root;
	bool has_proc;
	char proc[32];
	_Atomic(struct pid_translator *) translator;
	struct answers *answers; /* while there is a translator */
} state = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* Our namespace, and its /proc. */

/* A child has none of our threads, and may be in another namespace. */
static void forget_parent(void)
{
	free(state.answers);
	state = (struct state){ .lock = PTHREAD_MUTEX_INITIALIZER };
}

static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, forget_parent);
}

/* NSpid has a pid for each namespace, from that of the /proc down to ours. */
static bool is_proc_of_ancestor(void)
{
	auto_close int fd = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
	auto_buf struct buf status = { 0 };
	const char *pids;

	if (fd < 0 || file_read_fd(fd, MIB, &status))
		return false;
	pids = strstr(status.data, "\nNSpid:\t");
	return pids &&
	       pids[strlen("\nNSpid:\t") + strspn(pids + strlen("\nNSpid:\t"), "0123456789")] ==
		       '\t';
}

/* The mount is attached nowhere, so nobody else sees it, and it goes with us. */
static int mount_own_proc(void)
{
	auto_close int context = fsopen("proc", FSOPEN_CLOEXEC);

	if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		return -1;
	return fsmount(context, FSMOUNT_CLOEXEC,
		       MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
}

static void examine_namespace(void)
{
	struct stat info;
	int fd;

	strcpy(state.proc, "/proc");
	state.has_proc = !stat("/proc/self/ns/pid", &info);
	state.is_root = state.has_proc && info.st_ino == ROOT_PID_NAMESPACE_INODE;
	if (state.is_root || !is_proc_of_ancestor())
		return;
	fd = mount_own_proc();
	state.has_proc = fd >= 0;
	snprintf(state.proc, sizeof(state.proc), "/proc/self/fd/%d", fd);
}

static const struct state *examined(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (likely(state.is_examined))
		return &state;
	pthread_once(&once, watch_forks);
	guard(&state.lock);
	if (!state.is_examined)
		examine_namespace();
	state.is_examined = true;
	return &state;
}

bool in_root_pid_namespace(void)
{
	return examined()->is_root;
}

bool root_pids_are_known(void)
{
	return examined()->is_root || state.translator;
}

const char *proc_directory(void)
{
	return examined()->proc;
}

bool proc_has_local_pids(void)
{
	return examined()->has_proc;
}

static int add_pid(void *context, const char *name)
{
	uint64_t pid;

	if (!parse_number(name, &pid))
		return 0;
	return array_add((struct pid_list *)context, (int32_t)pid) ? 0 : -ENOMEM;
}

static int list_local_pids(const char *path, struct pid_list *list)
{
	char whole[PATH_MAX];
	auto_close int dir = -1;

	snprintf(whole, sizeof(whole), "%s/%s", proc_directory(), path);
	dir = open(whole, O_PATH | O_CLOEXEC);
	return dir < 0 ? last_errno() : file_each_subdir(dir, ".", add_pid, list);
}

/* Asking. The lock is held, and there is a translator. */

void pid_map_put(struct pid_map *map, int32_t local, int32_t root)
{
	if (map->roots[local] == root)
		return;
	map->locals[map->roots[local]] = 0;
	map->roots[map->locals[root]] = 0;
	map->roots[local] = root;
	if (root)
		map->locals[root] = local;
}

static uint32_t now_ms(void)
{
	return monotonic_now() / MSEC;
}

/* Replaces each of @pids, which are valid, by the root's or by 0. */
static void ask(int32_t *pids, size_t count)
{
	struct pid_translator *translator = state.translator;
	int32_t locals[MAX_PIDS_AT_ONCE];

	for (size_t some; count; pids += some, count -= some) {
		uint32_t now = now_ms();

		some = MIN(count, ARRAY_SIZE(locals));
		memcpy(locals, pids, some * sizeof(*pids));
		translator->translate(translator, pids, some);
		for (size_t i = 0; i < some; i++) {
			pid_map_put(&state.answers->map, locals[i], pids[i]);
			if (pids[i])
				state.answers->asked_at_ms[locals[i]] = now;
		}
	}
}

static int32_t find_root(int32_t local)
{
	int32_t pid = state.answers->map.roots[local];

	if (pid && now_ms() - state.answers->asked_at_ms[local] < TRUSTED_MS)
		return pid;
	pid = local;
	ask(&pid, 1);
	return pid;
}

/* The latest pid that our namespace has given out, or 0 if the kernel does not say. */
static int32_t read_last_pid(void)
{
	auto_close int fd = open("/proc/sys/kernel/ns_last_pid", O_RDONLY | O_CLOEXEC);
	char text[16] = "";
	const char *at = text;
	uint64_t pid;

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0 || !parse_digits(&at, 10, &pid))
		return 0;
	return pid < PID_LIMIT ? (int32_t)pid : 0;
}

/* Returns false if it cannot tell which pids are new, as when they have wrapped. */
static bool ask_about_new_pids(void)
{
	int32_t first = state.answers->last_pid + 1, last = read_last_pid();
	auto_array struct pid_list pids = { 0 };

	state.answers->last_pid = last;
	if (!last || last + 1 < first || last - first >= MAX_NEW_PIDS)
		return false;
	for (int32_t pid = first; pid <= last; pid++)
		if (!array_add(&pids, pid))
			return false;
	ask(pids.items, pids.count);
	return true;
}

static void ask_about_every_task(void)
{
	auto_array struct pid_list processes = { 0 }, threads = { 0 };
	uint64_t start = read_clock(CLOCK_THREAD_CPUTIME_ID), rest;

	state.answers->last_pid = read_last_pid();
	list_local_pids(".", &processes);
	array_for_each(pid, &processes) {
		char path[32];

		snprintf(path, sizeof(path), "%d/task", *pid);
		list_local_pids(path, &threads);
	}
	ask(threads.items, threads.count);
	rest = SCAN_SHARE * (read_clock(CLOCK_THREAD_CPUTIME_ID) - start);
	state.answers->next_scan =
		monotonic_now() + MAX(rest, state.answers->last_pid ? USUAL_SCAN_INTERVAL : 0);
}

/* A pid is given out before its task can be found, so only the scan is sure to have it. */
static int32_t find_local(int32_t root)
{
	struct answers *answers = state.answers;
	const int32_t *local = &answers->map.locals[root];

	if (*local && find_root(*local) == root)
		return *local;
	if (!ask_about_new_pids() && answers->last_pid)
		answers->next_scan = 0;
	if (!*local && monotonic_now() >= answers->next_scan)
		ask_about_every_task();
	return *local;
}

/* Translating. */

static pid_t translate(int32_t (*find)(int32_t pid), pid_t pid)
{
	if (likely(!state.translator))
		return pid;
	guard(&state.lock);
	if (!state.translator)
		return pid;
	return pid_is_valid(pid) ? find(pid) : 0;
}

pid_t pid_to_root(pid_t local)
{
	return translate(find_root, local);
}

pid_t pid_to_local(pid_t root)
{
	return translate(find_local, root);
}

static void drop_invalid(struct pid_list *list, size_t first)
{
	size_t count = first;

	for (size_t i = first; i < list->count; i++)
		if (pid_is_valid(list->items[i]))
			list->items[count++] = list->items[i];
	list->count = count;
}

void pids_to_root(struct pid_list *list, size_t first)
{
	if (likely(!state.translator) || first == list->count)
		return;
	guard(&state.lock);
	if (!state.translator)
		return;
	drop_invalid(list, first);
	ask(list->items + first, list->count - first);
	drop_invalid(list, first);
}

int pids_list(const char *path, struct pid_list *list)
{
	size_t first = list->count;
	int err = list_local_pids(path, list);

	pids_to_root(list, first);
	return err;
}

void pids_rescan(void)
{
	guard(&state.lock);
	if (state.translator)
		ask_about_every_task();
}

int pid_translator_add(struct pid_translator *translator)
{
	/* This takes the lock the first time, and a scan needs its result with the lock held. */
	examined();
	guard(&state.lock);
	if (!state.answers)
		state.answers = calloc(1, sizeof(*state.answers));
	if (!state.answers)
		return -ENOMEM;
	translator->next = state.translator;
	state.translator = translator;
	return 0;
}

void pid_translator_remove(struct pid_translator *translator)
{
	guard(&state.lock);
	if (state.translator == translator)
		state.translator = translator->next;
	for (struct pid_translator *other = state.translator; other; other = other->next)
		if (other->next == translator)
			other->next = translator->next;
	if (!state.translator)
		free(take_ptr(state.answers));
}
