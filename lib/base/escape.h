/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Keeps data from forging a line or a terminal sequence, and from reordering a line. */
#pragma once

#include "base/buf.h"
#include "base/vector.h"

/* How many of the first @len bytes are printable ASCII. It reads up to a vector past them. */
static inline size_t printable_len(const void *text, size_t len)
{
	size_t at = 0, run;

	do {
		byte_vector bytes = load_vector((const char *)text + at);
		byte_vector is_other = (bytes < ' ') | (bytes == 0x7f);

		run = first_match(&is_other);
		at += run;
	} while (run == VECTOR_SIZE && at < len);
	return at < len ? at : len;
}

/* Rewrites the controls in @buf, from @start on, byte by byte, as \n, \t and \x1b. */
void escape_controls(struct buf *buf, size_t start);

/* The same, but newlines and tabs stay: for text that lays out its own lines. */
void escape_terminal_controls(struct buf *buf, size_t start);

/* Returns the length of the sequence at @text, which is not ASCII, or of as much as is valid. */
size_t utf8_sequence(const uint8_t *text, size_t left, bool *is_valid);

/* For a valid sequence of @len bytes. */
uint32_t utf8_code_point(const uint8_t *text, size_t len);

/* Whether @code, which is not ASCII, ends a line, drives a terminal or sets text's direction. */
bool is_unicode_control(uint32_t code);

/* Returns how many bytes at @text are one character. An invalid byte is one by itself. */
size_t next_character(const uint8_t *text, size_t left, bool *is_control);

/* Appends @text as one word of ASCII, with %XX for a % and for each byte outside ! to ~. */
void escape_word(struct buf *out, const void *text, size_t len);

/* Undoes that in place, and returns the length, which counts any NULs that the word stood for. */
size_t unescape_word(char *word);
