/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The directories of symbolic links, which let a shell complete a view. In the directory KEY, each
 * link is VALUE -> ../KEY=VALUE.
 */
#pragma once

#include "source/source.h"

struct link_directory {
	const char *key;
	/* It may wait for the kernel. */
	int (*each_link)(struct instance *instance, name_visitor *visit, void *context);
	/* NULL if there is a link, listed or not, for any value that the view accepts. */
	bool (*has_link)(const char *name);
};

/* Ends with a row that has no key. */
extern const struct link_directory link_directories[];

const struct link_directory *link_directory_find(const char *name);
