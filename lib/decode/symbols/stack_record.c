// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/symbols/stack_record.h"

#define MIN_KERNEL_FRAMES 8 /* as the kernel's format declares */

/* Where a user stack's fields are. */
#define TGID_AT RECORD_HEADER_SIZE
#define TRUNCATED_AT (TGID_AT + 4)
#define CALLERS_AT (TRUNCATED_AT + 4)
#define MAPPINGS_AT (CALLERS_AT + 4)
#define DATA_AT (MAPPINGS_AT + 4)

#define MAPPING_SIZE 28

_Static_assert(DATA_AT + STACK_MAX_DEPTH * 8 + STACK_MAX_MAPPINGS * MAPPING_SIZE <=
		       STACK_RECORD_MAX_SIZE,
	       "the deepest stack must fit its record");

static bool add_mapping(struct user_stack *stack, const struct stack_mapping *mapping)
{
	for (uint32_t i = stack->mapping_count; i--;)
		if (stack->mappings[i].start == mapping->start)
			return true;
	if (stack->mapping_count == STACK_MAX_MAPPINGS)
		return false;
	stack->mappings[stack->mapping_count++] = *mapping;
	return true;
}

bool user_stack_add(struct user_stack *stack, uint64_t address, const struct stack_mapping *mapping)
{
	if (stack->depth == STACK_MAX_DEPTH || (mapping && !add_mapping(stack, mapping))) {
		stack->is_truncated = true;
		return false;
	}
	stack->addresses[stack->depth++] = address;
	return true;
}

/* The kernel's two kinds of stack differ only in their first field. */
static int add_plain_type(struct catalog *catalog, const char *system, const char *name,
			  const char *first_field, uint16_t id, struct error *error)
{
	auto_type_builder struct type_builder type;

	type_builder_init(&type, catalog->abi, system, name);
	type_builder_add(&type, "int", first_field, RECORD_HEADER_SIZE, 4);
	type_builder_add_array(&type, "unsigned long", "caller",
			       RECORD_HEADER_SIZE + catalog->abi.long_size, MIN_KERNEL_FRAMES);
	buf_add_str(&type.print_format, "\"%ps\", (void *)REC->caller[0]");
	return catalog_add_built(catalog, &type, id, NULL, error);
}

int kernel_stack_add_type(struct catalog *catalog, const char *system, uint16_t id,
			  struct error *error)
{
	return add_plain_type(catalog, system, "kernel_stack", "size", id, error);
}

int plain_user_stack_add_type(struct catalog *catalog, uint16_t id, struct error *error)
{
	return add_plain_type(catalog, "ftrace", "user_stack", "tgid", id, error);
}

int user_stack_add_type(struct catalog *catalog, const char *system, uint16_t id,
			struct error *error)
{
	auto_type_builder struct type_builder type;

	type_builder_init(&type, catalog->abi, system, "user_stack");
	type_builder_add(&type, "unsigned int", "tgid", TGID_AT, 4);
	type_builder_add(&type, "unsigned int", "truncated", TRUNCATED_AT, 4);
	type_builder_add(&type, "__data_loc unsigned long[]", "caller", CALLERS_AT, 4);
	type_builder_add(&type, "__data_loc u8[]", "mappings", MAPPINGS_AT, 4);
	buf_printf(
		&type.print_format,
		"\"%%s\", __print_array(__get_dynamic_array(caller), __get_dynamic_array_len(caller) / %u, %u)",
		catalog->abi.long_size, catalog->abi.long_size);
	return catalog_add_built(catalog, &type, id, NULL, error);
}

static void put_header(struct abi abi, uint16_t id, const uint8_t *event, uint8_t *out)
{
	memcpy(out, event, RECORD_HEADER_SIZE);
	store_u16(abi, out, id);
}

static uint8_t *put_addresses(struct abi abi, const uint64_t *addresses, size_t count, uint8_t *to)
{
	for (size_t i = 0; i < count; i++, to += abi.long_size)
		if (abi.long_size == 8)
			store_u64(abi, to, addresses[i]);
		else
			store_u32(abi, to, addresses[i]);
	return to;
}

