/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the two files of span=syscall share. */
#pragma once

#include "stage/span/matcher.h"

/* Whether @entry, which has its tag, is to exit or exit_group. */
bool syscall_never_returns(struct matcher *matcher, const struct edge *entry);

/* The kind's start hook. */
void syscalls_start(struct matcher *matcher);
