// SPDX-License-Identifier: LGPL-2.1-or-later
/* For a build with libelf and without libdw: a program has only its own symbols. */
#include "program/debug_file.h"

bool debug_file_open_for_path(const char *path, const struct elf_file *program,
			      struct elf_file *ret)
{
	return false;
}

bool debug_file_open_embedded(const struct elf_file *program, struct elf_file *ret)
{
	return false;
}
