/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The kernel's extensions of %p. Each function appends to eval->out. */
#pragma once

#include "decode/print/conversion.h"
#include "decode/print/eval.h"

/* Whether it prints the address itself, rather than what is there. */
bool pointer_takes_address(const struct conversion *conversion);
void print_pointer(struct evaluation *eval, const struct conversion *conversion,
		   const struct expr *arg);

enum symbol_style {
	SYMBOL_BARE,
	SYMBOL_WITH_MODULE,
	SYMBOL_WITH_OFFSET,
	SYMBOL_OF_RETURN, /* as SYMBOL_WITH_OFFSET, for a return address */
};

void print_symbol(struct evaluation *eval, uint64_t address, enum symbol_style style);
void print_bitmap(struct evaluation *eval, const struct expr *map, size_t bits, bool as_list);
