// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/symbols/symbols.h"

#include <errno.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/digits.h"
#include "base/parse.h"

/* How far a module's last function is taken to reach, as kallsyms does not say. */
#define LAST_SYMBOL_REACH (16 * KIB)
#define USUAL_LINE_LEN 40

struct symbol_entry {
	uint64_t address;
	uint32_t name;	 /* in names; the byte before it is the type */
	uint32_t module; /* in names; 0 for the kernel itself */
};

static const char *name_of(const struct symbols *symbols, const struct symbol_entry *entry)
{
	return symbols->names + entry->name;
}

static bool is_code(const struct symbols *symbols, const struct symbol_entry *entry)
{
	char type = name_of(symbols, entry)[-1];

	return type == 't' || type == 'T' || type == 'w' || type == 'W';
}

/* The names are packed into the start of the text, behind the line that is being read. */
struct parser {
	char *names;
	uint32_t names_len;
	const char *at;
};

static size_t word_len(const char *text)
{
	size_t len = 0, run;

	do {
		byte_vector bytes = load_vector(text + len);
		byte_vector is_end = (bytes <= ' ') | (bytes == 0x7f);

		run = first_match(&is_end);
		len += run;
	} while (run == VECTOR_SIZE);
	return len;
}

/* Each round joins every pair of neighbours at once. */
static uint32_t eight_hex_value(const char *digits)
{
	uint64_t value = load_u64((struct abi){ .big_endian = true }, digits);

	value = (value & 0xf * EACH_BYTE) + 9 * (value >> 6 & EACH_BYTE);
	value = (value | value >> 4) & UINT64_C(0x00ff00ff00ff00ff);
	value = (value | value >> 8) & UINT64_C(0x0000ffff0000ffff);
	return value | value >> 16;
}

static bool parse_address(const char **text, uint64_t *ret)
{
	byte_vector bytes = load_vector(*text);
	byte_vector is_other = ((bytes < '0') | (bytes > '9')) & ((bytes < 'a') | (bytes > 'f'));

	if (first_match(&is_other) < VECTOR_SIZE || (*text)[VECTOR_SIZE] != ' ')
		return parse_digits(text, 16, ret);
	*ret = (uint64_t)eight_hex_value(*text) << 32 | eight_hex_value(*text + 8);
	*text += VECTOR_SIZE;
	return true;
}

static uint32_t add_name(struct parser *parser, const char *name, size_t len)
{
	uint32_t offset = parser->names_len;

	memmove(parser->names + offset, name, len);
	parser->names[offset + len] = '\0';
	parser->names_len += len + 1;
	return offset;
}

/* @last is the module of the line before, which is usually this one's too. */
static uint32_t parse_module(struct parser *parser, uint32_t last)
{
	const char *word = parser->at;
	size_t len;

	while (*word == ' ' || *word == '\t')
		word++;
	len = *word == '[' ? word_len(word) : 0;
	parser->at = word + len;
	if (len < 3)
		return 0;
	if (last && !strncmp(parser->names + last, word + 1, len - 2) &&
	    !parser->names[last + len - 2])
		return last;
	return add_name(parser, word + 1, len - 2);
}

/* @entry comes in as the one before. */
static bool parse_line(struct parser *parser, struct symbol_entry *entry)
{
	const char *at = parser->at, *name;
	size_t len;

	if (!parse_address(&at, &entry->address) || at[0] != ' ' || at[1] <= ' ' || at[2] != ' ')
		return false;
	name = at + 3;
	len = word_len(name);

	/* Hidden addresses, per-CPU offsets, and the assembler's marks such as $x. */
	if (!entry->address || (at[1] | 0x20) == 'a' || !len || name[0] == '$' ||
	    (name[0] == '.' && name[1] == 'L'))
		return false;
	parser->names[parser->names_len++] = at[1];
	entry->name = add_name(parser, name, len);
	parser->at = name + len;
	entry->module = parse_module(parser, entry->module);
	return true;
}

/* Where the entries that are in order from @start on end. */
static size_t run_end(const struct symbol_entry *entries, size_t start, size_t count)
{
	size_t end = MIN(start + 1, count);

	while (end < count && entries[end].address >= entries[end - 1].address)
		end++;
	return end;
}

/* Of several names for one address, the kernel prints the first that it lists: so ties stay. */
static void merge(struct symbol_entry *entries, size_t middle, size_t end,
		  struct symbol_entry *spare)
{
	size_t left = middle, right = end - middle;

	memcpy(spare, entries + middle, right * sizeof(*spare));
	while (right) {
		if (left && entries[left - 1].address > spare[right - 1].address)
			entries[--end] = entries[--left];
		else
			entries[--end] = spare[--right];
	}
}

