/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the unwinder needs of an ELF file's object. Any thread may call these, with any object. */
#pragma once

#include "decode/symbols/objects.h"

/* libdw's Dwarf_Frame. */
struct Dwarf_Frame_s;

/* The code at some offset of an ELF file. */
struct elf_code {
	uint16_t machine; /* EM_X86_64, and so on */
	bool is_64_bit;
	uint64_t address; /* as the file's own tables have it */
	uint64_t entry;	  /* likewise */
	/* From .eh_frame, or else from .debug_frame of the file or its debug file. May be NULL. */
	struct Dwarf_Frame_s *row;
};

/* The object's lock is held. The row, and what libdw gives from it, last only for the call. */
typedef void elf_code_visitor(void *context, const struct elf_code *code);

/* False, with no visit, if @object is no readable ELF file, or no segment of it has @offset. */
bool elf_object_visit_code(struct object *object, uint64_t offset, elf_code_visitor *visit,
			   void *context);

/* Takes @fd, which may be -1. NULL if out of memory. */
struct object *elf_object_create(const char *path, int fd);
