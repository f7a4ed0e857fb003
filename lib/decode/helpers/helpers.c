// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/helpers/helpers.h"

#include "decode/print/pointer.h"

static const struct expr *lower_to_argument(struct expr_pool *pool, const struct helper *helper,
					    const struct expr *const *args)
{
	return args[0];
}

static const struct expr *lower_length(struct expr_pool *pool, const struct helper *helper,
				       const struct expr *const *args)
{
	return expr_create(
		pool,
		(struct expr){ .kind = EXPR_LENGTH, .type = c_unsigned(4), .args = { args[0] } });
}

/* The kernel's macro gives a void *, so arithmetic on it is in bytes. */
static const struct expr *lower_dynamic_array(struct expr_pool *pool, const struct helper *helper,
					      const struct expr *const *args)
{
	return expr_cast(pool, args[0], c_pointer_to(pool->abi, c_unsigned(0)));
}

static const struct expr *lower_is_constant(struct expr_pool *pool, const struct helper *helper,
					    const struct expr *const *args)
{
	return expr_constant(pool, args[0]->kind == EXPR_CONSTANT, C_INT);
}

static const struct expr *lower_swap(struct expr_pool *pool, const struct helper *helper,
				     const struct expr *const *args)
{
	const struct expr *value = expr_cast(pool, args[0], c_unsigned(helper->size));

	return expr_binary(pool, OP_SWAP_BYTES, value, expr_constant(pool, 0, C_INT));
}

static const struct expr *lower_load_little(struct expr_pool *pool, const struct helper *helper,
					    const struct expr *const *args)
{
	struct c_type pointer = c_pointer_to(pool->abi, c_unsigned(helper->size));
	const struct expr *value = expr_deref(pool, expr_cast(pool, args[0], pointer));

	return pool->abi.big_endian ? lower_swap(pool, helper, &value) : value;
}

static const struct expr *lower_seconds(struct expr_pool *pool, const struct helper *helper,
					const struct expr *const *args)
{
	return expr_binary(pool, OP_DIV, args[0], expr_constant(pool, SEC, c_unsigned(8)));
}

static const struct expr *lower_nanoseconds(struct expr_pool *pool, const struct helper *helper,
					    const struct expr *const *args)
{
	return expr_binary(pool, OP_MOD, args[0], expr_constant(pool, SEC, c_unsigned(8)));
}

static void add_prefixed_hex(struct buf *out, uint64_t value)
{
	buf_add_str(out, "0x");
	add_hex(out, value, 1);
}

static uint64_t table_key(struct evaluation *eval, const struct expr *call)
{
	return c_narrow(eval_integer(eval, call->args[0]),
			call->helper->size ?: eval->abi.long_size, false);
}

static void add_unnamed(struct evaluation *eval, const struct expr *call, uint64_t value)
{
	if (call->lacks_names)
		eval_fail(eval, NULL);
	else
		add_prefixed_hex(eval->out, value);
}

static void call_flags(struct evaluation *eval, const struct expr *call)
{
	const struct expr *separator = call->args[1];
	uint64_t flags = table_key(eval, call);
	const char *before = "";

	for (size_t i = 0; i < call->table_len && flags; i++) {
		if ((flags & call->table[i].value) != call->table[i].value)
			continue;
		flags &= ~call->table[i].value;
		buf_add_str(eval->out, before);
		buf_add_str(eval->out, call->table[i].name);
		before = separator->kind == EXPR_LITERAL ? (const char *)separator->literal.data :
							   "";
	}
	if (flags) {
		buf_add_str(eval->out, before);
		add_unnamed(eval, call, flags);
	}
}

static void call_symbolic(struct evaluation *eval, const struct expr *call)
{
	uint64_t value = table_key(eval, call);
	size_t i = 0;

	while (i < call->table_len && call->table[i].value != value)
		i++;
	if (i < call->table_len && *call->table[i].name)
		buf_add_str(eval->out, call->table[i].name);
	else
		add_unnamed(eval, call, value);
}

static void print_hex(struct evaluation *eval, const struct expr *const *args, char separator)
{
	int32_t len = (int32_t)eval_integer(eval, args[1]);
	const uint8_t *bytes = len > 0 ? eval_bytes(eval, args[0], len) : NULL;

	if (bytes)
		add_hex_bytes(eval->out, bytes, len, separator);
}

