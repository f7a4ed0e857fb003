// SPDX-License-Identifier: LGPL-2.1-or-later
#include "program/dwarf_parts.h"

#include "base/parse.h"

static bool is_part(const struct elf_file *file, const GElf_Shdr *header, const char *part)
{
	const char *name = elf_section_name(file, header);

	name = skip_prefix(name, ".debug_") ?: skip_prefix(name, ".zdebug_");
	return name && header->sh_type != SHT_NOBITS && !strcmp(name, part);
}

Elf_Scn *dwarf_section(const struct elf_file *file, const char *part, GElf_Shdr *ret)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, ret) && is_part(file, ret, part))
			return section;
	return NULL;
}

/*
 * libdw reads every section that it knows, and opens whatever .gnu_debugaltlink names, be it a
 * FIFO. So all the others are marked as empty, in our copy of their headers.
 */
Dwarf *dwarf_read_parts(const struct elf_file *file, const char *const *parts,
			struct elf_budget *budget)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		const char *const *part = parts;

		if (!gelf_getshdr(section, &header))
			return NULL;
		while (*part && !is_part(file, &header, *part))
			part++;
		if (*part && !elf_budget_take(budget, elf_section_footprint(file, &header)))
			return NULL;
		if (*part || !strstr(elf_section_name(file, &header), "debug"))
			continue;
		header.sh_type = SHT_NOBITS;
		if (!gelf_update_shdr(section, &header))
			return NULL;
	}
	return dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
}
