// SPDX-License-Identifier: LGPL-2.1-or-later
/* What the kernel prints from C, and no print format can say. */
#include <inttypes.h>

#include "base/quantity.h"
#include "decode/helpers/blk.h"
#include "decode/helpers/function_args.h"
#include "decode/helpers/helpers.h"
#include "decode/print/argument.h"
#include "decode/print/pointer.h"

/* A syscall argument's whole slot, whatever its declared type. */
static const struct expr *lower_slot(struct expr_pool *pool, const struct helper *helper,
				     const struct expr *const *args)
{
	struct c_type word = c_unsigned(pool->abi.long_size);

	return expr_deref(pool, expr_cast(pool, args[0], c_pointer_to(pool->abi, word)));
}

static void call_function_name(struct evaluation *eval, const struct expr *call)
{
	print_symbol(eval, eval_integer(eval, call->args[0]), SYMBOL_BARE);
}

static void call_caller(struct evaluation *eval, const struct expr *call)
{
	uint64_t address = eval_integer(eval, call->args[0]);

	if (address) {
		buf_add_str(eval->out, " <-");
		print_symbol(eval, address, SYMBOL_BARE);
	}
}

static void call_arguments(struct evaluation *eval, const struct expr *call)
{
	if (call->args[0]->kind != EXPR_FIELD ||
	    !function_args_count(&eval->record, &call->args[0]->field))
		return;
	buf_add_char(eval->out, '(');
	print_function_args(eval, eval_integer(eval, call->args[1]));
	buf_add_char(eval->out, ')');
}

static void call_bare_arguments(struct evaluation *eval, const struct expr *call)
{
	print_function_args(eval, eval_integer(eval, call->args[1]));
}

static void call_time_before(struct evaluation *eval, const struct expr *call)
{
	uint64_t time = eval->context.time - eval_integer(eval, call->args[0]);
	uint64_t microseconds = (time + USEC / 2) / USEC;

	if (eval->context.in_nanoseconds)
		buf_printf(eval->out, "%5" PRIu64 ".%06" PRIu64, microseconds / 1000000,
			   microseconds % 1000000);
	else
		buf_printf(eval->out, "%12" PRIu64, time);
}

static void call_blk(struct evaluation *eval, const struct expr *call)
{
	print_blk(eval);
}

static void call_byte(struct evaluation *eval, const struct expr *call)
{
	uint8_t byte = eval_integer(eval, call->args[0]);

	/* The kernel's isprint() takes Latin-1 too, which would not be UTF-8. */
	if (is_printable(byte))
		buf_printf(eval->out, "'%c'", byte);
	buf_printf(eval->out, "(%u)", byte);
}

static void call_byte_list(struct evaluation *eval, const struct expr *call)
{
	struct bytes data;

	if (eval_data(eval, call->args[0], &data))
		add_hex_bytes(eval->out, data.data, data.len, ',');
}

static void call_syscall_value(struct evaluation *eval, const struct expr *call)
{
	uint64_t value = eval_integer(eval, call->args[0]);

	if (value >= 10)
		buf_add_str(eval->out, "0x");
	add_hex(eval->out, value, 1);
}

static void call_file_mode(struct evaluation *eval, const struct expr *call)
{
	buf_printf(eval->out, "0%03o", (unsigned int)eval_integer(eval, call->args[0]));
}

static void call_duration(struct evaluation *eval, const struct expr *call)
{
	duration_print(eval_integer(eval, call->args[0]), eval->out);
}

