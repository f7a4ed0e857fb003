/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The previous boot's trace, in an instance whose memory outlives a reboot. It has the instance's
 * first clock epoch, since whatever starts another clears the rings. Thread-safe.
 */
#pragma once

#include "source/source.h"

#define LAST_BOOT_CLOCK_EPOCH 0

struct last_boot;

bool is_persistent(int dir);

/* Gives NULL unless @instance holds such a trace. It borrows both that and its @dir. */
int last_boot_find(struct instance *instance, int dir, struct last_boot **ret);
void last_boot_destroy(struct last_boot *last_boot);

/* Whether this boot has used or cleared the instance since. */
bool last_boot_is_gone(const struct last_boot *last_boot);

/* A reference to the symbols and strings, at that boot's addresses. */
struct symtab *last_boot_symtab(struct last_boot *last_boot);
/* One that names nothing, for events of both boots together. */
struct symtab *last_boot_blank_symtab(struct last_boot *last_boot);
