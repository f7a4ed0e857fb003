// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/saved/input.h"

#include "base/file.h"

#define TRUNCATED "it is truncated, or a size in it is wrong"
#define TOO_LARGE "a part of it is larger than any real one"

void input_fail(struct input *input, const char *fault)
{
	input->fault = input->fault ?: fault;
	input->at = input->end;
}

void input_read(struct input *input, void *to, size_t len)
{
	if (len > input->end - input->at ||
	    (!input->memory && file_read_at(input->fd, to, len, input->at) != (ssize_t)len)) {
		input_fail(input, TRUNCATED);
		memset(to, 0, len);
		return;
	}
	if (input->memory && len)
		memcpy(to, input->memory->data + input->at, len);
	input->at += len;
}

uint64_t input_integer(struct input *input, unsigned int size)
{
	uint8_t bytes[sizeof(uint64_t)];

	input_read(input, bytes, size);
	return load_uint(input->abi, bytes, size);
}

void input_string(struct input *input, char *to, size_t size)
{
	size_t len = MIN(size, input->end - input->at);

	input_read(input, to, len);
	if (input->fault || strnlen(to, len) == len) {
		input_fail(input, len < size ? TRUNCATED : "a name in it has no end");
		*to = '\0';
	} else {
		input->at -= len - strlen(to) - 1;
	}
}

void input_text(struct input *input, char *to, size_t size)
{
	size_t len = MIN(size - 1, input->end - input->at);

	input_read(input, to, len);
	to[len] = '\0';
}

struct input input_take(struct input *input, uint64_t len)
{
	struct input part;

	if (len > input->end - input->at) {
		input_fail(input, TRUNCATED);
		return *input;
	}
	part = *input;
	part.end = input->at += len;
	return part;
}

struct input input_at(const struct input *input, uint64_t offset)
{
	struct input rest = *input;

	rest.at = offset;
	if (offset > rest.end || rest.fault)
		input_fail(&rest, TRUNCATED);
	return rest;
}

void input_copy(struct input *input, size_t limit, struct buf *out)
{
	uint64_t len = input->end - input->at;
	char *to = len <= limit ? buf_reserve(out, len + 1) : NULL;

	if (!to) {
		input_fail(input, len > limit ? TOO_LARGE : "out of memory");
		return;
	}
	input_read(input, to, len);
	to[len] = '\0';
	out->len += len;
}

void input_inflate(struct input *input, struct inflater *inflater, size_t limit, struct buf *out)
{
	uint32_t packed_size = input_integer(input, 4), size = input_integer(input, 4);
	struct input data = input_take(input, packed_size);

	buf_clear(&inflater->packed);
	input_copy(&data, 2 * limit, &inflater->packed);
	out->failed |= inflater->packed.failed;
	if (data.fault || size > limit)
		input_fail(input, data.fault ?: TOO_LARGE);
	else if (!inflater_run(inflater, input->codec, size, out))
		input_fail(input, out->failed ? "out of memory" : "its compressed data is damaged");
}

void input_sized(struct input *input, unsigned int size_bytes, size_t limit, struct buf *out)
{
	struct input text = input_take(input, input_integer(input, size_bytes));

	input_copy(&text, limit, out);
	if (text.fault)
		input_fail(input, text.fault);
}
