/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Opens just some of a file's DWARF. */
#pragma once

#include <elfutils/libdw.h>

#include "program/elf_file.h"

/* @part is a section's name without .debug_, as "line". It may be compressed. */
Elf_Scn *dwarf_section(const struct elf_file *file, const char *part, GElf_Shdr *ret);

/* Reads @parts, which end with NULL. Returns NULL if they are damaged, or over @budget. */
Dwarf *dwarf_read_parts(const struct elf_file *file, const char *const *parts,
			struct elf_budget *budget);
