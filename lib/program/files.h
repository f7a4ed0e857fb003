/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the files that programs have mapped, and makes an object of each distinct one. */
#pragma once

#include "base/error_log.h"
#include "program/address_spaces.h"

/* A mapping, as an MMAP or MMAP2 record or /proc/PID/maps tells of it. What is unknown is 0. */
struct mapped_file {
	const char *path; /* also "[vdso]", "//anon", "" and "/x (deleted)" */
	int32_t pid;	  /* the process, by this pid namespace */
	uint64_t start, end;
	uint32_t major, minor;
	uint64_t inode, generation;
	struct bytes build_id;
	/* In ns since 1970. A file that has been written since then is not the one that ran. */
	uint64_t mapped_at;
	/* When @build_id was read from whatever had the path, if it did not come with the mapping.
	 */
	uint64_t listed_at;
};

/* Where to look. A source has one. */
struct file_search {
	bool is_live;	   /* the processes are this machine's, now, so /proc tells of them */
	const char *symfs; /* a directory that stands for /, or NULL */
	bool uses_debuginfod;
};

struct program_files;

/* It copies @search, and takes a reference to @objects. NULL if out of memory. */
struct program_files *program_files_create(struct objects *objects,
					   const struct file_search *search, struct error_log *log);
/* Its objects live on in their table. Accepts NULL. */
void program_files_destroy(struct program_files *files);

/* Whether @path stands for memory with no file. Its object's offsets are then addresses. */
bool is_anonymous_memory(const char *path);

/*
 * For one thread at a time, and never blocks for long. A file that cannot be found or trusted
 * still has an object, with no names. Anonymous memory gives the object of the process's JIT.
 * NULL if out of memory, or if the table is full.
 */
struct object *program_files_find(struct program_files *files, const struct mapped_file *file);

/* The memory of the objects that no process has mapped any more, with their names. */
#define UNMAPPED_OBJECTS_MAX_SIZE (64 * MIB)

/*
 * Drops from the table those past that limit, the longest unmapped first. @spaces has every mapping
 * of these files' objects. It is cheap enough to call after each mapping.
 */
void program_files_prune(struct program_files *files, struct address_spaces *spaces);
