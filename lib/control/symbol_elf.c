// SPDX-License-Identifier: LGPL-2.1-or-later
#include <gelf.h>
#include <string.h>

#include "base/nearest.h"
#include "control/program.h"

/* In a symbol's version: it is kept for old programs only. */
#define VERSION_HIDDEN 0x8000

struct symbol_search {
	Elf *elf;
	struct nearest nearest;
	GElf_Sym found;
	bool is_ambiguous;
};

static Elf_Data *find_section(Elf *elf, GElf_Word type, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type == type)
			return elf_getdata(section, NULL);
	return NULL;
}

static void search_table(struct symbol_search *search, GElf_Word type)
{
	GElf_Shdr header;
	Elf_Data *versions =
		type == SHT_DYNSYM ? find_section(search->elf, SHT_GNU_versym, &header) : NULL;
	Elf_Data *table = find_section(search->elf, type, &header);
	GElf_Versym version;
	GElf_Sym symbol;

	for (int i = 0; table && gelf_getsym(table, i, &symbol); i++) {
		const char *name = elf_strptr(search->elf, header.sh_link, symbol.st_name);
		int kind = GELF_ST_TYPE(symbol.st_info);

		if (!name || symbol.st_shndx == SHN_UNDEF ||
		    (kind != STT_FUNC && kind != STT_GNU_IFUNC) ||
		    (versions && gelf_getversym(versions, i, &version) && version & VERSION_HIDDEN))
			continue;
		if (strcmp(name, search->nearest.wanted) != 0) {
			nearest_offer(&search->nearest, name);
			continue;
		}
		search->is_ambiguous |=
			search->found.st_value && search->found.st_value != symbol.st_value;
		search->found = symbol;
	}
}

static bool find_offset(Elf *elf, uint64_t address, uint64_t *ret)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		*ret = address - segment.p_vaddr + segment.p_offset;
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
		    address - segment.p_vaddr < segment.p_filesz)
			return true;
	}
	return false;
}

static int find(struct symbol_search *search, const char *name, uint64_t *ret, struct error *error)
{
	const char *symbol = search->nearest.wanted;

	search_table(search, SHT_DYNSYM);
	if (!search->found.st_value)
		search_table(search, SHT_SYMTAB);
	if (!search->found.st_value && !search->nearest.count)
		return fail(
			error, -EINVAL,
			"%s has no symbols: give a build that is not stripped, or an offset such as 0x1a40",
			name);
	if (!search->found.st_value)
		return fail(error, -EINVAL, "%s has no function %s: did you mean %s?", name, symbol,
			    nearest_text(&search->nearest));
	if (search->is_ambiguous)
		return fail(
			error, -EINVAL,
			"%s has several functions called %s: give the offset of one, such as 0x1a40",
			name, symbol);
	if (GELF_ST_TYPE(search->found.st_info) == STT_GNU_IFUNC)
		return fail(
			error, -EINVAL,
			"%s in %s only picks a version of itself when it is loaded, so a probe there would see no call",
			symbol, name);
	if (!find_offset(search->elf, search->found.st_value, ret))
		return fail(error, -EINVAL, "%s is not in the code of %s", symbol, name);
	return 0;
}

int program_find_symbol(int fd, const char *name, const char *symbol, uint64_t *ret,
			struct error *error)
{
	struct symbol_search search = { .nearest.wanted = symbol };
	int err;

	elf_version(EV_CURRENT);
	search.elf = elf_begin(fd, ELF_C_READ, NULL);
	err = search.elf ? find(&search, name, ret, error) :
			   fail(error, -EINVAL, "cannot read %s: %s", name, elf_errmsg(-1));
	elf_end(search.elf);
	return err;
}
