// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/open.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "source/capture.h"
#include "source/dat/dat.h"
#include "source/live/tracefs.h"
#include "source/recording/recording.h"

#define SNIFF_SIZE 512

#define MAGIC(text) text, sizeof(text) - 1

static const struct {
	const char *magic;
	size_t len;
	const char *advice;
} other_files[] = {
	{ MAGIC("\x1f\x8b"), "is compressed with gzip: run gunzip on it first" },
	{ MAGIC("\x28\xb5\x2f\xfd"), "is compressed with zstd: run unzstd on it first" },
	{ MAGIC("\xfd\x37zXZ"), "is compressed with xz: run unxz on it first" },
	{ MAGIC("PERFILE2"), "is a perf.data file: read it with perf script" },
	{ MAGIC("2ELIFREP"), "is a perf.data file: read it with perf script" },
};

static bool is_text_trace(const char *head)
{
	const char *cpu = strstr(head, " [0");

	return strstr(head, "# tracer:") || (cpu && strstr(cpu, ": "));
}

/* Takes @fd. */
static int open_file(int fd, const char *path, struct error_log *log, struct source **ret,
		     struct error *error)
{
	char head[SNIFF_SIZE + 1] = "";
	ssize_t len = file_read_at(fd, head, SNIFF_SIZE, 0);

	if (!memcmp(head, DAT_MAGIC, strlen(DAT_MAGIC)))
		return dat_open(fd, path, log, ret, error);
	close(fd);
	if (len < 0)
		return fail_errno(error, (int)len, "cannot read %s", path);
	for (size_t i = 0; i < ARRAY_SIZE(other_files); i++)
		if (!memcmp(head, other_files[i].magic, other_files[i].len))
			return fail(error, -EINVAL, "%s %s", path, other_files[i].advice);
	if (is_text_trace(head))
		return fail(error, -EINVAL,
			    "%s is a text trace, which has no records to decode: read it as it is, "
			    "or save a trace.dat",
			    path);
	return fail(error, -EINVAL,
		    "%s is %s: give a trace.dat, a recording or a directory copied from tracefs",
		    path, len ? "not a trace" : "empty");
}

const char *source_tracefs_path(const char *path)
{
	return !path || !strcmp(path, "none") || !strcmp(path, "tracefs") ? NULL : path;
}

bool source_path_is_live(const char *path)
{
	return !source_tracefs_path(path) || is_tracefs(path);
}

static int open_saved(const char *path, struct error_log *log, struct source **ret,
		      struct error *error)
{
	struct stat info;
	int fd;

	if (stat(path, &info))
		return fail_errno(error, last_errno(), "cannot open source %s", path);
	if (!S_ISDIR(info.st_mode) && !S_ISREG(info.st_mode))
		return fail(error, -EINVAL,
			    "%s is not a file or directory: save it to a file first", path);
	fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return fail_errno(error, last_errno(), "cannot open source %s", path);
	if (S_ISREG(info.st_mode))
		return open_file(fd, path, log, ret, error);
	return (recording_is_at(fd) ? recording_open : capture_open)(fd, path, log, ret, error);
}

int source_open(const char *path, const struct live_options *options, struct error_log *log,
		struct source **ret, struct error *error)
{
	int err;

	if (source_path_is_live(path))
		return live_open(source_tracefs_path(path), options, log, ret, error);
	err = open_saved(path, log, ret, error);
	if (!err && options)
		store_set_limits(&(*ret)->store, options->keep, options->frozen_max);
	return err;
}
