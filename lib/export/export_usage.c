// SPDX-License-Identifier: LGPL-2.1-or-later
#include "export/export_usage.h"

#include <search.h>

#include "block/notes.h"
#include "decode/symbols/object_notes.h"
#include "export/export.h"
#include "export/export_coverage.h"
#include "source/kernel/task_table.h"
#include "stage/in_view.h"
#include "task/history.h"

/* The tgid of a pid that was in two processes. */
#define REUSED (-1)

/* A file has one name for each pid: the latest, which is the one after any exec. */
struct sighting {
	struct task task;
	uint64_t time;
	bool has_changed; /* its tgid, even if only from unknown to known */
};

static struct catalog *catalog_of(const struct export_usage *usage)
{
	return reader_instance(usage->reader)->source->catalog;
}

/* What one worker has found. */
struct partial_usage {
	void *sightings;
	struct export_times times;
	struct object_usage names;
	struct buf text;
};

void export_usage_destroy(void *state)
{
	struct export_usage *usage = state;

	symtab_usage_destroy(usage->symbols);
	object_usage_deinit(&usage->names);
	free(usage->has_type);
	free(usage->ids);
	tdestroy(usage->sightings, free);
	free(usage);
}

int export_check_clock(struct trace_clock clock, struct error *error)
{
	return trace_clock_has_rate(clock) ?
		       0 :
		       fail(error, -EINVAL,
			    "this format has nanoseconds, and the rate of the %s clock is unknown: save trace.dat",
			    clock.name);
}

int export_usage_create(struct reader *reader, size_t size, void **ret, struct error *error)
{
	struct export_usage *usage = calloc(1, size);

	if (!usage)
		return fail_no_memory(error);
	usage->reader = reader;
	usage->symbols = symtab_usage_create(reader_symtab(reader));
	while (catalog_type_at(catalog_of(usage), usage->type_count))
		usage->type_count++;
	usage->has_type = calloc(usage->type_count + 1, sizeof(*usage->has_type));
	usage->ids = calloc(usage->type_count + 1, sizeof(*usage->ids));
	if (!usage->symbols || !usage->has_type || !usage->ids) {
		export_usage_destroy(usage);
		return fail_no_memory(error);
	}
	*ret = usage;
	return 0;
}

static int compare_pids(const void *left, const void *right)
{
	const struct sighting *a = left, *b = right;

	return (a->task.pid > b->task.pid) - (a->task.pid < b->task.pid);
}

static bool note_sighting(void **sightings, struct sighting sighting)
{
	struct sighting **known = tfind(&sighting, sightings, compare_pids), *copy;

	if (known) {
		int32_t tgid = (*known)->task.tgid;
		bool has_changed =
			sighting.has_changed || (*known)->has_changed || tgid != sighting.task.tgid;

		if (*sighting.task.name &&
		    (sighting.time > (*known)->time || !*(*known)->task.name))
			**known = sighting;
		(*known)->has_changed = has_changed;
		if (tgid && sighting.task.tgid && tgid != sighting.task.tgid)
			(*known)->task.tgid = REUSED;
		else
			(*known)->task.tgid = tgid ?: sighting.task.tgid;
		return true;
	}
	copy = malloc(sizeof(*copy));
	if (copy && tsearch(memcpy(copy, &sighting, sizeof(*copy)), sightings, compare_pids))
		return true;
	free(copy);
	return false;
}

int export_usage_add_task(struct export_usage *usage, int32_t pid, uint64_t time)
{
	struct task task = task_store_find(reader_streams(usage->reader)->tasks, pid, time, NULL);

	if (!*task.name && !task.tgid)
		return 0;
	return note_sighting(&usage->sightings, (struct sighting){ task, .time = time }) ? 0 :
											   -ENOMEM;
}

struct task_walk {
	void (*visit)(const struct task *task, void *context);
	void *context;
};

