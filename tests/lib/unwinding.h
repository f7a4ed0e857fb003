/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An unwinder with all that it needs, for tests. */
#pragma once

#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "lib/support.h"
#include "program/files.h"
#include "program/unwind.h"

/* perf's numbers on x86. */
enum {
	PERF_BP = 6,
	PERF_SP,
	PERF_IP,
	PERF_REGISTER_COUNT = 24,
};

#define EVERY_PERF_REGISTER ((1U << PERF_REGISTER_COUNT) - 1)

struct unwinding {
	struct objects *objects;
	struct program_files *files;
	struct address_spaces *spaces;
	struct unwinder *unwinder;
};

static inline void unwinding_init(struct unwinding *unwinding)
{
	static const struct file_search search = { .is_live = true };

	require(unwinding->objects = objects_create());
	require(unwinding->files = program_files_create(unwinding->objects, &search, NULL));
	require(unwinding->spaces = address_spaces_create());
	require(unwinding->unwinder = unwinder_create(unwinding->spaces));
}

static inline void unwinding_deinit(struct unwinding *unwinding)
{
	unwinder_destroy(unwinding->unwinder);
	address_spaces_destroy(unwinding->spaces);
	program_files_destroy(unwinding->files);
	objects_unref(unwinding->objects);
}

/* Gives the process @pid the code that /proc shows. */
static inline void unwinding_read_maps(struct unwinding *unwinding, pid_t pid)
{
	char path[64], line[4096], mode[5];
	FILE *maps;

	snprintf(path, sizeof(path), "/proc/%d/maps", pid);
	require(maps = fopen(path, "re"));
	while (fgets(line, sizeof(line), maps)) {
		unsigned long long start, end, offset, inode;
		unsigned int major, minor;
		struct mapped_file file;
		int len = 0;

		line[strcspn(line, "\n")] = '\0';
		/* NOLINTNEXTLINE(cert-err34-c): the kernel wrote it. */
		require(sscanf(line, "%llx-%llx %4s %llx %x:%x %llu %n", &start, &end, mode,
			       &offset, &major, &minor, &inode, &len) == 7);
		if (mode[2] != 'x')
			continue;
		file = (struct mapped_file){ line + len, pid,	start,	       end,
					     major,	 minor, .inode = inode };
		require(!address_spaces_map(unwinding->spaces, pid, start, end,
					    is_anonymous_memory(file.path) ? start : offset,
					    program_files_find(unwinding->files, &file)));
	}
	fclose(maps);
}
