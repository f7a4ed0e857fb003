/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "base/buf.h"

/*
 * Appends a symbol's name as its source has it, for C++ and Rust, with no parameters and no hash.
 * Any other name, and one that would take too long, is appended as it is.
 */
void demangle(const char *symbol, size_t len, struct buf *out);

/* The same, with all that tells overloads apart: the parameters, or the hash of Rust's older names.
 */
void demangle_whole(const char *symbol, size_t len, struct buf *out);
