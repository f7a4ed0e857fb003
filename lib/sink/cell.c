// SPDX-License-Identifier: LGPL-2.1-or-later
#include "sink/cell.h"

#include "base/escape.h"
#include "sink/json_string.h"

static void insert(struct buf *out, size_t at, char c)
{
	if (!buf_reserve(out, 1))
		return;
	memmove(out->data + at + 1, out->data + at, out->len++ - at);
	out->data[at] = c;
}

/* A program that decodes a table as UTF-8 would stop at the first such byte. */
static void escape_invalid_bytes(struct buf *out, size_t start)
{
	auto_buf struct buf raw = { 0 };

	buf_add(&raw, out->data + start, out->len - start);
	out->len = start;
	out->failed |= raw.failed;
	for (size_t at = 0, len; at < raw.len; at += len) {
		const uint8_t *text = (uint8_t *)raw.data + at;
		bool is_control;

		len = next_character(text, raw.len - at, &is_control);
		if (len == 1 && *text >= 0x80)
			buf_printf(out, "\\x%02x", *text);
		else
			buf_add(out, text, len);
	}
}

/* Whether it is all printable ASCII, with no comma or quote. It reads up to a vector past @len. */
static bool is_plain_csv(const char *text, size_t len)
{
	for (size_t at = 0; at < len; at += VECTOR_SIZE) {
		byte_vector bytes = load_vector(text + at);
		byte_vector is_special =
			(bytes < ' ') | (bytes == 0x7f) | (bytes == '"') | (bytes == ',');
		unsigned int run = first_match(&is_special);

		if (run < VECTOR_SIZE)
			return at + run >= len;
	}
	return true;
}

static void quote_if_needed(struct buf *out, size_t start)
{
	size_t quotes = 0, from = out->len;
	bool is_needed = false;
	char *to;

	for (size_t i = start; i < out->len; i++) {
		quotes += out->data[i] == '"';
		is_needed |= out->data[i] == ',' || out->data[i] == '\n';
	}
	if ((!is_needed && !quotes) || !buf_reserve(out, quotes + 2))
		return;
	out->len += quotes + 2;
	to = out->data + out->len;
	*--to = '"';
	while (from > start) {
		*--to = out->data[--from];
		if (*to == '"')
			*--to = '"';
	}
	*--to = '"';
}

static void finish_csv(struct buf *out, size_t start)
{
	char first = out->data[start];

	/* A spreadsheet would take it for a formula. */
	if (first == '=' || first == '+' || first == '-' || first == '@' || first == '\t')
		insert(out, start, '\'');
	if (!buf_reserve(out, VECTOR_SIZE) || is_plain_csv(out->data + start, out->len - start))
		return;
	escape_terminal_controls(out, start);
	escape_invalid_bytes(out, start);
	quote_if_needed(out, start);
}

static void finish_tsv(struct buf *out, size_t start)
{
	if (!buf_reserve(out, VECTOR_SIZE) ||
	    printable_len(out->data + start, out->len - start) == out->len - start)
		return;
	escape_controls(out, start);
	escape_invalid_bytes(out, start);
}

static void finish_json(enum cell_kind kind, struct buf *out, size_t start)
{
	if (kind == CELL_NONE) {
		buf_add_str(out, "null");
	} else if (kind == CELL_TEXT) {
		json_escape(out, start);
		insert(out, start, '"');
		buf_add_char(out, '"');
	}
}

bool looks_like_a_mark(const char *text, size_t len)
{
	static const char *const marks[] = { "[other]",	   "[lost]",	"[open]",
					     "[unpaired]", "[inexact]", "[user only]" };

	for (size_t i = 0; len && *text == '[' && i < ARRAY_SIZE(marks); i++)
		if (len >= strlen(marks[i]) && !memcmp(text, marks[i], strlen(marks[i])))
			return true;
	return false;
}

void cell_disown_mark(enum sink_form form, struct buf *out, size_t start)
{
	if (form == AS_JSON || start >= out->len ||
	    !looks_like_a_mark(out->data + start, out->len - start))
		return;
	if (form == AS_CSV) {
		insert(out, start, '\'');
		return;
	}
	out->data[start] = 'b';
	for (const char *c = "\\x5"; *c; c++)
		insert(out, start++, *c);
}

void cell_finish(enum sink_form form, enum cell_kind kind, struct buf *out, size_t start)
{
	if (form == AS_JSON)
		finish_json(kind, out, start);
	else if (kind != CELL_TEXT || start >= out->len)
		return;
	else if (form == AS_CSV)
		finish_csv(out, start);
	else if (form == AS_TSV)
		finish_tsv(out, start);
	else
		escape_controls(out, start);
}
