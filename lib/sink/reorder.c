// SPDX-License-Identifier: LGPL-2.1-or-later
#include "sink/reorder.h"

#include "base/digits.h"

/* Each worker has one, so a rare long text is not kept. */
#define MAX_KEPT_SIZE (4 * MIB)

#define LOOKAHEAD 8
#define CACHE_LINE 64

void reorderer_deinit(struct reorderer *reorderer)
{
	buf_deinit(&reorderer->text);
	array_deinit(&reorderer->starts);
}

static void copy_lines(const struct reorderer *reorderer, const struct merge_key *keys,
		       size_t count, struct buf *out)
{
	const size_t *starts = reorderer->starts.items;
	char *to = buf_reserve(out, reorderer->text.len + DIGITS_ROOM);

	if (!to)
		return;
	for (size_t i = 0; i < count; i++) {
		const size_t *start = &starts[keys[i].index];
		const char *later =
			reorderer->text.data + starts[keys[MIN(i + LOOKAHEAD, count - 1)].index];

		__builtin_prefetch(later);
		__builtin_prefetch(later + CACHE_LINE);
		to = put_padded(to, reorderer->text.data + start[0], start[1] - start[0]);
	}
	out->len = to - out->data;
}

void render_reordered(struct reorderer *reorderer, render_fn *render, struct render_job job,
		      const struct merge_key *keys, struct buf *out)
{
	struct buf *text = &reorderer->text;
	size_t count = job.batch->count;

	if (!array_reserve(&reorderer->starts, count + 1)) {
		out->failed = true;
		return;
	}
	buf_clear(text);
	job.line_starts = reorderer->starts.items;
	render(&job, text);
	job.line_starts[count] = text->len;
	if (buf_reserve(text, DIGITS_ROOM) && !text->failed)
		copy_lines(reorderer, keys, count, out);
	else
		out->failed = true;
	if (text->capacity > MAX_KEPT_SIZE)
		buf_deinit(text);
}