static void visit_sighting(const void *node, VISIT visit, void *context)
{
	struct task task = (*(const struct sighting *const *)node)->task;
	const struct task_walk *walk = context;

	task.tgid = MAX(task.tgid, 0);
	if (visit == postorder || visit == leaf)
		walk->visit(&task, walk->context);
}

void export_usage_each_task(const struct export_usage *usage,
			    void (*visit)(const struct task *task, void *context), void *context)
{
	twalk_r(usage->sightings, visit_sighting, &(struct task_walk){ visit, context });
}

static void print_name(const struct task *task, void *out)
{
	task_print(task, out);
}

static void print_tgid(const struct task *task, void *out)
{
	if (task->tgid)
		buf_printf(out, EXPORTED_TGID_PREFIX "%d %d\n", task->pid, task->tgid);
}

/* A file has one clock, so with events of two it can have no time of day. */
bool export_usage_next_wall_span(const struct export_usage *usage, struct wall_span *span)
{
	struct wall_clock *wall = &reader_instance(usage->reader)->wall;
	uint32_t clock_epoch = reader_streams(usage->reader)->clock_epoch;
	const struct export_times *times = &usage->times;

	if (times->has_other_clock || (span->last && span->last >= times->last))
		return false;
	wall_clock_catch_up(wall, clock_epoch, times->last);
	return wall_clock_find(wall, clock_epoch,
			       span->last ? span->last + 1 : MAX(times->first, 1), span);
}

void export_usage_print_notes(const struct export_usage *usage, struct buf *header_event)
{
	struct wall_span span = { 0 };

	if (!strstr(buf_string(header_event) ?: "", NOTES_SIGNATURE))
		buf_add_str(header_event, NOTES_SIGNATURE);
	export_usage_each_task(usage, print_tgid, header_event);
	while (export_usage_next_wall_span(usage, &span)) {
		span.step.clock_epoch = 0;
		if (!span.step.rate)
			span.step.time = span.first;
		wall_step_print(span.step, EXPORTED_WALL_PREFIX, header_event);
	}
}

static bool has_events_of(const void *context, int32_t pid)
{
	const struct export_usage *usage = context;

	return tfind(&(struct sighting){ .task.pid = pid }, &usage->sightings, compare_pids);
}

static void find_change(const void *node, VISIT visit, void *has_any)
{
	*(bool *)has_any |= (*(const struct sighting *const *)node)->has_changed;
}

static bool needs_history(const struct export_usage *usage)
{
	const struct stream_set *set = reader_streams(usage->reader);
	const struct source *source = reader_instance(usage->reader)->source;
	unsigned int flags = task_store_flags(set->tasks);
	bool has_changes = false;

	if (!(flags & (STORE_HAS_CHANGES | STORE_HAS_CGROUPS)) || usage->times.has_other_clock ||
	    task_store_clock_epoch(set->tasks) != set->clock_epoch)
		return false;
	if (source->is_live || flags & STORE_WAS_SAVED ||
	    reader_query(usage->reader) != empty_query)
		return true;
	twalk_r(usage->sightings, find_change, &has_changes);
	return has_changes;
}

static bool may_keep_cmdlines(const struct export_usage *usage)
{
	bool is_named = false;

	if (!reader_is_for_owner(usage->reader))
		return false;
	if (!(task_store_flags(reader_streams(usage->reader)->tasks) &
	      STORE_HAS_UNFOLLOWED_CMDLINES))
		return true;
	query_names_private_field(reader_query(usage->reader), reader_instance(usage->reader),
				  &is_named, NULL);
	return is_named;
}

