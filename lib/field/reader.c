// SPDX-License-Identifier: LGPL-2.1-or-later
/* From an event to a column's cell. */
#include "base/digits.h"
#include "decode/format/program.h"
#include "field/frames.h"
#include "field/internal.h"

#define KNOWN_TYPES 256
#define KNOWN_TASKS 64

/* A longer text is identified by its hash, and by where it came from. */
#define MAX_PLAIN_IDENTITY 64

/* What the column's name means in one type. */
struct binding {
	const struct event_type *type;
	const struct field *field; /* NULL if it has none */
	/*
	 * The conversions that show it; NULL if a suffix does, or if the value is shown as it is.
	 */
	const struct phrase *phrase;
	uint32_t word_end; /* where it ends, if it is a u64 that is taken as it is, like a duration;
			      else 0 */
};

/* What the store has said during this batch. */
struct task_cache {
	struct cached_value {
		struct task_value value;
		uint64_t hash; /* of a long text */
	} values[KNOWN_TASKS];
	struct name_cache names;
};

struct column_reader {
	struct column column; /* a copy, which saves each event a load */
	const struct batch *batch;
	struct printer *printer;
	struct wall_printer wall;
	struct stack stack;
	bool has_compat;	       /* under .syscall: a number's name depends on its task */
	struct task_cache *task_cache; /* NULL unless the column asks the store */
	struct binding bindings[];     /* KNOWN_TYPES of them, for a field */
};

/* A number as the event has it. */
struct value {
	uint64_t bits; /* sign-extended, if it is signed */
	uint8_t size;
	bool is_signed;
};

/* The first byte that identifies a field's cell. */
enum identity {
	ID_POSITIVE,
	ID_NEGATIVE,
	ID_SIZED,  /* what is shown depends on its size too */
	ID_PHRASE, /* a phrase, and its input */
	ID_STRING, /* its length, and its bytes */
	ID_LONG_TEXT,
	ID_PLACE, /* an object, and an offset */
	ID_SHOWN, /* the cell itself; its kind is added to this */
};

struct column_reader *column_reader_create(const struct column *column)
{
	size_t count = column->source == COLUMN_FIELD ? KNOWN_TYPES : 0;
	struct column_reader *reader = calloc(1, sizeof(*reader) + count * sizeof(struct binding));

	if (!reader)
		return NULL;
	reader->column = *column;
	if (column->source != COLUMN_TASK && column->suffix != SUFFIX_COMM)
		return reader;
	reader->task_cache = calloc(1, sizeof(*reader->task_cache));
	if (!reader->task_cache)
		column_reader_destroy(take_ptr(reader));
	return reader;
}

void column_reader_destroy(struct column_reader *reader)
{
	if (!reader)
		return;
	for (size_t i = 0; reader->task_cache && i < KNOWN_TASKS; i++)
		buf_deinit(&reader->task_cache->values[i].value.text);
	free(reader->task_cache);
	stack_deinit(&reader->stack);
	free(reader);
}

void column_reader_use(struct column_reader *reader, const struct batch *batch,
		       struct printer *printer)
{
	reader->batch = batch;
	reader->printer = printer;
	reader->has_compat = reader->column.suffix == SUFFIX_SYSCALL &&
			     task_store_flags(reader->column.tasks) & STORE_HAS_COMPAT;
	if (!reader->task_cache)
		return;
	for (size_t i = 0; i < KNOWN_TASKS; i++)
		reader->task_cache->values[i].value.validity.times = (struct time_range){ 0 };
	reader->task_cache->names = (struct name_cache){ 0 };
}

static uint64_t hash_text(const struct buf *text)
{
	uint64_t hash = text->len;

	for (size_t i = 0; i < text->len; i++)
		hash = (hash ^ (uint8_t)text->data[i]) * HASH_MULTIPLIER;
	return hash;
}

static const struct cached_value *read_task_field(struct column_reader *reader, struct item event)
{
	struct cached_value *cached =
		&reader->task_cache->values[(uint32_t)item_task(event)->pid % KNOWN_TASKS];
	struct task_value *value = &cached->value;

	if (validity_covers(&value->validity, event))
		return cached;
	task_field_read(reader->column.task_field, reader->column.tasks, event, value);
	if (value->text.len > MAX_PLAIN_IDENTITY)
		cached->hash = hash_text(&value->text);
	return cached;
}

