/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The content of one open file: a list of parts, each fixed bytes or a reader's events in some
 * format. The text of events is never stored; it is made piece by piece, as often as it is read.
 *
 * One thread at a time fetches pieces, in order; any number may render them. A document that ends
 * is first fetched and rendered through once, to measure it. After that it can be read anywhere.
 */
#pragma once

#include "query/reader.h"
#include "sink/format.h"

/* How many bytes of records a piece is made from, at most. */
#define PIECE_SIZE (128 * KIB)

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
/* Takes @reader, even on failure. One that is not captured must be the only part. */
int document_add_events(struct document *document, struct reader *reader, render_fn *render);

/* The content of a part of fixed bytes, to be written until finish() returns. */
struct buf *document_bytes(struct document *document, int part);

/* How much of it is fixed bytes, held in memory. */
size_t document_footprint(const struct document *document);

/* Valid from finish() on. */
uint64_t document_part_size(const struct document *document, int part);

/* All zeroes is an empty piece. It can be used again and again. */
struct piece {
	struct buf text;
	uint64_t offset; /* where @text starts and ends, in a measured document */
	uint64_t end;

	int part;
	uint64_t number;
	struct batch batch;
	struct buf positions;
};

void piece_deinit(struct piece *piece);

/* The reader of a document that follows a live ring, or NULL. */
struct reader *document_stream(const struct document *document);

/* Returns 1, or 0 at the end, or -EAGAIN as reader_next() does. Only a stream heeds @size. */
int document_fetch(struct document *document, size_t size, struct piece *piece);
int document_render(struct document *document, struct piece *piece, struct printer *printer);

/* Notes that the first @len bytes of a stream's @piece have reached its user. */
void document_delivered(struct document *document, const struct piece *piece, size_t len);

/* Ends the measuring, once every piece has been rendered. */
int document_finish(struct document *document, struct error *error);

/* These need a measured document. */

uint64_t document_size(const struct document *document);
/* The next piece fetched will be the one that has @offset. Returns where that starts. */
uint64_t document_seek(struct document *document, uint64_t offset);
