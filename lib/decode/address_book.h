/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What kernel addresses stand for: symbols and constant strings. Each table is loaded when first
 * needed and never changes after, so the same record always prints the same. When the kernel's
 * tables change, a source starts a new book. Any thread may call anything here.
 */
#pragma once

#include "base/error_log.h"
#include "decode/symbols.h"

#define ADDRESS_TABLE_MAX_SIZE (256 * MIB)

enum address_table {
	TABLE_KALLSYMS,
	TABLE_PRINTK_FORMATS,
	TABLE_COUNT,
};

/* Appends a table's text to @out. -ENOENT means that there is none, which is no fault. */
typedef int address_table_loader(void *context, enum address_table table, struct buf *out);

struct address_book;

/* Which of a book's entries have been looked up. Several threads may share one. */
struct address_usage;

/* @context must outlive the book. */
struct address_book *address_book_create(address_table_loader *load, void *context,
					 struct error_log *log);
struct address_book *address_book_ref(struct address_book *book);
void address_book_unref(struct address_book *book);

/* Loads both tables now, so that the first event need not wait for them. */
void address_book_preload(struct address_book *book);

/* Appends a table's whole text, read afresh, or returns -ENOENT if there is none. */
int address_book_read_text(struct address_book *book, enum address_table table, struct buf *out);

/* Whether a table is missing for want of memory or descriptors. */
bool address_book_is_worth_renewing(const struct address_book *book);

/* A lookup is noted in @usage, unless that is NULL. */

/* The string at @address in printk_formats, unescaped, or NULL. */
const char *address_book_string(struct address_book *book, struct address_usage *usage,
				uint64_t address);
bool address_book_symbol(struct address_book *book, struct address_usage *usage, uint64_t address,
			 struct symbol *ret);

/* Whether the kernel has it, as from Linux 6.13. That gave one flag of records a new meaning. */
bool address_book_has_lazy_preemption(struct address_book *book);

struct address_usage *address_usage_create(struct address_book *book);
void address_usage_destroy(struct address_usage *usage);

/* Appends as much of @table, in the kernel's format, as makes those lookups come out the same. */
void address_usage_write(struct address_usage *usage, enum address_table table, struct buf *out);
