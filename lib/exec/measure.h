/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The first pass over a document that ends. It notes each piece's size in the index, and spools the
 * text that could not be made again.
 */
#pragma once

#include "exec/document_state.h"

/* Begins the pass, unless the cache has this document's index. */
int measure_start(struct document *document);

/* These come before and after each cut. */
int measure_mark(struct document *document);
void measure_note_cut(struct document *document, struct piece *piece);

/* For a piece that has been rendered, whose text is or would be @size bytes. */
int measure_note_size(struct document *document, const struct piece *piece, uint64_t size,
		      struct error *error);

/* After the last piece: has the sink write the head and the tail, and completes the index. */
int measure_finish(struct document *document, struct error *error);
