// SPDX-License-Identifier: LGPL-2.1-or-later
/* The names that no print format has: those of a system call's arguments, of signals and of errors.
 */
#include <ctype.h>
#include <stdio.h>

#include "base/parse.h"
#include "filter/names.h"
#include "syscall/call.h"

#define CONSTANT_SIZE 64
#define MAX_NAMED_ERRNO 1023
#define MAX_SIGNAL 64

/* Every such name is in capitals, however it was typed. */
static const char *in_capitals(const char *prefix, const char *text, char name[CONSTANT_SIZE])
{
	snprintf(name, CONSTANT_SIZE, "%s%s", prefix, text);
	for (char *c = name; *c; c++)
		*c = (char)toupper((uint8_t)*c);
	return name;
}

/* Whether an int in @field is @number. */
static const struct expr *test_int(const struct named_field *named, const struct field *field,
				   int number)
{
	uint64_t mask = c_narrow(UINT64_MAX, MIN(field->element_size, sizeof(number)), false);

	return test_bits(named->pool, expr_field(named->pool, field), mask, number & mask);
}

/* Arguments. */

struct argument_place {
	struct call call;
	int index;
	uint32_t first_offset; /* of the call's arguments in the record */
};

/* A span keeps the arguments as they lie in its entry, a word each after the call's number. */
static bool find_place(const struct named_field *named, struct argument_place *ret)
{
	const struct event_type *type = named->type;
	const struct field *number =
		event_type_field(type, "__syscall_nr") ?: event_type_field(type, "nr");
	unsigned int word = type->abi.long_size;
	uint32_t index;

	if (!type->call || !number)
		return false;
	*ret = (struct argument_place){ .call.has_arguments = true,
					.first_offset =
						ROUND_UP(number->offset + number->size, word) };
	index = (named->field->offset - ret->first_offset) / word;
	if (index >= CALL_MAX_ARGUMENTS)
		return false;
	ret->index = (int)index;
	named->scope->identify_call(named->scope->source, type->call, &ret->call);
	/* An event has one word for each argument, however many registers that took. */
	ret->call.is_32_bit = false;
	return ret->call.signature;
}

static const struct field *argument_at(const struct named_field *named,
				       const struct argument_place *place, int index)
{
	const struct event_type *type = named->type;

	for (const struct field *field = type->fields; field < type->fields + type->field_count;
	     field++)
		if (field->offset == place->first_offset + index * type->abi.long_size &&
		    field->kind == FIELD_INTEGER)
			return field;
	return NULL;
}

/* A family that the argument has, if the call's argument @decider has @value, or always. */
struct meaning {
	const struct constants *family;
	int decider; /* or -1 */
	uint32_t mask, value;
};

typedef void meaning_visitor(void *context, const struct meaning *meaning);

/* The operand of fcntl() has other names for each command, and so has a socket option's number. */
static void each_meaning(const struct argument_place *place, meaning_visitor *visit, void *context)
{
	const struct signature *signature = place->call.signature;
	const struct constants *own = signature->arguments[place->index].constants;

	if (constants_hold(own, place->call.dialect))
		visit(context, &(struct meaning){ own, .decider = -1 });
	for (int i = 0; !own && signature->variation && i < place->index; i++) {
		const struct constants *choices = signature->arguments[i].constants;

		if (!constants_hold(choices, place->call.dialect))
			continue;
		for (size_t j = 0; j < choices->value_count; j++) {
			struct meaning meaning = { NULL, i, choices->value_mask,
						   choices->items[j].value };
			struct call call = place->call;
			struct signature varied;

			call.arguments[i] = meaning.value;
			call_signature(&call, &varied);
			meaning.family = varied.arguments[place->index].constants;
			if (constants_hold(meaning.family, call.dialect))
				visit(context, &meaning);
		}
	}
}

static const struct constant *find_constant(const struct constants *family, const char *text)
{
	char name[CONSTANT_SIZE];

	in_capitals("", text, name);
	for (const struct constant *constant = family->items; constant->name; constant++)
		if (!strcmp(constant->name, name))
			return constant;
	return NULL;
}

/* Values exclude each other, so several are alternatives. A flag of no bits is the lack of any. */
static const struct expr *test_family(const struct named_field *named,
				      const struct constants *family, const struct name_list *names,
				      bool is_exact)
{
	struct expr_pool *pool = named->pool;
	const struct expr *argument = expr_field(pool, named->field);
	const struct expr *values = NULL, *flags = test_constant(pool, false);
	uint64_t all_flags = 0, bits;
	bool has_name = false;

	for (size_t i = 0; i < names->count; i++) {
		const struct constant *constant = find_constant(family, names->items[i]);
		const struct expr *test;

		if (!constant && !filter_parse_integer(names->items[i], &bits))
			return NULL;
		has_name |= !!constant;
		if (constant && constant < family->items + family->value_count) {
			test = test_bits(pool, argument, family->value_mask, constant->value);
			values = values ? test_either(pool, values, test) : test;
			continue;
		}
		if (constant) {
			bits = constant->value;
			test = test_bits(pool, argument, bits ?: UINT32_MAX, bits);
		} else {
			test = test_not(pool, test_bits(pool, argument, bits, 0));
		}
		flags = test_either(pool, flags, test);
		all_flags |= bits;
	}
	if (!has_name)
		return NULL;
	if (!is_exact)
		return values ? test_either(pool, values, flags) : flags;
	if (!values)
		return test_bits(pool, argument, UINT32_MAX | all_flags, all_flags);
	bits = ~family->value_mask | all_flags;
	return bits ? test_both(pool, values, test_bits(pool, argument, bits, all_flags)) : values;
}

