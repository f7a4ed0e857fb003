// SPDX-License-Identifier: LGPL-2.1-or-later
/* A program's functions, sorted by address, from every symbol table that it has. */
#include <errno.h>

#include "base/array.h"
#include "base/search.h"
#include "program/debug_file.h"
#include "program/demangle.h"
#include "program/elf_table.h"
#include "program/plt.h"

/* In a symbol's version: it is kept for old programs only. */
#define VERSION_HIDDEN 0x8000

/* How many others may lie within a function, before an address that is the function's again. */
#define MAX_NESTED 16

struct elf_symbol {
	uint64_t start;
	uint32_t size;
	uint32_t name;
	uint8_t binding; /* higher is better */
	bool is_old_version;
	bool is_label; /* it has no size of its own, and @size is the rest of its section */
	bool is_plt;
};

struct elf_symbols {
	ARRAY(struct elf_symbol) sorted;
	struct buf names; /* the string tables, one after another */
};

struct reading {
	struct elf_symbols *symbols;
	struct elf_budget budget;
	bool is_out_of_memory;
};

/* One symbol table of a file. */
struct table {
	const struct elf_file *file;
	Elf_Data *entries, *versions;
	size_t names, names_size;
	bool is_complete;
};

static void add(struct reading *reading, struct elf_symbol symbol)
{
	reading->is_out_of_memory |= !array_add(&reading->symbols->sorted, symbol);
}

static bool open_table(struct reading *reading, const struct elf_file *file, GElf_Word type,
		       struct table *ret)
{
	struct buf *names = &reading->symbols->names;
	GElf_Shdr header;
	Elf_Scn *section = elf_section_of_type(file, type, &header);
	Elf_Data *strings;

	*ret = (struct table){ file, elf_section_read(section, &reading->budget),
			       .names = names->len, .is_complete = type == SHT_SYMTAB };
	if (!ret->entries)
		return false;
	strings = elf_section_read(elf_getscn(file->elf, header.sh_link), &reading->budget);
	if (!strings)
		return false;
	buf_add(names, strings->d_buf, strings->d_size);
	buf_add_char(names, '\0');
	ret->names_size = strings->d_size;
	if (type == SHT_DYNSYM)
		ret->versions = elf_section_read(elf_section_of_type(file, SHT_GNU_versym, &header),
						 &reading->budget);
	return !names->failed;
}

/* ARM's and RISC-V's mapping symbols, such as $t and $x, mark kinds of bytes and name nothing. */
static bool names_code(const GElf_Sym *entry, const char *name)
{
	int type = GELF_ST_TYPE(entry->st_info);

	if (!*name || entry->st_shndx >= SHN_LORESERVE)
		return false;
	if (type == STT_NOTYPE)
		return *name != '$' && *name != '.' &&
		       (entry->st_size || GELF_ST_VISIBILITY(entry->st_other) != STV_HIDDEN);
	return type == STT_FUNC || type == STT_GNU_IFUNC;
}

static bool is_old_version(const struct table *table, int index, const char *name)
{
	const char *at = memchr(name, '@', strnlen(name, OBJECT_TEXT_MAX_SIZE));
	GElf_Versym version;

	if (table->versions && gelf_getversym(table->versions, index, &version))
		return version & VERSION_HIDDEN;
	return at && at[1] != '@';
}

/* The lowest bit says that a function is in Thumb code. */
static uint64_t start_of(const struct table *table, const GElf_Sym *entry)
{
	return table->file->layout.machine == EM_ARM ? entry->st_value & ~UINT64_C(1) :
						       entry->st_value;
}

static void add_entry(struct reading *reading, const struct table *table, int index,
		      const GElf_Sym *entry)
{
	const char *name = reading->symbols->names.data + table->names + entry->st_name;
	int binding = GELF_ST_BIND(entry->st_info);
	uint64_t start = start_of(table, entry), left;
	GElf_Shdr section;

	/* What follows a label in a stripped file may be any function. */
	if (!names_code(entry, name) || (!entry->st_size && !table->is_complete) ||
	    !gelf_getshdr(elf_getscn(table->file->elf, entry->st_shndx), &section) ||
	    !(section.sh_flags & SHF_EXECINSTR))
		return;
	if (start - section.sh_addr >= section.sh_size)
		return;
	left = MIN(section.sh_size - (start - section.sh_addr), UINT32_MAX);
	add(reading,
	    (struct elf_symbol){ .start = start,
				 .size = entry->st_size ? MIN(entry->st_size, left) : left,
				 .name = table->names + entry->st_name,
				 .binding = (binding != STB_LOCAL) + (binding == STB_GLOBAL),
				 .is_old_version = is_old_version(table, index, name),
				 .is_label = !entry->st_size });
}

