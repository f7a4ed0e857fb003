/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The file that a mapping was of: where it may be now, and whether what is there is the same. */
#pragma once

#include <stdatomic.h>

#include "program/elf_file.h"
#include "program/files.h"

/* What is known of the file. It grows when the file is first found. */
struct file_clues {
	int32_t pid; /* the last process to map it, and where */
	uint64_t start, end;
	dev_t device;
	uint64_t inode, generation, mapped_at, listed_at;
	struct build_id build_id;
	bool is_found;
	struct file_stamp stamp;
};

/* Errands hold references, and so any thread may use it. */
struct program_file {
	atomic_uint refs;
	char *path;
	struct file_search search;
	struct handles handles; /* the file; and its process's root, if that is not ours */

	pthread_mutex_t lock;
	struct file_clues clues;
};

/* NULL if out of memory. */
struct program_file *program_file_create(const struct mapped_file *mapping,
					 const struct file_search *search);
struct program_file *program_file_ref(struct program_file *file);
/* Accepts NULL. */
void program_file_unref(struct program_file *file);

struct file_clues program_file_clues(struct program_file *file);

/* May block. -ESTALE if there is only another file in its place. */
int program_file_open(struct program_file *file, struct elf_file *ret);

/* Whether @mapping, which has its device and inode, is surely of @file as it was. Never blocks. */
bool program_file_takes(struct program_file *file, const struct mapped_file *mapping);

/* If @newer has been found with the same content, @file learns from it where that is. */
bool program_file_merge(struct program_file *file, struct program_file *newer);
