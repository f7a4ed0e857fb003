// SPDX-License-Identifier: LGPL-2.1-or-later
/* perf's pipe format: attributes, the tracing data, and then a record for each event. */
#include <linux/perf_event.h>

#include "export/export.h"
#include "export/export_usage.h"
#include "source/architecture.h"

#define PERF_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" */
#define PIPE_HEADER_SIZE 16
#define MAX_PAYLOAD (UINT16_MAX - 128)
#define NAMED_CACHE_SIZE 64

/* The records that perf itself defines. */
#define RECORD_HEADER_ATTR 64
#define RECORD_HEADER_TRACING_DATA 66
#define RECORD_FINISHED_ROUND 68
#define RECORD_HEADER_FEATURE 80

#define FEATURE_ARCHITECTURE 6

#define SAMPLE_TYPE                                                                     \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW)

/* Records that are not samples belong to a dummy event. A type's identifier is its index plus 2. */
#define DUMMY_IDENTIFIER 1

struct record_writer {
	struct buf *out;
	struct abi abi;
	size_t start;
};

static struct record_writer begin_record(struct buf *out, struct abi abi, uint32_t type,
					 uint16_t misc)
{
	struct record_writer record = { out, abi, out->len };

	add_integer(out, abi, type, 4);
	add_integer(out, abi, misc, 2);
	add_integer(out, abi, 0, 2);
	return record;
}

static void put(const struct record_writer *record, uint64_t value, unsigned int size)
{
	add_integer(record->out, record->abi, value, size);
}

static void end_record(const struct record_writer *record)
{
	struct buf *out = record->out;

	buf_fill(out, 0, (record->start - out->len) % 8);
	if (!out->failed)
		store_u16(record->abi, out->data + record->start + 6, out->len - record->start);
}

/* perf has no way to say that a thread's process is unknown. */
static void put_task(const struct record_writer *record, const struct task *task)
{
	put(record, task->tgid ?: task->pid, 4);
	put(record, task->pid, 4);
}

static void put_task_time_cpu(const struct record_writer *record, const struct task *task,
			      struct item item)
{
	put_task(record, task);
	put(record, item.entry->time, 8);
	put(record, item.block->origin.cpu, 4);
	put(record, 0, 4);
}

static void end_with_sample_id(const struct record_writer *record, const struct task *task,
			       struct item item)
{
	put_task_time_cpu(record, task, item);
	put(record, DUMMY_IDENTIFIER, 8);
	end_record(record);
}

static void add_lost(struct buf *out, struct abi abi, struct item item, uint64_t lost)
{
	struct record_writer record = begin_record(out, abi, PERF_RECORD_LOST, 0);

	put(&record, DUMMY_IDENTIFIER, 8);
	put(&record, lost == LOST_UNKNOWN ? 0 : lost, 8);
	end_with_sample_id(&record, &(struct task){ 0 }, item);
}

static void add_comm(struct buf *out, struct abi abi, struct item item)
{
	struct record_writer record = begin_record(out, abi, PERF_RECORD_COMM, 0);
	const struct task *task = item_task(item);

	put_task(&record, task);
	buf_add(out, task->name, TASK_NAME_SIZE);
	end_with_sample_id(&record, task, item);
}

static void add_sample(struct buf *out, const struct export_usage *usage, struct item item,
		       const struct record *event)
{
	struct abi abi = event->type->abi;
	struct record_writer record =
		begin_record(out, abi, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL);
	uint32_t size = MIN(event->size, MAX_PAYLOAD);

	put(&record, DUMMY_IDENTIFIER + 1 + event->type->index, 8);
	put(&record, 0, 8);
	put_task_time_cpu(&record, item_task(item), item);
	put(&record, 1, 8);
	put(&record, ROUND_UP(size + 4, 8) - 4, 4);
	put(&record, export_usage_id(usage, event->type), 2);
	buf_add(out, event->data + 2, size - 2);
	end_record(&record);
}

