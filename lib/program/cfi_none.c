// SPDX-License-Identifier: LGPL-2.1-or-later
/* For a build without libdw: no code has a row. */
#include "program/cfi.h"

void cfi_read_row(struct object *object, uint64_t offset, struct cfi_row *ret)
{
	*ret = (struct cfi_row){ .kind = CFI_NO_FILE };
}

bool cfi_evaluate(const struct cfi_op *ops, size_t count, const struct stack_memory *memory,
		  const struct registers *registers, const uint64_t *cfa, uint64_t *ret)
{
	return false;
}
