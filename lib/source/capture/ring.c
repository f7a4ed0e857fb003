// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/capture/ring.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/file.h"
#include "source/saved/plain_map.h"

#define RING_PATH_SIZE 64

/* A capture keeps open at most the process's limit on descriptors, divided by this. */
#define FD_SHARE 4

struct ring_file {
	struct capture_rings *rings;
	uint32_t cpu;
	ino_t inode;
	int fd; /* or -1, if it is opened for each read */
};

void capture_rings_init(struct capture_rings *rings, int dir, const struct saved_pages *pages)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	*rings =
		(struct capture_rings){ dir, pages, (int)MIN(limit.rlim_cur / FD_SHARE, MAX_CPUS) };
}

static const char *ring_path(uint32_t cpu, char path[RING_PATH_SIZE])
{
	snprintf(path, RING_PATH_SIZE, "per_cpu/cpu%u/trace_pipe_raw", cpu);
	return path;
}

int capture_ring_open(int dir, uint32_t cpu)
{
	char path[RING_PATH_SIZE];

	return file_open_beneath(dir, ring_path(cpu, path));
}

uint64_t capture_ring_stamp(int dir, uint32_t cpu)
{
	char path[RING_PATH_SIZE];

	return stamp_add_path(0, dir, ring_path(cpu, path));
}

static ssize_t read_reopening(const struct ring_file *file, void *to, size_t len, uint64_t offset)
{
	auto_close int fd = capture_ring_open(file->rings->dir, file->cpu);
	struct stat info;

	if (fd < 0)
		return fd;
	if (fstat(fd, &info))
		return last_errno();
	return info.st_ino == file->inode ? file_read_at(fd, to, len, offset) : -ESTALE;
}

static ssize_t ring_read(void *context, void *to, size_t len, uint64_t offset)
{
	const struct ring_file *file = context;

	return file->fd >= 0 ? file_read_at(file->fd, to, len, offset) :
			       read_reopening(file, to, len, offset);
}

static void ring_release(void *context)
{
	struct ring_file *file = context;

	if (file->fd >= 0) {
		close(file->fd);
		file->rings->spare_fds++;
	}
	free(file);
}

int capture_ring_map(struct saved_cpu *cpu, const struct map_request *request,
		     struct page_map **ret)
{
	static const struct plain_file_ops ops = { ring_read, ring_release };
	struct capture_rings *rings = request->context;
	auto_close int fd = capture_ring_open(rings->dir, cpu->number);
	struct ring_file *file;
	struct stat info;

	if (fd < 0)
		return fd;
	if (fstat(fd, &info))
		return last_errno();
	file = malloc(sizeof(*file));
	if (!file)
		return -ENOMEM;
	*file = (struct ring_file){ rings, cpu->number, info.st_ino, -1 };
	/*
	 * The first CPUs keep their descriptors. A merge reads the CPUs in turn, so evicting one
	 * for another would gain nothing.
	 */
	if (rings->spare_fds-- > 0)
		file->fd = take_fd(&fd);
	else
		rings->spare_fds++;
	return plain_map_create(rings->pages, &ops, file, info.st_size,
				(struct extent){ 0, info.st_size }, ret);
}
