// SPDX-License-Identifier: LGPL-2.1-or-later
#include "program/elf_object.h"

#include <elfutils/libdw.h>
#include <gelf.h>

struct elf_object {
	struct object object;
	int fd;
	Elf *elf;
	Dwarf_CFI *cfi;
};

static void look_up(struct object *object, enum object_text text, uint64_t offset, struct buf *out)
{
}

static void destroy(struct object *object)
{
	struct elf_object *self = container_of(object, struct elf_object, object);

	dwarf_cfi_end(self->cfi);
	elf_end(self->elf);
	close_guarded(&self->fd);
	free(self);
}

static const struct object_ops ops = { look_up, destroy };

bool elf_object_visit_code(struct object *object, uint64_t offset, elf_code_visitor *visit,
			   void *context)
{
	struct elf_object *self = container_of(object, struct elf_object, object);
	GElf_Ehdr header;
	GElf_Phdr segment;

	guard(&object->lock);
	if (object->ops != &ops || !gelf_getehdr(self->elf, &header))
		return false;
	self->cfi = self->cfi ?: dwarf_getcfi_elf(self->elf);
	for (int i = 0; gelf_getphdr(self->elf, i, &segment); i++) {
		struct elf_code code = { header.e_machine, header.e_ident[EI_CLASS] == ELFCLASS64,
					 offset - segment.p_offset + segment.p_vaddr,
					 .entry = header.e_entry };

		if (segment.p_type != PT_LOAD || offset - segment.p_offset >= segment.p_filesz)
			continue;
		dwarf_cfi_addrframe(self->cfi, code.address, &code.row);
		visit(context, &code);
		free(code.row);
		return true;
	}
	return false;
}

struct object *elf_object_create(const char *path, int fd)
{
	auto_free struct elf_object *self = calloc(1, sizeof(*self));

	if (!self || object_init(&self->object, &ops, path)) {
		close_guarded(&fd);
		return NULL;
	}
	elf_version(EV_CURRENT);
	self->fd = fd;
	self->elf = elf_begin(fd, ELF_C_READ, NULL);
	return &take_ptr(self)->object;
}
