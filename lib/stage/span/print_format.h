/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A span's print format, with those of its events in it, so that their fields show as they did. */
#pragma once

#include "base/buf.h"
#include "stage/span/layout.h"

/* @names has, for each side that is inherited and each of its fields, the new name or NULL. */
void write_print_format(const struct layout_request *request, const char **const names[2],
			struct buf *out);
