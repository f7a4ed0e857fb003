/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The object of a mapped file, which reads each of its tables when that is first needed. */
#pragma once

#include "program/files.h"

/* libdw's Dwarf_Frame. */
struct Dwarf_Frame_s;

/* The code at some offset of an ELF file. */
struct elf_code {
	uint16_t machine; /* EM_X86_64, and so on */
	uint64_t address; /* as the file's own tables have it */
	uint64_t entry;	  /* likewise */
	/* From .eh_frame, or else from .debug_frame of the file or its debug file. May be NULL. */
	struct Dwarf_Frame_s *row;
};

/* A lock is held. The row, and what libdw gives from it, last only for the call. */
typedef void elf_code_visitor(void *context, const struct elf_code *code);

/*
 * For any thread, and any object. False, with no visit, if @object is no readable ELF file, or no
 * segment of it has @offset.
 */
bool elf_object_visit_code(struct object *object, uint64_t offset, elf_code_visitor *visit,
			   void *context);

/*
 * @latest, which may be NULL, is the last object with that path, device and inode. Returns it if it
 * is still the same file, or else a new object. NULL if out of memory.
 */
struct object *elf_object_for(const struct mapped_file *mapping, struct object *latest,
			      const struct file_search *search, struct error_log *log);