/* That of the program, or else of its debug file, or else of its MiniDebugInfo. */
static bool open_full_table(struct reading *reading, const struct elf_file *program,
			    const struct elf_file *debug, struct elf_file *embedded,
			    struct table *ret)
{
	return open_table(reading, program, SHT_SYMTAB, ret) ||
	       open_table(reading, debug, SHT_SYMTAB, ret) ||
	       (debug_file_open_embedded(program, embedded) &&
		open_table(reading, embedded, SHT_SYMTAB, ret));
}

static void add_table(struct reading *reading, const struct table *table)
{
	GElf_Sym entry;

	for (int i = 0; gelf_getsym(table->entries, i, &entry); i++)
		if (entry.st_name < table->names_size)
			add_entry(reading, table, i, &entry);
}

static size_t name_len(const char *name)
{
	size_t len = strnlen(name, OBJECT_TEXT_MAX_SIZE);
	const char *version = len ? memchr(name + 1, '@', len - 1) : NULL;

	return version ? (size_t)(version - name) : len;
}

static int count_underscores(const char *name)
{
	int count = 0;

	while (count < 8 && name[count] == '_')
		count++;
	return count;
}

/* Whether @a is what a programmer would call the function that both name. */
static bool is_better_alias(const struct elf_symbol *a, const struct elf_symbol *b,
			    const char *names)
{
	const char *a_name = names + a->name, *b_name = names + b->name;

	if (a->binding != b->binding)
		return a->binding > b->binding;
	if (a->is_old_version != b->is_old_version)
		return b->is_old_version;
	if (count_underscores(a_name) != count_underscores(b_name))
		return count_underscores(a_name) < count_underscores(b_name);
	if (name_len(a_name) != name_len(b_name))
		return name_len(a_name) > name_len(b_name);
	return strncmp(a_name, b_name, name_len(a_name)) < 0;
}

/* Of those that start together, the outermost comes first, and labels last. */
static int compare_symbols(const void *left, const void *right)
{
	const struct elf_symbol *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if (a->is_label != b->is_label)
		return a->is_label - b->is_label;
	return (a->size < b->size) - (a->size > b->size);
}

/* Leaves one of each function's aliases. A label ends at the next symbol, and is in no function. */
static void sort_symbols(struct elf_symbols *symbols)
{
	struct elf_symbol *items = symbols->sorted.items;
	uint64_t functions_end = 0;
	size_t kept = 0;

	if (!symbols->sorted.count)
		return;
	qsort(items, symbols->sorted.count, sizeof(*items), compare_symbols);
	array_for_each(symbol, &symbols->sorted) {
		struct elf_symbol *last = kept ? &items[kept - 1] : NULL;

		if (symbol->is_label && symbol->start < functions_end)
			continue;
		if (last && !compare_symbols(last, symbol)) {
			if (is_better_alias(symbol, last, symbols->names.data))
				*last = *symbol;
			continue;
		}
		if (last && last->is_label)
			last->size = MIN(last->size, symbol->start - last->start);
		if (!symbol->is_label)
			functions_end = MAX(functions_end, symbol->start + symbol->size);
		items[kept++] = *symbol;
	}
	symbols->sorted.count = kept;
}

/* Searches the first @count. */
static const struct elf_symbol *find(const struct elf_symbol *sorted, size_t count,
				     uint64_t address)
{
	size_t before = count_up_to(sorted, count, start, address);

	for (size_t i = before; i-- && before - i <= MAX_NESTED;)
		if (address - sorted[i].start < sorted[i].size)
			return &sorted[i];
	return NULL;
}

struct plt_reading {
	struct reading *reading;
	const struct table *dynamic;
	size_t sorted_count;
};