static __attribute__((noinline)) void bind(struct column_reader *reader,
					   const struct event_type *type, struct binding *binding)
{
	const struct field *field = event_type_field(type, reader->column.field);
	const struct program *program;

	*binding = (struct binding){ type, .field = field };
	if (field && field_is_number(field) && field->size == sizeof(uint64_t) &&
	    field->element_size == field->size && !field->is_signed && !reader->column.suffix)
		binding->word_end = field->offset + field->size;
	if (!field || !reader->printer || reader->column.suffix || field_is_duration(type, field))
		return;
	program = printer_program(reader->printer, type);
	if (!program) {
		/* Without a program, printing will fail too, so the next event tries again. */
		static const struct phrase unknown;

		*binding = (struct binding){ NULL, field, .phrase = &unknown };
	} else if (program->displays[field - type->fields].shown.count) {
		binding->phrase = &program->displays[field - type->fields].shown;
	}
}

/* NULL if the record has no such field. */
static inline const struct binding *binding_for(struct column_reader *reader,
						const struct record *record)
{
	struct binding *binding;

	if (unlikely(!record->type))
		return NULL;
	binding = &reader->bindings[record->type->index % KNOWN_TYPES];
	if (unlikely(binding->type != record->type))
		bind(reader, record->type, binding);
	return binding->field ? binding : NULL;
}

static inline bool field_value(const struct record *record, const struct field *field,
			       struct value *ret)
{
	ret->size = field->element_size;
	ret->is_signed = field->is_signed;
	return field_is_number(field) && record_integer(record, field, &ret->bits);
}

static inline bool value_of(struct column_reader *reader, struct item event, struct value *ret)
{
	const struct binding *binding;
	struct record record;

	switch (reader->column.source) {
	case COLUMN_TIME:
		*ret = (struct value){ event.entry->time, 8, false };
		return true;
	case COLUMN_CPU:
		*ret = (struct value){ event.block->origin.cpu, 4, false };
		return true;
	case COLUMN_PID:
		*ret = (struct value){ item_task(event)->pid, 4, true };
		return true;
	case COLUMN_TGID:
		*ret = (struct value){ item_task(event)->tgid, 4, true };
		return ret->bits;
	case COLUMN_FIELD:
		record = item_record(event);
		binding = binding_for(reader, &record);
		return binding && field_value(&record, binding->field, ret);
	case COLUMN_TASK:
		*ret = (struct value){ read_task_field(reader, event)->value.number, 4, true };
		return ret->bits;
	default:
		return false;
	}
}

/* Any magnitude past 2^63 gives UINT64_MAX, which stands for 2^64. */
static uint64_t round_up_to_power(uint64_t magnitude)
{
	if (magnitude <= 1)
		return magnitude;
	return (magnitude - 1) >> 63 ? UINT64_MAX :
				       UINT64_C(2) << (63 - __builtin_clzll(magnitude - 1));
}

static inline struct number number_of(const struct column *column, struct value value)
{
	bool is_negative = value.is_signed && (int64_t)value.bits < 0;
	uint64_t magnitude = is_negative ? -value.bits : value.bits, size = column->bucket_size;

	if (unlikely(column->suffix == SUFFIX_LOG2))
		magnitude = round_up_to_power(magnitude);
	else if (unlikely(column->suffix == SUFFIX_BUCKETS))
		magnitude = (magnitude + (is_negative ? size - 1 : 0)) / size * size;
	return (struct number){ magnitude, is_negative };
}

static __attribute__((noinline)) bool any_number(struct column_reader *reader, struct item event,
						 struct number *ret)
{
	struct value value;

	if (!value_of(reader, event, &value))
		return false;
	*ret = number_of(&reader->column, value);
	return true;
}

bool column_number(struct column_reader *reader, struct item event, struct number *ret)
{
	const struct binding *binding;
	struct record record;

	if (reader->column.source != COLUMN_FIELD)
		return any_number(reader, event, ret);
	record = item_record(event);
	if (unlikely(!record.type))
		return false;
	binding = &reader->bindings[record.type->index % KNOWN_TYPES];
	if (binding->type == record.type && !binding->field)
		return false;
	if (binding->type != record.type || !binding->word_end || binding->word_end > record.size)
		return any_number(reader, event, ret);
	*ret = (struct number){ load_u64(record.type->abi,
					 record.data + binding->word_end - sizeof(uint64_t)),
				false };
	return true;
}

