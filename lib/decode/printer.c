// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/printer.h"

#include "base/digits.h"
#include "base/escape.h"
#include "decode/program.h"

#define MEMO_BITS 10
#define NOT_QUICK SIZE_MAX

/* What a step last printed for some value: flags and symbols repeat, and are slow to work out. */
struct memo {
	const struct step *step;
	uint64_t value;
	uint8_t len;
	char text[STEP_ROOM - 17];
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
		printer->eval.abi = catalog->abi;
		printer->last_unknown_id = -1;
	}
	return printer;
}

void printer_destroy(struct printer *printer)
{
	if (printer)
		symtab_unref(printer->eval.symtab);
	free(printer);
}

void printer_use(struct printer *printer, struct symtab *symtab, struct symtab_usage *usage)
{
	struct symtab *before = printer->eval.symtab;

	/* A remembered text would hide a lookup from @usage. */
	if (before && (symtab != before || usage))
		memset(printer->memos, 0, sizeof(printer->memos));
	printer->eval.symtab = symtab_ref(symtab);
	printer->eval.usage = usage;
	symtab_unref(before);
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

static struct memo *memo_for(struct printer *printer, const struct step *step, uint64_t value)
{
	return &printer->memos[(value ^ (uint64_t)(uintptr_t)step << 20) * HASH_MULTIPLIER >>
			       (64 - MEMO_BITS)];
}

static void remember(struct memo *memo, const struct step *step, uint64_t value,
		     const struct buf *out, size_t start)
{
	if (out->failed || out->len - start > sizeof(memo->text))
		return;
	memo->step = step;
	memo->value = value;
	memo->len = out->len - start;
	memcpy(memo->text, out->data + start, memo->len);
}

/* For when a step's quick way will not do. Returns false if the text has grown past @limit. */
static bool run_slowly(struct printer *printer, const struct step *step, size_t limit)
{
	struct evaluation *eval = &printer->eval;
	struct buf *out = eval->out;
	size_t start = out->len;
	uint64_t value = 0;

	eval->is_unknown = false;
	if (step->kind == STEP_REMEMBERED)
		value = eval_integer(eval, step->arg->sole_input);
	eval->is_unknown = false;
	run_general(eval, step);
	if (eval->is_unknown) {
		out->len = start;
		buf_add_char(out, '?');
	} else if (step->kind == STEP_REMEMBERED && step->load_end <= eval->record.size) {
		remember(memo_for(printer, step, value), step, value, out, start);
	}
	if (likely(out->len <= limit))
		return true;
	out->len = limit;
	eval->fault = "its text is too long, and is cut";
	return false;
}

/* The length of a short string with nothing to escape, as most are; NOT_QUICK for any other. */
static size_t find_plain_string(const struct record *record, const struct field *field,
				const uint8_t **ret)
{
	struct bytes text;

	if (!record_bytes(record, field, &text))
		return NOT_QUICK;
	*ret = text.data;
	for (size_t i = 0; i < MIN(text.len, STEP_ROOM); i++)
		if (text.data[i] < ' ' || text.data[i] > '~')
			return text.data[i] ? NOT_QUICK : i;
	return text.len <= STEP_ROOM ? text.len : NOT_QUICK;
}

static inline uint64_t load_argument(const struct step *step, const struct record *record)
{
	uint64_t word =
		load_u64((struct abi){ .big_endian = false }, record->data + step->load_offset);

	return narrow(narrow(word, step->as_field), step->as_argument);
}

static inline const struct memo *recall(struct printer *printer, const struct step *step,
					uint64_t value)
{
	const struct memo *memo = memo_for(printer, step, value);

	return memo->step == step && memo->value == value ? memo : NULL;
}

static inline char *run_quickly(struct printer *printer, const struct step *step,
				const struct record *record, char *to)
{
	const struct memo *memo;
	const uint8_t *text;
	uint64_t value;
	size_t len;

	if (unlikely(step->load_end > record->size)) {
		len = step->kind == STEP_STRING ?
			      find_plain_string(record, &step->arg->field, &text) :
			      NOT_QUICK;
		return len == NOT_QUICK ? NULL : put_padded(to, (const char *)text, len);
	}
	value = load_argument(step, record);
	switch (step->kind) {
	case STEP_SIGNED:
		return put_signed(to, (int64_t)value);
	case STEP_UNSIGNED:
		return put_decimal(to, value);
	case STEP_HEX:
		return put_hex(to, value, step->conversion.width);
	case STEP_REMEMBERED:
		memo = recall(printer, step, value);
		return memo ? put_padded(to, memo->text, memo->len) : NULL;
	default:
		return NULL;
	}
}

/* How much run_quickly() would write. */
static inline size_t measure_quickly(struct printer *printer, const struct step *step,
				     const struct record *record)
{
	const struct memo *memo;
	const uint8_t *text;
	uint64_t value;

	if (unlikely(step->load_end > record->size))
		return step->kind == STEP_STRING ?
			       find_plain_string(record, &step->arg->field, &text) :
			       NOT_QUICK;
	value = load_argument(step, record);
	switch (step->kind) {
	case STEP_SIGNED:
		return (int64_t)value < 0 ? 1 + decimal_len(-value) : decimal_len(value);
	case STEP_UNSIGNED:
		return decimal_len(value);
	case STEP_HEX:
		return hex_len(value, step->conversion.width);
	case STEP_REMEMBERED:
		memo = recall(printer, step, value);
		return memo ? memo->len : NOT_QUICK;
	default:
		return NOT_QUICK;
	}
}

static void run(struct printer *printer, const struct program *program, const struct record record,
		uint32_t skip, struct buf *out)
{
	size_t limit = out->len + TEXT_MAX_SIZE + (size_t)8 * record.size;
	char *to = buf_reserve(out, program->room), *end;

	for (const struct step *step = program->steps; likely(to); step++, skip = 0) {
		to = put_padded(to, step->text + skip, step->text_len - skip);
		if (step->kind == STEP_END) {
			out->len = to - out->data;
			return;
		}
		end = run_quickly(printer, step, &record, to);
		if (unlikely(!end)) {
			out->len = to - out->data;
			printer->eval.record = record;
			end = run_slowly(printer, step, limit) ? buf_reserve(out, program->room) :
								 NULL;
		}
		to = end;
	}
}

static void print_unknown(struct printer *printer, const struct record *record, struct buf *out)
{
	uint16_t id = record->size < 2 ? 0 : load_u16(printer->eval.abi, record->data);

	buf_printf(out, "Unknown type %u", id);
	if (printer->last_unknown_id != id)
		error_log_add(printer->catalog->log, "event type %u has no format", id);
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
	eval->out = out;
	eval->fault = NULL;
	run(printer, program, *record, name == PRINT_USUAL_NAME ? 0 : program->name_len, out);

	if (unlikely(eval->fault) &&
	    atomic_exchange(&program->logged_fault, eval->fault) != eval->fault)
		error_log_add(printer->catalog->log, "event %s:%s: %s", type->system, type->name,
			      eval->fault);
}

size_t printer_measure(struct printer *printer, const struct record *record)
{
	const struct program *program =
		record->type ? catalog_program(printer->catalog, record->type) : NULL;
	size_t total = 0, len;

	if (unlikely(!program))
		return 0;
	for (const struct step *step = program->steps;; step++) {
		total += step->text_len;
		if (step->kind == STEP_END)
			return total;
		len = measure_quickly(printer, step, record);
		if (unlikely(len == NOT_QUICK))
			return 0;
		total += len;
	}
}
