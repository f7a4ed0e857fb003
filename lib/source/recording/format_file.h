/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A recording's formats, which are loaded as they are appended. Any thread may call anything. */
#pragma once

#include "base/array.h"
#include "decode/catalog.h"

struct format_file {
	int dir; /* borrowed */
	struct catalog *catalog;

	pthread_mutex_t lock;
	uint64_t loaded;	     /* the bytes that are whole formats */
	uint64_t stamp;		     /* of the file, when all that was whole had been loaded */
	ARRAY(uint32_t) generations; /* the catalog's, after each format */
};

void format_file_init(struct format_file *file, int dir, struct catalog *catalog);
/* Copes with one that is all zeroes. */
void format_file_deinit(struct format_file *file);

/* Adds what is new to the catalog. Returns how many formats there are now, or a negative errno. */
int format_file_update(struct format_file *file, struct error *error);

/* The catalog's generation for a frame that was written after @count formats. */
uint32_t format_file_generation(struct format_file *file, uint32_t count);