static void render(const struct render_job *job, struct buf *out)
{
	const struct task *named[NAMED_CACHE_SIZE] = { 0 };
	struct export_usage *usage = job->state;
	struct abi abi = job->layout->abi;
	struct record_writer round;

	for (size_t i = 0; i < job->batch->count; i++) {
		struct item item = job->batch->items[i];
		const struct task *task;
		struct record event;

		if (entry_is_gap(item.entry)) {
			add_lost(out, abi, item, item_gap(item)->lost);
			continue;
		}
		event = item_record(item);
		/* perf gives up on a file with a sample that it has no format for. */
		if (!event.type || event.type->index >= usage->type_count) {
			add_lost(out, abi, item, 1);
			continue;
		}
		task = item_task(item);
		if (*task->name && named[(uint32_t)task->pid % NAMED_CACHE_SIZE] != task) {
			named[(uint32_t)task->pid % NAMED_CACHE_SIZE] = task;
			add_comm(out, abi, item);
		}
		add_sample(out, usage, item, &event);
	}
	/* It lets perf deliver what it has, rather than hold the whole file to sort it. */
	if (job->batch->count) {
		round = begin_record(out, abi, RECORD_FINISHED_ROUND, 0);
		end_record(&round);
	}
}

static void add_attribute(struct buf *out, struct abi abi, uint32_t type, uint64_t config,
			  uint64_t identifier)
{
	struct record_writer record = begin_record(out, abi, RECORD_HEADER_ATTR, 0);
	const unsigned int sample_id_all = 18;
	size_t start = out->len;

	put(&record, type, 4);
	put(&record, PERF_ATTR_SIZE_VER5, 4);
	put(&record, config, 8);
	put(&record, 1, 8); /* sample_period */
	put(&record, SAMPLE_TYPE, 8);
	put(&record, 0, 8); /* read_format */
	put(&record, UINT64_C(1) << (abi.big_endian ? 63 - sample_id_all : sample_id_all), 8);
	buf_fill(out, 0, PERF_ATTR_SIZE_VER5 - (out->len - start));
	put(&record, identifier, 8);
	end_record(&record);
}

static void add_architecture(struct buf *out, struct source *source)
{
	const char *machine = source_machine(source);
	struct record_writer record;
	size_t len = machine ? strlen(machine) : 0;

	out->failed |= !machine;
	if (!len)
		return;
	record = begin_record(out, source->abi, RECORD_HEADER_FEATURE, 0);
	put(&record, FEATURE_ARCHITECTURE, 8);
	put(&record, len + 1, 4);
	buf_add(out, machine, len + 1);
	end_record(&record);
}

static int finish(void *state, const uint64_t *sizes, struct buf *out, struct error *error)
{
	struct export_usage *usage = state;
	const struct subbuf_layout *layout = &reader_streams(usage->reader)->layout;
	struct catalog *catalog = reader_instance(usage->reader)->source->catalog;
	auto_buf struct buf data = { 0 };
	struct bundle bundle = { 0 };
	struct record_writer record;
	int err = export_usage_finish(usage, &bundle, error);

	/* perf skips symbols by seeking, which a pipe cannot do. */
	buf_clear(&bundle.texts[TEXT_KALLSYMS]);
	bundle_write(&bundle, layout, "0.6", &data);
	bundle_deinit(&bundle);
	buf_fill(&data, 0, -data.len % 8);

	add_integer(out, layout->abi, PERF_MAGIC, 8);
	add_integer(out, layout->abi, PIPE_HEADER_SIZE, 8);
	for (size_t i = 0; i < usage->type_count; i++)
		if (usage->has_type[i])
			add_attribute(out, layout->abi, PERF_TYPE_TRACEPOINT,
				      export_usage_id(usage, catalog_type_at(catalog, i)),
				      DUMMY_IDENTIFIER + 1 + i);
	add_attribute(out, layout->abi, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, DUMMY_IDENTIFIER);

	add_architecture(out, reader_instance(usage->reader)->source);
	record = begin_record(out, layout->abi, RECORD_HEADER_TRACING_DATA, 0);
	put(&record, data.len, 4);
	end_record(&record);
	buf_add(out, data.data, data.len);
	out->failed |= data.failed;
	return err;
}

/* Each batch is a round. */
const struct sink perf_data_sink = { .reader_flags = READER_CUTS_EXACTLY,
				     .stacks = STACKS_ALWAYS,
				     .start = export_usage_start,
				     .destroy = export_usage_destroy,
				     .reducer = &export_usage_reducer,
				     .render = render,
				     .finish = finish };
