// SPDX-License-Identifier: LGPL-2.1-or-later
#include "sink/document.h"

#define BYTES_PIECE_SIZE (256 * KIB)

/* Bookmarks are spaced out so that they cost no more than this for each piece. */
#define BOOKMARK_BUDGET 128

struct part {
	uint64_t start;
	uint64_t size;
	struct buf bytes;

	struct reader *reader; /* NULL for fixed bytes */
	render_fn *render;
	uint64_t reader_at; /* the number of the piece that the reader would give next */
	struct buf ends; /* of uint64_t: while measuring, each piece's size; then where it ends */
	struct buf bookmarks;
	size_t bookmark_spacing;
};

struct document {
	const struct document_ops *ops;
	void *state;
	struct buf parts;
	pthread_mutex_t ends_lock;
	bool is_measured;

	int measuring_part;
	uint64_t next_offset;
	uint64_t size;
};

static int part_count(const struct document *document)
{
	return (int)(document->parts.len / sizeof(struct part));
}

static struct part *part_at(const struct document *document, int index)
{
	return (struct part *)(void *)document->parts.data + index;
}

static uint64_t *ends_of(const struct part *part)
{
	return (void *)part->ends.data;
}

static uint64_t piece_count(const struct part *part)
{
	return part->ends.len / sizeof(uint64_t);
}

static uint64_t piece_start(const struct part *part, uint64_t number)
{
	return number ? ends_of(part)[number - 1] : 0;
}

struct document *document_create(const struct document_ops *ops, void *state)
{
	struct document *document = calloc(1, sizeof(*document));

	if (document) {
		document->ops = ops;
		document->state = state;
		pthread_mutex_init(&document->ends_lock, NULL);
	}
	return document;
}

void document_destroy(struct document *document)
{
	if (!document)
		return;
	for (int i = part_count(document); i--;) {
		struct part *part = part_at(document, i);

		reader_close(part->reader);
		buf_deinit(&part->bytes);
		buf_deinit(&part->ends);
		buf_deinit(&part->bookmarks);
	}
	if (document->ops)
		document->ops->destroy(document->state);
	buf_deinit(&document->parts);
	free(document);
}

int document_add_bytes(struct document *document)
{
	buf_fill(&document->parts, 0, sizeof(struct part));
	return document->parts.failed ? -ENOMEM : part_count(document) - 1;
}

int document_add_events(struct document *document, struct reader *reader, render_fn *render)
{
	int index = document_add_bytes(document);

	if (index < 0)
		reader_close(reader);
	else
		*part_at(document, index) = (struct part){
			.reader = reader,
			.render = render,
			.bookmark_spacing = 1 + reader_bookmark_size(reader) / BOOKMARK_BUDGET,
		};
	return index;
}

struct buf *document_bytes(struct document *document, int part)
{
	return &part_at(document, part)->bytes;
}

uint64_t document_part_size(const struct document *document, int part)
{
	return part_at(document, part)->size;
}

void piece_deinit(struct piece *piece)
{
	buf_deinit(&piece->text);
	buf_deinit(&piece->positions);
	batch_deinit(&piece->batch);
}

struct reader *document_stream(const struct document *document)
{
	struct reader *reader = part_at(document, 0)->reader;

	return reader && !reader_is_captured(reader) ? reader : NULL;
}

static int add_bookmark(struct part *part)
{
	size_t size = reader_bookmark_size(part->reader);
	char *bookmark = buf_reserve(&part->bookmarks, size);

	if (!bookmark)
		return -ENOMEM;
	reader_save(part->reader, bookmark);
	part->bookmarks.len += size;
	return 0;
}

static int fetch_unmeasured(struct document *document, struct part *part, struct piece *piece)
{
	int more = part->reader_at % part->bookmark_spacing ? 0 : add_bookmark(part);

	more = more ?: reader_next(part->reader, PIECE_SIZE, &piece->batch);
	if (more <= 0)
		return more;
	piece->part = document->measuring_part;
	piece->number = part->reader_at++;

	guard(&document->ends_lock);
	buf_fill(&part->ends, 0, sizeof(uint64_t));
	return part->ends.failed ? -ENOMEM : 1;
}

static int fetch_to_measure(struct document *document, struct piece *piece)
{
	for (; document->measuring_part < part_count(document); document->measuring_part++) {
		struct part *part = part_at(document, document->measuring_part);
		int more = part->reader ? fetch_unmeasured(document, part, piece) : 0;

		if (more)
			return more;
	}
	return 0;
}

