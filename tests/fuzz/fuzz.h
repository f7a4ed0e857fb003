/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "lib/support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define FUZZ_KALLSYMS "0000000000001000 T first\n0000000000002000 t second\t[module]\n"

/* No control byte but a newline or a tab may reach a terminal. */
static inline void require_harmless(const struct buf *text)
{
	for (size_t i = 0; i < text->len; i++)
		require((uint8_t)text->data[i] >= ' ' || text->data[i] == '\n' ||
			text->data[i] == '\t');
}
