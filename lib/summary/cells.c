// SPDX-License-Identifier: LGPL-2.1-or-later
#include "summary/cells.h"

#include <endian.h>

/* It is set in the length of a frame of the kernel. */
#define KERNEL_FRAME (UINT32_C(1) << 31)

/* A key's hash breaks ties between groups, so its bytes are the same on every machine. */
static void store_length(char *to, uint32_t len)
{
	len = htole32(len);
	memcpy(to, &len, sizeof(len));
}

static uint32_t load_length(const void *from)
{
	uint32_t len;

	memcpy(&len, from, sizeof(len));
	return le32toh(len);
}

static void pack_frames(const struct stack *stack, struct buf *key)
{
	for (size_t i = 0; i < stack->depth; i++) {
		const struct stack_frame *frame = stack->frames[i];
		char header[sizeof(uint32_t)];

		store_length(header,
			     frame->name_len | (frame->object->is_kernel ? KERNEL_FRAME : 0));
		buf_add(key, header, sizeof(header));
		buf_add(key, frame->name, frame->name_len);
	}
}

enum cell_kind cell_pack(const struct column *column, struct column_reader *reader,
			 struct item event, struct buf *key)
{
	enum cell_kind kind = CELL_TEXT;
	size_t start = key->len;
	const struct stack *stack;

	buf_fill(key, 0, sizeof(uint32_t));
	if (!column_is_stack(column))
		kind = column_show(reader, event, key);
	else if ((stack = column_stack(reader, event)))
		pack_frames(stack, key);
	else
		key->failed = true;
	if (!key->failed)
		store_length(key->data + start, key->len - start - sizeof(uint32_t));
	return kind;
}

struct bytes cell_unpack(const char **at)
{
	struct bytes cell = { (const uint8_t *)*at + sizeof(uint32_t), load_length(*at) };

	*at += sizeof(uint32_t) + cell.len;
	return cell;
}

struct stack_frame cell_unpack_frame(struct bytes *stack)
{
	uint32_t header = load_length(stack->data);
	struct stack_frame frame = {
		.offset = OFFSET_UNKNOWN,
		.object = header & KERNEL_FRAME ? &kernel_object : &unknown_user_object,
		.name = (const char *)stack->data + sizeof(header),
		.name_len = header & ~KERNEL_FRAME,
	};

	stack->data += sizeof(header) + frame.name_len;
	stack->len -= sizeof(header) + frame.name_len;
	return frame;
}

static int compare_lengths(size_t a, size_t b)
{
	return (a > b) - (a < b);
}

/* Decimal numbers with no leading zeroes. */
static int compare_numbers(struct bytes a, struct bytes b)
{
	bool is_negative = *a.data == '-';
	int order = compare_lengths(a.len, b.len) ?: memcmp(a.data, b.data, a.len);

	if (is_negative != (*b.data == '-'))
		return is_negative ? -1 : 1;
	return is_negative ? -order : order;
}

static int compare_texts(const void *a, size_t a_len, const void *b, size_t b_len)
{
	return memcmp(a, b, MIN(a_len, b_len)) ?: compare_lengths(a_len, b_len);
}

static int compare_stacks(struct bytes a, struct bytes b)
{
	while (a.len && b.len) {
		struct stack_frame left = cell_unpack_frame(&a), right = cell_unpack_frame(&b);
		int order = compare_texts(left.name, left.name_len, right.name, right.name_len);

		if (order)
			return order;
	}
	return compare_lengths(a.len, b.len);
}

int cells_compare(const struct grouping *grouping, const char *a, uint32_t a_numbers, const char *b,
		  uint32_t b_numbers)
{
	int order = 0;

	for (size_t i = 0; !order && i < grouping->key_count; i++) {
		struct bytes left = cell_unpack(&a), right = cell_unpack(&b);
		bool is_number = a_numbers >> i & 1;

		/* Numbers come before texts. */
		if (is_number != (b_numbers >> i & 1))
			order = is_number ? -1 : 1;
		else if (is_number)
			order = compare_numbers(left, right);
		else if (column_is_stack(grouping->keys[i]))
			order = compare_stacks(left, right);
		else
			order = compare_texts(left.data, left.len, right.data, right.len);
	}
	return order;
}
