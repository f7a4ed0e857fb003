/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Paths that are valid, but that will probably not give what was meant. */
#pragma once

#include "tree/files.h"

/* Says in error_log why @file of @place may be empty, or lack events, for the task @reader. */
void hints_log(const struct file_type *file, const struct place *place, pid_t reader);
