// SPDX-License-Identifier: LGPL-2.1-or-later
#include "exec/piece_index.h"

/* Bookmarks are spaced out so that they cost no more than this for each piece. */
#define BOOKMARK_BUDGET 128

struct piece_index *piece_index_create(size_t bookmark_size)
{
	struct piece_index *index = malloc(sizeof(*index));

	if (index)
		*index = (struct piece_index){
			.refs = 1,
			.bookmark_size = bookmark_size,
			.bookmark_spacing = 1 + bookmark_size / BOOKMARK_BUDGET,
		};
	return index;
}

struct piece_index *piece_index_ref(struct piece_index *index)
{
	index->refs++;
	return index;
}

void piece_index_unref(struct piece_index *index)
{
	if (!index || --index->refs)
		return;
	array_deinit(&index->ends);
	buf_deinit(&index->bookmarks);
	free(index);
}

int piece_index_mark(struct piece_index *index, uint64_t number, const struct reader *reader)
{
	char *bookmark;

	if (number % index->bookmark_spacing)
		return 0;
	bookmark = buf_reserve(&index->bookmarks, index->bookmark_size);
	if (!bookmark)
		return -ENOMEM;
	reader_save(reader, bookmark);
	index->bookmarks.len += index->bookmark_size;
	return 0;
}

void piece_index_complete(struct piece_index *index)
{
	for (size_t i = 1; i < index->ends.count; i++)
		index->ends.items[i] += index->ends.items[i - 1];
}

uint64_t piece_index_start(const struct piece_index *index, uint64_t number)
{
	return number ? index->ends.items[number - 1] : 0;
}

uint64_t piece_index_find(const struct piece_index *index, uint64_t offset)
{
	uint64_t low = 0, high = index->ends.count;

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (index->ends.items[middle] <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

uint64_t piece_index_approach(const struct piece_index *index, struct reader *reader, uint64_t next,
			      uint64_t wanted)
{
	uint64_t marked = wanted / index->bookmark_spacing;

	if (next <= wanted && next > marked * index->bookmark_spacing)
		return next;
	reader_restore(reader, index->bookmarks.data + marked * index->bookmark_size);
	return marked * index->bookmark_spacing;
}
