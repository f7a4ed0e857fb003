/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Reading a measured document at any offset. A piece is cut again from its blocks, or else copied
 * from the head, the tail or the spool.
 */
#pragma once

#include "exec/document_state.h"

/* As document_cut(), from where document_seek() or the last piece left off. */
int reread_cut(struct document *document, struct piece *piece);

/* Fills in the text of a piece that has no range. */
int reread_copy_text(const struct document *document, struct piece *piece);
/* Fails if a piece that was made again is not the size that it was measured to be. */
int reread_check_size(struct document *document, const struct piece *piece);
