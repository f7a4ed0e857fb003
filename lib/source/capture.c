// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/capture.h"

#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "source/events_dir.h"
#include "source/saved.h"

struct capture {
	struct source source;
	struct instance root;
	int dir;
	struct subbuf_layout layout;
	struct trace_clock clock;
	struct task_table tasks;
	struct buf dynamic_events;
};

static struct capture *capture_of(struct source *source)
{
	return container_of(source, struct capture, source);
}

static void capture_destroy(struct source *source)
{
	struct capture *capture = capture_of(source);

	source_deinit(source);
	task_table_deinit(&capture->tasks);
	buf_deinit(&capture->dynamic_events);
	close(capture->dir);
	free(capture);
}

static int open_cpu(int dir, uint32_t cpu)
{
	char path[64];

	snprintf(path, sizeof(path), "per_cpu/cpu%u/trace_pipe_raw", cpu);
	return file_open_beneath(dir, path);
}

static int capture_open_streams(struct instance *instance, const struct stream_request *request,
				struct stream_set *ret, struct error *error)
{
	struct capture *capture = capture_of(instance->source);
	struct saved_pages pages = { .origin.clock = capture->clock,
				     .layout = capture->layout,
				     .tasks = &capture->tasks };
	size_t cpu_count = cpu_set_count(&instance->cpus);
	int err = 0;

	ret->layout = capture->layout;
	ret->clock = capture->clock;
	for_each_cpu(cpu, &request->cpus) {
		auto_close int fd = open_cpu(capture->dir, cpu);
		struct stat info;

		if (fd == -ENOENT)
			continue;
		if (fd < 0 || fstat(fd, &info))
			return fail_errno(error, fd < 0 ? fd : last_errno(),
					  "cannot open per_cpu/cpu%u/trace_pipe_raw", cpu);
		pages.origin.cpu = cpu;
		err = stream_set_add(
			ret,
			saved_pages_stream(instance->source, &pages,
					   (struct extent){ take_fd(&fd), 0, info.st_size, true },
					   cpu_count),
			error);
		if (err)
			break;
	}
	return err;
}

static int capture_read_text(struct instance *instance, enum source_text text, struct buf *out)
{
	return events_dir_read_text(capture_of(instance->source)->dir, text, out);
}

/* Nothing in a capture states its byte order, but a length only makes sense in one. */
static bool is_big_endian(const struct capture *capture)
{
	struct subbuf_layout little = capture->layout, big = capture->layout;
	uint8_t header[SUBBUF_COMMIT_OFFSET + sizeof(uint64_t)];

	little.abi.big_endian = false;
	big.abi.big_endian = true;
	for_each_cpu(cpu, &capture->root.cpus) {
		auto_close int fd = open_cpu(capture->dir, cpu);
		uint32_t as_little, as_big;

		if (fd < 0 || file_read_at(fd, header, sizeof(header), 0) != sizeof(header))
			continue;
		as_little = subbuf_length(&little, header) - 1;
		as_big = subbuf_length(&big, header) - 1;
		if ((as_little < little.size) != (as_big < big.size))
			return as_big < big.size;
	}
	return false;
}

static int find_long_size(void *context, const char *system, const char *name)
{
	const struct capture *capture = context;
	auto_buf struct buf format = { 0 };

	return events_dir_read_format(capture->dir, system, name, &format) ?
		       0 :
		       format_long_size(format.data);
}

static int load_format(void *context, const char *system, const char *name)
{
	struct capture *capture = context;
	struct error error;
	int err = events_dir_load(capture->dir, system, name,
				  buf_string(&capture->dynamic_events) ?: "",
				  capture->source.catalog, NULL, &error);

	if (err && err != -ENOENT)
		error_log_add(capture->source.log, "%s", error.message);
	return err == -ENOMEM || err == -E2BIG ? err : 0;
}

static int check_rings(const struct capture *capture, const char *path, struct error *error)
{
	bool has_any = false;

	for_each_cpu(cpu, &capture->root.cpus) {
		auto_close int fd = open_cpu(capture->dir, cpu);

		if (fd == -ELOOP)
			return fail(
				error, fd,
				"%s/per_cpu/cpu%u/trace_pipe_raw is a link: copy the file itself",
				path, cpu);
		has_any |= fd != -ENOENT;
	}
	return has_any ?
		       0 :
		       fail(error, -EINVAL,
			    "%s has no per_cpu/cpuN/trace_pipe_raw: copy them from tracefs", path);
}

/* A capture may have come through a terminal, as with adb shell. */
static char *drop_carriage_returns(char *text)
{
	char *to = text;

	for (const char *from = text; *from; from++)
		if (from[0] != '\r' || from[1] != '\n')
			*to++ = *from;
	*to = '\0';
	return text;
}

static int load(struct capture *capture, const char *path, struct error_log *log,
		struct error *error)
{
	static const struct source_ops ops = { .destroy = capture_destroy,
					       .open_streams = capture_open_streams,
					       .read_text = capture_read_text,
					       .status = saved_status };
	auto_buf struct buf cmdlines = { 0 };
	struct error cause;
	int long_size = events_dir_each(capture->dir, find_long_size, capture);
	int err, btf;

	err = events_dir_read_layout(capture->dir, (struct abi){ .long_size = MAX(long_size, 0) },
				     &capture->layout, &cause);
	if (err)
		return fail(error, err == -ENOENT ? -EINVAL : err,
			    "%s is not tracefs, a copy of it or a recording: %s", path,
			    cause.message);
	events_dir_read_cpus(capture->dir, &capture->root.cpus);
	err = check_rings(capture, path, error);
	if (err)
		return err;
	capture->layout.abi.big_endian = is_big_endian(capture);
	events_dir_read_clock(capture->dir, &capture->clock);

	err = source_init(&capture->source, &ops, capture->layout.abi, log, error);
	if (err)
		return err;
	btf = file_open_beneath(capture->dir, "btf");
	if (btf >= 0)
		catalog_use_btf(capture->source.catalog, btf);
	file_read(capture->dir, "dynamic_events", FORMAT_MAX_SIZE, &capture->dynamic_events);
	if (!events_dir_read_text(capture->dir, TEXT_SAVED_CMDLINES, &cmdlines))
		err = task_table_parse(&capture->tasks, drop_carriage_returns(cmdlines.data));
	err = err ?: events_dir_each(capture->dir, load_format, capture);
	return err ? fail_errno(error, err, "cannot load %s", path) : 0;
}

int capture_open(int dir, const char *path, struct error_log *log, struct source **ret,
		 struct error *error)
{
	struct capture *capture = calloc(1, sizeof(*capture));
	int err;

	if (!capture) {
		close(dir);
		return fail_no_memory(error);
	}
	capture->dir = dir;
	capture->root = (struct instance){ .source = &capture->source, .name = "" };
	capture->source.root = &capture->root;
	err = load(capture, path, log, error);
	if (err)
		capture_destroy(&capture->source);
	else
		*ret = &capture->source;
	return err;
}
