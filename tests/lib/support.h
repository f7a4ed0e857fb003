/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the unit tests and the fuzz targets share. Anything here aborts if it fails. */
#pragma once

#include "block/subbuf.h"
#include "decode/print/printer.h"
#include "tree/path.h"

/* Unlike assert(), it is always evaluated. */
#define require(condition) ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, #condition))
_Noreturn void fail_at(const char *file, int line, const char *condition);

#define HOST_ABI ((struct abi){ HOST_BIG_ENDIAN, 8 })

/* A line of a format, and those that every format starts with. */
#define FIELD(declaration, offset, size, is_signed) \
	"\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:" #is_signed ";\n"
#define COMMON_FIELDS                                \
	FIELD("unsigned short common_type", 0, 2, 0) \
	FIELD("int common_pid", 4, 4, 1)

/* A kernel in miniature: a catalog, and symbols and strings from the texts given. */
struct kernel {
	struct error_log *log;
	struct catalog *catalog;
	struct symtab *symtab;
	struct printer *printer;
	const char *tables[TABLE_COUNT];
	struct buf text;
};

/* Either text may be NULL. */
struct kernel *kernel_create(struct abi abi, const char *kallsyms, const char *printk_formats);
void kernel_destroy(struct kernel *kernel);

/* These last until the next call. The record is copied, so that reading past it is caught. */
const char *kernel_print(struct kernel *kernel, const struct event_type *type, const void *record,
			 size_t size);
const char *kernel_errors(struct kernel *kernel);

/* Seeded, and the same on every machine. */
uint64_t next_random(uint64_t *state);

int memory_file(const void *bytes, size_t len);

/* Replaces @out with a file of the tree, such as "cpu0/history". Returns why it cannot, or 0. */
int read_tree_file(struct source *source, const char *path, struct buf *out);