static enum cell_kind show_text(const char *text, struct buf *out)
{
	buf_add_str(out, text);
	return CELL_TEXT;
}

static enum cell_kind show_time(struct column_reader *reader, const struct block_origin *origin,
				uint64_t time, struct buf *out)
{
	char *to = buf_reserve(out, 2 * DIGITS_ROOM + WALL_TEXT_SIZE), *end = NULL;

	reader->wall.wall = reader->column.wall;
	if (to && reader->wall.wall)
		end = wall_put(&reader->wall, to, origin->clock_epoch, time, 9);
	if (end)
		out->len = end - out->data;
	else if (to && origin->clock.in_nanoseconds)
		out->len =
			put_nine_digits(put_literal(put_decimal(to, time / SEC), "."), time % SEC) -
			out->data;
	else
		add_decimal(out, time);
	return CELL_TEXT;
}

static const struct architecture *architecture_of(const struct column_reader *reader,
						  struct item event)
{
	const struct column *column = &reader->column;

	if (!reader->has_compat)
		return column->architecture;
	return architecture_for_abi(
		column->architecture, column->compat_architecture,
		task_store_abi(column->tasks, item_task(event)->pid, event.entry->time, NULL));
}

/*
 * The name of a system call or an error, or NULL. The value counts as signed: a register holds -2
 * alike, whatever its declared type.
 */
static const char *name_of(const struct column_reader *reader, struct item event,
			   struct value value)
{
	const struct column *column = &reader->column;
	int64_t number =
		(int64_t)(value.size < 4 ? value.bits : c_narrow(value.bits, value.size, true));

	if (column->suffix == SUFFIX_SYSCALL)
		return syscall_name(architecture_of(reader, event), number);
	/* Above zero, a return value is a count or a descriptor. */
	if (column->suffix == SUFFIX_ERRNO && number != INT64_MIN &&
	    (number < 0 || strcasestr(column->field, "err")))
		return errno_name(column->architecture, llabs(number));
	return NULL;
}

/* An event that lacks a field has no cell, but one whose task lacks an attribute may. */
static enum cell_kind show_missing(const struct column *column, struct buf *out)
{
	if (!column->shows_unknown || column->source == COLUMN_FIELD)
		return CELL_NONE;
	return show_text(UNKNOWN_TEXT, out);
}

static const char *name_of_task(struct column_reader *reader, struct item event, struct value pid)
{
	return task_name_of(reader->column.tasks, event, (int32_t)pid.bits, &reader->task_cache->names) ?:
		       UNKNOWN_TEXT;
}

static enum cell_kind show_value(struct column_reader *reader, struct item event, struct buf *out)
{
	const struct column *column = &reader->column;
	struct number number;
	struct value value;
	const char *name;

	if (!value_of(reader, event, &value))
		return show_missing(column, out);
	if (column->suffix == SUFFIX_COMM)
		return show_text(name_of_task(reader, event, value), out);
	if (column->suffix == SUFFIX_HEX) {
		buf_add_str(out, "0x");
		add_hex(out, c_narrow(value.bits, value.size, false), 1);
		return CELL_TEXT;
	}
	if (column->suffix == SUFFIX_SYM) {
		printer_print_symbol(reader->printer, c_narrow(value.bits, value.size, false), out);
		return CELL_TEXT;
	}
	name = name_of(reader, event, value);
	if (name)
		return show_text(name, out);
	number = number_of(column, value);
	if (column->source == COLUMN_TIME && (!column->suffix || column->suffix == SUFFIX_BUCKETS))
		return show_time(reader, &event.block->origin, number.magnitude, out);
	if (number.is_negative)
		buf_add_char(out, '-');
	if (column->suffix == SUFFIX_LOG2 && number.magnitude == UINT64_MAX)
		buf_add_str(out, "18446744073709551616");
	else
		add_decimal(out, number.magnitude);
	return CELL_NUMBER;
}

static enum cell_kind show_field(struct column_reader *reader, struct item event, struct buf *out)
{
	struct record record = item_record(event);
	const struct binding *binding = binding_for(reader, &record);
	enum suffix suffix = reader->column.suffix;

