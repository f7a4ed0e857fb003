// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/symbols/symtab.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>

#include "base/array.h"
#include "base/error.h"
#include "base/parse.h"

struct string_entry {
	uint64_t address;
	const char *text;
};

struct symtab {
	atomic_uint refs;
	struct symtab *kernel; /* has the tables: itself, or else a reference */
	struct objects *objects;

	address_table_loader *load;
	void *context;
	struct error_log *log;

	struct {
		pthread_mutex_t lock;
		atomic_bool is_loaded;
	} tables[TABLE_COUNT];

	atomic_bool has_met_shortage;

	struct symbols symbols;
	size_t lazy_preemption; /* the index of a symbol that came with it */
	struct buf string_text;
	ARRAY(struct string_entry) strings; /* by rising address */
};

struct symtab_usage {
	struct symtab *symtab;
	atomic_bool *is_used[TABLE_COUNT];
};

struct symtab *symtab_create(address_table_loader *load, void *context, struct error_log *log)
{
	struct symtab *symtab = calloc(1, sizeof(*symtab));

	if (!symtab)
		return NULL;
	symtab->refs = 1;
	symtab->kernel = symtab;
	symtab->load = load;
	symtab->context = context;
	symtab->log = log;
	for (int i = 0; i < TABLE_COUNT; i++)
		pthread_mutex_init(&symtab->tables[i].lock, NULL);
	return symtab;
}

struct symtab *symtab_create_for(struct objects *objects)
{
	struct symtab *symtab = symtab_create(NULL, NULL, NULL);

	if (symtab)
		symtab->objects = objects;
	return symtab;
}

void symtab_follow(struct symtab **symtab, struct symtab *kernel)
{
	if ((*symtab)->kernel == kernel)
		return;
	if ((*symtab)->kernel != *symtab) {
		struct symtab *next = symtab_create_for((*symtab)->objects);

		if (!next)
			return;
		symtab_unref(*symtab);
		*symtab = next;
	}
	(*symtab)->kernel = symtab_ref(kernel);
}

struct objects *symtab_objects(const struct symtab *symtab)
{
	return symtab->objects;
}

struct symtab *symtab_ref(struct symtab *symtab)
{
	symtab->refs++;
	return symtab;
}

void symtab_unref(struct symtab *symtab)
{
	while (symtab && !--symtab->refs) {
		struct symtab *kernel = symtab->kernel == symtab ? NULL : symtab->kernel;

		symbols_deinit(&symtab->symbols);
		buf_deinit(&symtab->string_text);
		array_deinit(&symtab->strings);
		free(symtab);
		symtab = kernel;
	}
}

/* printk_formats escapes newlines, tabs and quotes, but not backslashes. */
static void unescape(char *text)
{
	char *to = text;

	for (; *text; text++) {
		if (*text != '\\' || !text[1] || !strchr("nt\"", text[1])) {
			*to++ = *text;
			continue;
		}
		text++;
		*to++ = (char)(*text == 'n' ? '\n' : *text == 't' ? '\t' : '"');
	}
	*to = '\0';
}

