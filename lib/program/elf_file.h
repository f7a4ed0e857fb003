/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * An ELF file that is being read. It is never mapped, since it could be cut short meanwhile. libelf
 * believes the sizes that a file states, so each is checked here before libelf is asked.
 */
#pragma once

#include <gelf.h>

#include "decode/symbols/objects.h"
#include "program/handle.h"

#define ELF_MAX_SEGMENTS 16

struct build_id {
	uint8_t size; /* 0 if there is none */
	uint8_t bytes[BUILD_ID_MAX_SIZE];
};

/* Empty if @bytes is too long, or all zeroes. */
struct build_id build_id_from(struct bytes bytes);
/* Also if perf has padded or cut @wanted to its 20 bytes. False if either is empty. */
bool build_id_matches(const struct build_id *wanted, const struct build_id *found);

#define BUILD_ID_PATH_SIZE (2 * BUILD_ID_MAX_SIZE + 2)
/* As in a directory .build-id: ab/cdef01. Returns @path. */
const char *build_id_path(const struct build_id *id, char path[BUILD_ID_PATH_SIZE]);

/* Where a file's code is loaded. */
struct elf_layout {
	uint16_t machine;
	uint64_t entry;
	size_t segment_count;
	struct elf_segment {
		uint64_t offset, size, address;
	} segments[ELF_MAX_SEGMENTS];
};

bool elf_layout_find(const struct elf_layout *layout, uint64_t offset, uint64_t *address);
bool elf_layout_find_offset(const struct elf_layout *layout, uint64_t address, uint64_t *offset);

/* It is open if it has @elf. */
struct elf_file {
	Elf *elf;
	int fd;
	struct file_stamp stamp; /* at its opening */
	struct abi abi;
	struct build_id build_id;
	struct elf_layout layout;
};

/* Opens a handle's file, and may block. -ENOEXEC if it is no ELF file that we can read. */
int elf_file_open(int handle, struct elf_file *ret);
/* The same for an image in memory. */
int elf_file_open_image(struct bytes image, struct elf_file *ret);
/* Leaves it as if zeroed, and accepts one that is. */
void elf_file_close(struct elf_file *file);
#define auto_elf_file __attribute__((cleanup(elf_file_close)))

/* Closes @file, but for what libelf has read of it. The caller ends that with elf_end(). */
Elf *elf_file_detach(struct elf_file *file);

/* "" if it has none. */
const char *elf_section_name(const struct elf_file *file, const GElf_Shdr *header);
/* The first with that name and some content, or NULL. @file need not be open. */
Elf_Scn *elf_section_named(const struct elf_file *file, const char *name, GElf_Shdr *ret);
Elf_Scn *elf_section_of_type(const struct elf_file *file, GElf_Word type, GElf_Shdr *ret);

/* The memory that a section takes once it has been read, and decompressed. */
uint64_t elf_section_footprint(const struct elf_file *file, const GElf_Shdr *header);

/* What is left for the sections of one table. */
struct elf_budget {
	uint64_t left;
	bool is_exceeded;
};

bool elf_budget_take(struct elf_budget *budget, uint64_t size);

/* NULL if @section is, or if it is damaged, compressed or over @budget. */
Elf_Data *elf_section_read(Elf_Scn *section, struct elf_budget *budget);