struct argument_test {
	const struct named_field *named;
	const struct argument_place *place;
	const struct name_list *names;
	bool is_exact;
	const struct expr *test;
};

static void add_meaning(void *context, const struct meaning *meaning)
{
	struct argument_test *sought = context;
	const struct named_field *named = sought->named;
	const struct expr *test =
		test_family(named, meaning->family, sought->names, sought->is_exact);
	const struct field *decider;

	if (test && meaning->decider >= 0) {
		decider = argument_at(named, sought->place, meaning->decider);
		if (!decider)
			return;
		test = test_both(named->pool,
				 test_bits(named->pool, expr_field(named->pool, decider),
					   meaning->mask, meaning->value),
				 test);
	}
	if (test)
		sought->test = sought->test ? test_either(named->pool, sought->test, test) : test;
}

static const struct expr *test_argument(const struct named_field *named,
					const struct name_list *names, bool is_exact)
{
	struct argument_place place;
	struct argument_test sought = { named, &place, names, .is_exact = is_exact };

	if (find_place(named, &place))
		each_meaning(&place, add_meaning, &sought);
	return sought.test;
}

struct listing {
	name_listener *visit;
	void *context;
};

static void list_meaning(void *context, const struct meaning *meaning)
{
	const struct listing *listing = context;

	for (const struct constant *constant = meaning->family->items; constant->name; constant++)
		listing->visit(listing->context, constant->name);
}

static void each_argument_name(const struct named_field *named, name_listener *visit, void *context)
{
	struct argument_place place;

	if (find_place(named, &place))
		each_meaning(&place, list_meaning, &(struct listing){ visit, context });
}

const struct vocabulary argument_names = { test_argument, each_argument_name };

/* Signals. */

/* DIALECT_UNKNOWN unless the field holds a signal. */
static enum dialect signal_dialect(const struct named_field *named)
{
	struct argument_place place;

	if (!strcmp(named->type->system, "signal") && !strcmp(named->field->name, "sig"))
		named->scope->identify_call(named->scope->source, NULL, &place.call);
	else if (!find_place(named, &place) ||
		 place.call.signature->arguments[place.index].form != FORM_SIGNAL)
		return DIALECT_UNKNOWN;
	return place.call.dialect;
}

static const struct expr *test_signal(const struct named_field *named,
				      const struct name_list *names, bool is_exact)
{
	const struct expr *test = test_constant(named->pool, false);
	enum dialect dialect = signal_dialect(named);
	char name[CONSTANT_SIZE];

	for (size_t i = 0; i < names->count; i++) {
		int signal =
			signal_named(in_capitals("", names->items[i], name), dialect) ?:
				signal_named(in_capitals("SIG", names->items[i], name), dialect);

		if (!signal)
			return NULL;
		test = test_either(named->pool, test, test_int(named, named->field, signal));
	}
	return test;
}

static void each_signal_name(const struct named_field *named, name_listener *visit, void *context)
{
	enum dialect dialect = signal_dialect(named);
	auto_buf struct buf name = { 0 };

	for (int signal = 1; dialect && signal <= MAX_SIGNAL; signal++, buf_clear(&name)) {
		signal_print(signal, dialect, &name);
		if (buf_string(&name) && !isdigit((uint8_t)*name.data))
			visit(context, name.data);
	}
}

const struct vocabulary signal_names = { test_signal, each_signal_name };

/* Errors. Any field takes -ENOENT, and those that are meant for errors take ENOENT too. */

static bool holds_any_sign(const struct field *field)
{
	return strcasestr(field->name, "err");
}

static bool holds_errors(const struct field *field)
{
	return holds_any_sign(field) || skip_prefix(field->name, "ret") ||
	       !strcmp(field->name, "end_ret");
}

/* 0 if there is none. */
static int find_error(const struct filter_scope *scope, const char *text)
{
	char name[CONSTANT_SIZE];

	if (*in_capitals("", text, name) != 'E')
		return 0;
	for (int number = 1; number <= MAX_NAMED_ERRNO; number++)
		if (!strcmp(scope->name_error(scope->source, number) ?: "", name))
			return number;
	return 0;
}

static const struct expr *test_error(const struct named_field *named, const struct name_list *names,
				     bool is_exact)
{
	const struct field *field = named->field;
	struct expr_pool *pool = named->pool;
	const struct expr *value = expr_field(pool, field), *test = test_constant(pool, false);
	uint64_t mask = c_narrow(UINT64_MAX, field->element_size, false);

	for (size_t i = 0; i < names->count; i++) {
		const char *unsigned_name = skip_prefix(names->items[i], "-");
		int error = unsigned_name || holds_errors(field) ?
				    find_error(named->scope, unsigned_name ?: names->items[i]) :
				    0;

		if (!error)
			return NULL;
		test = test_either(pool, test, test_bits(pool, value, mask, -error & mask));
		if (!unsigned_name && holds_any_sign(field))
			test = test_either(pool, test, test_bits(pool, value, mask, error));
	}
	return test;
}

static void each_error_name(const struct named_field *named, name_listener *visit, void *context)
{
	const struct filter_scope *scope = named->scope;

	for (int number = 1; holds_errors(named->field) && number <= MAX_NAMED_ERRNO; number++) {
		const char *name = scope->name_error(scope->source, number);

		if (name)
			visit(context, name);
	}
}

const struct vocabulary error_names = { test_error, each_error_name };
