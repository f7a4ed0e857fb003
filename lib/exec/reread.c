// SPDX-License-Identifier: LGPL-2.1-or-later
#include "exec/reread.h"

#define KEPT_PIECE_SIZE (256 * KIB)
#define SPOOLED_PIECE_SIZE MIB

uint64_t document_size(const struct document *document)
{
	const struct piece_index *index = document->index;

	return document->head.len + document->tail.len +
	       (index ? piece_index_start(index, index->ends.count) : 0);
}

/* Says which piece has @offset, and where that starts and ends. */
static void locate(const struct document *document, uint64_t offset, struct piece *piece)
{
	uint64_t head_size = document->head.len, size = document_size(document);
	uint64_t tail_start = size - document->tail.len;

	piece->kept = NULL;
	if (offset < head_size) {
		piece->offset = offset - offset % KEPT_PIECE_SIZE;
		piece->end = MIN(piece->offset + KEPT_PIECE_SIZE, head_size);
		piece->kept = document->head.data + piece->offset;
	} else if (offset >= tail_start) {
		piece->offset = offset - (offset - tail_start) % KEPT_PIECE_SIZE;
		piece->end = MIN(piece->offset + KEPT_PIECE_SIZE, size);
		piece->kept = document->tail.data + (piece->offset - tail_start);
	} else {
		piece->number = piece_index_find(document->index, offset - head_size);
		piece->offset = head_size + piece_index_start(document->index, piece->number);
		piece->end = head_size + piece_index_start(document->index, piece->number + 1);
		/* A stage can make a piece of any size, and each seek would copy all of it. */
		if (document->is_spooled) {
			piece->offset = offset - (offset - piece->offset) % SPOOLED_PIECE_SIZE;
			piece->end = MIN(piece->offset + SPOOLED_PIECE_SIZE, piece->end);
		}
	}
}

uint64_t document_seek(struct document *document, uint64_t offset)
{
	struct piece piece = { .offset = document_size(document) };

	if (offset < piece.offset)
		locate(document, offset, &piece);
	document->cuts_in_a_row = 0;
	return document->next_offset = piece.offset;
}

/* The pieces can only differ if a saved file has been changed under us. */
static int fail_changed(struct document *document)
{
	index_cache_forget(document->cache, document->index);
	return -EIO;
}

int reread_cut(struct document *document, struct piece *piece)
{
	uint64_t next;
	int more = 1;

	if (document->next_offset >= document_size(document))
		return 0;
	locate(document, document->next_offset, piece);
	document->next_offset = piece->end;
	if (!document_has_range(document, piece))
		return 1;
	next = piece_index_approach(document->index, document->reader, document->next_number,
				    piece->number);
	for (; more > 0 && next <= piece->number; next++)
		more = reader_cut(document->reader, RANGE_SIZE, &piece->range);
	document->next_number = more > 0 ? next : UINT64_MAX;
	return more ?: fail_changed(document);
}

int reread_copy_text(const struct document *document, struct piece *piece)
{
	size_t size = piece->end - piece->offset;
	uint64_t start;

	if (piece->kept) {
		buf_add(&piece->text, piece->kept, size);
		return piece->text.failed ? -ENOMEM : 0;
	}
	start = document->head.len + piece_index_start(document->index, piece->number);
	return spool_read(&document->spool, piece->number, piece->offset - start, size,
			  &piece->text);
}

int reread_check_size(struct document *document, const struct piece *piece)
{
	return piece->offset + piece->text.len == piece->end ? 0 : fail_changed(document);
}