uint32_t kernel_stack_write(struct abi abi, uint16_t id, const uint8_t *event,
			    const uint64_t *addresses, size_t depth, uint8_t *out)
{
	size_t callers_at = RECORD_HEADER_SIZE + abi.long_size, size;

	depth = MIN(depth, STACK_MAX_DEPTH);
	size = callers_at + MAX(depth, MIN_KERNEL_FRAMES) * abi.long_size;
	memset(out, 0, size);
	put_header(abi, id, event, out);
	store_u32(abi, out + RECORD_HEADER_SIZE, depth);
	put_addresses(abi, addresses, depth, out + callers_at);
	return size;
}

uint32_t plain_user_stack_write(struct abi abi, uint16_t id, const uint8_t *event, int32_t tgid,
				const struct user_stack *stack, uint8_t *out)
{
	uint32_t size = kernel_stack_write(abi, id, event, stack->addresses, stack->depth, out);

	store_u32(abi, out + TGID_AT, tgid);
	return size;
}

static uint32_t data_loc(size_t offset, size_t len)
{
	return len << 16 | offset;
}

uint32_t user_stack_write(struct abi abi, uint16_t id, const uint8_t *event, int32_t tgid,
			  const struct user_stack *stack, uint8_t *out)
{
	uint8_t *to = put_addresses(abi, stack->addresses, stack->depth, out + DATA_AT);

	put_header(abi, id, event, out);
	store_u32(abi, out + TGID_AT, tgid);
	store_u32(abi, out + TRUNCATED_AT, stack->is_truncated);
	store_u32(abi, out + CALLERS_AT, data_loc(DATA_AT, to - out - DATA_AT));
	store_u32(abi, out + MAPPINGS_AT,
		  data_loc(to - out, (size_t)stack->mapping_count * MAPPING_SIZE));
	for (uint32_t i = 0; i < stack->mapping_count; i++, to += MAPPING_SIZE) {
		store_u64(abi, to, stack->mappings[i].start);
		store_u64(abi, to + 8, stack->mappings[i].end);
		store_u64(abi, to + 16, stack->mappings[i].offset);
		store_u32(abi, to + 24, stack->mappings[i].object);
	}
	return to - out;
}

int not_sampled_stack(struct catalog *catalog, enum stack_kind kind, struct record *ret)
{
	static const uint8_t zeroes[RECORD_HEADER_SIZE + RECORD_SLACK];
	auto_type_builder struct type_builder type;

	type_builder_init(&type, catalog->abi, PART_STACK_SYSTEM,
			  kind == STACK_USER ? "user_stack" : "kernel_stack");
	type_builder_add_array(&type, "u8", "not_sampled", RECORD_HEADER_SIZE, 0);
	type_builder_add_array(&type, "unsigned long", "caller", 2 * RECORD_HEADER_SIZE, 0);
	buf_add_str(&type.print_format, "\"\"");
	*ret = (struct record){ .data = zeroes, .size = RECORD_HEADER_SIZE };
	return catalog_derive(catalog, &type, &ret->type, NULL);
}

bool stack_is_not_sampled(const struct record *record)
{
	return event_type_field(record->type, "not_sampled");
}

struct stack_layout stack_layout_of(const struct record *record)
{
	const struct field *mappings = event_type_field(record->type, "mappings");
	const struct field *truncated = event_type_field(record->type, "truncated");
	struct stack_layout layout = { 0 };
	uint64_t flag = 0;

	layout.has_mappings = mappings && record_bytes(record, mappings, &layout.mappings);
	if (truncated && truncated->kind == FIELD_INTEGER)
		record_integer(record, truncated, &flag);
	layout.is_truncated = flag;
	return layout;
}

bool stack_layout_at(const struct stack_layout *layout, struct abi abi, size_t index,
		     struct stack_mapping *ret)
{
	const uint8_t *from;

	if (index >= layout->mappings.len / MAPPING_SIZE)
		return false;
	from = layout->mappings.data + index * MAPPING_SIZE;
	*ret = (struct stack_mapping){ load_u64(abi, from), load_u64(abi, from + 8),
				       load_u64(abi, from + 16), load_u32(abi, from + 24) };
	return true;
}

bool stack_layout_find(const struct stack_layout *layout, struct abi abi, uint64_t address,
		       struct stack_mapping *ret)
{
	for (size_t i = 0; stack_layout_at(layout, abi, i, ret); i++)
		if (address >= ret->start && address < ret->end)
			return true;
	return false;
}
