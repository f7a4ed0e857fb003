// SPDX-License-Identifier: LGPL-2.1-or-later
/* For a build without libdw: a program's file has no names, and no unwind tables. */
#include "program/debuginfod.h"
#include "program/demangle.h"
#include "program/elf_object.h"

void demangle(const char *symbol, size_t len, struct buf *out)
{
	buf_add(out, symbol, len);
}

void demangle_whole(const char *symbol, size_t len, struct buf *out)
{
	buf_add(out, symbol, len);
}

int debuginfod_check(struct error *error)
{
	return fail(error, -ENOTSUP, "this build has no libdw, and so no use for debuginfod");
}

bool elf_object_visit_code(struct object *object, uint64_t offset, elf_code_visitor *visit,
			   void *context)
{
	return false;
}

struct object *elf_object_for(const struct mapped_file *mapping, struct object *latest,
			      const struct file_search *search, struct error_log *log)
{
	auto_free struct object *object = latest ? NULL : calloc(1, sizeof(*object));

	if (!object || object_init(object, NULL, mapping->path))
		return latest;
	if (mapping->build_id.len && mapping->build_id.len <= BUILD_ID_MAX_SIZE) {
		object->build_id_size = mapping->build_id.len;
		memcpy(object->build_id, mapping->build_id.data, object->build_id_size);
	}
	return take_ptr(object);
}
