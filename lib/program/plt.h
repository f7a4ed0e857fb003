/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The stubs through which a program calls shared functions. No symbol table has them. */
#pragma once

#include "program/elf_file.h"

struct plt_entry {
	uint64_t address;
	uint32_t size;
	uint32_t symbol;   /* what it calls, in .dynsym */
	uint64_t resolver; /* or, if that is 0, the function that picks what it calls */
};

typedef void plt_visitor(void *context, const struct plt_entry *entry);

/* A table whose layout we do not know has no entries. False if out of memory. */
bool plt_each_entry(const struct elf_file *file, struct elf_budget *budget, plt_visitor *visit,
		    void *context);
