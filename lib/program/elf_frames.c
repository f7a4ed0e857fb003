// SPDX-License-Identifier: LGPL-2.1-or-later
/* A program's unwind tables: .eh_frame, which nearly all have, and .debug_frame. */
#include <errno.h>

#include "program/dwarf_parts.h"
#include "program/elf_table.h"

struct elf_frames {
	Elf *elf;
	Dwarf *dwarf; /* for .debug_frame; it then owns @cfi */
	Dwarf_CFI *cfi;
};

static void destroy(void *table)
{
	struct elf_frames *frames = table;

	if (frames->dwarf)
		dwarf_end(frames->dwarf);
	else
		dwarf_cfi_end(frames->cfi);
	elf_end(frames->elf);
	free(frames);
}

/* Takes @frames. */
static int finish(struct elf_frames *frames, struct elf_file *file, const struct elf_budget *budget,
		  void **ret, size_t *footprint)
{
	frames->elf = elf_file_detach(file);
	*footprint = TABLE_MAX_SIZE - budget->left;
	if (frames->cfi)
		*ret = frames;
	else
		destroy(frames);
	return budget->is_exceeded ? -EFBIG : 0;
}

static int read_eh_frame(struct elf_file *program, struct elf_file *debug, void **ret,
			 size_t *footprint)
{
	struct elf_frames *frames = calloc(1, sizeof(*frames));
	struct elf_budget budget = { .left = TABLE_MAX_SIZE };
	bool has_section = false, is_bare = !elf_nextscn(program->elf, NULL);
	GElf_Shdr header;
	GElf_Phdr segment;

	if (!frames)
		return -ENOMEM;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(program->elf, section));) {
		const char *name =
			gelf_getshdr(section, &header) ? elf_section_name(program, &header) : "";

		if (!strcmp(name, ".eh_frame") || !strcmp(name, ".eh_frame_hdr"))
			elf_budget_take(&budget, header.sh_size);
		has_section |= !strcmp(name, ".eh_frame") && header.sh_type != SHT_NOBITS;
	}
	/* With only a segment to go by, libdw reads the whole file, and leaks any section read so
	 * far. */
	for (int i = 0; is_bare && gelf_getphdr(program->elf, i, &segment); i++)
		if (segment.p_type == PT_GNU_EH_FRAME)
			elf_budget_take(&budget, program->stamp.size);
	if ((has_section || is_bare) && !budget.is_exceeded)
		frames->cfi = dwarf_getcfi_elf(program->elf);
	return finish(frames, program, &budget, ret, footprint);
}

static bool lacks_debug_frame(const struct elf_file *file)
{
	GElf_Shdr header;

	return !dwarf_section(file, "frame", &header);
}

static int read_debug_frame(struct elf_file *program, struct elf_file *debug, void **ret,
			    size_t *footprint)
{
	struct elf_file *file = lacks_debug_frame(program) ? debug : program;
	struct elf_budget budget = { .left = TABLE_MAX_SIZE };
	struct elf_frames *frames;

	if (lacks_debug_frame(file))
		return 0;
	frames = calloc(1, sizeof(*frames));
	if (!frames)
		return -ENOMEM;
	frames->dwarf = dwarf_read_parts(file, (const char *const[]){ "frame", NULL }, &budget);
	frames->cfi = dwarf_getcfi(frames->dwarf);
	return finish(frames, file, &budget, ret, footprint);
}

const struct elf_table_kind eh_frame_kind = { "unwind tables", CACHE_TABLES, NULL, read_eh_frame,
					      destroy };
const struct elf_table_kind debug_frame_kind = { "unwind tables", CACHE_TABLES, lacks_debug_frame,
						 read_debug_frame, destroy };

Dwarf_Frame *elf_frames_find(void *table, uint64_t address)
{
	struct elf_frames *frames = table;
	Dwarf_Frame *row;

	return frames && !dwarf_cfi_addrframe(frames->cfi, address, &row) ? row : NULL;
}
