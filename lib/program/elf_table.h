/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The tables that are read from an ELF file. Once read, each is wholly in memory. */
#pragma once

#include "program/elf_file.h"

struct elf_table_kind {
	const char *name; /* for a message */
	enum cache_kind cache;
	/* Optional: whether @program lacks what a debug file may have. */
	bool (*needs_debug_file)(const struct elf_file *program);
	/*
	 * @debug need not be open, and either file may be detached. Gives NULL if there is nothing
	 * to read. -EFBIG if there is too much.
	 */
	int (*read)(struct elf_file *program, struct elf_file *debug, void **ret,
		    size_t *footprint);
	void (*destroy)(void *table);
};

extern const struct elf_table_kind elf_symbols_kind, elf_lines_kind, eh_frame_kind,
	debug_frame_kind;

/* These take the file's own addresses, and append nothing if they know nothing. */
void elf_symbols_print(const void *table, uint64_t address, struct buf *out);
void elf_lines_print(void *table, uint64_t address, struct buf *out);

/* One name of a function. */
struct elf_function {
	const char *name; /* as the table has it, and with no NUL if a version follows */
	size_t name_len;
	uint64_t address;
	bool is_exported;
	bool is_indirect; /* it only tells the loader which function to use */
};

typedef void elf_function_visitor(void *context, const struct elf_function *function);

/* Visits those of the tables that elf_symbols_kind reads, but for versions that are out of date. */
int elf_each_function(const struct elf_file *program, const struct elf_file *debug,
		      elf_function_visitor *visit, void *context);

/* For both kinds of frames: libdw's row, from malloc(), or NULL. */
struct Dwarf_Frame_s *elf_frames_find(void *table, uint64_t address);
