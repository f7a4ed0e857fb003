/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The operands of a SCSI command, as the kernel's events show them. libtraceevent has a plugin for
 * this, but it takes bit 31 of an address for a sign, and so is wrong for any disk over 1 TiB.
 */
#pragma once

#include "base/buf.h"
#include "decode/record.h"

/* The enums that SCSI's events leave by name. They are a module's, so a capture's BTF lacks them.
 */
bool scsi_find_enum(const char *name, size_t len, uint64_t *ret);

/* False if the text depends on the kernel's version. */
bool scsi_describe(struct bytes bytes, struct buf *out);
