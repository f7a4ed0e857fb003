// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/helpers/function_args.h"

#include <inttypes.h>

#include "base/escape.h"
#include "decode/catalog.h"

struct registers {
	struct abi abi;
	const uint8_t *next;
	size_t left;
};

static uint64_t take_register(struct registers *registers)
{
	size_t word = registers->abi.long_size;

	registers->left--;
	registers->next += word;
	return load_uint(registers->abi, registers->next - word, word);
}

/* One that is passed by value may take several registers. False if there were too few. */
static bool add_parameter(const struct parameter *parameter, struct registers *registers,
			  struct buf *out)
{
	uint64_t value = take_register(registers);
	size_t word = registers->abi.long_size, size = word;

	buf_printf(out, "%s=", parameter->name);
	if (parameter->is_signed) {
		buf_printf(out, "%" PRId64, (int64_t)c_narrow(value, word, true));
	} else if (!parameter->kind) {
		buf_printf(out, "0x%" PRIx64, value);
	} else {
		buf_printf(out, "(%s)[0x%" PRIx64, parameter->kind, value);
		for (; size < parameter->size && registers->left; size += word)
			buf_printf(out, ":0x%" PRIx64, take_register(registers));
		buf_add_str(out, size < parameter->size ? ":...]" : "]");
	}
	return size >= parameter->size;
}

void print_function_args(struct evaluation *eval, uint64_t function)
{
	const struct field *field = event_type_field(eval->record.type, "args");
	struct registers registers = { eval->abi,
				       .left = function_args_count(&eval->record, field) };
	struct buf *out = eval->out;
	struct prototype prototype;
	size_t start = out->len;
	struct symbol symbol;

	if (!registers.left)
		return;
	registers.next = eval->record.data + field->offset;
	if (!symtab_symbol(eval->symtab, eval->usage, function, &symbol) ||
	    !prototypes_find(eval->catalog->prototypes, symbol.name, &prototype)) {
		while (registers.left)
			buf_printf(out, out->len > start ? ", 0x%" PRIx64 : "0x%" PRIx64,
				   take_register(&registers));
		return;
	}
	for (size_t i = 0; i < prototype.count; i++) {
		buf_add_str(out, i ? ", " : "");
		if (!registers.left) {
			buf_add_str(out, "...");
			break;
		}
		if (!add_parameter(&prototype.parameters[i], &registers, out))
			break;
	}
	escape_controls(out, start);
}
