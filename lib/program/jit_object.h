/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The object of one process's anonymous code. Its offsets are addresses. */
#pragma once

#include "program/files.h"

/* NULL if out of memory. */
struct object *jit_object_create(const struct mapped_file *mapping,
				 const struct file_search *search, struct error_log *log);

/* Tells it of another mapping under its pid. False if that is of a later process. */
bool jit_object_takes(struct object *object, const struct mapped_file *mapping);
