// SPDX-License-Identifier: LGPL-2.1-or-later
/* The arguments that the function tracers record under func-args and funcgraph-args. */
#pragma once

#include "decode/btf/prototypes.h"
#include "decode/print/eval.h"

/* How many registers @record has in @field, which may be NULL. */
static inline size_t function_args_count(const struct record *record, const struct field *field)
{
	size_t size = field ? record->size - MIN(field->offset, record->size) : 0;

	return size ? MIN(size / record->type->abi.long_size, PROTOTYPE_MAX_PARAMETERS) : 0;
}

/* Appends those of eval->record, if any: as the kernel does, or without BTF, the bare registers. */
void print_function_args(struct evaluation *eval, uint64_t function);
