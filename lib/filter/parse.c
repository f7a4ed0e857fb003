// SPDX-License-Identifier: LGPL-2.1-or-later
#include <ctype.h>
#include <strings.h>

#include "base/parse.h"
#include "base/quantity.h"
#include "filter/tree.h"
#include "syscall/fields.h"

struct parser {
	struct filter *filter;
	const char *at;
	unsigned int depth;
	const char *expected; /* the first fault */
};

/* An operator comes before any that is a prefix of it. */
static const struct {
	const char *text;
	enum filter_op op;
} comparisons[] = {
	{ "==", FILTER_EQ },  { "!=", FILTER_NE },  { "<=", FILTER_LE },
	{ "<", FILTER_LT },   { ">=", FILTER_GE },  { ">", FILTER_GT },
	{ "&", FILTER_BITS }, { "~", FILTER_GLOB }, { "=", FILTER_EQ },
};

static struct filter_node *reject(struct parser *parser, const char *expected)
{
	parser->expected = parser->expected ?: expected;
	return NULL;
}

static bool accept(struct parser *parser, const char *text)
{
	const char *rest;

	parser->at += strspn(parser->at, " \t\n");
	rest = skip_prefix(parser->at, text);
	parser->at = rest ?: parser->at;
	return rest;
}

static const char *take(struct parser *parser, size_t len)
{
	parser->at += len;
	return arena_copy(&parser->filter->arena, parser->at - len, len);
}

static size_t word_len(const char *text)
{
	size_t len = 0;

	while (isalnum((uint8_t)text[len]) || text[len] == '_')
		len++;
	return len;
}

static bool starts_with_word(const char *text, const char *word)
{
	return word_len(text) == strlen(word) && !strncasecmp(text, word, strlen(word));
}

static bool accept_joint(struct parser *parser, enum filter_op op)
{
	const char *word = op == FILTER_OR ? "or" : "and";

	if (accept(parser, op == FILTER_OR ? "||" : "&&"))
		return true;
	return starts_with_word(parser->at, word) && take(parser, strlen(word));
}

bool filter_parse_integer(const char *text, uint64_t *ret)
{
	bool is_negative = *text == '-';
	unsigned int base;

	text += is_negative;
	base = *text != '0' ? 10 : (text[1] | 0x20) == 'x' ? 16 : 8;
	text += base == 16 ? 2 : 0;
	if (!parse_digits(&text, base, ret) || *text)
		return false;
	*ret = is_negative ? -*ret : *ret;
	return true;
}

/* With any fraction, and any unit, which may come after a space. */
static size_t number_len(const char *text)
{
	size_t len = strcspn(text + 1, " \t\n()&|=<>!~") + 1, gap = strspn(text + len, " ");

	if (starts_with_word(text + len + gap, "and") || starts_with_word(text + len + gap, "or"))
		return len;
	if (gap && (isalpha((uint8_t)text[len + gap]) || (uint8_t)text[len + gap] >= 0x80))
		len += gap + strcspn(text + len + gap, " \t\n()&|=<>!~");
	return len;
}

/* Events show a device as MAJOR,MINOR or MAJOR:MINOR, and hold it in the kernel's own encoding. */
static bool parse_device(const char *text, uint64_t *ret)
{
	uint64_t major, minor;

	if (!parse_digits(&text, 10, &major) || (*text != ',' && *text != ':') ||
	    !parse_number(text + 1, &minor) || major >> 12 || minor >> 20)
		return false;
	*ret = major << 20 | minor;
	return true;
}

/* 1m is a minute of a span's time, and a mebibyte of anything else. */
static bool parse_quantity(struct filter_node *node)
{
	bool is_time =
		node->field && (!strcmp(node->field, "duration") || !strcmp(node->field, "self") ||
				!strcmp(node->field, "start"));

	return filter_parse_integer(node->text, &node->number) ||
	       (node->field && strstr(node->field, "dev") &&
		parse_device(node->text, &node->number)) ||
	       (!is_time && !isdigit((uint8_t)node->text[strlen(node->text) - 1]) &&
		size_parse(node->text, &node->number)) ||
	       duration_parse(node->text, &node->number);
}

static struct filter_node *parse_cpus(struct parser *parser, struct filter_node *node)
{
	struct cpu_set *cpus = arena_alloc(&parser->filter->arena, sizeof(*cpus));

	node->kind = OPERAND_CPUS;
	node->cpus = cpus;
	node->text = take(parser, strcspn(parser->at, "}"));
	if (!cpus || !node->text || !cpu_set_parse(node->text, cpus) || !accept(parser, "}"))
		return reject(parser, "CPUs such as CPUS{0-3,8}");
	/* A saved trace does not say how many CPUs its machine could have. */
	if (node->op != FILTER_BITS && strchr(node->text, 'N'))
		return reject(parser,
			      "& before a range that ends in N, or else the last CPU's number,");
	return node;
}

