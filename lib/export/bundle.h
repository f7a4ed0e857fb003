/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The "tracing data" that starts a trace.dat, and that perf carries: all that a decoder needs. */
#pragma once

#include "base/array.h"
#include "source/source.h"

struct bundled_format;

/* All zeroes is an empty one. */
struct bundle {
	ARRAY(struct bundled_format *) formats;
	bool lacks_format; /* memory ran out, so writing it fails */
	struct buf texts[TEXT_COUNT];
};

void bundle_deinit(struct bundle *bundle);
void bundle_add_format(struct bundle *bundle, const char *system, const char *format, size_t len);

/* Reads one of @instance's texts into the bundle. One that it lacks stays empty. */
int bundle_read_text(struct bundle *bundle, struct instance *instance, enum source_text text,
		     struct error *error);

void bundle_write(const struct bundle *bundle, const struct subbuf_layout *layout,
		  const char *version, struct buf *out);

/* Appends an integer of @size bytes: 2, 4 or 8. */
void add_integer(struct buf *out, struct abi abi, uint64_t value, unsigned int size);