	if (!binding)
		return CELL_NONE;
	if (binding->phrase)
		return printer_print_field(reader->printer, &record, binding->field, out);
	if (!suffix || (suffix == SUFFIX_RAW && !field_is_number(binding->field)))
		return add_field_value(out, &record, binding->field);
	return show_value(reader, event, out);
}

static enum cell_kind show_task_field(struct column_reader *reader, struct item event,
				      struct buf *out)
{
	const struct buf *text = &read_task_field(reader, event)->value.text;

	out->failed |= text->failed;
	if (!text->len)
		return show_value(reader, event, out);
	buf_add(out, text->data, text->len);
	return CELL_TEXT;
}

const struct stack *column_stack(struct column_reader *reader, struct item event)
{
	struct stacks stacks = stacks_among(reader->batch, event, reader->column.stacks);
	int err;

	if (reader->column.suffix == SUFFIX_RAW)
		err = frames_read_addresses(reader->printer, stacks, &reader->stack);
	else if (reader->column.is_key)
		err = frames_read_callers(reader->printer, stacks, &reader->stack);
	else
		err = frames_read(reader->printer, stacks, &reader->stack);
	return err ? NULL : &reader->stack;
}

/* NULL if it has none. */
static const struct stack_frame *innermost_frame(struct column_reader *reader, struct item event,
						 struct buf *out)
{
	struct stacks stacks = stacks_among(reader->batch, event, reader->column.stacks);
	const struct stack_frame *frame;

	if (stacks_innermost(stacks, printer_frames(reader->printer), &frame))
		out->failed = true;
	return frame;
}

static enum cell_kind show_frame_field(struct column_reader *reader, struct item event,
				       struct buf *out)
{
	const struct stack_frame *frame = innermost_frame(reader, event, out);

	return show_text(frame_field_read(reader->column.frame_field, frame) ?: UNKNOWN_TEXT, out);
}

static enum cell_kind show_stack(struct column_reader *reader, struct item event, struct buf *out)
{
	const struct stack *stack = column_stack(reader, event);

	if (stack)
		stack_print_lines(stack, out);
	else
		out->failed = true;
	return CELL_TEXT;
}

enum cell_kind column_show(struct column_reader *reader, struct item event, struct buf *out)
{
	struct record record = item_record(event);

	switch (reader->column.source) {
	case COLUMN_COMM:
		return show_text(task_display_name(item_task(event)), out);
	case COLUMN_SYSTEM:
		return show_text(record.type ? record.type->system : "unknown", out);
	case COLUMN_EVENT:
		return show_text(record.type ? record.type->name : "unknown", out);
	case COLUMN_STACK:
		return show_stack(reader, event, out);
	case COLUMN_TEXT:
		record = item_record_to_print(event, reader->printer);
		printer_print(reader->printer, &record, PRINT_NO_NAME, out);
		return CELL_TEXT;
	case COLUMN_FIELD:
		return show_field(reader, event, out);
	case COLUMN_TASK:
		return show_task_field(reader, event, out);
	case COLUMN_FRAME:
		return show_frame_field(reader, event, out);
	default:
		return show_value(reader, event, out);
	}
}

static inline void add_word(struct buf *out, uint64_t word)
{
	buf_add(out, &word, sizeof(word));
}

static inline bool add_identity(struct buf *out, enum identity identity, uint64_t word)
{
	buf_add_char(out, (char)identity);
	add_word(out, word);
	return true;
}

static bool identify_by_showing(struct column_reader *reader, struct item event, struct buf *out)
{
	size_t start = out->len, text = start + 1 + sizeof(uint32_t);
	enum cell_kind kind;
	uint32_t len;

	if (!buf_reserve(out, text - start))
		return false;
	out->len = text;
	kind = column_show(reader, event, out);
	len = out->len - text;
	out->data[start] = (char)(ID_SHOWN + kind);
	memcpy(out->data + start + 1, &len, sizeof(len));
	if (!kind)
		out->len = start;
	return kind;
}

static inline bool identify_value(const struct column *column, struct value value, struct buf *out)
{
	struct number number = number_of(column, value);

	if (unlikely(column->suffix == SUFFIX_HEX || column->suffix >= SUFFIX_SYM)) {
		add_identity(out, ID_SIZED, value.bits);
		buf_add_char(out, (char)(2 * value.size + value.is_signed));
		return true;
	}
	return add_identity(out, number.is_negative ? ID_NEGATIVE : ID_POSITIVE, number.magnitude);
}

