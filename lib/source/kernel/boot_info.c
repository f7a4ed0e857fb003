// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/kernel/boot_info.h"

#include <errno.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/parse.h"

/* No kernel has smaller pages, and both it and its modules are placed by whole ones. */
#define PLACEMENT_UNIT (4 * KIB)

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares. */
#define for_each_line(line, text)                \
	for (const char *line = (text); *(line); \
	     (line) = strchrnul(line, '\n'), (line) += !!*(line))
/* NOLINTEND(bugprone-macro-parentheses) */

struct word {
	const char *text;
	size_t len;
};

struct symbol_line {
	uint64_t address;
	struct word rest; /* all that follows the address */
	bool is_code;
	struct word name;
	struct word module; /* empty for the kernel itself */
};

/* The kernel's own image, in this boot. */
struct image {
	uint64_t first;
	uint64_t last;
	uint64_t shift; /* how far it has moved since the previous boot */
	bool is_placed;
};

/* A module of the previous boot. */
struct module {
	struct word name;
	uint64_t old_base;
	uint64_t base;	    /* these two are 0 unless it is loaded now */
	uint64_t size;	    /* of more than its code */
	uint64_t code_size; /* 0 if its symbols are to be left out */
	bool is_overlaid;
};

static struct word word_at(const char *text, const char *ends)
{
	return (struct word){ text, strcspn(text, ends) };
}

static bool are_equal(struct word a, struct word b)
{
	return a.len == b.len && !memcmp(a.text, b.text, a.len);
}

static bool word_is(struct word word, const char *text)
{
	return are_equal(word, word_at(text, ""));
}

static bool find_delta(const char *info, const char *key, uint64_t *ret)
{
	for_each_line(line, info) {
		const char *value = skip_prefix(line, key), *digits;

		if (!value)
			continue;
		digits = value + (*value == '-');
		if (!parse_digits(&digits, 10, ret))
			return false;
		*ret = *value == '-' ? -*ret : *ret;
		return true;
	}
	return false;
}

static bool find_deltas(const char *info, uint64_t *text, uint64_t *data)
{
	return find_delta(info, "text delta:\t", text) && find_delta(info, "data delta:\t", data);
}

/* Such a line is an address, a tab, and "[kernel]" or a module's name. */
static bool parse_base(const char *line, uint64_t *address, struct word *name)
{
	if (!parse_digits(&line, 16, address) || *line != '\t')
		return false;
	*name = word_at(line + 1, "\n");
	return true;
}

static bool find_old_text(const char *info, uint64_t *ret)
{
	struct word name;

	for_each_line(line, info)
		if (parse_base(line, ret, &name) && word_is(name, "[kernel]"))
			return true;
	return false;
}

enum boot boot_info_classify(const char *info)
{
	uint64_t text, data;

	if (find_deltas(info, &text, &data))
		return text || data ? BOOT_LAST : BOOT_EITHER;
	/* The kernel's address is 0 until some boot has used the memory. */
	if (find_old_text(info, &text))
		return text ? BOOT_LAST : BOOT_THIS;
	return skip_prefix(info, "# Current") ? BOOT_THIS : BOOT_EITHER;
}

/* Hidden addresses and per-CPU offsets did not move with the rest, so they do not count. */
static bool parse_symbol(const char *line, struct symbol_line *ret)
{
	const char *after;

	if (!parse_digits(&line, 16, &ret->address) || !ret->address || line[0] != ' ' ||
	    line[1] <= ' ' || line[2] != ' ' || (line[1] | 0x20) == 'a')
		return false;
	ret->rest = word_at(line, "\n");
	ret->is_code = strchr("tTwW", line[1]);
	ret->name = word_at(line + 3, " \t\n");
	after = ret->name.text + ret->name.len;
	after += strspn(after, " \t");
	ret->module = *after == '[' ? word_at(after + 1, "]\n") : word_at("", "");
	return true;
}

static struct image place_image(const struct boot_texts *texts)
{
	struct image image = { .first = UINT64_MAX };
	uint64_t text = 0, old_text, data_shift;
	struct symbol_line symbol;

	for_each_line(line, texts->kallsyms) {
		if (!parse_symbol(line, &symbol) || symbol.module.len)
			continue;
		image.first = MIN(image.first, symbol.address);
		image.last = MAX(image.last, symbol.address);
		if (word_is(symbol.name, "_text") || (!text && word_is(symbol.name, "_stext")))
			text = symbol.address;
	}
	/*
	 * If the kernel's text and data moved by different amounts, or not by whole pages, the
	 * previous boot ran another build.
	 */
	if (find_deltas(texts->info, &image.shift, &data_shift)) {
		image.is_placed = image.shift == data_shift;
	} else if (text && find_old_text(texts->info, &old_text)) {
		image.shift = text - old_text;
		image.is_placed = true;
	}
	image.is_placed &= !(image.shift % PLACEMENT_UNIT);
	return image;
}

