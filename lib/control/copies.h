/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Where a function of the kernel is. The compiler makes copies of one, and adds to their names: a
 * clone (.isra.0, .constprop.0) is all of it with other arguments, and a part (.part.0) is what is
 * left once its start has been inlined. Static functions of several files can also share a name.
 */
#pragma once

#include "base/array.h"
#include "base/buf.h"

#define SYMBOL_NAME_SIZE 192

enum copy_kind {
	COPY_ORIGINAL,
	COPY_CLONE,
	COPY_PART,
	COPY_KIND_COUNT,
};

struct function_copy {
	enum copy_kind kind;
	char name[SYMBOL_NAME_SIZE];
	char place[SYMBOL_NAME_SIZE]; /* as kprobe_events takes it */
};

struct function_copies {
	ARRAY_OF(struct function_copy);
	size_t of_kind[COPY_KIND_COUNT];
};

/* Reads /proc/kallsyms into @text, unless that has it. "" if it cannot; NULL if out of memory. */
const char *kallsyms_read(struct buf *text);

/* Whether it has addresses, which kptr_restrict can hide even from root. */
bool kallsyms_has_addresses(const char *kallsyms);

/* Finds each copy of @function, which may be MODULE:NAME, in the text of /proc/kallsyms. */
int function_copies_find(const char *kallsyms, const char *function, struct function_copies *ret);