/*
 * A char array may have stale bytes after its NUL. A __data_loc string is taken whole, to save the
 * search.
 */
static inline bool identify_string(const struct field *field, struct bytes text, struct buf *out)
{
	uint32_t len = field->place == FIELD_FIXED || field->place == FIELD_TAIL ?
			       strnlen((const char *)text.data, text.len) :
			       text.len;
	char *to = buf_reserve(out, 1 + sizeof(len) + len + RECORD_SLACK);

	if (unlikely(!to))
		return true;
	*to++ = ID_STRING;
	to = mempcpy(to, &len, sizeof(len));
	out->len = put_padded(to, (const char *)text.data, len) - out->data;
	return true;
}

static __attribute__((noinline)) bool identify_field(struct column_reader *reader,
						     struct item event, struct buf *out)
{
	struct record record = item_record(event);
	const struct binding *binding = binding_for(reader, &record);
	const struct field *field;
	struct value value;
	struct bytes text;

	if (!binding)
		return false;
	field = binding->field;
	if (field->kind == FIELD_STRING && !binding->phrase && !reader->column.suffix &&
	    record_bytes(&record, field, &text))
		return identify_string(field, text, out);
	if (reader->column.suffix == SUFFIX_COMM || reader->has_compat ||
	    !field_value(&record, field, &value) ||
	    (binding->phrase && !binding->phrase->follows_value))
		return identify_by_showing(reader, event, out);
	if (!binding->phrase && (field->kind == FIELD_INTEGER || reader->column.suffix))
		return identify_value(&reader->column, value, out);
	add_identity(out, ID_PHRASE, (uintptr_t)binding->phrase);
	add_word(out, load_uint(record.type->abi, record.data + field->offset, field->size));
	return true;
}

/* A command line can be long, and a task has many events. */
static bool identify_task_field(struct column_reader *reader, struct item event, struct buf *out)
{
	const struct cached_value *cached = read_task_field(reader, event);
	const struct validity *validity = &cached->value.validity;

	if (cached->value.text.len <= MAX_PLAIN_IDENTITY || cached->value.text.failed)
		return identify_by_showing(reader, event, out);
	add_identity(out, ID_LONG_TEXT, cached->hash);
	add_word(out, (uint64_t)validity->clock_epoch << 32 | (uint32_t)validity->task.pid);
	add_word(out, validity->times.since);
	return true;
}

/* A frame's place is the same for every process and thread. With no object, its name tells more. */
static bool identify_frame(struct column_reader *reader, struct item event, struct buf *out)
{
	const struct stack_frame *frame = innermost_frame(reader, event, out);

	if (!frame || frame->object == &unknown_user_object)
		return identify_by_showing(reader, event, out);
	add_identity(out, ID_PLACE, frame->object->id);
	add_word(out, frame->offset);
	return true;
}

/* This is not inlined, so that by=event does not pay for its stack frame. */
static __attribute__((noinline)) bool identify_other(struct column_reader *reader,
						     struct item event, struct buf *out)
{
	struct value value;

	if (reader->column.suffix == SUFFIX_COMM)
		return identify_by_showing(reader, event, out);
	switch (reader->column.source) {
	case COLUMN_STACK:
		frames_identify(stacks_among(reader->batch, event, reader->column.stacks), out);
		return true;
	case COLUMN_TEXT:
		return identify_by_showing(reader, event, out);
	case COLUMN_TASK:
		return identify_task_field(reader, event, out);
	case COLUMN_FRAME:
		return identify_frame(reader, event, out);
	default:
		if (value_of(reader, event, &value))
			return identify_value(&reader->column, value, out);
		return identify_by_showing(reader, event, out);
	}
}

bool column_identify(struct column_reader *reader, struct item event, struct buf *out)
{
	static const char idle[TASK_NAME_SIZE] = "<idle>";

	switch (reader->column.source) {
	case COLUMN_EVENT:
	case COLUMN_SYSTEM:
		add_word(out, (uintptr_t)item_record(event).type);
		return true;
	case COLUMN_COMM:
		buf_add(out, item_task(event)->pid ? item_task(event)->name : idle, TASK_NAME_SIZE);
		return true;
	case COLUMN_FIELD:
		return identify_field(reader, event, out);
	default:
		return identify_other(reader, event, out);
	}
}
