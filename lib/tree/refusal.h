/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The views that a file cannot honour, and what to write instead. */
#pragma once

#include "tree/files.h"

/* 0, or -EINVAL. It looks only at the query, so it never waits. */
int file_refuses(const struct file_type *type, const struct place *place, struct error *error);
