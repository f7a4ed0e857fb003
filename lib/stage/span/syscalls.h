/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the files of span=syscall share. */
#pragma once

#include "decode/format/builtin_formats.h"
#include "stage/span/matcher.h"

/* The indices of the rules' fields. */
enum {
	SYSCALL_NUMBER,
	SYSCALL_RESULT,			    /* of an exit */
	SYSCALL_REGISTERS = SYSCALL_RESULT, /* of a raw entry */
};

/* That of the call to which @edge belongs. NULL if it is unknown. */
const struct architecture *syscall_architecture(struct matcher *matcher, const struct edge *edge);

/* Whether @entry, which has its tag, is to exit or exit_group. */
bool syscall_never_returns(struct matcher *matcher, const struct edge *entry);

/* The kind's start hook. */
void syscalls_start(struct matcher *matcher);