static int compare_strings(const void *left, const void *right)
{
	const struct string_entry *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

/* Each line is like: 0xffffffff81234567 : "text" */
static int parse_strings(struct symtab *symtab, char *rest)
{
	int err = 0;

	while (rest && !err) {
		char *line = strsep(&rest, "\n"), *first = strchr(line, '"');
		char *last = strrchr(line, '"');
		const char *digits = skip_prefix(line, "0x");
		struct string_entry entry;

		if (!digits || !parse_digits(&digits, 16, &entry.address) || first == last)
			continue;
		*last = '\0';
		unescape(first + 1);
		entry.text = first + 1;
		err = array_add(&symtab->strings, entry) ? 0 : -ENOMEM;
	}
	if (symtab->strings.count)
		qsort(symtab->strings.items, symtab->strings.count, sizeof(struct string_entry),
		      compare_strings);
	return err;
}

int symtab_read_text(struct symtab *symtab, enum address_table table, struct buf *out)
{
	int err = symtab->kernel->load(symtab->kernel->context, table, out);

	return err ?: buf_string(out) ? 0 : -ENOMEM;
}

static int read_table(struct symtab *symtab, enum address_table table)
{
	auto_buf struct buf kallsyms = { 0 };
	struct buf *text = table == TABLE_KALLSYMS ? &kallsyms : &symtab->string_text;
	int err = symtab_read_text(symtab, table, text);

	if (err)
		return err;
	if (table == TABLE_PRINTK_FORMATS)
		return parse_strings(symtab, text->data);
	err = symbols_parse(&symtab->symbols, text);
	symtab->lazy_preemption = symbols_find(&symtab->symbols, "resched_curr_lazy");
	return err;
}

static void load_table(struct symtab *symtab, enum address_table table)
{
	struct error error;
	int err;

	guard(&symtab->tables[table].lock);
	if (symtab->tables[table].is_loaded)
		return;
	err = read_table(symtab, table);
	if (err && err != -ENOENT) {
		error_format(&error, -err, "cannot read %s",
			     table == TABLE_KALLSYMS ? "kallsyms" : "printk_formats");
		error_log_add(symtab->log, "%s", error.message);
	}
	if (is_shortage(err))
		symtab->has_met_shortage = true;
	symtab->tables[table].is_loaded = true;
}

/* Returns the symtab that has it. */
static struct symtab *need_table(struct symtab *symtab, enum address_table table)
{
	if (unlikely(!symtab->kernel->tables[table].is_loaded))
		load_table(symtab->kernel, table);
	return symtab->kernel;
}

void symtab_preload(struct symtab *symtab)
{
	need_table(symtab, TABLE_KALLSYMS);
	need_table(symtab, TABLE_PRINTK_FORMATS);
}

bool symtab_is_worth_renewing(const struct symtab *symtab)
{
	return symtab->kernel->has_met_shortage;
}

static void note_use(struct symtab_usage *usage, enum address_table table, size_t index)
{
	if (usage)
		atomic_store_explicit(&usage->is_used[table][index], true, memory_order_relaxed);
}

const char *symtab_string(struct symtab *symtab, struct symtab_usage *usage, uint64_t address)
{
	const struct string_entry key = { .address = address }, *found;

	symtab = need_table(symtab, TABLE_PRINTK_FORMATS);
	if (!symtab->strings.count)
		return NULL;
	found = bsearch(&key, symtab->strings.items, symtab->strings.count, sizeof(key),
			compare_strings);
	if (!found)
		return NULL;
	note_use(usage, TABLE_PRINTK_FORMATS, found - symtab->strings.items);
	return found->text;
}

bool symtab_symbol(struct symtab *symtab, struct symtab_usage *usage, uint64_t address,
		   struct symbol *ret)
{
	size_t rank;

	/* A null pointer is never a symbol, so kallsyms need not be loaded for it. */
	if (!address)
		return false;
	symtab = need_table(symtab, TABLE_KALLSYMS);
	rank = symbols_rank(&symtab->symbols, address);
	if (rank) {
		note_use(usage, TABLE_KALLSYMS, rank - 1);
		note_use(usage, TABLE_KALLSYMS, rank);
	}
	return symbols_resolve(&symtab->symbols, rank, address, ret);
}

int symtab_locate(struct symtab *symtab, struct symbol_place *places, size_t count)
{
	if (!count)
		return 0;
	symtab = need_table(symtab, TABLE_KALLSYMS);
	return symbols_locate(&symtab->symbols, places, count);
}

bool symtab_has_lazy_preemption(struct symtab *symtab)
{
	symtab = need_table(symtab, TABLE_KALLSYMS);
	return symtab->lazy_preemption < symtab->symbols.count;
}

struct symtab_usage *symtab_usage_create(struct symtab *symtab)
{
	struct symtab_usage *usage = calloc(1, sizeof(*usage));

	if (!usage)
		return NULL;
	symtab = symtab->kernel;
	symtab_preload(symtab);
	usage->symtab = symtab_ref(symtab);
	usage->is_used[TABLE_KALLSYMS] = calloc(symtab->symbols.count + 1, sizeof(atomic_bool));
	usage->is_used[TABLE_PRINTK_FORMATS] =
		calloc(symtab->strings.count + 1, sizeof(atomic_bool));
	if (usage->is_used[TABLE_KALLSYMS] && usage->is_used[TABLE_PRINTK_FORMATS])
		return usage;
	symtab_usage_destroy(usage);
	return NULL;
}

void symtab_usage_destroy(struct symtab_usage *usage)
{
	if (!usage)
		return;
	for (int i = 0; i < TABLE_COUNT; i++)
		free(usage->is_used[i]);
	symtab_unref(usage->symtab);
	free(usage);
}

static void print_string(const struct string_entry *entry, struct buf *out)
{
	buf_printf(out, "0x%" PRIx64 " : \"", entry->address);
	for (const char *c = entry->text; *c; c++) {
		if (*c == '\n' || *c == '\t' || *c == '"')
			buf_add_str(out, *c == '\n' ? "\\n" : *c == '\t' ? "\\t" : "\\\"");
		else
			buf_add_char(out, *c);
	}
	buf_add_str(out, "\"\n");
}

void symtab_usage_write(struct symtab_usage *usage, enum address_table table, struct buf *out)
{
	const struct symtab *symtab = usage->symtab;
	size_t count = table == TABLE_KALLSYMS ? symtab->symbols.count : symtab->strings.count;

	for (size_t i = 0; i < count; i++) {
		if (!usage->is_used[table][i] &&
		    (table != TABLE_KALLSYMS || i != symtab->lazy_preemption))
			continue;
		if (table == TABLE_KALLSYMS)
			symbols_print_entry(&symtab->symbols, i, out);
		else
			print_string(&symtab->strings.items[i], out);
	}
}
