/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a call graph says of an address: its name, and whether it handles interrupts. */
#pragma once

#include "base/abi.h"
#include "decode/symbols/symtab.h"

#define FUNCTION_NAME_BITS 10

struct function_name {
	uint64_t address;
	uint8_t len; /* 0 if the slot is empty */
	char text[55];
};

/* All zeroes is ready for functions_use(). */
struct functions {
	struct abi abi;
	struct symtab *symtab; /* a reference */
	bool has_sought_handlers;
	uint64_t handlers_start;
	uint64_t handlers_end;
	struct function_name names[1 << FUNCTION_NAME_BITS];
};

void functions_use(struct functions *functions, struct abi abi, struct symtab *symtab);
void functions_deinit(struct functions *functions);

/* Running out of memory shows in out->failed. */

void functions_add_name(struct functions *functions, uint64_t address, struct buf *out);
/* With its offset in its function. */
void functions_add_place(const struct functions *functions, uint64_t address, struct buf *out);
bool functions_is_handler(struct functions *functions, uint64_t address, struct buf *out);
