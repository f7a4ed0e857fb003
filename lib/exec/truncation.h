/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Ending an answer early, with a gap on each CPU, because its spool is full. The calls that judge
 * and note are made in the pieces' order: in the stages' turn, or at the cut if there are no
 * stages.
 */
#pragma once

#include "exec/document_state.h"

/* If @piece @adds_text and there is no room, makes it the last, and returns true. */
bool truncation_judge(struct document *document, struct piece *piece, bool adds_text);

/* The answer has got as far as @time in @block, which is where the gaps would go. */
void truncation_note(struct document *document, const struct block *block, uint64_t time);

/* Puts the gaps in place of the events of a truncated piece's @batch. */
int truncation_make_gaps(const struct document *document, struct batch *batch);
