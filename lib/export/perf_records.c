// SPDX-License-Identifier: LGPL-2.1-or-later
#include "export/perf_records.h"

#include "block/stack.h"
#include "export/export.h"
#include "source/kernel/architecture.h"

/* With these, a sample's size fits its 16 bits. */
#define MAX_FRAMES 512 /* of each stack */
#define MAX_PAYLOAD (UINT16_MAX - 128)
#define NAMED_CACHE_SIZE 64

#define SAMPLE_TYPE                                                                     \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW)

/* Records that are not samples belong to a dummy event. A type's identifier is its index plus 2. */
#define DUMMY_IDENTIFIER 1

int perf_export_create(struct reader *reader, size_t size, void **ret, struct error *error)
{
	int err = export_check_clock(reader_streams(reader)->clock, error);

	if (err)
		return err;
	return export_usage_create(reader, size, ret, error);
}

struct record_writer perf_begin_record(struct buf *out, struct abi abi, uint32_t type,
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

void perf_end_record(const struct record_writer *record)
{
	struct buf *out = record->out;

	buf_fill(out, 0, (record->start - out->len) % 8);
	if (!out->failed)
		store_u16(record->abi, out->data + record->start + 6, out->len - record->start);
}

/* perf has no way to say that a thread's process is unknown, so the pid stands in for it. */
static void put_task(const struct record_writer *record, const struct task *task)
{
	put(record, task->tgid ?: task->pid, 4);
	put(record, task->pid, 4);
}

static void put_task_time_cpu(const struct record_writer *record, const struct task *task,
			      struct item item)
{
	put_task(record, task);
	put(record, item_nanoseconds(item), 8);
	put(record, item.block->origin.cpu, 4);
	put(record, 0, 4);
}

static void end_with_sample_id(const struct record_writer *record, const struct task *task,
			       struct item item)
{
	put_task_time_cpu(record, task, item);
	put(record, DUMMY_IDENTIFIER, 8);
	perf_end_record(record);
}

void perf_end_timeless_record(const struct record_writer *record)
{
	buf_fill(record->out, 0, (record->start - record->out->len) % 8 + 3 * sizeof(uint64_t));
	put(record, DUMMY_IDENTIFIER, 8);
	perf_end_record(record);
}

static void add_lost(struct buf *out, struct abi abi, struct item item, uint64_t lost)
{
	struct record_writer record = perf_begin_record(out, abi, PERF_RECORD_LOST, 0);

	put(&record, DUMMY_IDENTIFIER, 8);
	put(&record, lost == LOST_UNKNOWN ? 0 : lost, 8);
	end_with_sample_id(&record, &(struct task){ 0 }, item);
}

static void add_comm(struct buf *out, struct abi abi, struct item item)
{
	struct record_writer record = perf_begin_record(out, abi, PERF_RECORD_COMM, 0);
	const struct task *task = item_task(item);

	put_task(&record, task);
	buf_add(out, task->name, TASK_NAME_SIZE);
	end_with_sample_id(&record, task, item);
}

/* Appends the mark of @context and the stack's frames, if there are any. */
static void put_frames(const struct record_writer *writer, struct item stack, uint64_t context)
{
	struct record record = stack.block ? item_record(stack) : (struct record){ 0 };
	struct bytes frames = stack.block ? stack_addresses(&record) : (struct bytes){ 0 };
	size_t word = writer->abi.long_size;

	if (frames.len)
		put(writer, context, 8);
	for (size_t at = 0; at < MIN(frames.len, MAX_FRAMES * word); at += word)
		put(writer, load_uint(writer->abi, frames.data + at, word), 8);
}

/* The sample's address becomes that of its first frame. */
static void put_call_chain(const struct record_writer *record, struct stacks stacks,
			   size_t address_at)
{
	struct buf *out = record->out;
	size_t count_at = out->len, count;

	put(record, 0, 8);
	put_frames(record, stacks.kernel, PERF_CONTEXT_KERNEL);
	put_frames(record, stacks.user, PERF_CONTEXT_USER);
	if (out->failed)
		return;
	count = (out->len - count_at) / 8 - 1;
	store_u64(record->abi, out->data + count_at, count);
	if (count && stacks.kernel.block)
		memcpy(out->data + address_at, out->data + count_at + 16, 8);
}

static void add_sample(struct buf *out, const struct render_job *job, struct item item,
		       const struct record *event)
{
	const struct perf_export *export = job->state;
	struct record_writer record = perf_begin_record(out, event->type->abi, PERF_RECORD_SAMPLE,
							PERF_RECORD_MISC_KERNEL);
	size_t address_at;
	uint32_t size;

	put(&record, DUMMY_IDENTIFIER + 1 + event->type->index, 8);
	address_at = out->len;
	put(&record, 0, 8);
	put_task_time_cpu(&record, item_task(item), item);
	put(&record, 1, 8);
	if (export->has_call_chains)
		put_call_chain(&record, stacks_of(job->batch, item), address_at);
	size = MIN(event->size, MAX_PAYLOAD - (out->len - address_at));
	put(&record, ROUND_UP(size + 4, 8) - 4, 4);
	put(&record, export_usage_id(&export->usage, event->type), 2);
	buf_add(out, event->data + 2, size - 2);
	perf_end_record(&record);
}

void perf_render(const struct render_job *job, struct buf *out)
{
	const struct task *named[NAMED_CACHE_SIZE] = { 0 };
	const struct perf_export *export = job->state;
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
		if (!event.type || event.type->index >= export->usage.type_count) {
			add_lost(out, abi, item, 1);
			continue;
		}
		if (event.type->stack && export->has_call_chains)
			continue;
		task = item_task(item);
		if (*task->name && named[(uint32_t)task->pid % NAMED_CACHE_SIZE] != task) {
			named[(uint32_t)task->pid % NAMED_CACHE_SIZE] = task;
			add_comm(out, abi, item);
		}
		add_sample(out, job, item, &event);
	}
	/*
	 * The end of a round lets perf deliver what it has, rather than hold the whole file to sort
	 * it.
	 */
	if (job->batch->count) {
		round = perf_begin_record(out, abi, PERF_OWN_FINISHED_ROUND, 0);
		perf_end_record(&round);
	}
}

