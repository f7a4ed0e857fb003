/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What stat() says of a node. */
#pragma once

#include <sys/stat.h>

#include "daemon.h"

/* Whether it is a file that shows the placeholder for a size, as it has yet to be opened. */
bool node_has_placeholder(const struct node *node);

struct stat node_attributes(const struct daemon *daemon, const struct node *node, uint64_t size);