static uint64_t find_piece(const struct part *part, uint64_t offset)
{
	uint64_t low = 0, high = piece_count(part);

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (ends_of(part)[middle] <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Says which piece has @offset, and where that starts and ends. */
static void locate(const struct document *document, uint64_t offset, struct piece *piece)
{
	const struct part *part = part_at(document, piece->part = 0);

	while (offset >= part->start + part->size)
		part = part_at(document, ++piece->part);
	offset -= part->start;
	if (part->reader) {
		piece->number = find_piece(part, offset);
		piece->offset = part->start + piece_start(part, piece->number);
		piece->end = part->start + ends_of(part)[piece->number];
	} else {
		piece->number = offset / BYTES_PIECE_SIZE;
		piece->offset = part->start + piece->number * BYTES_PIECE_SIZE;
		piece->end = MIN(piece->offset + BYTES_PIECE_SIZE, part->start + part->size);
	}
}

static int fetch_again(struct part *part, struct piece *piece)
{
	uint64_t marked = piece->number / part->bookmark_spacing;
	int more = 1;

	if (part->reader_at > piece->number || part->reader_at < marked * part->bookmark_spacing) {
		reader_restore(part->reader,
			       part->bookmarks.data + marked * reader_bookmark_size(part->reader));
		part->reader_at = marked * part->bookmark_spacing;
	}
	for (; more > 0 && part->reader_at <= piece->number; part->reader_at++)
		more = reader_next(part->reader, PIECE_SIZE, &piece->batch);
	if (more <= 0)
		part->reader_at = UINT64_MAX;
	return more ?: -EIO;
}

static int fetch_measured(struct document *document, struct piece *piece)
{
	struct part *part;

	if (document->next_offset >= document->size)
		return 0;
	locate(document, document->next_offset, piece);
	document->next_offset = piece->end;
	part = part_at(document, piece->part);
	return part->reader ? fetch_again(part, piece) : 1;
}

int document_fetch(struct document *document, size_t size, struct piece *piece)
{
	struct reader *stream = document_stream(document);

	buf_clear(&piece->text);
	buf_clear(&piece->positions);
	piece->part = 0;
	if (stream)
		return reader_next(stream, size, &piece->batch);
	return document->is_measured ? fetch_measured(document, piece) :
				       fetch_to_measure(document, piece);
}

/* Returns how many bytes were only counted. */
static uint64_t render_events(struct document *document, const struct part *part,
			      struct piece *piece, struct printer *printer)
{
	bool is_stream = document_stream(document);
	uint64_t unwritten = 0;
	struct render_job job = { &piece->batch,
				  &reader_streams(part->reader)->layout,
				  printer,
				  document->state,
				  !is_stream && !document->is_measured,
				  &unwritten,
				  is_stream ? &piece->positions : NULL };

	printer_use(printer, piece->batch.symtab, NULL);
	part->render(&job, &piece->text);
	batch_clear(&piece->batch);
	return unwritten;
}

int document_render(struct document *document, struct piece *piece, struct printer *printer)
{
	struct part *part = part_at(document, piece->part);
	uint64_t start = piece->number * BYTES_PIECE_SIZE, unwritten = 0;

	if (part->reader)
		unwritten = render_events(document, part, piece, printer);
	else
		buf_add(&piece->text, part->bytes.data + start,
			MIN(BYTES_PIECE_SIZE, part->size - start));
	if (piece->text.failed || piece->positions.failed)
		return -ENOMEM;
	if (!part->reader || document_stream(document))
		return 0;

	guard(&document->ends_lock);
	if (!document->is_measured) {
		ends_of(part)[piece->number] = piece->text.len + unwritten;
		return 0;
	}
	/* It can only differ if a saved file has been changed under us. */
	return piece_start(part, piece->number) + piece->text.len == ends_of(part)[piece->number] ?
		       0 :
		       -EIO;
}

void document_delivered(struct document *document, const struct piece *piece, size_t len)
{
	const struct position *positions = (const void *)piece->positions.data;
	struct reader *stream = document_stream(document);
	size_t whole = piece->positions.len ? len / reader_streams(stream)->layout.size : 0;

	if (whole)
		reader_served_raw(stream, positions[whole - 1]);
}

int document_finish(struct document *document, struct error *error)
{
	int err = 0;

	for (int i = 0; i < part_count(document); i++) {
		struct part *part = part_at(document, i);

		for (uint64_t number = 0; number < piece_count(part); number++)
			ends_of(part)[number] = part->size += ends_of(part)[number];
	}
	if (document->ops)
		err = document->ops->finish(document, document->state, error);
	for (int i = 0; i < part_count(document) && !err; i++) {
		struct part *part = part_at(document, i);

		if (part->bytes.failed)
			err = fail_no_memory(error);
		part->start = document->size;
		part->size += part->bytes.len;
		document->size += part->size;
	}
	document->is_measured = true;
	return err;
}

uint64_t document_size(const struct document *document)
{
	return document->size;
}

size_t document_footprint(const struct document *document)
{
	size_t size = 0;

	for (int i = 0; i < part_count(document); i++)
		size += part_at(document, i)->bytes.len;
	return size;
}

uint64_t document_seek(struct document *document, uint64_t offset)
{
	struct piece piece = { .offset = document->size };

	if (offset < document->size)
		locate(document, offset, &piece);
	return document->next_offset = piece.offset;
}
