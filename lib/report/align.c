// SPDX-License-Identifier: LGPL-2.1-or-later
#include "report/align.h"

#include <locale.h>
#include <wchar.h>

#include "base/escape.h"

#define MAX_WIDTH 100
#define GUTTER 2

/* The process's own locale is not ours to set. Without this one, every character takes one cell. */
static locale_t utf8_locale;

static void open_locale(void)
{
	utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

unsigned int character_width(const uint8_t *text, size_t len)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	locale_t previous;
	int width;

	if (len == 1)
		return 1;
	pthread_once(&once, open_locale);
	previous = uselocale(utf8_locale);
	width = wcwidth((wchar_t)utf8_code_point(text, len));
	uselocale(previous);
	return width < 0 ? 1 : width;
}

/* Returns the tab or newline that ends the cell at @text. */
static const char *measure_cell(const char *text, const char *end, size_t *width)
{
	bool is_control;

	for (*width = 0; *text != '\t' && *text != '\n';) {
		const uint8_t *at = (const uint8_t *)text;
		size_t len = *at < 0x80 ? 1 : next_character(at, end - text, &is_control);

		*width += character_width(at, len);
		text += len;
	}
	return text;
}

static void measure_columns(const char *text, const char *end, size_t *widths)
{
	for (size_t column = 0, width; text < end; column = *text++ == '\t' ? column + 1 : 0) {
		text = measure_cell(text, end, &width);
		if (width <= MAX_WIDTH)
			widths[column] = MAX(widths[column], width);
	}
}

static void write_columns(const char *text, const char *end, const size_t *widths, uint64_t right,
			  struct buf *out)
{
	/* Spaces are owed until there is text to follow them, so that no line ends in any. */
	for (size_t column = 0, owed = 0, width; text < end; column++) {
		const char *cell_end = measure_cell(text, end, &width);
		size_t padding = widths[column] - MIN(width, widths[column]);
		size_t before = right >> column & 1 ? padding : 0;

		owed += before;
		if (cell_end > text) {
			buf_fill(out, ' ', owed);
			buf_add(out, text, cell_end - text);
			owed = 0;
		}
		owed += padding - before + GUTTER;
		text = cell_end + 1;
		if (*cell_end == '\n') {
			buf_add_char(out, '\n');
			column = SIZE_MAX;
			owed = 0;
		}
	}
}

void align_columns(struct buf *buf, size_t start, uint64_t right)
{
	size_t widths[ALIGN_MAX_COLUMNS] = { 0 };
	auto_buf struct buf cells = { 0 };

	if (buf->failed || start == buf->len)
		return;
	buf_add(&cells, buf->data + start, buf->len - start);
	buf->len = start;
	buf->failed = cells.failed;
	if (cells.failed)
		return;
	measure_columns(cells.data, cells.data + cells.len, widths);
	write_columns(cells.data, cells.data + cells.len, widths, right, buf);
}
