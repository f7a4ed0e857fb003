// SPDX-License-Identifier: LGPL-2.1-or-later
/* The source line of an address, from DWARF. */
#include <dwarf.h>
#include <errno.h>

#include "base/array.h"
#include "program/dwarf_parts.h"
#include "program/elf_table.h"

/* libdw keeps each line program that it has run, in about this many times its size. */
#define LINE_EXPANSION 12
#define MAX_LINE_PROGRAM_SIZE (8 * MIB)

/* Some code of a compilation unit. clang writes no .debug_aranges, so libdw has no such index. */
struct unit_range {
	uint64_t start, end;
	Dwarf_Off unit;
};

struct elf_lines {
	Elf *elf;
	Dwarf *dwarf;
	ARRAY(struct unit_range) ranges;
};

static int compare_starts(const void *left, const void *right)
{
	const struct unit_range *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

static int compare_address(const void *address, const void *item)
{
	const struct unit_range *range = item;

	return (*(const uint64_t *)address >= range->end) -
	       (*(const uint64_t *)address < range->start);
}

static bool has_modest_program(Dwarf_Die *unit, const Elf_Data *programs, struct abi abi)
{
	Dwarf_Attribute attribute;
	Dwarf_Word offset;
	uint64_t size;

	if (dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset) ||
	    programs->d_size < 12 || offset > programs->d_size - 12)
		return false;
	size = load_u32(abi, (const char *)programs->d_buf + offset);
	if (size == UINT32_MAX)
		size = load_u64(abi, (const char *)programs->d_buf + offset + 4);
	return size <= MAX_LINE_PROGRAM_SIZE;
}

static int index_units(struct elf_lines *lines, const Elf_Data *programs, struct abi abi,
		       struct elf_budget *budget)
{
	Dwarf_Addr base, start, end;
	Dwarf_Die die;

	for (Dwarf_CU *unit = NULL;
	     !dwarf_get_units(lines->dwarf, unit, &unit, NULL, NULL, &die, NULL);) {
		if (!elf_budget_take(budget, KIB))
			return -EFBIG;
		if (!has_modest_program(&die, programs, abi))
			continue;
		for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;) {
			if (!elf_budget_take(budget, 2 * sizeof(struct unit_range)))
				return -EFBIG;
			/* The linker leaves the code that it has discarded at 0. */
			if (start && start < end &&
			    !array_add(&lines->ranges,
				       (struct unit_range){ start, end, dwarf_dieoffset(&die) }))
				return -ENOMEM;
		}
	}
	if (lines->ranges.count)
		qsort(lines->ranges.items, lines->ranges.count, sizeof(struct unit_range),
		      compare_starts);
	return 0;
}

static void destroy(void *table)
{
	struct elf_lines *lines = table;

	array_deinit(&lines->ranges);
	dwarf_end(lines->dwarf);
	elf_end(lines->elf);
	free(lines);
}

static bool lacks_lines(const struct elf_file *file)
{
	GElf_Shdr header;

	return !dwarf_section(file, "line", &header);
}

static int read_lines(struct elf_file *program, struct elf_file *debug, void **ret,
		      size_t *footprint)
{
	static const char *const parts[] = { "info",	    "abbrev", "line",	"line_str", "str",
					     "str_offsets", "addr",   "ranges", "rnglists", NULL };
	struct elf_file *file = lacks_lines(program) ? debug : program;
	struct elf_budget budget = { .left = LINES_MAX_SIZE };
	GElf_Shdr header;
	Elf_Scn *section = dwarf_section(file, "line", &header);
	struct elf_lines *lines;
	Elf_Data *programs;
	int err = 0;

	if (!section)
		return 0;
	lines = calloc(1, sizeof(*lines));
	if (!lines)
		return -ENOMEM;
	lines->dwarf = dwarf_read_parts(file, parts, &budget);
	programs = lines->dwarf ? elf_getdata(section, NULL) : NULL;
	if (programs && programs->d_buf &&
	    elf_budget_take(&budget, (uint64_t)programs->d_size * LINE_EXPANSION))
		err = index_units(lines, programs, file->abi, &budget);
	lines->elf = elf_file_detach(file);
	*footprint = LINES_MAX_SIZE - budget.left;
	if (!err && lines->ranges.count)
		*ret = lines;
	else
		destroy(lines);
	return budget.is_exceeded ? -EFBIG : err;
}

const struct elf_table_kind elf_lines_kind = { "source lines", CACHE_LINES, lacks_lines, read_lines,
					       destroy };

void elf_lines_print(void *table, uint64_t address, struct buf *out)
{
	struct elf_lines *lines = table;
	const struct unit_range *range = bsearch(&address, lines->ranges.items, lines->ranges.count,
						 sizeof(*range), compare_address);
	const char *path;
	Dwarf_Line *line;
	Dwarf_Die unit;
	int number;

	if (!range || !dwarf_offdie(lines->dwarf, range->unit, &unit))
		return;
	line = dwarf_getsrc_die(&unit, address);
	path = dwarf_linesrc(line, NULL, NULL);
	if (path && !dwarf_lineno(line, &number) && number > 0)
		buf_printf(out, "%s:%d", basename(path), number);
}
