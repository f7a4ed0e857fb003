// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/format/field_display.h"

#include <ctype.h>

#include "decode/format/program.h"
#include "decode/helpers/helpers.h"

#define MIN_SHORTENED_LABEL 3

/* How well a phrase stands for its field. One that is labelled with its name outranks them all. */
enum rank {
	RANK_NONE,
	RANK_PARTS,	/* it is put together from pieces, or chosen from some words */
	RANK_CONVERTED, /* all of the value goes into it */
	RANK_PLAIN,
	RANK_LABELLED,
};

/* The fields that an argument reads. */
struct inputs {
	const struct field *field;
	bool has_others;
	bool has_address; /* so it may read any number of bytes */
};

/* NOLINTBEGIN(misc-no-recursion): bounded by EXPR_MAX_DEPTH */

static void note_input(const struct event_type *type, uint32_t offset, uint32_t size,
		       struct inputs *inputs)
{
	const struct field *field = inputs->field ?: type->fields;

	for (; field < type->fields + type->field_count; field++) {
		if (offset == field->offset && (!size || !field->size))
			break;
		if (size && offset >= field->offset && offset + size <= field->offset + field->size)
			break;
	}
	if (field == type->fields + type->field_count || (inputs->field && field != inputs->field))
		inputs->has_others = true;
	else
		inputs->field = field;
}

static void find_inputs(const struct event_type *type, const struct expr *expr,
			struct inputs *inputs)
{
	if (!expr || !expr->varies || inputs->has_others)
		return;
	if (expr->sole_input) {
		note_input(type, expr->sole_input->offset, expr->sole_input->type.size, inputs);
	} else if (expr->kind == EXPR_FIELD) {
		note_input(type, expr->field.offset, 0, inputs);
		inputs->has_address = true;
	} else {
		for (int i = 0; i < EXPR_MAX_ARGS; i++)
			find_inputs(type, expr->args[i], inputs);
	}
}

/* Whether @expr, which reads only @field, keeps all of its value, and does no arithmetic. */
static bool is_whole(const struct expr *expr, const struct field *field)
{
	switch (expr->kind) {
	case EXPR_LOAD:
		return field_is_number(field) && expr->type.size >= field->element_size;
	case EXPR_FIELD:
		return field->kind != FIELD_STRING_ARRAY;
	case EXPR_ADVANCE:
		return expr->args[1]->kind == EXPR_CONSTANT && !expr->args[1]->value &&
		       is_whole(expr->args[0], field);
	case EXPR_OPERATION:
		return expr->operation == OP_SWAP_BYTES && is_whole(expr->args[0], field);
	case EXPR_CAST:
		return expr->type.size >= field->element_size && is_whole(expr->args[0], field);
	case EXPR_CALL:
		return is_whole(expr->args[0], field);
	case EXPR_CHOICE:
		return is_whole(expr->args[1], field) || is_whole(expr->args[2], field);
	default:
		return false;
	}
}

/* NOLINTEND(misc-no-recursion) */

/* As in `REC->write ? "W" : "R"`. A test of some bits, or of the sign, says too little. */
static bool chooses_word(const struct argument *argument, const struct field *field)
{
	const struct expr *condition = argument->value->args[0];

	if (argument->value->kind != EXPR_CHOICE || !strchr("sc", argument->conversion.letter))
		return false;
	if (condition->kind == EXPR_OPERATION && condition->operation == OP_EQ)
		condition = condition->args[0];
	return is_whole(condition, field);
}

static struct inputs inputs_of(const struct event_type *type, const struct step *step)
{
	const struct argument *argument = step->argument;
	struct inputs inputs = { 0 };

	if (!argument || !argument->value->varies)
		return inputs;
	find_inputs(type, argument->value, &inputs);
	find_inputs(type, argument->precision, &inputs);
	if (argument->conversion.letter == 'p')
		find_inputs(type, argument->width, &inputs);
	if (inputs.has_others)
		inputs.field = NULL;
	return inputs;
}

/* Whether only punctuation parts @step from the one before. A space may part two pieces. */
static bool is_adjacent(const struct step *step, const struct field *field)
{
	size_t len = step->text_len;

	if (len > strlen("0x") && !memcmp(step->text + len - strlen("0x"), "0x", strlen("0x")))
		len -= strlen("0x");
	if (len && step->text[len - 1] == ' ' && !is_whole(step->argument->value, field) &&
	    !is_whole(step[-1].argument->value, field))
		len--;
	return !len || (len == 1 && strchr(",:.|/-", *step->text));
}

/* The end of the text before a phrase. */
struct lead_in {
	char text[2 * STEP_TEXT_SIZE + 1];
	size_t len;
};

static struct lead_in lead_in_of(const struct step *step, const struct step *first)
{
	struct lead_in lead_in = { 0 };

	if (step > first && step[-1].kind == STEP_TEXT)
		memcpy(lead_in.text, step[-1].text, lead_in.len = step[-1].text_len);
	memcpy(lead_in.text + lead_in.len, step->text, step->text_len);
	lead_in.len += step->text_len;
	return lead_in;
}

static void take_prefix(struct lead_in *lead_in, struct phrase *phrase)
{
	char letter = phrase->steps->argument->conversion.letter;
	const char *prefix = letter == 'o' ? "0" : "0x";
	size_t len = strlen(prefix);

	if (lead_in->len >= len && !strcmp(lead_in->text + lead_in->len - len, prefix)) {
		memcpy(phrase->prefix, prefix, len);
		lead_in->len -= len;
	}
}

