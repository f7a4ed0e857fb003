// SPDX-License-Identifier: LGPL-2.1-or-later
#include "base/digits.h"
#include "sink/format.h"
#include "sink/json_string.h"

/* For the fixed parts of a line, or for two names, which are short and need no escaping. */
#define ROOM 1024

#define add_literal(out, text) buf_add(out, text, sizeof(text) - 1)

static void add_string(struct buf *out, const void *text, size_t len)
{
	size_t start;

	add_literal(out, "\"");
	start = out->len;
	buf_add(out, text, len);
	json_escape(out, start);
	add_literal(out, "\"");
}

static char *put_integer(char *to, const struct field *field, uint64_t value)
{
	return field->is_signed ? put_signed(to, (int64_t)value) : put_decimal(to, value);
}

static void add_array(struct buf *out, const struct record *record, const struct field *field,
		      struct bytes array)
{
	size_t count = array.len / field->element_size;
	char *to = buf_reserve(out, 5 * array.len + ROOM);

	if (!to)
		return;
	*to++ = '[';
	for (size_t i = 0; i < count; i++) {
		uint64_t value = array_element(record->type->abi, field, array, i);

		to = put_literal(put_integer(to, field, value), ",");
	}
	out->len = put_literal(to - !!count, "]") - out->data;
}

static void add_string_field(struct buf *out, const struct record *record,
			     const struct field *field)
{
	struct bytes text;

	if (record_string(record, field, &text))
		add_string(out, text.data, text.len);
	else
		add_literal(out, "null");
}

static void add_compound(struct buf *out, const struct record *record, const struct field *field)
{
	struct bytes array;

	if (field->kind == FIELD_STRING) {
		add_string_field(out, record, field);
	} else if (field->kind == FIELD_STRING_ARRAY) {
		add_literal(out, "[");
		for (uint32_t i = 0; i < field->size / 4 && field->offset + 4 * i < record->size;
		     i++) {
			struct field string = field_string_at(field, i);

			if (i)
				add_literal(out, ",");
			add_string_field(out, record, &string);
		}
		add_literal(out, "]");
	} else if (record_bytes(record, field, &array)) {
		add_array(out, record, field, array);
	} else {
		add_literal(out, "null");
	}
}

static void add_fields(struct buf *out, const struct record *record)
{
	const struct field *field = record->type->fields, *end = field + record->type->field_count;
	bool is_first = true;

	for (; field < end; field++) {
		uint64_t value;
		char *to;

		if (field->is_common)
			continue;
		to = buf_reserve(out, ROOM);
		if (unlikely(!to))
			return;
		*to = ',';
		to = put_literal(to + !is_first, "\"");
		to = put_literal(put_padded(to, field->name, field->name_len), "\":");
		is_first = false;

		if (field->kind != FIELD_INTEGER && field->kind != FIELD_POINTER) {
			out->len = to - out->data;
			add_compound(out, record, field);
			continue;
		}
		if (unlikely(!record_integer(record, field, &value)))
			to = put_literal(to, "null");
		else if (field->kind == FIELD_POINTER)
			to = put_literal(put_hex(put_literal(to, "\"0x"), value, 1), "\"");
		else
			to = put_integer(to, field, value);
		out->len = to - out->data;
	}
}

static char *put_time(char *to, struct item item)
{
	uint64_t time = item.entry->time;
	uint32_t fraction = time % SEC;

	to = put_literal(put_decimal(put_literal(to, "{\"ts\":"), time), ",\"time\":\"");
	if (!item.block->origin.clock.in_nanoseconds)
		return put_decimal(to, time);
	to = put_literal(put_decimal(to, time / SEC), ".");
	*to++ = (char)('0' + fraction / 100000000);
	return put_six_digits(put_two_digits(to, fraction / 1000000 % 100), fraction % 1000000);
}

static void add_event(const struct render_job *job, struct item item, struct buf *out)
{
	const struct task *task = item_task(item);
	const char *comm = task_display_name(task);
	struct record record = item_record(item);
	char *to = buf_reserve(out, ROOM);
	size_t text;

	if (unlikely(!to))
		return;
	to = put_decimal(put_literal(put_time(to, item), "\",\"cpu\":"), item.block->origin.cpu);
	to = put_signed(put_literal(to, ",\"pid\":"), task->pid);
	out->len = put_literal(to, ",\"comm\":") - out->data;
	add_string(out, comm, strlen(comm));

	to = buf_reserve(out, ROOM);
	if (unlikely(!to))
		return;
	to = stpcpy(put_literal(to, ",\"system\":\""),
		    record.type ? record.type->system : "unknown");
	to = stpcpy(put_literal(to, "\",\"event\":\""),
		    record.type ? record.type->name : "unknown");
	out->len = put_literal(to, "\",\"fields\":{") - out->data;
	if (record.type)
		add_fields(out, &record);

	add_literal(out, "},\"text\":\"");
	text = out->len;
	printer_print(job->printer, &record, PRINT_NO_NAME, out);
	json_escape(out, text);

	buf_add_char(out, '"');
}

static void add_gap(struct item item, struct buf *out)
{
	const struct gap *gap = item_gap(item);
	char *to = buf_reserve(out, ROOM);

	if (!to)
		return;
	to = put_literal(to, "{\"lost\":");
	to = gap->lost == LOST_UNKNOWN ? put_literal(to, "null") : put_decimal(to, gap->lost);
	to = stpcpy(put_literal(to, ",\"cause\":\""), loss_cause_name(gap->cause));
	to = put_decimal(put_literal(to, "\",\"cpu\":"), item.block->origin.cpu);
	out->len = put_decimal(put_literal(to, ",\"ts\":"), item.entry->time) - out->data;
}

static void end_line(const struct batch *batch, struct item item, struct buf *out)
{
	char *to = buf_reserve(out, ROOM);
	struct token token;

	if (unlikely(!to))
		return;
	if (batch_token(batch, item, &token))
		to = put_literal(token_put(put_literal(to, ",\"pos\":\""), &token), "\"");
	out->len = put_literal(to, "}\n") - out->data;
}

void render_json(const struct render_job *job, struct buf *out)
{
	for (size_t i = 0; i < job->batch->count; i++) {
		if (unlikely(entry_is_gap(job->batch->items[i].entry)))
			add_gap(job->batch->items[i], out);
		else
			add_event(job, job->batch->items[i], out);
		end_line(job->batch, job->batch->items[i], out);
	}
}