static void add_plt_entry(void *context, const struct plt_entry *entry)
{
	const struct plt_reading *plt = context;
	struct elf_symbol symbol = { entry->address, entry->size, .is_plt = true };
	const struct elf_symbol *resolver;
	GElf_Sym target;

	if (entry->symbol) {
		if (!gelf_getsym(plt->dynamic->entries, (int)entry->symbol, &target) ||
		    target.st_name >= plt->dynamic->names_size)
			return;
		symbol.name = plt->dynamic->names + target.st_name;
	} else {
		resolver = find(plt->reading->symbols->sorted.items, plt->sorted_count,
				entry->resolver);
		if (!resolver || resolver->start != entry->resolver)
			return;
		symbol.name = resolver->name;
	}
	if (plt->reading->symbols->names.data[symbol.name] &&
	    elf_budget_take(&plt->reading->budget, sizeof(symbol)))
		add(plt->reading, symbol);
}

static void destroy(void *table)
{
	struct elf_symbols *symbols = table;

	array_deinit(&symbols->sorted);
	buf_deinit(&symbols->names);
	free(symbols);
}

static bool is_stripped(const struct elf_file *program)
{
	GElf_Shdr header;

	return !elf_section_of_type(program, SHT_SYMTAB, &header);
}

static int read_symbols(struct elf_file *program, struct elf_file *debug, void **ret,
			size_t *footprint)
{
	struct elf_symbols *symbols = calloc(1, sizeof(*symbols));
	struct reading reading = { symbols, .budget.left = TABLE_MAX_SIZE };
	auto_elf_file struct elf_file embedded = { 0 };
	struct table full, dynamic;

	if (!symbols)
		return -ENOMEM;
	if (open_full_table(&reading, program, debug, &embedded, &full))
		add_table(&reading, &full);
	if (open_table(&reading, program, SHT_DYNSYM, &dynamic))
		add_table(&reading, &dynamic);
	else
		dynamic = (struct table){ 0 };
	sort_symbols(symbols);
	reading.is_out_of_memory |=
		!plt_each_entry(program, &reading.budget, add_plt_entry,
				&(struct plt_reading){ &reading, &dynamic, symbols->sorted.count });
	sort_symbols(symbols);
	if (reading.budget.is_exceeded || reading.is_out_of_memory || symbols->names.failed) {
		destroy(symbols);
		return reading.budget.is_exceeded ? -EFBIG : -ENOMEM;
	}
	*footprint = symbols->sorted.capacity * sizeof(struct elf_symbol) + symbols->names.len;
	*ret = symbols;
	return 0;
}

const struct elf_table_kind elf_symbols_kind = { "symbols", CACHE_TABLES, is_stripped, read_symbols,
						 destroy };

void elf_symbols_print(const void *table, uint64_t address, struct buf *out)
{
	const struct elf_symbols *symbols = table;
	const struct elf_symbol *symbol =
		find(symbols->sorted.items, symbols->sorted.count, address);
	const char *name;

	if (!symbol)
		return;
	name = symbols->names.data + symbol->name;
	demangle(name, name_len(name), out);
	if (symbol->is_plt)
		buf_add_str(out, "@plt");
}

static void visit_table(const struct reading *reading, const struct table *table,
			elf_function_visitor *visit, void *context)
{
	GElf_Sym entry;

	for (int i = 0; gelf_getsym(table->entries, i, &entry); i++) {
		int type = GELF_ST_TYPE(entry.st_info);
		const char *name;

		if (entry.st_name >= table->names_size || entry.st_shndx == SHN_UNDEF ||
		    (type != STT_FUNC && type != STT_GNU_IFUNC))
			continue;
		name = reading->symbols->names.data + table->names + entry.st_name;
		if (*name && !is_old_version(table, i, name))
			visit(context,
			      &(struct elf_function){ name, name_len(name), start_of(table, &entry),
						      !table->is_complete, type == STT_GNU_IFUNC });
	}
}

int elf_each_function(const struct elf_file *program, const struct elf_file *debug,
		      elf_function_visitor *visit, void *context)
{
	struct elf_symbols symbols = { 0 };
	struct reading reading = { &symbols, .budget.left = TABLE_MAX_SIZE };
	auto_elf_file struct elf_file embedded = { 0 };
	struct table table;
	int err;

	if (open_table(&reading, program, SHT_DYNSYM, &table))
		visit_table(&reading, &table, visit, context);
	if (open_full_table(&reading, program, debug, &embedded, &table))
		visit_table(&reading, &table, visit, context);
	err = symbols.names.failed ? -ENOMEM : reading.budget.is_exceeded ? -EFBIG : 0;
	buf_deinit(&symbols.names);
	return err;
}
