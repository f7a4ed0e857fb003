// SPDX-License-Identifier: LGPL-2.1-or-later
/* For a build without libdw: a program's file has no names, and no unwind tables. */
#include "program/elf_object.h"

bool elf_object_visit_code(struct object *object, uint64_t offset, elf_code_visitor *visit,
			   void *context)
{
	return false;
}

struct object *elf_object_create(const char *path, int fd)
{
	auto_free struct object *object = calloc(1, sizeof(*object));

	close_guarded(&fd);
	return object && !object_init(object, NULL, path) ? take_ptr(object) : NULL;
}
