// SPDX-License-Identifier: LGPL-2.1-or-later
#include "tree/files.h"

#include "export/export.h"
#include "sink/status.h"

#define EVERYWHERE (PLACE_ROOT | PLACE_INSTANCE | PLACE_CPU)

static const char readme[] =
	"tracefs-view: the kernel's trace buffers as files. See tracefs-view(5).\n"
	"\n"
	"  events   events.jsonl     every event, waiting for more; consumes the ring\n"
	"  history  history.jsonl    what is held now, oldest first\n"
	"  backward backward.jsonl   the same, newest first\n"
	"  trace.dat trace.systrace perf.data    history for trace-cmd, Perfetto, perf\n"
	"  metadata status error_log formats and symbols; state and losses; refusals\n"
	"  cpuN/                     the same for one CPU, and raw: its sub-buffers\n"
	"  instances/NAME/           the same for another trace buffer\n"
	"\n"
	"Views are unlisted directories that narrow what is in them, and stack:\n"
	"\n"
	"  event=sched:*,irq_handler_entry   pid=1,2   comm=GLOB   cpu=0-3,8\n"
	"  filter=bytes_req>4096   since=342.018454   until=now   last=2s   last=1000\n"
	"  after=POS (a pos from JSON)       Write / as %2F, and % as %25.\n"
	"\n"
	"  cat event=sched_switch/pid=1234/events      cp last=2s/trace.dat /tmp\n"
	"\n"
	"events and raw never end, so grep -r and cp -r wait on them forever. While they\n"
	"are open, the kernel refuses to resize, snapshot or remove the buffer.\n";

static int print_readme(const struct file_request *request, struct buf *out, struct error *error)
{
	buf_add_str(out, readme);
	return 0;
}

static int print_error_log(const struct file_request *request, struct buf *out, struct error *error)
{
	error_log_print(request->place->instance->source->log, out);
	return 0;
}

static int print_metadata(const struct file_request *request, struct buf *out, struct error *error)
{
	return export_metadata(request->place->instance, out, error);
}

static int print_status(const struct file_request *request, struct buf *out, struct error *error)
{
	struct cpu_set cpus;

	place_cpus(request->place, &cpus);
	return status_print(request->place->instance, &cpus, request->is_cancelled, out, error);
}

const struct file_type file_types[] = {
	{ "README", PLACE_ROOT, .print = print_readme, .is_at_hand = true },
	{ "error_log", PLACE_ROOT, .print = print_error_log, .is_at_hand = true },
	{ "events", EVERYWHERE, READ_FOLLOW, .sink = &text_sink },
	{ "events.jsonl", EVERYWHERE, READ_FOLLOW, .sink = &json_sink },
	{ "history", EVERYWHERE, READ_HISTORY, .sink = &text_sink },
	{ "history.jsonl", EVERYWHERE, READ_HISTORY, .sink = &json_sink },
	{ "backward", EVERYWHERE, READ_BACKWARD, .sink = &text_sink },
	{ "backward.jsonl", EVERYWHERE, READ_BACKWARD, .sink = &json_sink },
	{ "raw", PLACE_CPU, READ_RAW, .sink = &raw_sink },
	{ "metadata", EVERYWHERE, .print = print_metadata },
	{ "status", EVERYWHERE, .print = print_status },
	{ "trace.dat", EVERYWHERE, READ_HISTORY, .sink = &trace_dat_sink },
	{ "trace.systrace", EVERYWHERE, READ_HISTORY, .sink = &systrace_sink },
	{ "perf.data", EVERYWHERE, READ_HISTORY, .sink = &perf_data_sink },
	{ 0 },
};

const struct file_type *file_type_find(const struct place *place, const char *name)
{
	for (const struct file_type *type = file_types; type->name; type++)
		if (type->places & place->kind && !strcmp(type->name, name))
			return type;
	return NULL;
}

bool file_is_stream(const struct file_type *type, const struct place *place)
{
	return place->instance->source->is_live &&
	       (type->mode == READ_FOLLOW || type->mode == READ_RAW);
}

static int print(const struct file_type *type, const struct file_request *request,
		 struct document **ret, struct error *error)
{
	struct document *document = document_create();
	int err = document ? type->print(request, document_head(document), error) :
			     fail_no_memory(error);

	if (err)
		document_destroy(document);
	else
		*ret = document;
	return err;
}

int file_open(const struct file_type *type, const struct file_request *request,
	      struct document **ret, struct error *error)
{
	struct reader_request events = { request->place->instance, request->place->view, type->mode,
					 .is_cancelled = request->is_cancelled };

	return type->print ? print(type, request, ret, error) :
			     document_open(events, NULL, type->sink, ret, error);
}
