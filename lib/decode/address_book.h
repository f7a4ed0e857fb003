/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What kernel addresses stand for: symbols and constant strings. Each table is loaded when first
 * needed and never changes after, so the same record always prints the same. When the kernel's
 * tables change, a source starts a new book. Any thread may call anything here.
 */
#pragma once

#include "base/buf.h"
#include "base/error_log.h"

#define ADDRESS_TABLE_MAX_SIZE (256 * MIB)

enum address_table {
	TABLE_KALLSYMS,
	TABLE_PRINTK_FORMATS,
};

/* Appends a table's text to @out. -ENOENT means that there is none, which is no fault. */
typedef int address_table_loader(void *context, enum address_table table, struct buf *out);

struct address_book;

/* @context must outlive the book. */
struct address_book *address_book_create(address_table_loader *load, void *context,
					 struct error_log *log);
struct address_book *address_book_ref(struct address_book *book);
void address_book_unref(struct address_book *book);

/* Loads both tables now, so that the first event need not wait for them. */
void address_book_preload(struct address_book *book);

/* The string at @address in printk_formats, unescaped, or NULL. */
const char *address_book_string(struct address_book *book, uint64_t address);

/* The name of the symbol that @address is in, or NULL. */
const char *address_book_symbol_name(struct address_book *book, uint64_t address);

/* The entries of a book that printing has looked up. Several printers may share one. */
struct address_usage;

struct address_usage *address_usage_create(struct address_book *book);
void address_usage_destroy(struct address_usage *usage);

/* Appends as much of @table, in the kernel's format, as makes those lookups come out the same. */
void address_usage_write(struct address_usage *usage, enum address_table table, struct buf *out);
