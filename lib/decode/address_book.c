// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/address_book.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>

#include "base/error.h"
#include "base/parse.h"

struct string_entry {
	uint64_t address;
	const char *text;
};

struct address_book {
	atomic_uint refs;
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
	struct string_entry *strings; /* by rising address */
	size_t string_count;
};

struct address_usage {
	struct address_book *book;
	atomic_bool *is_used[TABLE_COUNT];
};

struct address_book *address_book_create(address_table_loader *load, void *context,
					 struct error_log *log)
{
	struct address_book *book = calloc(1, sizeof(*book));

	if (!book)
		return NULL;
	book->refs = 1;
	book->load = load;
	book->context = context;
	book->log = log;
	for (int i = 0; i < TABLE_COUNT; i++)
		pthread_mutex_init(&book->tables[i].lock, NULL);
	return book;
}

struct address_book *address_book_ref(struct address_book *book)
{
	book->refs++;
	return book;
}

void address_book_unref(struct address_book *book)
{
	if (!book || --book->refs)
		return;
	symbols_deinit(&book->symbols);
	buf_deinit(&book->string_text);
	free(book->strings);
	free(book);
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
static int parse_strings(struct address_book *book, char *rest)
{
	struct buf entries = { 0 };

	while (rest) {
		char *line = strsep(&rest, "\n"), *first = strchr(line, '"');
		char *last = strrchr(line, '"');
		const char *digits = skip_prefix(line, "0x");
		struct string_entry entry;

		if (!digits || !parse_digits(&digits, 16, &entry.address) || first == last)
			continue;
		*last = '\0';
		unescape(first + 1);
		entry.text = first + 1;
		buf_add(&entries, &entry, sizeof(entry));
	}
	book->strings = (void *)entries.data;
	book->string_count = entries.len / sizeof(*book->strings);
	if (book->string_count)
		qsort(book->strings, book->string_count, sizeof(*book->strings), compare_strings);
	return entries.failed ? -ENOMEM : 0;
}

int address_book_read_text(struct address_book *book, enum address_table table, struct buf *out)
{
	int err = book->load(book->context, table, out);

	return err ?: buf_string(out) ? 0 : -ENOMEM;
}

static int read_table(struct address_book *book, enum address_table table)
{
	auto_buf struct buf kallsyms = { 0 };
	struct buf *text = table == TABLE_KALLSYMS ? &kallsyms : &book->string_text;
	int err = address_book_read_text(book, table, text);

	if (err)
		return err;
	if (table == TABLE_PRINTK_FORMATS)
		return parse_strings(book, text->data);
	err = symbols_parse(&book->symbols, text->data);
	book->lazy_preemption = symbols_find(&book->symbols, "resched_curr_lazy");
	return err;
}

static void load_table(struct address_book *book, enum address_table table)
{
	struct error error;
	int err;

	guard(&book->tables[table].lock);
	if (book->tables[table].is_loaded)
		return;
	err = read_table(book, table);
	if (err && err != -ENOENT) {
		error_format(&error, -err, "cannot read %s",
			     table == TABLE_KALLSYMS ? "kallsyms" : "printk_formats");
		error_log_add(book->log, "%s", error.message);
	}
	if (is_shortage(err))
		book->has_met_shortage = true;
	book->tables[table].is_loaded = true;
}

static void need_table(struct address_book *book, enum address_table table)
{
	if (unlikely(!book->tables[table].is_loaded))
		load_table(book, table);
}

void address_book_preload(struct address_book *book)
{
	need_table(book, TABLE_KALLSYMS);
	need_table(book, TABLE_PRINTK_FORMATS);
}

bool address_book_is_worth_renewing(const struct address_book *book)
{
	return book->has_met_shortage;
}

static void note_use(struct address_usage *usage, enum address_table table, size_t index)
{
	if (usage)
		atomic_store_explicit(&usage->is_used[table][index], true, memory_order_relaxed);
}

const char *address_book_string(struct address_book *book, struct address_usage *usage,
				uint64_t address)
{
	const struct string_entry key = { .address = address }, *found;

	need_table(book, TABLE_PRINTK_FORMATS);
	if (!book->string_count)
		return NULL;
	found = bsearch(&key, book->strings, book->string_count, sizeof(key), compare_strings);
	if (!found)
		return NULL;
	note_use(usage, TABLE_PRINTK_FORMATS, found - book->strings);
	return found->text;
}

bool address_book_symbol(struct address_book *book, struct address_usage *usage, uint64_t address,
			 struct symbol *ret)
{
	size_t rank;

	need_table(book, TABLE_KALLSYMS);
	rank = symbols_rank(&book->symbols, address);
	if (rank) {
		note_use(usage, TABLE_KALLSYMS, rank - 1);
		note_use(usage, TABLE_KALLSYMS, rank);
	}
	return symbols_resolve(&book->symbols, rank, address, ret);
}

bool address_book_has_lazy_preemption(struct address_book *book)
{
	need_table(book, TABLE_KALLSYMS);
	return book->lazy_preemption < book->symbols.count;
}

struct address_usage *address_usage_create(struct address_book *book)
{
	struct address_usage *usage = calloc(1, sizeof(*usage));

	if (!usage)
		return NULL;
	address_book_preload(book);
	usage->book = address_book_ref(book);
	usage->is_used[TABLE_KALLSYMS] = calloc(book->symbols.count + 1, sizeof(atomic_bool));
	usage->is_used[TABLE_PRINTK_FORMATS] = calloc(book->string_count + 1, sizeof(atomic_bool));
	if (usage->is_used[TABLE_KALLSYMS] && usage->is_used[TABLE_PRINTK_FORMATS])
		return usage;
	address_usage_destroy(usage);
	return NULL;
}

void address_usage_destroy(struct address_usage *usage)
{
	if (!usage)
		return;
	for (int i = 0; i < TABLE_COUNT; i++)
		free(usage->is_used[i]);
	address_book_unref(usage->book);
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

void address_usage_write(struct address_usage *usage, enum address_table table, struct buf *out)
{
	const struct address_book *book = usage->book;
	size_t count = table == TABLE_KALLSYMS ? book->symbols.count : book->string_count;

	for (size_t i = 0; i < count; i++) {
		if (!usage->is_used[table][i] &&
		    (table != TABLE_KALLSYMS || i != book->lazy_preemption))
			continue;
		if (table == TABLE_KALLSYMS)
			symbols_print_entry(&book->symbols, i, out);
		else
			print_string(&book->strings[i], out);
	}
}