/* The word that ends it, as in "pfn=", "dev " or "flags: [". It may be empty. */
static const char *take_label(struct lead_in *lead_in)
{
	char *end = lead_in->text + lead_in->len, *start;

	while (end > lead_in->text && strchr(" =:([{<\"'#", end[-1]))
		end--;
	*end = '\0';
	for (start = end;
	     start > lead_in->text && (isalnum((uint8_t)start[-1]) || start[-1] == '_');)
		start--;
	return start;
}

static enum rank rank_by_content(const struct phrase *phrase, const struct field *field,
				 const char *label)
{
	const struct argument *argument = phrase->steps->argument;
	bool is_ours =
		!*label || (strlen(label) >= MIN_SHORTENED_LABEL && strcasestr(field->name, label));

	if (is_whole(argument->value, field))
		return argument->value->class == CLASS_TEXT ||
				       argument->value->kind == EXPR_CHOICE ?
			       RANK_CONVERTED :
			       RANK_PLAIN;
	if (!field_is_number(field))
		return field->place == FIELD_FIXED &&
				       phrase->count * field->element_size == field->size ?
			       RANK_PARTS :
			       RANK_NONE;
	return is_ours && (phrase->count > 1 || chooses_word(argument, field)) ? RANK_PARTS :
										 RANK_NONE;
}

static unsigned int rank_of(const struct phrase *phrase, const struct field *field,
			    const char *label)
{
	unsigned int rank = rank_by_content(phrase, field, label);

	/*
	 * A phrase that shows only some elements of an array does not stand for it, whatever its
	 * label.
	 */
	if (!strcasecmp(label, field->name) && (rank || field_is_number(field)))
		rank += RANK_LABELLED;
	return rank;
}

/* Whether @phrase gives just what the field's value would, with no conversion. */
static bool is_plain(const struct phrase *phrase, const struct field *field)
{
	const struct step *step = phrase->steps;
	const struct argument *argument = step->argument;
	struct narrowing own = narrowing_to(field->element_size, field->is_signed);

	if (phrase->count > 1 || *phrase->prefix)
		return false;
	if (field->kind == FIELD_STRING)
		return argument->conversion.letter == 's' && argument->value->kind == EXPR_FIELD &&
		       argument->conversion.precision == NOT_GIVEN;
	return field->kind == FIELD_INTEGER && step->offset == field->offset &&
	       (step->kind == STEP_SIGNED || step->kind == STEP_UNSIGNED ||
		step->kind == STEP_PADDED) &&
	       step->narrowing.mask == own.mask && step->narrowing.sign == own.sign &&
	       (!field->is_signed || conversion_is_signed(&argument->conversion));
}

static bool prints_symbol(const struct argument *argument)
{
	const struct conversion *conversion = &argument->conversion;

	if (conversion->letter == 'p')
		return *conversion->extension && strchr("SsFfB", *conversion->extension);
	return expr_calls(argument->value, "__function_name") ||
	       expr_calls(argument->value, "__caller");
}

static void consider_name(struct field_display *display, const struct field *field,
			  struct phrase phrase)
{
	const struct argument *argument = phrase.steps->argument;
	bool is_symbol = prints_symbol(argument);

	if (display->named.count || !field_is_number(field) || !is_whole(argument->value, field) ||
	    !(is_symbol || (argument->value->kind == EXPR_CALL && argument->value->table_len)))
		return;
	display->named = (struct phrase){ phrase.steps, 1, "", phrase.follows_value };
	display->is_symbol = is_symbol;
}

/* The phrase that starts at @step, whose conversion reads only one field. */
static struct phrase phrase_at(const struct event_type *type, const struct step *step,
			       struct inputs inputs)
{
	const struct field *field = inputs.field;
	struct phrase phrase = { step, .follows_value = field_is_number(field) };

	do {
		phrase.follows_value &= !inputs.has_address;
		inputs = inputs_of(type, &step[++phrase.count]);
	} while (inputs.field == field && is_adjacent(&step[phrase.count], field));
	return phrase;
}

const struct field_display *field_displays_find(struct arena *arena, const struct event_type *type,
						const struct step *steps)
{
	struct field_display *displays = arena_alloc(arena, type->field_count * sizeof(*displays));
	uint8_t ranks[FORMAT_MAX_FIELDS] = { 0 };

	/* A stack's frames are lines of their own, and no cell. */
	for (const struct step *step = steps; displays && !type->stack && step->kind != STEP_END;) {
		struct inputs inputs = inputs_of(type, step);
		struct lead_in lead_in;
		struct phrase phrase;
		unsigned int rank;
		size_t index;

		if (!inputs.field) {
			step++;
			continue;
		}
		index = inputs.field - type->fields;
		phrase = phrase_at(type, step, inputs);
		lead_in = lead_in_of(step, steps);
		take_prefix(&lead_in, &phrase);
		rank = rank_of(&phrase, inputs.field, take_label(&lead_in));
		if (rank > ranks[index]) {
			ranks[index] = rank;
			displays[index].shown =
				is_plain(&phrase, inputs.field) ? (struct phrase){ 0 } : phrase;
		}
		consider_name(&displays[index], inputs.field, phrase);
		step += phrase.count;
	}
	return displays;
}
