/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The words of the file strace. They are written here, since only the stage knows what descriptors
 * refer to, and go to the sink as fields. A signal and an exit are spans that have no other field.
 */
#pragma once

#include "stage/span/matcher.h"

/* NULL if out of memory. */
struct strace *strace_create(void);
/* Accepts NULL. */
void strace_destroy(struct strace *strace);

/* These append STRACE_WORDS_FIELD and STRACE_RESULT_FIELD. */
void strace_print_call(struct matcher *matcher, const struct call *call, struct buf *out);
void strace_print_result(struct matcher *matcher, const struct call *call, struct buf *out);

/* Takes the entry to exit() or exit_group(). */
void strace_see_last_call(struct matcher *matcher, const struct call *call);

/* Takes a signal, a birth, an exec or an exit. @has_calls says if the task has made any. */
void strace_see_event(struct matcher *matcher, const struct edge *event, bool has_calls);
