// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/program.h"

#include "base/escape.h"
#include "decode/builtin_formats.h"
#include "decode/helpers.h"
#include "decode/lexer.h"
#include "decode/parser.h"

#define MAX_STRING_ENDS 16

struct compiler {
	struct expr_pool pool;
	const struct event_type *type;
	struct enums *enums;
	bool shows_name;

	struct buf string; /* the format string, unquoted */
	struct buf args;   /* of const struct expr * */
	size_t args_used;
	struct buf steps;
};

static const struct expr *take_argument(struct compiler *compiler)
{
	const struct expr *const *args = (const void *)compiler->args.data;

	if (compiler->args_used == compiler->args.len / sizeof(const struct expr *))
		return expr_fail(&compiler->pool, "its print format has too few arguments");
	return args[compiler->args_used++];
}

static bool is_plain(const struct conversion *conversion)
{
	return conversion->precision == NOT_GIVEN && !conversion->sign &&
	       !conversion->is_alternate && !conversion->is_left;
}

static bool can_be_remembered(const struct expr *arg)
{
	return arg->sole_input && !arg->shows_data;
}

static enum step_kind choose_kind(struct step *step)
{
	struct conversion *conversion = &step->conversion;
	bool has_width = conversion->width != NOT_GIVEN;
	char letter = conversion->letter;

	if (step->width || step->precision)
		return STEP_GENERAL;
	if (step->arg->kind != EXPR_LOAD && can_be_remembered(step->arg))
		return STEP_REMEMBERED;
	if (is_plain(conversion) && !has_width) {
		if (letter == 's' && step->arg->kind == EXPR_FIELD)
			return STEP_STRING;
		if (letter == 'd' || letter == 'i')
			return STEP_SIGNED;
		if (letter == 'u')
			return STEP_UNSIGNED;
		if (letter == 'x' || (letter == 'p' && strchr("xK", conversion->extension[0]))) {
			conversion->pads_with_zeros = true;
			conversion->width = letter == 'p' ? 2 * conversion->size : 1;
			return STEP_HEX;
		}
	}
	if (is_plain(conversion) && letter == 'x' && conversion->pads_with_zeros &&
	    conversion->width <= 16)
		return STEP_HEX;
	return can_be_remembered(step->arg) ? STEP_REMEMBERED : STEP_GENERAL;
}

static struct narrowing narrowing_to(unsigned int size, bool is_signed)
{
	return (struct narrowing){ c_narrow(UINT64_MAX, size, false),
				   (uint64_t)is_signed << (8 * size - 1) };
}

