/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The ways in which people write the name of a function of C++ or Rust. */
#pragma once

#include "base/buf.h"

/* It starts the name of a copy that the compiler has made, as in "f(int) [clone .isra.0]". */
#define CLONE_MARK "[clone "

/*
 * The length of the name that @text starts with. It ends at a comma or a plus, or at the space
 * before a probe's arguments, unless that is within brackets or is an operator's.
 */
size_t function_name_len(const char *text);

/* What a spelling leaves out, besides spaces, ABI tags and the like. */
enum spelling_omission {
	OMITS_PARAMETERS = 1 << 0,
	OMITS_TEMPLATE_ARGUMENTS = 1 << 1, /* but for those within the parameters */
	/* const, the anonymous namespace, and the brackets and trait in Rust's <Type as Trait> */
	OMITS_DETAILS = 1 << 2,
};

/* Replaces @out by a form of @name that is the same for all who mean one function, and returns it.
 */
const char *function_spell(const char *name, unsigned int omissions, struct buf *out);
