/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A bounded cursor over a file or over memory. After the first fault every read gives zeros, so a
 * parser checks once, at the end.
 */
#pragma once

#include "base/abi.h"
#include "source/saved/inflater.h"

struct input {
	int fd;
	const struct buf *memory; /* or NULL, for @fd */
	struct abi abi;
	uint64_t at;
	uint64_t end;
	const char *fault;
	enum codec codec;
};

void input_fail(struct input *input, const char *fault);

void input_read(struct input *input, void *to, size_t len);
/* @size is 1, 2, 4 or 8. */
uint64_t input_integer(struct input *input, unsigned int size);
/* Up to a NUL, which must come within @size bytes. */
void input_string(struct input *input, char *to, size_t size);
/* As much of the rest as fits, as a string. */
void input_text(struct input *input, char *to, size_t size);

/* The next @len bytes, as an input of their own. */
struct input input_take(struct input *input, uint64_t len);
/* From @offset to the end. */
struct input input_at(const struct input *input, uint64_t offset);

/* Appends the rest to @out, with an uncounted NUL, unless that is over @limit. */
void input_copy(struct input *input, size_t limit, struct buf *out);

/* Appends a text that follows its size, of @size_bytes, as input_copy() does. */
void input_sized(struct input *input, unsigned int size_bytes, size_t limit, struct buf *out);

/* Reads a compressed size, a plain size and the data, and appends that. A shortage fails @out. */
void input_inflate(struct input *input, struct inflater *inflater, size_t limit, struct buf *out);