static void plan_load(struct step *step, struct abi abi)
{
	const struct expr *load = step->kind == STEP_REMEMBERED ? step->arg->sole_input : step->arg;

	step->as_argument = narrowing_to(step->kind == STEP_REMEMBERED ? 8 : step->conversion.size,
					 step->kind == STEP_SIGNED);
	step->load_end = UINT32_MAX;
	if (load->kind != EXPR_LOAD || abi.big_endian)
		return;
	step->load_offset = load->offset;
	step->load_end = load->offset + load->type.size;
	step->as_field = narrowing_to(load->type.size, load->type.is_signed);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by EXPR_MAX_DEPTH */
static bool may_print_data(const struct expr *expr)
{
	if (expr->kind == EXPR_CHOICE)
		return may_print_data(expr->args[1]) || may_print_data(expr->args[2]);
	return expr->kind == EXPR_CALL ? !expr->helper->breaks_lines : expr->kind != EXPR_LITERAL;
}

static void add_step(struct compiler *compiler, struct buf *text,
		     const struct conversion *conversion)
{
	struct step step = { .kind = STEP_END };

	if (conversion) {
		step.conversion = *conversion;
		if (conversion->width == FROM_ARGUMENT)
			step.width = take_argument(compiler);
		if (conversion->precision == FROM_ARGUMENT)
			step.precision = take_argument(compiler);
		step.arg = take_argument(compiler);
		if (step.arg->kind == EXPR_UNKNOWN) {
			buf_add_char(text, '?');
			return;
		}
		step.kind = choose_kind(&step);
		plan_load(&step, compiler->pool.abi);
		step.needs_escape = conversion->letter == 'c' ||
				    (conversion->letter == 's' && may_print_data(step.arg));
	}
	escape_terminal_controls(text, 0);
	step.text = arena_copy(compiler->pool.arena, text->data, text->len);
	step.text_len = text->len;
	buf_add(&compiler->steps, &step, sizeof(step));
	if (!step.text || text->failed || compiler->steps.failed)
		expr_fail(&compiler->pool, "out of memory");
	buf_clear(text);
}

/* Compiles compiler->string with the arguments in @rest. */
static void compile_steps(struct compiler *compiler, const char *rest)
{
	const char *format = buf_string(&compiler->string);
	auto_buf struct buf text = { 0 };
	struct conversion conversion;

	compiler->pool.fault = NULL;
	compiler->args_used = 0;
	buf_clear(&compiler->args);
	buf_clear(&compiler->steps);
	if (!format || compiler->string.len > TEXT_MAX_SIZE) {
		expr_fail(&compiler->pool, "its print format is too long");
		return;
	}
	parse_arguments(&compiler->pool, compiler->type, compiler->enums, rest, &compiler->args);

	if (compiler->shows_name)
		buf_printf(&text, "%s: ", compiler->type->name);
	while (!compiler->pool.fault &&
	       conversion_next(compiler->pool.abi, &format, &text, &conversion))
		add_step(compiler, &text, &conversion);

	/* The tracers' formats end their own lines. */
	if (!strcmp(compiler->type->system, "ftrace") && text.len &&
	    text.data[text.len - 1] == '\n')
		text.len--;
	add_step(compiler, &text, NULL);
}

static bool compile_as_c(struct compiler *compiler, const char *format)
{
	struct token token = token_at(compiler->pool.abi, format);

	buf_clear(&compiler->string);
	if (token.kind != TOKEN_STRING) {
		expr_fail(&compiler->pool, malformed_format);
		return false;
	}
	for (; token.kind == TOKEN_STRING; token = token_after(compiler->pool.abi, &token))
		token_unquote(&token, &compiler->string);
	compile_steps(compiler, token.text);
	return !compiler->pool.fault;
}

/* TP_printk() puts its string between quotes as it is, with any quotes of its own unescaped. */
static bool compile_as_pasted(struct compiler *compiler, const char *format)
{
	const char *start = strchr(format, '"'), *end = start;

	for (int tries = 0; end && tries < MAX_STRING_ENDS; tries++) {
		end = strstr(end + 1, "\",");
		if (!end)
			break;
		buf_clear(&compiler->string);
		buf_add(&compiler->string, start + 1, end - start - 1);
		compile_steps(compiler, end + 1);
		if (!compiler->pool.fault)
			return true;
	}
	return false;
}

/* Returns why it could not, or NULL. */
static const char *compile_own_format(struct compiler *compiler)
{
	const struct event_type *type = compiler->type;
	auto_buf struct buf rewritten = { 0 };
	const char *fault;

	if (type->damage)
		return type->damage;
	if (builtin_formats_rewrite(type, &rewritten, &compiler->shows_name))
		return compile_as_c(compiler, buf_string(&rewritten) ?: "") ? NULL :
									      compiler->pool.fault;
	if (compile_as_c(compiler, type->print_format))
		return NULL;
	fault = compiler->pool.fault;
	return compile_as_pasted(compiler, type->print_format) ? NULL : fault;
}

static void compile_field_list(struct compiler *compiler)
{
	auto_buf struct buf format = { 0 };

	compiler->shows_name = true;
	builtin_formats_list_fields(compiler->type, &format);
	if (!compile_as_c(compiler, buf_string(&format) ?: ""))
		compile_as_c(compiler, "\"?\"");
}

struct program *program_compile(struct arena *arena, const struct event_type *type,
				struct enums *enums)
{
	struct compiler compiler = { { arena, type->abi, NULL }, type, enums, .shows_name = true };
	struct program *program;

	arena->failed = false;
	program = arena_alloc(arena, sizeof(*program));
	if (!program)
		return NULL;
	program->fallback = compile_own_format(&compiler);
	if (program->fallback)
		compile_field_list(&compiler);
	program->name_len = compiler.shows_name ? strlen(type->name) + strlen(": ") : 0;
	program->steps = (void *)arena_copy(arena, compiler.steps.data, compiler.steps.len);

	for (size_t i = 0; program->steps && i < compiler.steps.len / sizeof(struct step); i++)
		program->room += program->steps[i].text_len + STEP_ROOM;

	buf_deinit(&compiler.string);
	buf_deinit(&compiler.args);
	buf_deinit(&compiler.steps);
	return compiler.pool.fault || arena->failed ? NULL : program;
}
