// SPDX-License-Identifier: LGPL-2.1-or-later
#include "export/perf_records.h"

#include "export/export.h"
#include "export/perf_maps.h"
#include "field/frames.h"
#include "source/kernel/architecture.h"
#include "source/perf/names.h"

/* With these, a sample's size fits its 16 bits. */
#define MAX_FRAMES 512 /* of each stack */
#define MAX_PAYLOAD (UINT16_MAX - 128)
#define NAMED_CACHE_SIZE 64

#define SAMPLE_TYPE                                                                     \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD)

/* Records that are not samples belong to a dummy event. A type's identifier is its index plus 2. */
#define DUMMY_IDENTIFIER 1

static const struct event_type *type_at(const struct export_usage *usage, size_t index)
{
	return catalog_type_at(reader_instance(usage->reader)->source->catalog, index);
}

static uint64_t identifier_of(size_t index)
{
	return DUMMY_IDENTIFIER + 1 + index;
}

/* A part has no meaning without its event, nor have mappings that perf does not know of. */
static bool calls_for_chains(const struct perf_export *export, const struct event_type *type)
{
	return type->stack &&
	       (export->chains_any_stack || type->is_part || event_type_field(type, "mappings"));
}

int perf_export_create(struct reader *reader, size_t size, bool chains_any_stack, void **ret,
		       struct error *error)
{
	int err = export_check_clock(reader_streams(reader)->clock, error);
	struct perf_export *export;

	err = err ?: export_usage_create(reader, size, ret, error);
	if (err)
		return err;
	export = *ret;
	export->usage.keeps_names = export->usage.omits_counters = true;
	export->chains_any_stack = chains_any_stack;
	for (size_t i = 0; i < export->usage.type_count; i++)
		export->may_have_call_chains |=
			calls_for_chains(export, type_at(&export->usage, i));
	return 0;
}

/*
 * Looks for a first stack. Either every sample has a call chain or none has, and perf lays its
 * reports out by that.
 */
bool perf_has_question(const void *state)
{
	const struct perf_export *export = state;

	return export->may_have_call_chains && !export->has_call_chains;
}

void perf_survey(void *state, const struct batch *batch)
{
	struct perf_export *export = state;

	array_for_each(item, batch) {
		struct stacks stacks = item_gap(*item) ? (struct stacks){ 0 } :
							 stacks_among(batch, *item, STACK_ANY);
		struct item last = stacks.user.block ? stacks.user : stacks.kernel;

		export->has_call_chains |=
			last.block && calls_for_chains(export, item_record(last).type);
	}
}

/* Whether a record of @type is written as a part of another's sample, or else not at all. */
static bool is_chained(const struct perf_export *export, const struct event_type *type)
{
	return type->is_part || (type->stack && export->has_call_chains);
}