/* A line is like: ext4 1142784 1 - Live 0xffffffffc0621000 */
static void find_loaded(const char *loaded, struct module *module)
{
	static const char state[] = " Live 0x";

	for_each_line(line, loaded) {
		const char *size, *base;

		if (!are_equal(word_at(line, " \n"), module->name))
			continue;
		base = memmem(line, word_at(line, "\n").len, state, strlen(state));
		if (!base)
			return;
		base += strlen(state);
		size = line + module->name.len + 1;
		if (!parse_digits(&base, 16, &module->base) ||
		    !parse_digits(&size, 10, &module->size))
			module->size = 0;
	}
}

/* Only the place of a module's code is known: its data is allocated apart. */
static bool has_symbol(const struct module *module, const struct symbol_line *symbol)
{
	return symbol->is_code && symbol->address - module->base < module->size &&
	       are_equal(symbol->module, module->name);
}

struct modules {
	ARRAY_OF(struct module);
};

static int list_modules(const struct boot_texts *texts, struct modules *modules)
{
	for_each_line(line, texts->info) {
		struct module module = { 0 };

		if (!parse_base(line, &module.old_base, &module.name) ||
		    word_is(module.name, "[kernel]"))
			continue;
		find_loaded(texts->modules, &module);
		if (!array_add(modules, module))
			return -ENOMEM;
	}
	return 0;
}

static void measure_code(const char *kallsyms, struct module *modules, size_t count)
{
	struct symbol_line symbol;

	for_each_line(line, kallsyms) {
		if (!parse_symbol(line, &symbol) || !symbol.module.len)
			continue;
		for (size_t i = 0; i < count; i++) {
			struct module *module = &modules[i];
			uint64_t size = ROUND_UP(symbol.address - module->base + 1, PLACEMENT_UNIT);

			if (has_symbol(module, &symbol))
				module->code_size = MAX(module->code_size, size);
		}
	}
}

/*
 * last_boot_info keeps modules that were unloaded, and does not say when another took their place.
 */
static void drop_overlaid(struct module *modules, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct module *a = &modules[i];

		for (struct module *b = modules; b < modules + count; b++)
			if (b->old_base - a->old_base < a->code_size &&
			    (b->old_base != a->old_base || !are_equal(a->name, b->name)))
				a->is_overlaid = b->is_overlaid = true;
	}
	for (size_t i = 0; i < count; i++)
		if (modules[i].is_overlaid)
			modules[i].code_size = 0;
}

static void add_line(struct buf *out, uint64_t address, struct word rest)
{
	buf_printf(out, "%016" PRIx64, address);
	buf_add(out, rest.text, rest.len);
	buf_add_char(out, '\n');
}

/*
 * Marks the end of a module's code. Otherwise its last function would seem to reach into whatever
 * came next.
 */
static void add_end(struct buf *out, const struct module *module)
{
	buf_printf(out, "%016" PRIx64 " r _etext\t[", module->old_base + module->code_size);
	buf_add(out, module->name.text, module->name.len);
	buf_add_str(out, "]\n");
}

int boot_info_kallsyms(const struct boot_texts *texts, struct buf *out)
{
	struct image image = place_image(texts);
	auto_array struct modules list = { 0 };
	struct symbol_line symbol;
	struct module *modules;
	size_t count;

	if (!image.is_placed)
		return 0;
	if (list_modules(texts, &list))
		return -ENOMEM;
	modules = list.items;
	count = list.count;
	measure_code(texts->kallsyms, modules, count);
	drop_overlaid(modules, count);

	for_each_line(line, texts->kallsyms) {
		if (!parse_symbol(line, &symbol))
			continue;
		if (!symbol.module.len)
			add_line(out, symbol.address - image.shift, symbol.rest);
		for (size_t i = 0; symbol.module.len && i < count; i++)
			if (modules[i].code_size && has_symbol(&modules[i], &symbol))
				add_line(out,
					 symbol.address - modules[i].base + modules[i].old_base,
					 symbol.rest);
	}
	/* The end marks come last, since the first name of an address is the one that counts. */
	for (size_t i = 0; i < count; i++)
		if (modules[i].code_size)
			add_end(out, &modules[i]);
	return out->failed ? -ENOMEM : 0;
}

int boot_info_printk_formats(const struct boot_texts *texts, const char *formats, struct buf *out)
{
	struct image image = place_image(texts);

	for_each_line(line, image.is_placed ? formats : "") {
		const char *rest = skip_prefix(line, "0x");
		uint64_t address;

		/*
		 * A module's strings are left out: they are allocated apart from its code, at an
		 * unknown address.
		 */
		if (!rest || !parse_digits(&rest, 16, &address) || address < image.first ||
		    address > image.last)
			continue;
		buf_add_str(out, "0x");
		add_line(out, address - image.shift, word_at(rest, "\n"));
	}
	return out->failed ? -ENOMEM : 0;
}
