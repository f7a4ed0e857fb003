// SPDX-License-Identifier: LGPL-2.1-or-later
/* test-fields [SOURCE]: each field of each event, as JSON has it, against libtraceevent. */
#include <event-parse.h>
#include <inttypes.h>

#include "sink/json_string.h"
#include "source/open.h"
#include "unit.h"

static const char *source_path = FIXTURES "/capture";

static void add_integer(struct tep_handle *tep, const struct field *ours, const void *at,
			size_t size, struct buf *out)
{
	/* Whether it is signed is not compared: the library does not go by the declared type. */
	uint64_t value =
		c_narrow(tep_read_number(tep, at, (int)size), ours->element_size, ours->is_signed);

	buf_printf(out,
		   ours->kind == FIELD_POINTER ? "\"0x%" PRIx64 "\"" :
		   ours->is_signed	       ? "%" PRId64 :
						 "%" PRIu64,
		   value);
}

/* False for the few that libtraceevent has no reading of. */
static bool add_expected(struct tep_event *event, struct tep_format_field *field,
			 const struct record *record, struct buf *out)
{
	const struct field *ours = event_type_field(record->type, field->name);
	struct tep_record raw = { .data = (void *)record->data, .size = (int)record->size };
	int len = field->size;
	const char *at = (const char *)record->data + field->offset;
	size_t start;

	if (!ours || ours->kind == FIELD_STRING_ARRAY ||
	    (field->flags & TEP_FIELD_IS_DYNAMIC && field->size != 4))
		return false;
	if (field->flags & TEP_FIELD_IS_DYNAMIC)
		at = tep_get_field_raw(NULL, event, field->name, &raw, &len, 0);
	else if (ours->place == FIELD_TAIL)
		len = (int)record->size - field->offset;

	buf_printf(out, "\"%s\":", field->name);
	if (ours->kind == FIELD_STRING) {
		buf_add_char(out, '"');
		start = out->len;
		buf_add(out, at, strnlen(at, len));
		json_escape(out, start);
		buf_add_char(out, '"');
	} else if (ours->kind == FIELD_ARRAY) {
		buf_add_char(out, '[');
		for (size_t i = 0; i + ours->element_size <= (size_t)len; i += ours->element_size) {
			buf_add_str(out, i ? "," : "");
			add_integer(event->tep, ours, at + i, ours->element_size, out);
		}
		buf_add_char(out, ']');
	} else {
		add_integer(event->tep, ours, at, field->size, out);
	}
	buf_add_char(out, ours + 1 < record->type->fields + record->type->field_count ? ',' : '}');
	return true;
}

static size_t check_event(struct tep_handle *tep, struct item item, const char *line)
{
	struct record record = item_record(item);
	auto_buf struct buf expected = { 0 };
	struct tep_event *event;
	size_t count = 0;

	require(record.type);
	event = tep_find_event(tep, record.type->id);
	/* Without the print format, which it may not survive. */
	if (!event)
		tep_parse_format(tep, &event, record.type->format,
				 strstr(record.type->format, "print fmt:") - record.type->format,
				 "any");
	event = tep_find_event(tep, record.type->id);
	for (struct tep_format_field *field = event ? event->format.fields : NULL; field;
	     field = field->next) {
		buf_clear(&expected);
		if (!add_expected(event, field, &record, &expected))
			continue;
		assert_contains(line, buf_string(&expected));
		count++;
	}
	return count;
}

static void fields_agree_with_libtraceevent(void **state)
{
	struct tep_handle *tep = tep_alloc();
	auto_buf struct buf line = { 0 };
	size_t events = 0, fields = 0;
	struct batch batch = { 0 };
	struct printer *printer;
	struct source *source;
	struct reader *reader;

	require(!source_open(source_path, NULL, NULL, &source, NULL));
	require(!reader_open(&(struct reader_request){ .instance = source->root }, &reader, NULL));
	printer = printer_create(source->catalog);
	printer_use(printer, reader_symtab(reader), NULL);
	tep_set_loglevel(TEP_LOG_NONE);
	tep_set_long_size(tep, source->abi.long_size);
	tep_set_file_bigendian(tep, source->abi.big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	tep_set_local_bigendian(tep, HOST_BIG_ENDIAN ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);

	while (reader_next(reader, RANGE_SIZE, &batch) > 0) {
		for (size_t i = 0; i < batch.count; i++) {
			if (item_gap(batch.items[i]))
				continue;
			buf_clear(&line);
			render_json(&(struct render_job){ &(struct batch){ &batch.items[i],
									   .count = 1 },
							  .printer = printer },
				    &line);
			fields += check_event(tep, batch.items[i], buf_string(&line));
			events++;
		}
	}
	printf("# %zu fields of %zu events\n", fields, events);
	assert_true(events && fields > events);
	batch_deinit(&batch);
	printer_destroy(printer);
	reader_close(reader);
	source_destroy(source);
	tep_free(tep);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(fields_agree_with_libtraceevent) };

	source_path = argc > 1 ? argv[1] : source_path;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
