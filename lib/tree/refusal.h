/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The views that a file cannot honour, and what to write instead. */
#pragma once

#include "tree/files.h"

/*
 * 0, or -EINVAL. It looks only at the query, so it never waits. With @asks_about_tasks, as in the
 * library, fields= may name the attributes that its reader will ask for.
 */
int file_refuses(const struct file_type *type, const struct place *place, bool asks_about_tasks,
		 struct error *error);
