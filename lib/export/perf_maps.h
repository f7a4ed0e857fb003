/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The records from which perf learns whose code an address is. */
#pragma once

#include "decode/symbols/stack_record.h"
#include "export/perf_records.h"

#define PERF_KNOWN_MAPS 256

struct known_map {
	int32_t tgid;
	struct stack_mapping mapping;
};

/* Those that one batch has told of so far. All zeroes is none. */
struct perf_maps {
	struct known_map known[PERF_KNOWN_MAPS];
};

/* Appends an MMAP2 for each mapping of @event's user @stack that is news. */
void perf_add_user_maps(struct perf_maps *maps, struct objects *objects, struct item event,
			struct item stack, struct buf *out);

/* Appends the kernel's map, and a record for each symbol in @kallsyms. */
void perf_add_kernel_symbols(struct symtab *symtab, struct abi abi, const char *kallsyms,
			     struct buf *out);
