// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/btf/btf_file.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"

#define BTF_MAX_SIZE (128 * MIB)

/*
 * From Linux 6.16, sysfs can map BTF, which saves a system call for each page. Other files are not
 * mapped, since they could shrink.
 */
static struct btf *parse_mapped(int fd, size_t size)
{
	struct statfs filesystem;
	struct btf *btf;
	void *bytes;

	if (fstatfs(fd, &filesystem) || filesystem.f_type != SYSFS_MAGIC)
		return NULL;
	bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return NULL;
	btf = btf__new(bytes, size);
	munmap(bytes, size);
	return btf;
}

/*
 * libbpf prints to stderr, and its messages can only be turned off for the whole process: hence the
 * lock.
 */
struct btf *btf_file_parse(int fd, struct btf *base)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	libbpf_print_fn_t print;
	struct btf *btf = NULL;
	struct stat info;
	char path[32];

	guard(&lock);
	print = libbpf_set_print(NULL);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (!fstat(fd, &info) && info.st_size <= (off_t)BTF_MAX_SIZE) {
		if (!base)
			btf = parse_mapped(fd, info.st_size);
		if (!btf)
			btf = btf__parse_raw_split(path, base);
	}
	libbpf_set_print(print);
	return btf;
}

struct btf *btf_file_parse_kernel(int fd, struct error_log *log)
{
	auto_close int inner = file_open_beneath(fd, BTF_KERNEL_NAME);
	struct btf *btf;

	if (inner < 0 && inner != -ENOTDIR)
		return NULL;
	btf = btf_file_parse(inner < 0 ? fd : inner, NULL);
	if (!btf)
		error_log_add(log, "the kernel's BTF cannot be read: enums print as numbers");
	return btf;
}