/* The kernel's own symbols come first and in order, so only the modules' need sorting. */
static bool sort(struct symbol_entry *entries, size_t count)
{
	size_t own = run_end(entries, 0, count), middle, end;
	auto_free struct symbol_entry *spare = NULL;
	struct symbol_entry *rest;

	if (own == count)
		return true;
	spare = reallocarray(NULL, count - own, sizeof(*spare));
	if (!spare)
		return false;
	rest = entries + own;
	while (run_end(rest, 0, count - own) < count - own) {
		for (size_t start = 0; start < count - own; start = end) {
			middle = run_end(rest, start, count - own);
			end = run_end(rest, middle, count - own);
			merge(rest + start, middle - start, end - start, spare);
		}
	}
	merge(entries, own, count, spare);
	return true;
}

int symbols_parse(struct symbols *symbols, struct buf *text)
{
	auto_array ARRAY(struct symbol_entry) entries = { 0 };
	struct symbol_entry entry = { 0 };
	struct parser parser;

	/* These NULs end the text, and let the parser read whole vectors. */
	buf_fill(text, '\0', 2 * VECTOR_SIZE);
	if (text->failed || !array_reserve(&entries, text->len / USUAL_LINE_LEN))
		return -ENOMEM;
	for (parser = (struct parser){ .names = text->data, .at = text->data }; *parser.at;) {
		if (parse_line(&parser, &entry) && !array_add(&entries, entry))
			return -ENOMEM;
		if (*parser.at != '\n')
			parser.at = strchrnul(parser.at, '\n');
		parser.at += !!*parser.at;
	}
	if (!sort(entries.items, entries.count))
		return -ENOMEM;

	symbols->names = realloc(text->data, parser.names_len + 1) ?: text->data;
	*text = (struct buf){ 0 };
	symbols->entries = take_ptr(entries.items);
	for (size_t i = 0; i < entries.count; i++)
		if (!i ||
		    symbols->entries[i].address != symbols->entries[symbols->count - 1].address)
			symbols->entries[symbols->count++] = symbols->entries[i];
	return 0;
}

void symbols_deinit(struct symbols *symbols)
{
	free(symbols->names);
	free(symbols->entries);
}

/* No branch depends on an address, since half of them would be mispredicted. */
size_t symbols_rank(const struct symbols *symbols, uint64_t address)
{
	const struct symbol_entry *low = symbols->entries;

	if (!symbols->count)
		return 0;
	for (size_t left = symbols->count, half; (half = left / 2); left -= half) {
		__builtin_prefetch(low + half / 2);
		__builtin_prefetch(low + half + half / 2);
		low += low[half].address <= address ? half : 0;
	}
	return low - symbols->entries + (low->address <= address);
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
	if (name[0] != '_' || name[1] != 'e')
		return false;
	return !strcmp(name, "_etext") || !strcmp(name, "_einittext") || !strcmp(name, "_end");
}

/* Whether the symbol after @entry is where @entry ends. */
static bool is_bounded(const struct symbols *symbols, const struct symbol_entry *entry)
{
	const struct symbol_entry *next = entry + 1;
	const char *names = symbols->names;

	if (next == symbols->entries + symbols->count || !entry->module != !next->module)
		return false;
	if (!entry->module)
		return true;
	return !strcmp(names + entry->module, names + next->module) &&
	       strcmp(names + entry->module, "bpf") != 0 &&
	       is_code(symbols, entry) == is_code(symbols, next);
}

static int compare_places(const void *left, const void *right)
{
	return strcmp((*(struct symbol_place *const *)left)->name,
		      (*(struct symbol_place *const *)right)->name);
}

static void offer_entry(const struct symbols *symbols, const struct symbol_entry *entry,
			struct symbol_place *place)
{
	bool has_its_size =
		is_bounded(symbols, entry) && entry[1].address - entry->address == place->size;

	if (has_its_size || !place->address)
		place->address = entry->address + place->offset;
}

int symbols_locate(const struct symbols *symbols, struct symbol_place *places, size_t count)
{
	auto_free struct symbol_place **by_name = calloc(count + 1, sizeof(void *));

	if (!by_name)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		by_name[i] = &places[i];
	qsort(by_name, count, sizeof(void *), compare_places);
	for (size_t i = 0; i < symbols->count; i++) {
		const struct symbol_entry *entry = &symbols->entries[i];
		const struct symbol_place *key =
			&(struct symbol_place){ .name = name_of(symbols, entry) };
		struct symbol_place **found =
			bsearch(&key, by_name, count, sizeof(void *), compare_places);

		if (!found || !entry->address || !is_code(symbols, entry))
			continue;
		while (found > by_name && !compare_places(found - 1, &key))
			found--;
		for (; found < by_name + count && !compare_places(found, &key); found++)
			offer_entry(symbols, entry, *found);
	}
	return 0;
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
		.module = entry->module ? symbols->names + entry->module : NULL,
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
		buf_printf(out, "\t[%s]", symbols->names + entry->module);
	buf_add_char(out, '\n');
}

uint64_t kallsyms_find_address(const char *kallsyms, const char *word)
{
	const char *line = strstr(kallsyms, word);
	uint64_t address;

	while (line && line > kallsyms && line[-1] != '\n')
		line--;
	return line && parse_digits(&line, 16, &address) ? address : 0;
}
