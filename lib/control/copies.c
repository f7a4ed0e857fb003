// SPDX-License-Identifier: LGPL-2.1-or-later
#include "control/copies.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "base/parse.h"
#include "decode/symbols/symtab.h"

#define ANCHOR "_stext"

const char *kallsyms_read(struct buf *text)
{
	auto_close int fd = text->len ? -1 : open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);

	if (fd >= 0 && file_read_fd(fd, ADDRESS_TABLE_MAX_SIZE, text) != 0 && !text->failed)
		buf_clear(text);
	return buf_string(text);
}

static uint64_t find_anchor(const char *kallsyms)
{
	return kallsyms_find_address(kallsyms, " " ANCHOR "\n");
}

bool kallsyms_has_addresses(const char *kallsyms)
{
	return find_anchor(kallsyms);
}

/* What follows the function's own name. A .cold symbol is jumped to, and so is no copy. */
static bool classify(const char *suffix, enum copy_kind *ret)
{
	static const char *const clones[] = { ".isra.", ".constprop.", ".lto_priv.", ".llvm." };

	if (strstr(suffix, ".cold"))
		return false;
	*ret = strstr(suffix, ".part.") ? COPY_PART : COPY_CLONE;
	for (size_t i = 0; i < ARRAY_SIZE(clones); i++)
		if (skip_prefix(suffix, clones[i]))
			return true;
	if (!*suffix)
		*ret = COPY_ORIGINAL;
	return !*suffix || skip_prefix(suffix, ".part.");
}

/* "ADDRESS TYPE NAME", and "\t[MODULE]" if it is in one. */
struct symbol_line {
	uint64_t address;
	char name[SYMBOL_NAME_SIZE];
	char module[SYMBOL_NAME_SIZE / 3];
};

/* @name is where a name would start, were this a function's line. */
static bool parse_line(const char *kallsyms, const char *name, struct symbol_line *ret)
{
	const char *start = memrchr(kallsyms, '\n', name - kallsyms);
	const char *at = start ? start + 1 : kallsyms, *module;
	size_t len = strcspn(name, "\t\n");

	if (!parse_digits(&at, 16, &ret->address) || at + strlen(" t ") != name ||
	    !strchr("tTwW", at[1]) || len >= sizeof(ret->name))
		return false;
	snprintf(ret->name, sizeof(ret->name), "%.*s", (int)len, name);
	module = skip_prefix(name + len, "\t[") ?: "";
	snprintf(ret->module, sizeof(ret->module), "%.*s", (int)strcspn(module, "]\n"), module);
	return true;
}

/* The kernel refuses a name that it has twice, so a place is given by its distance from another. */
static void name_place(const struct symbol_line *line, uint64_t anchor, struct function_copy *copy)
{
	if (*line->module)
		snprintf(copy->place, sizeof(copy->place), "%s:%.127s", line->module, line->name);
	else if (anchor && line->address >= anchor)
		snprintf(copy->place, sizeof(copy->place), ANCHOR "+%" PRIu64,
			 line->address - anchor);
	else
		memcpy(copy->place, line->name, sizeof(copy->place));
}

int function_copies_find(const char *kallsyms, const char *function, struct function_copies *ret)
{
	const char *colon = strchr(function, ':'), *name = colon ? colon + 1 : function;
	uint64_t anchor = find_anchor(kallsyms);

	for (const char *at = kallsyms; *name && (at = strstr(at, name)); at++) {
		struct function_copy copy;
		struct symbol_line line;

		if (!parse_line(kallsyms, at, &line) ||
		    !classify(line.name + strlen(name), &copy.kind) ||
		    (colon && skip_prefix(function, line.module) != colon))
			continue;
		memcpy(copy.name, line.name, sizeof(copy.name));
		name_place(&line, anchor, &copy);
		if (!array_add(ret, copy))
			return -ENOMEM;
		ret->of_kind[copy.kind]++;
	}
	return 0;
}
