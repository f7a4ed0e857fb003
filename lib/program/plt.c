// SPDX-License-Identifier: LGPL-2.1-or-later
#include "program/plt.h"

#include "base/array.h"

/* A word of the global offset table, which a stub jumps through. */
struct slot {
	uint64_t address;
	uint64_t resolver;
	uint32_t symbol;
};

struct walk {
	const struct elf_file *file;
	struct elf_budget *budget;
	ARRAY(struct slot) slots;
	plt_visitor *visit;
	void *context;
};

static bool read_relocation(Elf_Data *data, int index, GElf_Rela *ret)
{
	GElf_Rel plain;

	if (data->d_type == ELF_T_RELA)
		return gelf_getrela(data, index, ret);
	if (!gelf_getrel(data, index, &plain))
		return false;
	*ret = (GElf_Rela){ plain.r_offset, plain.r_info, 0 };
	return true;
}

/* Takes those of @type, or with 0, all. */
static bool add_slots(struct walk *walk, const char *name, unsigned int type)
{
	GElf_Shdr header;
	Elf_Data *data =
		elf_section_read(elf_section_named(walk->file, name, &header), walk->budget);
	GElf_Rela entry;

	for (int i = 0; data && read_relocation(data, i, &entry); i++)
		if ((!type || GELF_R_TYPE(entry.r_info) == type) &&
		    !array_add(&walk->slots, (struct slot){ entry.r_offset, entry.r_addend,
							    GELF_R_SYM(entry.r_info) }))
			return false;
	return true;
}

static int compare_slots(const void *left, const void *right)
{
	const struct slot *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

static void visit_stub(const struct walk *walk, uint64_t address, uint32_t size,
		       const struct slot *slot)
{
	walk->visit(walk->context,
		    &(struct plt_entry){ address, size, slot->symbol, slot->resolver });
}

/* Each stub has a `jmp *slot(%rip)`, which endbr64 and a bnd prefix may precede. */
static void decode_x86_64(const struct walk *walk, const char *name)
{
	static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };
	GElf_Shdr header;
	Elf_Data *data =
		elf_section_read(elf_section_named(walk->file, name, &header), walk->budget);
	size_t size = data && header.sh_entsize == 8 ? 8 : 16;

	for (size_t start = 0; data && start + size <= data->d_size; start += size) {
		const uint8_t *stub = (const uint8_t *)data->d_buf + start;
		size_t at = memcmp(stub, endbr64, sizeof(endbr64)) ? 0 : sizeof(endbr64);
		struct slot wanted;
		const struct slot *slot;

		at += stub[at] == 0xf2;
		if (at + 6 > size || stub[at] != 0xff || stub[at + 1] != 0x25)
			continue;
		wanted.address = header.sh_addr + start + at + 6 +
				 (int32_t)load_u32((struct abi){ 0 }, stub + at + 2);
		slot = bsearch(&wanted, walk->slots.items, walk->slots.count, sizeof(wanted),
			       compare_slots);
		if (slot)
			visit_stub(walk, header.sh_addr + start, size, slot);
	}
}

/* Elsewhere the stubs are in the order of their slots, which is believed if the sizes agree. */
static void count_stubs(const struct walk *walk)
{
	static const struct {
		uint16_t machine;
		const char *section;
		uint32_t header_size, stub_size;
	} layouts[] = {
		{ EM_386, ".plt", 16, 16 },	{ EM_386, ".plt.sec", 0, 16 },
		{ EM_AARCH64, ".plt", 32, 16 }, { EM_ARM, ".plt", 20, 12 },
		{ EM_RISCV, ".plt", 32, 16 },	{ EM_S390, ".plt", 32, 32 },
	};
	GElf_Shdr header;

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		uint64_t first = layouts[i].header_size, size = layouts[i].stub_size;

		if (layouts[i].machine != walk->file->layout.machine ||
		    !elf_section_named(walk->file, layouts[i].section, &header) ||
		    header.sh_size != first + size * walk->slots.count)
			continue;
		for (size_t stub = 0; stub < walk->slots.count; stub++)
			visit_stub(walk, header.sh_addr + first + stub * size, size,
				   &walk->slots.items[stub]);
	}
}

bool plt_each_entry(const struct elf_file *file, struct elf_budget *budget, plt_visitor *visit,
		    void *context)
{
	struct walk walk = { file, budget, .visit = visit, .context = context };
	bool is_x86_64 = file->layout.machine == EM_X86_64;
	GElf_Shdr header;
	bool has_slots = add_slots(&walk, ".rela.plt", 0) && add_slots(&walk, ".rel.plt", 0);

	if (has_slots && is_x86_64 && elf_section_named(file, ".plt.got", &header))
		has_slots = add_slots(&walk, ".rela.dyn", R_X86_64_GLOB_DAT);
	if (has_slots && walk.slots.count) {
		qsort(walk.slots.items, walk.slots.count, sizeof(struct slot), compare_slots);
		if (is_x86_64) {
			decode_x86_64(&walk, ".plt");
			decode_x86_64(&walk, ".plt.sec");
			decode_x86_64(&walk, ".plt.got");
		}
		count_stubs(&walk);
	}
	array_deinit(&walk.slots);
	return has_slots;
}