static void drop_final_newline(struct buf *out, size_t start)
{
	if (out->len > start && out->data[out->len - 1] == '\n')
		out->len--;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by EXPR_MAX_DEPTH */
static void call_line(struct evaluation *eval, const struct expr *call)
{
	size_t start = eval->out->len;

	eval_text(eval, call->args[0]);
	drop_final_newline(eval->out, start);
}

static void call_probe_string(struct evaluation *eval, const struct expr *call)
{
	struct bytes data;

	if (!eval_data(eval, call->args[0], &data))
		return;
	if (!data.len) {
		buf_add_str(eval->out, "(fault)");
		return;
	}
	buf_add_char(eval->out, '"');
	buf_add(eval->out, data.data, strnlen((const char *)data.data, data.len));
	buf_add_char(eval->out, '"');
}

static void call_user_buffer(struct evaluation *eval, const struct expr *call)
{
	int32_t full_len = (int32_t)eval_integer(eval, call->args[1]);
	bool has_text = false, is_cut;
	struct bytes data;

	if (!eval_data(eval, call->args[0], &data))
		return;
	is_cut = (int64_t)data.len < full_len;
	buf_add_char(eval->out, '(');
	add_hex_bytes(eval->out, data.data, data.len, ':');
	buf_add_str(eval->out, is_cut ? ", ...)" : ")");

	for (size_t i = 0; i < data.len; i++)
		has_text |= is_printable(data.data[i]);
	if (!has_text)
		return;
	buf_add_str(eval->out, " \"");
	add_as_ascii(eval->out, data);
	buf_add_str(eval->out, is_cut ? "\"..." : "\"");
}

/* The argument is the field of addresses. A record that is too short for it is a fault. */
static void call_stack(struct evaluation *eval, const struct expr *call)
{
	auto_stack struct stack stack = { 0 };
	struct bytes addresses;

	if (!eval_data(eval, call->args[0], &addresses))
		return;
	if (stack_add_record(&stack, &eval->record, eval->frames))
		eval->out->failed = true;
	for (size_t i = 0; i < stack.depth; i++) {
		const struct stack_frame *frame = stack.frames[i];

		buf_add_str(eval->out, frame->object->is_kernel ? "\n => " : "\n =>  ");
		frame_print(frame, eval->out);
	}
}

/* trace_printk() packs its arguments: each at its natural alignment, but at most four. */
struct packed_args {
	struct bytes data;
	size_t at;
};

static uint64_t take_integer(struct evaluation *eval, struct packed_args *args, unsigned int size)
{
	size_t at = ROUND_UP(args->at, MIN(size, 4));

	if (at + size > args->data.len)
		return eval_fail(eval, FAULT_SHORT_RECORD);
	args->at = at + size;
	return load_uint(eval->abi, args->data.data + at, size);
}

static void take_string(struct evaluation *eval, struct packed_args *args)
{
	const char *text = (const char *)args->data.data + args->at;
	size_t left = args->data.len - args->at, len = strnlen(text, left);

	buf_add(eval->out, text, len);
	args->at += MIN(len + 1, left);
}

static void print_packed(struct evaluation *eval, struct conversion *conversion,
			 struct packed_args *args)
{
	struct expr value = { .kind = EXPR_CONSTANT, .type = c_unsigned(8) };
	size_t start = eval->out->len;

	if (conversion->width == FROM_ARGUMENT)
		conversion_set_width(conversion, (int32_t)take_integer(eval, args, 4));
	if (conversion->precision == FROM_ARGUMENT)
		conversion_set_precision(conversion, (int32_t)take_integer(eval, args, 4));

	/* What a pointer points to is rendered as it is recorded, since it may not last. So is %pB.
	 */
	if (conversion->letter == 'p' &&
	    (!pointer_takes_address(conversion) || *conversion->extension == 'B')) {
		take_string(eval, args);
	} else if (conversion->letter == 's') {
		take_string(eval, args);
		conversion_fit(conversion, eval->out, start);
	} else {
		value.value = take_integer(eval, args, conversion->size);
		print_value(eval, conversion, &value);
	}
}

static void call_printk(struct evaluation *eval, const struct expr *call)
{
	uint64_t address = eval_integer(eval, call->args[0]);
	const char *format = symtab_string(eval->symtab, eval->usage, address);
	size_t start = eval->out->len;
	struct packed_args args = { 0 };
	struct conversion conversion;

	if (!format || !eval_data(eval, call->args[1], &args.data)) {
		eval_fail(eval, NULL);
		return;
	}
	while (!eval->is_unknown && eval->out->len - start < TEXT_MAX_SIZE &&
	       conversion_next(eval->abi, &format, eval->out, &conversion))
		print_packed(eval, &conversion, &args);
	drop_final_newline(eval->out, start);
}

const struct helper own_helpers[] = {
	{ "__slot", "f", .lower = lower_slot },
	{ "__function_name", "e", .print = call_function_name },
	{ "__caller", "e", .print = call_caller },
	{ "__arguments", "fe", .print = call_arguments },
	{ "__bare_arguments", "fe", .print = call_bare_arguments },
	{ "__time_before", "e", .print = call_time_before },
	{ "__blk", "f", .print = call_blk },
	{ "__byte", "e", .print = call_byte },
	{ "__byte_list", "f", .print = call_byte_list },
	{ "__syscall_value", "e", .print = call_syscall_value },
	{ "__file_mode", "e", .print = call_file_mode },
	{ "__duration", "e", .print = call_duration },
	{ "__line", "e", .print = call_line },
	{ "__probe_string", "f", .print = call_probe_string },
	{ "__user_buffer", "fe", .print = call_user_buffer },
	{ "__stack", "f", .print = call_stack, .breaks_lines = true },
	{ "__printk", "ef", .print = call_printk },
	{ 0 },
};
