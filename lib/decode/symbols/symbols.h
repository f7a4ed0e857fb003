/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A kernel's symbols, from kallsyms. Immutable once parsed; all zeroes is an empty table. */
#pragma once

#include "base/buf.h"

#define SYMBOL_SIZE_UNKNOWN 0

struct symbol_entry;

struct symbols {
	char *names;
	struct symbol_entry *entries; /* by rising address */
	size_t count;
};

struct symbol {
	const char *name;
	const char *module; /* or NULL */
	uint64_t offset;
	uint64_t size; /* or SYMBOL_SIZE_UNKNOWN */
};

/* Takes the memory of @text, and leaves it empty. Lines that make no sense are skipped. */
int symbols_parse(struct symbols *symbols, struct buf *text);
void symbols_deinit(struct symbols *symbols);

/* How many entries start at or before @address. */
size_t symbols_rank(const struct symbols *symbols, uint64_t address);

/* The index of an entry, or @count if there is none. It is slow. */
size_t symbols_find(const struct symbols *symbols, const char *name);

/* A place as the kernel prints it, NAME+OFFSET/SIZE. */
struct symbol_place {
	const char *name;
	uint64_t offset;
	uint64_t size;
	uint64_t address; /* 0 until it is found */
};

/*
 * Finds the addresses of all @places in one pass. Where several symbols have the name, it takes one
 * that has that size.
 */
int symbols_locate(const struct symbols *symbols, struct symbol_place *places, size_t count);

/* The answer depends on the entries @rank - 1 and @rank alone. */
bool symbols_resolve(const struct symbols *symbols, size_t rank, uint64_t address,
		     struct symbol *ret);

/* Appends an entry as its line of kallsyms. */
void symbols_print_entry(const struct symbols *symbols, size_t index, struct buf *out);

/* That of the first line of @kallsyms with @word in it, or 0. */
uint64_t kallsyms_find_address(const char *kallsyms, const char *word);