void export_usage_print_history(const struct export_usage *usage,
				const struct export_coverage *kept, struct buf *header_event)
{
	/* The reader takes no more than TGIDS_MAX_TEXT in all. */
	size_t room = TGIDS_MAX_TEXT - MIN(header_event->len, TGIDS_MAX_TEXT);
	struct history_request request = { EXPORTED_TASK_PREFIX,   .last = UINT64_MAX,
					   .max_size = room / 2,   .has_one_clock = true,
					   .wants = has_events_of, .context = usage };

	if (!needs_history(usage) && !kept->has_all_calls)
		return;
	request.listings = &kept->listings;
	request.lacks_calls = !kept->has_all_calls;
	/* A started trace's tasks may be asked about from its beginning, before any event. */
	if (usage->times.has_any && reader_start_time(usage->reader))
		request.first = MIN(usage->times.first, reader_start_time(usage->reader));
	else if (usage->times.has_any && reader_query(usage->reader)->last_count != EVERY_EVENT)
		request.first = usage->times.first;
	if (!may_keep_cmdlines(usage))
		request.left_out = 1U << TASK_CMDLINE;
	request.last = reader_upper_bound(usage->reader);
	task_history_print(reader_streams(usage->reader)->tasks, &request, NULL, header_event);
}

void export_usage_print_names(struct export_usage *usage, struct buf *header_event)
{
	size_t room = TGIDS_MAX_TEXT - MIN(header_event->len, TGIDS_MAX_TEXT);

	if (!object_usage_write(&usage->names, EXPORTED_OBJECT_PREFIX, room, header_event))
		error_log_add(
			reader_instance(usage->reader)->source->log,
			"an export has room for %zu MiB of names, so some frames have none: export less at a time",
			TGIDS_MAX_TEXT / MIB);
}

/* A task with no name may still have a cgroup or descriptors for the history to keep. */
static bool note_tasks(const struct export_usage *usage, void **sightings,
		       const struct batch *batch)
{
	bool has_more = task_store_flags(reader_streams(usage->reader)->tasks) &
			(STORE_HAS_CGROUPS | STORE_HAS_ALL_CALLS);
	const struct task *last = NULL;

	array_for_each(item, batch) {
		if (entry_is_gap(item->entry) || item_task(*item) == last)
			continue;
		last = item_task(*item);
		if ((*last->name || last->tgid || has_more) &&
		    !note_sighting(sightings,
				   (struct sighting){ *last, .time = item->entry->time }))
			return false;
	}
	return true;
}

static void widen(struct export_times *times, uint64_t first, uint64_t last)
{
	times->first = times->has_any ? MIN(times->first, first) : first;
	times->last = MAX(times->last, last);
	times->has_any = true;
}

static void note_times(struct export_times *times, const struct batch *batch, uint32_t clock_epoch)
{
	array_for_each(item, batch) {
		if (item->block->origin.clock_epoch == clock_epoch)
			widen(times, item->entry->time, item->entry->time);
		else
			times->has_other_clock |= !entry_is_gap(item->entry);
	}
}

static int reduce(const struct render_job *job, void *context)
{
	const struct export_usage *usage = job->state;
	struct objects *objects = symtab_objects(job->batch->symtab);
	struct partial_usage *partial = context;
	int err = 0;

	/* The addresses in use are those that printing looks up. */
	printer_use(job->printer, job->batch->symtab, usage->symbols);
	array_for_each(item, job->batch) {
		struct record record;

		if (entry_is_gap(item->entry))
			continue;
		record = item_record(*item);
		if (!record.type || record.type->index >= usage->type_count)
			continue;
		if (!usage->has_type[record.type->index])
			usage->has_type[record.type->index] = true;
		if (record.type->stack != STACK_USER)
			printer_print(job->printer, &record, PRINT_NO_NAME, &partial->text);
		else if (usage->keeps_names && !err)
			err = object_usage_add(&partial->names, objects, &record);
		partial->text.len = 0;
	}
	printer_use(job->printer, job->batch->symtab, NULL);
	note_times(&partial->times, job->batch, reader_streams(usage->reader)->clock_epoch);
	return note_tasks(usage, &partial->sightings, job->batch) && !partial->text.failed ?
		       err :
		       -ENOMEM;
}

struct combining {
	struct export_usage *usage;
	int err;
};

