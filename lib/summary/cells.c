// SPDX-License-Identifier: LGPL-2.1-or-later
#include "summary/cells.h"

#include <endian.h>

/* It is set in the length of a cell that has ids. */
#define STACK_CELL (UINT32_C(1) << 31)

/* A key's hash breaks ties between groups, so its bytes are the same on every machine. */
static void store_u32_le(char *to, uint32_t value)
{
	value = htole32(value);
	memcpy(to, &value, sizeof(value));
}

static uint32_t load_length(const void *from)
{
	uint32_t len;

	memcpy(&len, from, sizeof(len));
	return le32toh(len);
}

static void pack_frames(const struct stack *stack, struct frame_names *names, struct buf *key)
{
	for (size_t i = 0; i < stack->depth; i++) {
		const struct frame_name *name = frame_names_get(names, stack->frames[i]);

		if (name)
			buf_add(key, &name->id, sizeof(name->id));
		else
			key->failed = true;
	}
}

enum cell_kind cell_pack(const struct column *column, struct column_reader *reader,
			 struct item event, struct frame_names *names, struct buf *key)
{
	bool is_stack = column_is_stack(column);
	enum cell_kind kind = CELL_TEXT;
	size_t start = key->len;
	const struct stack *stack;

	buf_fill(key, 0, sizeof(uint32_t));
	if (!is_stack)
		kind = column_show(reader, event, key);
	else if ((stack = column_stack(reader, event)))
		pack_frames(stack, names, key);
	else
		key->failed = true;
	if (!key->failed)
		store_u32_le(key->data + start,
			     (key->len - start - sizeof(uint32_t)) | (is_stack ? STACK_CELL : 0));
	return kind;
}

struct bytes cell_unpack(const char **at)
{
	struct bytes cell = { (const uint8_t *)*at + sizeof(uint32_t),
			      load_length(*at) & ~STACK_CELL };

	*at += sizeof(uint32_t) + cell.len;
	return cell;
}

int cells_rehash(struct key *key, const struct frame_names *names, struct buf *room)
{
	buf_clear(room);
	buf_add(room, key->bytes, key->size);
	if (room->failed)
		return -ENOMEM;
	for (const char *at = key->bytes; at + sizeof(uint32_t) <= key->bytes + key->size;) {
		bool is_stack = load_length(at) & STACK_CELL;
		struct bytes cell = cell_unpack(&at);
		char *copy = room->data + ((const char *)cell.data - key->bytes);

		for (size_t i = 0; is_stack && i < cell_depth(cell); i++)
			store_u32_le(copy + i * sizeof(uint32_t), cell_frame(cell, i, names)->hash);
	}
	key->hash = key_of(room->data, room->len).hash;
	return 0;
}

struct frame_name *cell_frame(struct bytes stack, size_t index, const struct frame_names *names)
{
	uint32_t id;

	memcpy(&id, stack.data + index * sizeof(id), sizeof(id));
	return names->by_id.items[id];
}

/* A key's padding reads as empty cells. */
size_t cells_new_names(const struct key *key, const struct frame_names *names, bool uses)
{
	size_t footprint = 0;

	for (const char *at = key->bytes; at + sizeof(uint32_t) <= key->bytes + key->size;) {
		bool is_stack = load_length(at) & STACK_CELL;
		struct bytes cell = cell_unpack(&at);

		for (size_t i = 0; is_stack && i < cell_depth(cell); i++) {
			struct frame_name *name = cell_frame(cell, i, names);

			footprint += name->is_used ? 0 : frame_name_footprint(name);
			name->is_used |= uses;
		}
	}
	return footprint;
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

static int compare_stacks(struct bytes a, struct bytes b, const struct frame_names *names)
{
	for (size_t i = 0; i < cell_depth(a) && i < cell_depth(b); i++) {
		const struct stack_frame *left = &cell_frame(a, i, names)->frame;
		const struct stack_frame *right = &cell_frame(b, i, names)->frame;
		int order = left == right ? 0 :
					    compare_texts(left->name, left->name_len, right->name,
							  right->name_len);

		if (order)
			return order;
	}
	return compare_lengths(a.len, b.len);
}

int cells_compare(const struct grouping *grouping, const struct frame_names *names, const char *a,
		  uint32_t a_numbers, const char *b, uint32_t b_numbers)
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
			order = compare_stacks(left, right, names);
		else
			order = compare_texts(left.data, left.len, right.data, right.len);
	}
	return order;
}