#define WORD_ENDS " \t\n()&|=<>"

/* A word, or some that single bars join. Those may be in parentheses, as C would need them. */
static struct filter_node *parse_words(struct parser *parser, struct filter_node *node)
{
	bool is_bracketed = accept(parser, "(");
	auto_buf struct buf words = { 0 };

	for (;;) {
		size_t len = accept(parser, "") ? strcspn(parser->at, WORD_ENDS) : 0;

		if (!len)
			return reject(parser, "a value");
		buf_add(&words, parser->at, len);
		parser->at += len;
		if (!accept(parser, "") || *parser->at != '|' || parser->at[1] == '|')
			break;
		if (node->op != FILTER_EQ && node->op != FILTER_NE && node->op != FILTER_BITS)
			return reject(parser, "&& or ||");
		buf_add_char(&words, *parser->at++);
		node->is_list = true;
	}
	if (is_bracketed && !accept(parser, ")"))
		return reject(parser, "a closing parenthesis");
	node->kind = OPERAND_WORD;
	node->text = arena_copy(&parser->filter->arena, words.data, words.len);
	parser->filter->arena.failed |= words.failed;
	return node->text ? node : NULL;
}

static struct filter_node *parse_operand(struct parser *parser, struct filter_node *node)
{
	const char *end;

	if (accept(parser, "CPUS{"))
		return parse_cpus(parser, node);
	if (accept(parser, "\"") || accept(parser, "'")) {
		end = strchr(parser->at, parser->at[-1]);
		if (!end)
			return reject(parser, "a closing quote (write any / as %2F)");
		node->kind = OPERAND_QUOTED;
		node->text = take(parser, end - parser->at);
		parser->at++;
		return node;
	}
	if (isdigit((uint8_t)*parser->at) ||
	    (*parser->at == '-' && !isalpha((uint8_t)parser->at[1]))) {
		node->text = take(parser, number_len(parser->at));
		if (node->text && parse_quantity(node))
			return node;
		/* As in address==127.0.0.1:80. */
		node->kind = OPERAND_WORD;
		if (node->text && node->field && call_field_exists(node->field))
			return node;
		return reject(parser, "a number, or a time or a size such as 1.5ms or 4K,");
	}
	if (skip_prefix(parser->at, "\u201c") || skip_prefix(parser->at, "\u2018"))
		return reject(parser, "a straight quote, not a curly one,");
	return parse_words(parser, node);
}

static struct filter_node *create_node(struct parser *parser, enum filter_op op)
{
	struct filter_node *node = arena_alloc(&parser->filter->arena, sizeof(*node));

	if (node)
		node->op = op;
	return node;
}

static const char *join(struct parser *parser, const char *first, const char *second)
{
	char *joined = arena_alloc(&parser->filter->arena, strlen(first) + strlen(second) + 1);

	if (joined)
		stpcpy(stpcpy(joined, first), second);
	return joined;
}

static bool accept_suffix(struct parser *parser, const char *word)
{
	return accept(parser, "") && *parser->at == '.' && starts_with_word(parser->at + 1, word) &&
	       take(parser, 1 + strlen(word));
}

/* To the kernel, stack.function is a field named stack as a function. Events may have one. */
static bool parse_frame_name(struct parser *parser, struct filter_node *node, const char *name)
{
	node->is_of_stack = true;
	node->written_name = take(parser, strlen(FRAME_FIELD_PREFIX) + word_len(name));
	if (!node->written_name)
		return false;
	node->frame_field = frame_field_named(node->written_name);
	node->wants_function = starts_with_word(name, "function");
	node->field = node->wants_function ? "stack" : node->written_name;
	return node->frame_field;
}

/* The spans of system calls have fields whose names end so. */
static void take_call_suffix(struct parser *parser, struct filter_node *node)
{
	const char *suffix = accept_suffix(parser, "path") ? ".path" :
			     accept_suffix(parser, "raw")  ? ".raw" :
							     NULL;

	if (suffix && node->field)
		node->field = join(parser, node->field, suffix);
}

