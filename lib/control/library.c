// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The loader's choice depends on LD_LIBRARY_PATH, its cache and the processor's features, so the
 * loader itself is asked. It takes only whole names, such as libm.so.6, which are found first.
 */
#include "control/library.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <link.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/arena.h"
#include "base/file.h"
#include "base/parse.h"
#include "base/process.h"

#define LOADER_CACHE "/etc/ld.so.cache"
#define TEXT_MAX_SIZE (64 * MIB)

struct sonames {
	ARRAY_OF(const char *);
	const char *stem; /* the name as it was written, with ".so" */
	struct arena strings;
};

/* file_read() would refuse these paths: it takes only relative ones, and follows no link. */
static int read_file(const char *path, struct buf *text)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? last_errno() : file_read_fd(fd, TEXT_MAX_SIZE, text);
}

/* Whether @name is @stem, or @stem with more of a version. */
static bool is_version_of(const char *name, const char *stem)
{
	const char *rest = skip_prefix(name, stem);

	return rest && (!*rest || *rest == '.') && !rest[strspn(rest, ".0123456789")];
}

/* A library that is mapped. */

/* Before 2.34, glibc's files were named as libc-2.31.so is. */
static bool is_release_of(const char *file, const char *stem)
{
	const char *suffix = strstr(stem, ".so");
	size_t len = suffix ? (size_t)(suffix - stem) : strlen(stem);

	return !strncmp(file, stem, len) && !fnmatch("-2.[0-9][0-9].so", file + len, 0);
}

/* map_files has the very file, even in a container or after an upgrade, but needs a capability. */
static bool find_mapped(pid_t pid, const char *stem, struct buf *path)
{
	auto_buf struct buf maps = { 0 };
	char name[PROC_PATH_SIZE];

	if (read_file(proc_path(name, pid, "maps"), &maps))
		return false;
	for (char *rest = maps.data; rest;) {
		char *line = strsep(&rest, "\n"), *file = strchr(line, '/');
		char *deleted = file ? strstr(file, " (deleted)") : NULL;
		struct stat info;

		if (deleted)
			*deleted = '\0';
		if (!file ||
		    !(is_version_of(basename(file), stem) || is_release_of(basename(file), stem)))
			continue;
		proc_path(name, pid, "map_files/%.*s", (int)strcspn(line, " "), line);
		if (deleted || !stat(name, &info))
			buf_add_str(path, name);
		else
			buf_printf(path, "%s%s", proc_path(name, pid, "root"), file);
		return true;
	}
	return false;
}

/* Whole names. */

/* Programs ask for libz.so.1, and never for libz.so.1.2.13, so the shortest version is kept. */
static void offer(struct sonames *sonames, const char *name)
{
	const char *copy;
	size_t kept = 0;

	if (!is_version_of(name, sonames->stem) || !strcmp(name, sonames->stem))
		return;
	array_for_each(known, sonames)
		if (is_version_of(name, *known))
			return;
	array_for_each(known, sonames)
		if (!is_version_of(*known, name))
			sonames->items[kept++] = *known;
	sonames->count = kept;
	copy = arena_copy(&sonames->strings, name, strlen(name));
	sonames->strings.failed |= !copy || !array_add(sonames, copy);
}

/* Every version of the cache's format has its paths as C strings. */
static void offer_cached(struct sonames *sonames)
{
	auto_buf struct buf cache = { 0 };

	if (read_file(LOADER_CACHE, &cache))
		return;
	for (size_t at = 0; at < cache.len; at += strlen(cache.data + at) + 1)
		offer(sonames, basename(cache.data + at));
}

static void offer_directory(struct sonames *sonames, const char *path)
{
	DIR *directory = opendir(path);

	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));)
		offer(sonames, entry->d_name);
	closedir(directory);
}

static void offer_searched(struct sonames *sonames)
{
	void *self = dlopen(NULL, RTLD_LAZY);
	auto_free Dl_serinfo *search = NULL;
	Dl_serinfo sizes;

	if (!dlinfo(self, RTLD_DI_SERINFOSIZE, &sizes) && (search = malloc(sizes.dls_size))) {
		*search = sizes;
		dlinfo(self, RTLD_DI_SERINFO, search);
	}
	for (unsigned int i = 0; search && i < search->dls_cnt; i++)
		offer_directory(sonames, ((Dl_serpath *)search->dls_serpath)[i].dls_name);
	dlclose(self);
}

/* The loader. */

/* The program is the first object. */
static int find_loader(struct dl_phdr_info *program, size_t size, void *ret)
{
	for (int i = 0; i < program->dlpi_phnum; i++) {
		uintptr_t address = program->dlpi_addr + program->dlpi_phdr[i].p_vaddr;

		if (program->dlpi_phdr[i].p_type == PT_INTERP)
			memcpy(ret, &address, sizeof(char *));
	}
	return 1;
}

