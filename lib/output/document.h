/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The content of one open file: a list of parts, each fixed bytes or a reader's events in some
 * format. The text of events is never stored; it is made piece by piece, as often as it is read.
 */
#pragma once

#include "output/format.h"
#include "reader/reader.h"

struct document;

/* For a format whose headers depend on its events. */
struct document_ops {
	/* Called once every part has been measured, to fill in the parts of fixed bytes. */
	int (*finish)(struct document *document, void *state, struct error *error);
	void (*destroy)(void *state);
};

/* @ops may be NULL. Returns NULL if out of memory, and then @state is still the caller's. */
struct document *document_create(const struct document_ops *ops, void *state);
/* Closes the parts' readers, last first, and then destroys the state. */
void document_destroy(struct document *document);

/* These return the new part's number, counting from 0, or -ENOMEM. */

/* Adds a part of fixed bytes, empty at first. */
int document_add_bytes(struct document *document);
/* Takes @reader, even on failure. @state is what @render is given. */
int document_add_events(struct document *document, struct reader *reader, render_fn *render,
			void *state);

/* The content of a part of fixed bytes, to be written until finish() returns. */
struct buf *document_bytes(struct document *document, int part);

/* Valid from finish() on. */
uint64_t document_part_size(const struct document *document, int part);
