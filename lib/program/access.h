/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Whoever makes a program chooses its build-id, its debuglink and the links around it, and we read
 * with our own rights. So a file may stand in for a program only if its owner could read that too.
 */
#pragma once

#include "program/handle.h"

/*
 * Whether the owner of @program could open the file of @fd by its real path, as far as modes show.
 * With a NULL @program, whether anybody could. @root is that of its process, or -1. May block.
 */
bool access_is_open_to(const struct file_stamp *program, int root, int fd);