static void call_hex(struct evaluation *eval, const struct expr *call)
{
	print_hex(eval, call->args, ' ');
}

static void call_hex_str(struct evaluation *eval, const struct expr *call)
{
	print_hex(eval, call->args, '\0');
}

/* Older formats call the kernel's function itself, with its trace_seq first. */
static void call_hex_seq(struct evaluation *eval, const struct expr *call)
{
	bool is_joined = call->args[3] && eval_integer(eval, call->args[3]);

	print_hex(eval, call->args + 1, is_joined ? '\0' : ' ');
}

static void add_dump_row(struct evaluation *eval, struct bytes row, size_t group,
			 size_t text_column)
{
	size_t start = eval->out->len;

	for (size_t at = 0; at < row.len; at += group) {
		buf_fill(eval->out, ' ', !!at);
		add_hex(eval->out, load_uint(eval->abi, row.data + at, group), 2 * group);
	}
	if (text_column) {
		buf_fill(eval->out, ' ', text_column - MIN(text_column, eval->out->len - start));
		add_as_ascii(eval->out, row);
	}
	buf_add_char(eval->out, '\n');
}

/* The arguments are a prefix, its kind, the sizes of a row and a group, the bytes, and "ascii". */
static void call_hex_dump(struct evaluation *eval, const struct expr *call)
{
	enum {
		PREFIX_ADDRESS = 1,
		PREFIX_OFFSET
	} kind = eval_integer(eval, call->args[1]);
	size_t row_size = eval_integer(eval, call->args[2]) == 32 ? 32 : 16;
	uint64_t group = eval_integer(eval, call->args[3]), len = eval_integer(eval, call->args[5]);
	const uint8_t *bytes = eval_bytes(eval, call->args[4], len);
	bool has_text = eval_integer(eval, call->args[6]);

	/* Only the kernel knows where in its ring the record was. */
	if (!bytes || kind == PREFIX_ADDRESS || call->args[0]->kind != EXPR_LITERAL) {
		eval_fail(eval, NULL);
		return;
	}
	buf_add_char(eval->out, '\n');
	for (size_t at = 0; at < len && at < TEXT_MAX_SIZE; at += row_size) {
		struct bytes row = { bytes + at, MIN(row_size, len - at) };
		size_t size = (group == 2 || group == 4 || group == 8) && row.len % group == 0 ?
				      group :
				      1;

		eval_text(eval, call->args[0]);
		if (kind == PREFIX_OFFSET)
			buf_printf(eval->out, "%08zx: ", at);
		add_dump_row(eval, row, size, has_text ? 2 * row_size + row_size / size + 1 : 0);
	}
}

static void print_array(struct evaluation *eval, const struct expr *array, uint64_t count,
			uint64_t size)
{
	const uint8_t *bytes;

	if (size != 1 && size != 2 && size != 4 && size != 8) {
		eval_fail(eval, NULL);
		return;
	}
	bytes = eval_bytes(eval, array, count * size);
	buf_add_char(eval->out, '{');
	for (uint64_t i = 0; bytes && i < count; i++) {
		if (i)
			buf_add_char(eval->out, ',');
		add_prefixed_hex(eval->out, load_uint(eval->abi, bytes + i * size, size));
	}
	buf_add_char(eval->out, '}');
}

static void call_array(struct evaluation *eval, const struct expr *call)
{
	uint32_t count = eval_integer(eval, call->args[1]);

	print_array(eval, call->args[0], count, eval_integer(eval, call->args[2]));
}

static void call_sized_array(struct evaluation *eval, const struct expr *call)
{
	print_array(eval, call->args[0], (uint32_t)eval_integer(eval, call->args[1]),
		    call->helper->size);
}

static void call_dynamic_array(struct evaluation *eval, const struct expr *call)
{
	uint64_t size = eval_integer(eval, call->args[1]);
	struct bytes data;

	if (eval_data(eval, call->args[0], &data))
		print_array(eval, call->args[0], data.len / MAX(size, 1), size);
}

