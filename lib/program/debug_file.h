/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The files that have what was stripped from a program. These may block. */
#pragma once

#include "program/program_file.h"

/* By @program's build-id or its debuglink. False if there is none that belongs to it. */
bool debug_file_open(struct program_file *file, const struct elf_file *program, bool may_fetch,
		     struct elf_file *ret);

/* The same for a program of this machine's that is at @path. Nothing is fetched. */
bool debug_file_open_for_path(const char *path, const struct elf_file *program,
			      struct elf_file *ret);

/* MiniDebugInfo: a compressed ELF file within @program, with the symbols that .dynsym lacks. */
bool debug_file_open_embedded(const struct elf_file *program, struct elf_file *ret);
