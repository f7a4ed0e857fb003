/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The kernel prints some events from C, and their format files say something else. For those, this
 * writes the print format that they would have, which then compiles like any other.
 */
#pragma once

#include "base/buf.h"
#include "decode/event_type.h"

/* False if @type's own print format is the truth. Clears *@shows_name if the kernel shows none. */
bool builtin_formats_rewrite(const struct event_type *type, struct buf *out, bool *shows_name);

/* A print format of name=value for every field. */
void builtin_formats_list_fields(const struct event_type *type, struct buf *out);

/* These are for a syscalls:sys_enter_* type. This gives a print format of its arguments, by type.
 */
void builtin_formats_list_arguments(const struct event_type *type, struct buf *out);
/* The field that has the string that @arg points to, or NULL. */
const struct field *syscall_string_of(const struct event_type *type, const struct field *arg);