static void add_attribute(const struct perf_export *export, uint32_t type, uint64_t config,
			  struct buf *out)
{
	const struct stream_set *set = reader_streams(export->usage.reader);
	int32_t clockid = perf_clockid_of(set->clock);
	struct abi abi = set->layout.abi;
	size_t start = out->len;

	add_integer(out, abi, type, 4);
	add_integer(out, abi, PERF_EXPORTED_ATTR_SIZE, 4);
	add_integer(out, abi, config, 8);
	add_integer(out, abi, 1, 8); /* sample_period */
	add_integer(out, abi, SAMPLE_TYPE | (export->has_call_chains ? PERF_SAMPLE_CALLCHAIN : 0),
		    8);
	add_integer(out, abi, 0, 8); /* read_format */
	add_integer(out, abi,
		    perf_flag_mask(abi, PERF_ATTR_SAMPLE_ID_ALL) |
			    (clockid < 0 ? 0 : perf_flag_mask(abi, PERF_ATTR_USE_CLOCKID)),
		    8);
	buf_fill(out, 0, PERF_EXPORTED_ATTR_SIZE - (out->len - start));
	if (!out->failed)
		store_u32(abi, out->data + start + offsetof(struct perf_event_attr, clockid),
			  MAX(clockid, 0));
}

/* The dummy comes last, since perf takes the first event to be the one that matters. */
bool perf_add_next_attribute(const struct perf_export *export, uint64_t *id, struct buf *out)
{
	const struct export_usage *usage = &export->usage;
	struct catalog *catalog = reader_instance(usage->reader)->source->catalog;
	size_t index = *id ? *id - DUMMY_IDENTIFIER : 0;

	if (*id == DUMMY_IDENTIFIER)
		return false;
	while (index < usage->type_count && !usage->has_type[index])
		index++;
	*id = index < usage->type_count ? DUMMY_IDENTIFIER + 1 + index : DUMMY_IDENTIFIER;
	if (*id == DUMMY_IDENTIFIER)
		add_attribute(export, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, out);
	else
		add_attribute(export, PERF_TYPE_TRACEPOINT,
			      export_usage_id(usage, catalog_type_at(catalog, index)), out);
	return true;
}

void perf_add_feature(const struct perf_export *export, enum perf_feature feature, struct buf *out)
{
	struct instance *instance = reader_instance(export->usage.reader);
	const char *machine = source_machine(instance->source);
	struct abi abi = instance->source->abi;
	struct wall_span span = { 0 };
	uint32_t cpu_count = 1;

	out->failed |= !machine;
	if (feature == PERF_FEATURE_ARCHITECTURE && machine && *machine) {
		add_integer(out, abi, strlen(machine) + 1, 4);
		buf_add(out, machine, strlen(machine) + 1);
	} else if (feature == PERF_FEATURE_CPU_COUNTS) {
		for_each_cpu(cpu, &instance->cpus)
			cpu_count = cpu + 1;
		add_integer(out, abi, cpu_count, 4); /* how many there can be */
		add_integer(out, abi, cpu_count, 4); /* and are online */
	} else if (feature == PERF_FEATURE_CLOCK_DATA &&
		   export_usage_next_wall_span(&export->usage, &span)) {
		add_integer(out, abi, PERF_CLOCK_DATA_VERSION, 4);
		add_integer(out, abi, perf_clockid_of(reader_streams(export->usage.reader)->clock),
			    4);
		add_integer(out, abi, wall_step_apply(&span.step, export->usage.times.first), 8);
		add_integer(out, abi, export->usage.times.first, 8);
	}
}
