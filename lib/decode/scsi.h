// SPDX-License-Identifier: LGPL-2.1-or-later
/* SCSI commands, as libtraceevent's plugin describes them. Any thread may call it. */
#pragma once

#include "base/buf.h"
#include "decode/record.h"

/* False if the plugin is not installed, or its text for this command may not be the kernel's. */
bool scsi_describe(struct bytes command, struct buf *out);
