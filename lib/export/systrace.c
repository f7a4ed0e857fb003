// SPDX-License-Identifier: LGPL-2.1-or-later
/* Text as Perfetto imports it: one line for each event, and every one with "name: ". */
#include "base/escape.h"
#include "export/export.h"
#include "sink/text.h"

/* The importer takes the text to be inside HTML, and stops at the first of these. */
static void defuse_script_ends(struct buf *out, size_t start)
{
	static const char tag[] = "</script";
	char *found;

	while (!out->failed &&
	       (found = memmem(out->data + start, out->len - start, tag, strlen(tag)))) {
		start = found + 1 - out->data;
		buf_add_char(out, '\0');
		if (out->failed)
			return;
		memmove(out->data + start + 1, out->data + start, out->len - start - 1);
		out->data[start] = '\\';
	}
}

static void render(const struct render_job *job, struct buf *out)
{
	struct prefix_cache cache = { .symtab = job->batch->symtab,
				      .forces_seconds = true,
				      .shows_tgid = true };

	for (size_t i = 0; i < job->batch->count; i++) {
		struct item item = job->batch->items[i];
		size_t start = out->len;
		struct record record;

		note_line_start(job, &job->batch->items[i], out);
		if (entry_is_gap(item.entry)) {
			buf_add_str(out, "# ");
			text_add_gap(item, out);
			continue;
		}
		record = item_record_to_print(item, job->printer);
		text_add_prefix(&cache, item, out);
		/* A marker starts with tracing_mark_write, which serves as its name. */
		if (!record.type || !event_type_is(record.type, "ftrace", "print")) {
			buf_add_str(out, record.type ? record.type->name : "unknown");
			buf_add_str(out, ": ");
		}
		printer_print(job->printer, &record, PRINT_NO_NAME, out);
		escape_controls(out, start);
		defuse_script_ends(out, start);
		buf_add_char(out, '\n');
	}
}

static int check_clock(const struct sink *sink, struct reader *reader, void **ret,
		       struct error *error)
{
	return export_check_clock(reader_streams(reader)->clock, error);
}

static int finish(void *state, const uint64_t *sizes, struct buf *head, struct error *error)
{
	buf_add_str(head, "# tracer: nop\n#\n");
	return 0;
}

const struct sink systrace_sink = { .reader_flags = READER_KEEPS_SWITCHES,
				    .is_made_of_lines = true,
				    .stacks = STACKS_ALWAYS,
				    .start = check_clock,
				    .render = render,
				    .finish = finish };