static void call_bitmask(struct evaluation *eval, const struct expr *call)
{
	struct bytes data;

	if (eval_data(eval, call->args[0], &data))
		print_bitmap(eval, call->args[0], 8 * data.len, false);
}

static void call_stacktrace(struct evaluation *eval, const struct expr *call)
{
	unsigned int word = eval->abi.long_size;
	struct bytes stack;

	if (!eval_data(eval, call->args[0], &stack))
		return;
	buf_add_str(eval->out, "STACK:\n");
	for (size_t at = 0; at + word <= stack.len; at += word) {
		uint64_t address = load_uint(eval->abi, stack.data + at, word);

		if (!address)
			break;
		/* Some kernels put the depth first. */
		if (!at && address <= stack.len / word)
			continue;
		buf_add_str(eval->out, "=> ");
		print_symbol(eval, address, SYMBOL_WITH_OFFSET);
		buf_add_char(eval->out, '\n');
	}
}

const struct helper kernel_helpers[] = {
	{ "__get_str", "f", .lower = lower_to_argument },
	{ "__get_rel_str", "f", .lower = lower_to_argument },
	{ "__get_sockaddr", "f", .lower = lower_to_argument },
	{ "__get_rel_sockaddr", "f", .lower = lower_to_argument },
	{ "__get_dynamic_array", "f", .lower = lower_dynamic_array },
	{ "__get_rel_dynamic_array", "f", .lower = lower_dynamic_array },
	{ "__get_dynamic_array_len", "f", .lower = lower_length },
	{ "__get_rel_dynamic_array_len", "f", .lower = lower_length },
	{ "__builtin_expect", "ee", .lower = lower_to_argument },
	{ "__builtin_constant_p", "e", .lower = lower_is_constant },
	{ "__builtin_bswap16", "e", .lower = lower_swap, .size = 2 },
	{ "__builtin_bswap32", "e", .lower = lower_swap, .size = 4 },
	{ "__builtin_bswap64", "e", .lower = lower_swap, .size = 8 },
	{ "__fswab16", "e", .lower = lower_swap, .size = 2 },
	{ "__fswab32", "e", .lower = lower_swap, .size = 4 },
	{ "__fswab64", "e", .lower = lower_swap, .size = 8 },
	{ "__le16_to_cpup", "e", .lower = lower_load_little, .size = 2 },
	{ "__le32_to_cpup", "e", .lower = lower_load_little, .size = 4 },
	{ "__le64_to_cpup", "e", .lower = lower_load_little, .size = 8 },
	{ "__print_ns_to_secs", "e", .lower = lower_seconds },
	{ "__print_ns_without_secs", "e", .lower = lower_nanoseconds },
	{ "__print_flags", "eeT", .print = call_flags },
	{ "__print_flags_u64", "eeT", .print = call_flags, .size = 8 },
	{ "__print_symbolic", "eT", .print = call_symbolic },
	{ "__print_symbolic_u64", "eT", .print = call_symbolic, .size = 8 },
	{ "__print_hex", "ee", .print = call_hex },
	{ "__print_hex_str", "ee", .print = call_hex_str },
	{ "ftrace_print_hex_seq", "eee", .print = call_hex_seq },
	{ "trace_print_hex_seq", "eeee", .print = call_hex_seq },
	{ "__print_hex_dump", "eeeeeee", .print = call_hex_dump, .breaks_lines = true },
	{ "__print_array", "eee", .print = call_array },
	{ "__print_u8_array", "ee", .print = call_sized_array, .size = 1 },
	{ "__print_u16_array", "ee", .print = call_sized_array, .size = 2 },
	{ "__print_u32_array", "ee", .print = call_sized_array, .size = 4 },
	{ "__print_u64_array", "ee", .print = call_sized_array, .size = 8 },
	{ "__print_dynamic_array", "fe", .print = call_dynamic_array },
	{ "__get_bitmask", "f", .print = call_bitmask },
	{ "__get_rel_bitmask", "f", .print = call_bitmask },
	{ "__get_cpumask", "f", .print = call_bitmask },
	{ "__get_rel_cpumask", "f", .print = call_bitmask },
	{ "__get_stacktrace", "f", .print = call_stacktrace, .breaks_lines = true },
	{ 0 },
};
