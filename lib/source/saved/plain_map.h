/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The chunks of a CPU whose sub-buffers lie in a row, uncompressed. */
#pragma once

#include "source/saved/pages.h"

/* A stretch of a file. */
struct extent {
	uint64_t offset;
	uint64_t size;
};

/* How the file is reached. */
struct plain_file_ops {
	/* As file_read_at(), from any thread. */
	ssize_t (*read)(void *file, void *to, size_t len, uint64_t offset);
	/* Optional: the map is done with it. */
	void (*release)(void *file);
};

/* @extent may go beyond @file_size, which is damage. Releases @file if it fails. */
int plain_map_create(const struct saved_pages *pages, const struct plain_file_ops *ops, void *file,
		     uint64_t file_size, struct extent extent, struct page_map **ret);
