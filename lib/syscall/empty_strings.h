/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Some kernels, such as 6.1 and 6.12, store an empty string as they do one that faulted: with no
 * byte. But they still make room for its NUL, and the field "spare" shows how much room was left.
 */
#pragma once

#include "decode/record.h"

/* Gives its NUL to each string of a reading that is certain to be empty. It writes to @record. */
void empty_strings_restore(const struct record *record);
