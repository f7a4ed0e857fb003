/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The chunks of a compressed CPU, which is a count of chunks and then the chunks. */
#pragma once

#include "source/dat/parse.h"
#include "source/saved/pages.h"

/* The most bytes that a chunk, or a sub-buffer, may have in an instance of @cpu_count CPUs. */
size_t dat_chunk_limit(size_t cpu_count);

/* @file must outlast the map. */
int compressed_map_create(const struct saved_pages *pages, const struct input *file,
			  const struct dat_cpu *cpu, const atomic_bool *is_cancelled,
			  struct page_map **ret);
