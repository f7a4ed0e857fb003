// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/symbols.h"

#include <errno.h>
#include <inttypes.h>

#include "base/parse.h"

/* How far a module's last function is taken to reach, as kallsyms does not say. */
#define LAST_SYMBOL_REACH (16 * KIB)

struct symbol_entry {
	uint64_t address;
	uint32_t name;	 /* in names; the byte before it is the type */
	uint32_t module; /* in names; 0 for the kernel itself */
};

static const char *name_of(const struct symbols *symbols, const struct symbol_entry *entry)
{
	return symbols->names.data + entry->name;
}

static bool is_code(const struct symbols *symbols, const struct symbol_entry *entry)
{
	return strchr("tTwW", name_of(symbols, entry)[-1]);
}

static size_t word_len(const char *text)
{
	size_t len = 0;

	while (text[len] > ' ' && text[len] < 0x7f)
		len++;
	return len;
}

static uint32_t add_name(struct symbols *symbols, const char *name, size_t len)
{
	uint32_t offset = symbols->names.len;

	buf_add(&symbols->names, name, len);
	buf_add_char(&symbols->names, '\0');
	return offset;
}

/* @entry is the one before, whose module is usually this one's too. */
static bool parse_line(struct symbols *symbols, const char *line, struct symbol_entry *entry)
{
	const char *name, *module;
	size_t len;

	if (!parse_digits(&line, 16, &entry->address) || line[0] != ' ' || line[1] <= ' ' ||
	    line[2] != ' ')
		return false;
	name = line + 3;
	len = word_len(name);

	/* Hidden addresses, per-CPU offsets, and the assembler's marks such as $x. */
	if (!entry->address || (line[1] | 0x20) == 'a' || !len || *name == '$' ||
	    skip_prefix(name, ".L"))
		return false;
	buf_add_char(&symbols->names, line[1]);
	entry->name = add_name(symbols, name, len);

	module = name + len + strspn(name + len, " \t");
	len = word_len(module);
	if (*module != '[' || len < 3 || symbols->names.failed)
		entry->module = 0;
	else if (!entry->module || strlen(symbols->names.data + entry->module) != len - 2 ||
		 memcmp(symbols->names.data + entry->module, module + 1, len - 2) != 0)
		entry->module = add_name(symbols, module + 1, len - 2);
	return true;
}

/* Of several names for one address, the kernel prints the first that it lists. */
static int compare_entries(const void *left, const void *right)
{
	const struct symbol_entry *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return a->name < b->name ? -1 : 1;
}

int symbols_parse(struct symbols *symbols, const char *text)
{
	struct symbol_entry entry = { 0 }, *all;
	struct buf entries = { 0 };
	bool is_sorted = true;
	uint64_t highest = 0;
	size_t count;

	for (; *text; text = strchrnul(text, '\n'), text += !!*text) {
		if (!parse_line(symbols, text, &entry))
			continue;
		buf_add(&entries, &entry, sizeof(entry));
		is_sorted &= entry.address >= highest;
		highest = entry.address;
	}
	symbols->entries = all = (void *)entries.data;
	if (entries.failed || symbols->names.failed)
		return -ENOMEM;

	count = entries.len / sizeof(entry);
	if (!is_sorted)
		qsort(all, count, sizeof(entry), compare_entries);
	for (size_t i = 0; i < count; i++)
		if (!i || all[i].address != all[symbols->count - 1].address)
			all[symbols->count++] = all[i];
	return 0;
}

void symbols_deinit(struct symbols *symbols)
{
	buf_deinit(&symbols->names);
	free(symbols->entries);
}

size_t symbols_rank(const struct symbols *symbols, uint64_t address)
{
	size_t low = 0, high = symbols->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (symbols->entries[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

size_t symbols_find(const struct symbols *symbols, const char *name)
{
	size_t index = 0;

	while (index < symbols->count &&
	       strcmp(name_of(symbols, &symbols->entries[index]), name) != 0)
		index++;
	return index;
}

static bool marks_an_end(const char *name)
{
	return !strcmp(name, "_etext") || !strcmp(name, "_einittext") || !strcmp(name, "_end");
}

/* Whether @entry reaches to the one after it. */
static bool is_bounded(const struct symbols *symbols, const struct symbol_entry *entry)
{
	const struct symbol_entry *next = entry + 1;
	const char *names = symbols->names.data;

	if (next == symbols->entries + symbols->count || !entry->module != !next->module)
		return false;
	if (!entry->module)
		return true;
	return !strcmp(names + entry->module, names + next->module) &&
	       strcmp(names + entry->module, "bpf") != 0 &&
	       is_code(symbols, entry) == is_code(symbols, next);
}

bool symbols_resolve(const struct symbols *symbols, size_t rank, uint64_t address,
		     struct symbol *ret)
{
	const struct symbol_entry *entry;
	uint64_t reach;

	if (!rank)
		return false;
	entry = &symbols->entries[rank - 1];
	*ret = (struct symbol){
		.name = name_of(symbols, entry),
		.module = entry->module ? symbols->names.data + entry->module : NULL,
		.offset = address - entry->address,
		.size = is_bounded(symbols, entry) ? entry[1].address - entry->address :
						     SYMBOL_SIZE_UNKNOWN,
	};
	reach = ret->size ?: is_code(symbols, entry) ? LAST_SYMBOL_REACH : 1;
	return !marks_an_end(ret->name) && ret->offset < reach;
}

void symbols_print_entry(const struct symbols *symbols, size_t index, struct buf *out)
{
	const struct symbol_entry *entry = &symbols->entries[index];
	const char *name = name_of(symbols, entry);

	buf_printf(out, "%016" PRIx64 " %c %s", entry->address, name[-1], name);
	if (entry->module)
		buf_printf(out, "\t[%s]", symbols->names.data + entry->module);
	buf_add_char(out, '\n');
}