static void combine_sighting(const void *node, VISIT visit, void *context)
{
	struct combining *combining = context;

	if ((visit == postorder || visit == leaf) &&
	    !note_sighting(&combining->usage->sightings, **(const struct sighting *const *)node))
		combining->err = -ENOMEM;
}

static int combine(void *state, const void *context)
{
	const struct partial_usage *partial = context;
	struct combining combining = { state, 0 };

	if (partial->times.has_any)
		widen(&combining.usage->times, partial->times.first, partial->times.last);
	combining.usage->times.has_other_clock |= partial->times.has_other_clock;
	twalk_r(partial->sightings, combine_sighting, &combining);
	return combining.err ?: object_usage_merge(&combining.usage->names, &partial->names);
}

static void deinit_partial(void *context)
{
	struct partial_usage *partial = context;

	tdestroy(partial->sightings, free);
	object_usage_deinit(&partial->names);
	buf_deinit(&partial->text);
}

const struct reducer export_usage_reducer = { .partial_size = sizeof(struct partial_usage),
					      .needs_order = true,
					      .reduce = reduce,
					      .combine = combine,
					      .deinit = deinit_partial };

/* Returns whether @id was free. */
static bool take_id(uint8_t *is_taken, uint16_t id)
{
	bool was_free = !(is_taken[id / 8] >> id % 8 & 1);

	is_taken[id / 8] |= 1 << id % 8;
	return was_free;
}

/*
 * A file has one format for each id, where a replaced probe may have had two. And trace-cmd takes
 * the id after that of user_stack for the blk tracer's, whatever format has it.
 */
static void settle_ids(struct export_usage *usage)
{
	uint8_t is_taken[(UINT16_MAX + 1) / 8] = { 0 };
	uint16_t spare = UINT16_MAX;

	for (size_t i = 0; i < usage->type_count; i++) {
		const struct event_type *type = catalog_type_at(catalog_of(usage), i);

		if (usage->has_type[i] && event_type_is(type, "ftrace", "user_stack"))
			take_id(is_taken, type->id + 1);
	}
	for (size_t i = 0; i < usage->type_count; i++) {
		const struct event_type *type = catalog_type_at(catalog_of(usage), i);

		if (!usage->has_type[i] || take_id(is_taken, type->id) ||
		    event_type_is(type, "ftrace", BLK_EVENT))
			continue;
		while (spare > 1 && !take_id(is_taken, spare))
			spare--;
		usage->ids[i] = spare;
	}
}

static void add_format(struct export_usage *usage, const struct event_type *type,
		       struct bundle *bundle)
{
	auto_buf struct buf format = { 0 };

	if (type->is_sample && usage->omits_counters)
		return;
	catalog_portable_format(catalog_of(usage), type, export_usage_id(usage, type), &format);
	bundle->lacks_format |= format.failed;
	bundle_add_format(bundle, type->system, format.data, format.len);
}

int export_usage_finish(struct export_usage *usage, struct bundle *bundle, struct error *error)
{
	struct instance *instance = reader_instance(usage->reader);

	settle_ids(usage);
	for (size_t i = 0; i < usage->type_count; i++)
		if (usage->has_type[i])
			add_format(usage, catalog_type_at(catalog_of(usage), i), bundle);
	symtab_usage_write(usage->symbols, TABLE_KALLSYMS, &bundle->texts[TEXT_KALLSYMS]);
	symtab_usage_write(usage->symbols, TABLE_PRINTK_FORMATS,
			   &bundle->texts[TEXT_PRINTK_FORMATS]);
	export_usage_each_task(usage, print_name, &bundle->texts[TEXT_SAVED_CMDLINES]);
	subbuf_layout_print(&reader_streams(usage->reader)->layout,
			    &bundle->texts[TEXT_HEADER_PAGE]);
	return bundle_read_text(bundle, instance, TEXT_HEADER_EVENT, error);
}