int perf_export_finish(struct perf_export *export, struct bundle *bundle, struct error *error)
{
	struct export_usage *usage = &export->usage;
	int err;

	for (size_t i = 0; i < usage->type_count; i++)
		if (is_chained(export, type_at(usage, i)))
			usage->has_type[i] = false;
	err = export_usage_finish(usage, bundle, error);
	export_usage_print_notes(usage, &bundle->texts[TEXT_HEADER_EVENT]);
	return err;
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
void perf_put_task(const struct record_writer *record, const struct task *task)
{
	put(record, task->tgid ?: task->pid, 4);
	put(record, task->pid, 4);
}

static void put_task_time_cpu(const struct record_writer *record, const struct task *task,
			      struct item item)
{
	perf_put_task(record, task);
	put(record, item_nanoseconds(item), 8);
	put(record, item.block->origin.cpu, 4);
	put(record, 0, 4);
}

void perf_end_side_record(const struct record_writer *record, const struct task *task,
			  struct item item)
{
	buf_fill(record->out, 0, (record->start - record->out->len) % 8);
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
	perf_end_side_record(&record, &(struct task){ 0 }, item);
}

static void add_gap_of_samples(struct buf *out, struct abi abi, struct item item)
{
	const struct gap *gap = item_gap(item);
	bool is_throttled = gap->cause == LOSS_THROTTLED;
	struct record_writer record = perf_begin_record(
		out, abi, is_throttled ? PERF_RECORD_THROTTLE : PERF_RECORD_LOST_SAMPLES, 0);

	if (is_throttled) {
		put(&record, item_nanoseconds(item), 8);
		put(&record, DUMMY_IDENTIFIER, 8); /* the event */
		put(&record, DUMMY_IDENTIFIER, 8); /* and its stream */
	} else {
		put(&record, gap->lost == LOST_UNKNOWN ? 0 : gap->lost, 8);
	}
	perf_end_side_record(&record, &(struct task){ 0 }, item);
}

static void add_comm(struct buf *out, struct abi abi, struct item item)
{
	struct record_writer record = perf_begin_record(out, abi, PERF_RECORD_COMM, 0);
	const struct task *task = item_task(item);

	perf_put_task(&record, task);
	buf_add(out, task->name, TASK_NAME_SIZE);
	perf_end_side_record(&record, task, item);
}

/* Appends the mark of @context and the frames, if any. A truncated stack ends with a 0. */
static void put_frames(const struct record_writer *writer, struct item stack, uint64_t context)
{
	struct record record = stack.block ? item_record(stack) : (struct record){ 0 };
	struct bytes frames = stack.block ? stack_addresses(&record) : (struct bytes){ 0 };
	size_t word = writer->abi.long_size;

	if (frames.len)
		put(writer, context, 8);
	for (size_t at = 0; at < MIN(frames.len, MAX_FRAMES * word); at += word)
		put(writer, load_uint(writer->abi, frames.data + at, word), 8);
	if (frames.len && stack_layout_of(&record).is_truncated)
		put(writer, 0, 8);
}

static void put_call_chain(const struct record_writer *record, struct stacks stacks)
{
	struct buf *out = record->out;
	size_t count_at = out->len;

	put(record, 0, 8);
	put_frames(record, stacks.kernel, PERF_CONTEXT_KERNEL);
	put_frames(record, stacks.user, PERF_CONTEXT_USER);
	if (!out->failed)
		store_u64(record->abi, out->data + count_at, (out->len - count_at) / 8 - 1);
}

/* 0 if there is none. */
static uint64_t first_address(struct item stack)
{
	struct record record = stack.block ? item_record(stack) : (struct record){ 0 };
	struct bytes frames = stack.block ? stack_addresses(&record) : (struct bytes){ 0 };

	return frames.len ? load_uint(stack.block->abi, frames.data, stack.block->abi.long_size) :
			    0;
}

static void put_raw(const struct record_writer *record, const struct perf_export *export,
		    const struct record *event)
{
	uint32_t size = MIN(event->size, MAX_PAYLOAD - (record->out->len - record->start - 16));

	put(record, ROUND_UP(size + 4, 8) - 4, 4);
	put(record, export_usage_id(&export->usage, event->type), 2);
	buf_add(record->out, event->data + 2, size - 2);
}

static void add_sample(struct buf *out, const struct perf_export *export, struct item item,
		       const struct record *event, struct stacks stacks)
{
	bool is_counted = event->type->is_sample, is_user = is_counted && !stacks.kernel.block;
	struct record_writer record =
		perf_begin_record(out, event->type->abi, PERF_RECORD_SAMPLE,
				  is_user ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_KERNEL);

	put(&record, identifier_of(event->type->index), 8);
	put(&record, is_counted ? record_number(event, "ip") : first_address(stacks.kernel), 8);
	put_task_time_cpu(&record, item_task(item), item);
	put(&record, is_counted ? record_number(event, "period") : 1, 8);
	if (export->has_call_chains)
		put_call_chain(&record, stacks);
	if (!is_counted)
		put_raw(&record, export, event);
	perf_end_record(&record);
}

void perf_render(const struct render_job *job, struct buf *out)
{
	const struct task *named[NAMED_CACHE_SIZE] = { 0 };
	const struct perf_export *export = job->state;
	struct abi abi = job->layout->abi;
	struct perf_maps maps = { 0 };
	struct record_writer round;

	for (size_t i = 0; i < job->batch->count; i++) {
		struct item item = job->batch->items[i];
		struct stacks stacks = { 0 };
		const struct task *task;
		struct record event;

		if (entry_is_gap(item.entry)) {
			if (item_is_of_samples(item))
				add_gap_of_samples(out, abi, item);
			else
				add_lost(out, abi, item, item_gap(item)->lost);
			continue;
		}
		event = item_record(item);
		/* perf gives up on a file with a sample that it has no format for. */
		if (!event.type || event.type->index >= export->usage.type_count) {
			add_lost(out, abi, item, 1);
			continue;
		}
		if (is_chained(export, event.type))
			continue;
		task = item_task(item);
		if (*task->name && named[(uint32_t)task->pid % NAMED_CACHE_SIZE] != task) {
			named[(uint32_t)task->pid % NAMED_CACHE_SIZE] = task;
			add_comm(out, abi, item);
		}
		if (export->has_call_chains)
			stacks = stacks_of(job->batch, item);
		if (stacks.user.block)
			perf_add_user_maps(&maps, symtab_objects(job->batch->symtab), item,
					   stacks.user, out);
		add_sample(out, export, item, &event, stacks);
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
	bool is_counter = type != PERF_TYPE_TRACEPOINT &&
			  !(type == PERF_TYPE_SOFTWARE && config == PERF_COUNT_SW_DUMMY);
	struct abi abi = set->layout.abi;
	size_t start = out->len;

	add_integer(out, abi, type, 4);
	add_integer(out, abi, PERF_EXPORTED_ATTR_SIZE, 4);
	add_integer(out, abi, config, 8);
	add_integer(out, abi, 1, 8); /* sample_period */
	add_integer(out, abi,
		    SAMPLE_TYPE | (is_counter ? 0 : PERF_SAMPLE_RAW) |
			    (export->has_call_chains ? PERF_SAMPLE_CALLCHAIN : 0),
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

static void add_attribute_of(const struct perf_export *export, const struct event_type *type,
			     struct buf *out)
{
	struct perf_event event = { .type = PERF_TYPE_TRACEPOINT,
				    .config = export_usage_id(&export->usage, type) };

	if (type->is_sample)
		event = perf_event_named(type->name);
	add_attribute(export, event.type, event.config, out);
}

/* The dummy comes last, since perf takes the first event to be the one that matters. */
bool perf_add_next_attribute(const struct perf_export *export, uint64_t *id, struct buf *out)
{
	const struct export_usage *usage = &export->usage;
	size_t index = *id ? *id - DUMMY_IDENTIFIER : 0;

	if (*id == DUMMY_IDENTIFIER)
		return false;
	while (index < usage->type_count && !usage->has_type[index])
		index++;
	*id = index < usage->type_count ? identifier_of(index) : DUMMY_IDENTIFIER;
	if (*id == DUMMY_IDENTIFIER)
		add_attribute(export, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, out);
	else
		add_attribute_of(export, type_at(usage, index), out);
	return true;
}

void perf_add_counter_names(const struct perf_export *export, struct buf *out)
{
	const struct export_usage *usage = &export->usage;

	for (size_t i = 0; i < usage->type_count; i++) {
		const struct event_type *type = type_at(usage, i);
		struct record_writer record;

		if (!usage->has_type[i] || !type->is_sample)
			continue;
		record = perf_begin_record(out, type->abi, PERF_OWN_EVENT_UPDATE, 0);
		put(&record, PERF_UPDATE_OF_NAME, 8);
		put(&record, identifier_of(i), 8);
		buf_add(out, type->name, strnlen(type->name, PERF_NAME_SIZE - 1));
		buf_add_char(out, '\0');
		perf_end_record(&record);
	}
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