static int spawn_into(int out, char *const *arguments, char *const *environment, pid_t *ret)
{
	posix_spawn_file_actions_t actions;
	int err;

	posix_spawn_file_actions_init(&actions);
	err = posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
	if (!err)
		err = posix_spawn_file_actions_adddup2(&actions, out, STDERR_FILENO);
	if (!err)
		err = posix_spawn(ret, *arguments, &actions, NULL, arguments, environment);
	posix_spawn_file_actions_destroy(&actions);
	return -err;
}

/* As ldd does: the loader lists what our own program would get with @soname added, and exits. */
static int list_libraries(const char *soname, struct buf *out)
{
	auto_buf struct buf search = { 0 };
	char program[32];
	char self[16] = "";
	char *arguments[] = { NULL, "--preload", (char *)soname, program, NULL };
	int ends[2], err;
	pid_t pid = 0;

	dl_iterate_phdr(find_loader, arguments);
	if (!*arguments)
		return -ENOEXEC;
	/* In the child, self is the child. And this /proc may have other pids than getpid(). */
	if (readlink("/proc/self", self, sizeof(self) - 1) < 0)
		return last_errno();
	snprintf(program, sizeof(program), "/proc/%s/exe", self);
	buf_printf(&search, "LD_LIBRARY_PATH=%s", getenv("LD_LIBRARY_PATH") ?: "");
	if (!buf_string(&search))
		return -ENOMEM;
	if (pipe2(ends, O_CLOEXEC))
		return last_errno();
	err = spawn_into(ends[1], arguments,
			 (char *[]){ "LD_TRACE_LOADED_OBJECTS=1", search.data, NULL }, &pid);
	close(ends[1]);
	if (err) {
		close(ends[0]);
		return err;
	}
	err = file_read_fd(ends[0], TEXT_MAX_SIZE, out);
	close(ends[0]);
	TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	return err;
}

/* A line is "\tNAME => PATH (ADDRESS)", but the loader's own has no "NAME => ". It is cut up. */
static const char *path_in_line(char *line, const char *soname)
{
	char *name = line + strspn(line, "\t"), *address = strrchr(name, '(');
	const char *rest = skip_prefix(name, soname);

	if (!address || address == name)
		return NULL;
	address[-1] = '\0';
	if (*name == '/')
		return strcmp(basename(name), soname) ? NULL : name;
	return rest ? skip_prefix(rest, " => ") : NULL;
}

/* Returns 1 if the loader has a file for @soname. */
static int ask_loader(const char *soname, struct buf *path, struct error *error)
{
	auto_buf struct buf list = { 0 };
	int err = list_libraries(soname, &list);

	if (err)
		return fail_errno(error, is_shortage(err) ? err : -EINVAL,
				  "cannot ask the loader where %s is", soname);
	for (char *rest = list.data; rest;) {
		const char *file = path_in_line(strsep(&rest, "\n"), soname);

		if (file) {
			buf_add_str(path, file);
			return 1;
		}
	}
	return 0;
}

static int choose(const struct sonames *sonames, struct buf *path, struct error *error)
{
	const char *chosen = NULL;
	int found;

	array_for_each(soname, sonames) {
		found = ask_loader(*soname, path, error);
		if (found < 0)
			return found;
		if (found && chosen)
			return fail(error, -EINVAL, "both %s and %s are installed: name one",
				    chosen, *soname);
		chosen = found ? *soname : chosen;
	}
	found = chosen ? 1 : ask_loader(sonames->stem, path, error);
	return found ? MIN(found, 0) : -ENOENT;
}

static int find_unmapped(const char *stem, struct buf *path, struct error *error)
{
	struct sonames sonames = { .stem = stem };
	const char *version = strstr(stem, ".so.");
	int err = version ? ask_loader(stem, path, error) : 0;

	if (err)
		return MIN(err, 0);
	offer_cached(&sonames);
	offer_searched(&sonames);
	err = sonames.strings.failed ? fail_no_memory(error) : choose(&sonames, path, error);
	array_deinit(&sonames);
	arena_deinit(&sonames.strings);
	return err;
}

int library_find(const char *name, const struct pid_list *users, struct buf *path,
		 struct error *error)
{
	auto_buf struct buf stem = { 0 };
	bool is_mapped = false;
	int err;

	buf_printf(&stem, "%s%s", name, strstr(name, ".so") ? "" : ".so");
	if (!buf_string(&stem))
		return fail_no_memory(error);
	array_for_each(pid, users)
		is_mapped = is_mapped || find_mapped(*pid, stem.data, path);
	err = is_mapped ? 0 : find_unmapped(stem.data, path, error);
	return err || buf_string(path) ? err : fail_no_memory(error);
}
