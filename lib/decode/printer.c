// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/printer.h"

#include "base/digits.h"
#include "base/escape.h"
#include "decode/program.h"

#define MEMO_BITS 10

/* What a step last printed for some value: flags and symbols repeat, and are slow to work out. */
struct memo {
	const struct step *step;
	uint64_t value;
	uint8_t len;
	char text[111];
};

struct printer {
	struct catalog *catalog;
	struct evaluation eval;
	struct memo memos[(1 << MEMO_BITS) + 1]; /* the last is slack for put_padded() */
	int32_t last_unknown_id;
};

struct printer *printer_create(struct catalog *catalog)
{
	struct printer *printer = calloc(1, sizeof(*printer));

	if (printer) {
		printer->catalog = catalog;
		printer->last_unknown_id = -1;
	}
	return printer;
}

void printer_destroy(struct printer *printer)
{
	if (printer)
		address_book_unref(printer->eval.book);
	free(printer);
}

void printer_use(struct printer *printer, struct address_book *book, struct address_usage *usage)
{
	struct address_book *before = printer->eval.book;

	/* A remembered text would hide a lookup from @usage. */
	if (before && (book != before || usage))
		memset(printer->memos, 0, sizeof(printer->memos));
	printer->eval.book = address_book_ref(book);
	printer->eval.usage = usage;
	address_book_unref(before);
}

static void run_general(struct evaluation *eval, const struct step *step)
{
	struct conversion conversion = step->conversion;
	size_t start = eval->out->len;

	if (step->width)
		conversion_set_width(&conversion, (int32_t)eval_integer(eval, step->width));
	if (step->precision)
		conversion_set_precision(&conversion, (int32_t)eval_integer(eval, step->precision));
	conversion_print(eval, &conversion, step->arg);
	if (step->needs_escape)
		escape_controls(eval->out, start);
}

/* The buffer has room for a memo's text. */
static void run_remembered(struct printer *printer, const struct step *step)
{
	struct evaluation *eval = &printer->eval;
	uint64_t value = eval_integer(eval, step->arg->sole_input);
	struct memo *memo =
		&printer->memos[(value ^ (uint64_t)(uintptr_t)step << 20) * HASH_MULTIPLIER >>
				(64 - MEMO_BITS)];
	struct buf *out = eval->out;
	size_t start = out->len;

	if (likely(memo->step == step && memo->value == value)) {
		put_padded(out->data + start, memo->text, memo->len);
		out->len += memo->len;
		return;
	}
	run_general(eval, step);
	if (!eval->is_unknown && !out->failed && out->len - start <= sizeof(memo->text)) {
		memo->step = step;
		memo->value = value;
		memo->len = out->len - start;
		memcpy(memo->text, out->data + start, memo->len);
	}
}

static void run(struct printer *printer, const struct step *step, uint32_t skip, struct buf *out)
{
	struct evaluation *eval = &printer->eval;
	size_t limit = out->len + TEXT_MAX_SIZE + (size_t)8 * eval->record.size;

	for (;; step++, skip = 0) {
		char *to = buf_reserve(out, step->text_len + sizeof(struct memo));
		unsigned int size = step->conversion.size;
		size_t start;

		if (unlikely(!to))
			return;
		to = put_padded(to, step->text + skip, step->text_len - skip);
		start = to - out->data;

		switch (step->kind) {
		case STEP_END:
			out->len = start;
			return;
		case STEP_SIGNED:
			to = put_signed(
				to, (int64_t)c_narrow(eval_integer(eval, step->arg), size, true));
			break;
		case STEP_UNSIGNED:
			to = put_decimal(to, c_narrow(eval_integer(eval, step->arg), size, false));
			break;
		case STEP_HEX:
			to = put_hex(to, c_narrow(eval_integer(eval, step->arg), size, false),
				     step->conversion.width);
			break;
		default:
			out->len = start;
			if (step->kind == STEP_REMEMBERED)
				run_remembered(printer, step);
			else
				run_general(eval, step);
			if (unlikely(out->len > limit)) {
				out->len = limit;
				eval->fault = "its text is too long, and is cut";
				return;
			}
			to = out->data + out->len;
		}
		if (unlikely(eval->is_unknown)) {
			eval->is_unknown = false;
			to = put_literal(out->data + start, "?");
		}
		out->len = to - out->data;
	}
}

static void print_unknown(struct printer *printer, const struct record *record, struct buf *out)
{
	uint16_t id = record->size < 2 ? 0 : load_u16(catalog_abi(printer->catalog), record->data);

	buf_printf(out, "Unknown type %u", id);
	if (printer->last_unknown_id != id)
		error_log_add(catalog_log(printer->catalog), "event type %u has no format", id);
	printer->last_unknown_id = id;
}

void printer_print(struct printer *printer, const struct record *record, enum print_name name,
		   struct buf *out)
{
	const struct event_type *type = record->type;
	struct evaluation *eval = &printer->eval;
	struct program *program;

	if (unlikely(!type)) {
		print_unknown(printer, record, out);
		return;
	}
	program = catalog_program(printer->catalog, type);
	if (unlikely(!program)) {
		out->failed = true;
		return;
	}
	eval->abi = type->abi;
	eval->record = *record;
	eval->out = out;
	eval->is_unknown = false;
	eval->fault = NULL;
	run(printer, program->steps, name == PRINT_USUAL_NAME ? 0 : program->name_len, out);

	if (unlikely(eval->fault) &&
	    atomic_exchange(&program->logged_fault, eval->fault) != eval->fault)
		error_log_add(catalog_log(printer->catalog), "event %s:%s: %s", type->system,
			      type->name, eval->fault);
}
