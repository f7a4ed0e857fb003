/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What kernel addresses stand for: symbols and constant strings. Each table is loaded when first
 * needed and never changes after, so the same record always prints the same. When the kernel's
 * tables change, a source starts a new symtab. One that is an instance's also leads to the objects
 * of its user stacks. Any thread may call anything here.
 */
#pragma once

#include "base/error_log.h"
#include "decode/symbols/symbols.h"

#define ADDRESS_TABLE_MAX_SIZE (256 * MIB)

enum address_table {
	TABLE_KALLSYMS,
	TABLE_PRINTK_FORMATS,
	TABLE_COUNT,
};

/* Appends a table's text to @out. -ENOENT means that there is none, which is no fault. */
typedef int address_table_loader(void *context, enum address_table table, struct buf *out);

struct objects;
struct symtab;

/* Which of a symtab's entries have been looked up. Several threads may share one. */
struct symtab_usage;

/* @context must outlive the symtab. */
struct symtab *symtab_create(address_table_loader *load, void *context, struct error_log *log);
struct symtab *symtab_ref(struct symtab *symtab);
void symtab_unref(struct symtab *symtab);

/* For objects.c: a symtab that borrows @objects. It is of no use until symtab_follow(). */
struct symtab *symtab_create_for(struct objects *objects);
/* Gives it the tables of @kernel, replacing it if it had others. Short of memory, it keeps those.
 */
void symtab_follow(struct symtab **symtab, struct symtab *kernel);

/* NULL if it has none. They last only as long as their instance. */
struct objects *symtab_objects(const struct symtab *symtab);

/* Loads both tables now, so that the first event need not wait for them. */
void symtab_preload(struct symtab *symtab);

/* Appends a table's whole text, read afresh, or returns -ENOENT if there is none. */
int symtab_read_text(struct symtab *symtab, enum address_table table, struct buf *out);

/* Whether a table is missing for want of memory or descriptors. */
bool symtab_is_worth_renewing(const struct symtab *symtab);

/* A lookup is noted in @usage, unless that is NULL. */

/* The string at @address in printk_formats, unescaped, or NULL. */
const char *symtab_string(struct symtab *symtab, struct symtab_usage *usage, uint64_t address);
bool symtab_symbol(struct symtab *symtab, struct symtab_usage *usage, uint64_t address,
		   struct symbol *ret);

/* As symbols_locate(). */
int symtab_locate(struct symtab *symtab, struct symbol_place *places, size_t count);

/*
 * Whether the kernel has lazy preemption, as from Linux 6.13. That gave one of common_flags a new
 * meaning.
 */
bool symtab_has_lazy_preemption(struct symtab *symtab);

struct symtab_usage *symtab_usage_create(struct symtab *symtab);
void symtab_usage_destroy(struct symtab_usage *usage);

/* Appends as much of @table, in the kernel's format, as makes those lookups come out the same. */
void symtab_usage_write(struct symtab_usage *usage, enum address_table table, struct buf *out);