/* Returns false if it has "task." or "stack.", and then a name that is unknown. */
static bool parse_name(struct parser *parser, struct filter_node *node)
{
	/* The file `fields` lists some names with this prefix, which rules out an attribute. */
	bool is_own = accept(parser, "fields.");
	const char *attribute = is_own ? NULL : skip_prefix(parser->at, TASK_FIELD_PREFIX);
	const char *of_frame = is_own ? NULL : skip_prefix(parser->at, FRAME_FIELD_PREFIX);

	if (of_frame && !starts_with_word(of_frame, "ustring") &&
	    !starts_with_word(of_frame, "comm"))
		return parse_frame_name(parser, node, of_frame);
	/* An event may have a field named task. */
	node->is_of_task = attribute && !starts_with_word(attribute, "function") &&
			   !starts_with_word(attribute, "ustring");
	if (node->is_of_task)
		node->field = take(parser, strlen(TASK_FIELD_PREFIX) + word_len(attribute));
	else
		node->field = take(parser, word_len(parser->at));
	take_call_suffix(parser, node);
	if (node->field && !is_own) {
		node->task_field = task_field_named(node->field);
		node->frame_field = frame_field_named(node->field);
	}
	node->wants_comm = accept_suffix(parser, "comm");
	node->written_name = node->field;
	if (node->wants_comm && node->field)
		node->written_name = join(parser, node->field, ".comm");
	node->wants_function = accept(parser, ".function");
	/* .ustring tells the kernel to read user memory. Here the recorded string is compared. */
	accept(parser, ".ustring");
	return !node->is_of_task || node->task_field;
}

static struct filter_node *parse_comparison(struct parser *parser)
{
	struct filter_node *node = create_node(parser, FILTER_EQ);
	size_t i = 0;

	if (!node || !word_len(parser->at))
		return reject(parser, "a field's name");
	node->index = parser->filter->comparison_count++;
	if (!parse_name(parser, node))
		return reject(parser, "an attribute that the file fields lists");
	while (i < ARRAY_SIZE(comparisons) && !accept(parser, comparisons[i].text))
		i++;
	if (i == ARRAY_SIZE(comparisons))
		return reject(parser, "one of == != < <= > >= & ~");
	node->op = comparisons[i].op;
	return parse_operand(parser, node);
}

/* NOLINTBEGIN(misc-no-recursion): bounded by FILTER_MAX_DEPTH */

static struct filter_node *parse_list(struct parser *parser, enum filter_op op);

static struct filter_node *parse_term(struct parser *parser)
{
	bool is_negated = accept(parser, "!");
	struct filter_node *node;

	if (!is_negated && !accept(parser, "("))
		return parse_comparison(parser);
	if (++parser->depth > FILTER_MAX_DEPTH)
		return reject(parser, "no more than 64 levels of nesting");
	if (is_negated) {
		node = create_node(parser, FILTER_NOT);
		if (node && !(node->operands = parse_term(parser)))
			return NULL;
	} else {
		node = parse_list(parser, FILTER_OR);
		if (!accept(parser, ")"))
			return reject(parser, "a closing parenthesis");
	}
	parser->depth--;
	return node;
}

static struct filter_node *parse_list(struct parser *parser, enum filter_op op)
{
	struct filter_node *list = create_node(parser, op), *last = NULL;

	do {
		struct filter_node *operand =
			op == FILTER_OR ? parse_list(parser, FILTER_AND) : parse_term(parser);

		if (!list || !operand)
			return NULL;
		*(last ? &last->next : &list->operands) = operand;
		last = operand;
	} while (accept_joint(parser, op));
	return list;
}

static bool find_comparison(const struct filter_node *node,
			    bool (*visit)(void *context, struct comparison comparison),
			    void *context)
{
	bool is_text = has_text(node) && !node->is_list;
	bool is_equality = node->op == FILTER_EQ && node->kind == OPERAND_NUMBER;

	if (!node->operands)
		return visit(context,
			     (struct comparison){ node->written_name, is_text ? node->text : NULL,
						  node->op == FILTER_GLOB,
						  is_equality ? &node->number : NULL });
	for (node = node->operands; node; node = node->next)
		if (find_comparison(node, visit, context))
			return true;
	return false;
}

/* NOLINTEND(misc-no-recursion) */

bool filter_find_comparison(const struct filter *filter,
			    bool (*visit)(void *context, struct comparison comparison),
			    void *context)
{
	return find_comparison(filter->root, visit, context);
}

int filter_parse(const char *text, struct filter **ret, struct error *error)
{
	struct parser parser = { calloc(1, sizeof(struct filter)), text, 0, NULL };
	int err = 0;

	if (!parser.filter)
		return fail_no_memory(error);
	parser.filter->root = parse_list(&parser, FILTER_OR);
	if (*parser.at)
		reject(&parser, "&& or ||");
	if (parser.filter->arena.failed)
		err = fail_no_memory(error);
	else if (parser.expected)
		err = fail(error, -EINVAL, "expected %s at column %td", parser.expected,
			   parser.at - text + 1);
	if (err)
		filter_destroy(parser.filter);
	else
		*ret = parser.filter;
	return err;
}

void filter_destroy(struct filter *filter)
{
	if (filter)
		arena_deinit(&filter->arena);
	free(filter);
}
