// SPDX-License-Identifier: LGPL-2.1-or-later
#include "query/reader.h"

#include "query/file_end.h"

#define COUNTING_BATCH_SIZE (64 * KIB)
#define GAP_LOOKAHEAD_KIB 4096

struct reader {
	struct instance *instance;
	struct view *view;
	struct stream_set set;
	bool owns_streams;
	struct symtab *symtab; /* a captured reader's; a follower uses the latest */
	struct event_filter *event_filter;

	struct bounds bounds;
	bool has_since; /* the lower bound is a time */
	bool resumes;	/* the bound that it starts from is @resumed */
	struct token resumed;
	struct merge merge;
	size_t filtered;   /* how many items of the batch in hand */
	struct token last; /* these two are for each batch */
	bool has_only_gaps;
	bool is_impatient;
	uint64_t until_passed_at; /* by then, the clock was past the upper bound */
};

void reader_close(struct reader *reader)
{
	if (!reader)
		return;
	merge_deinit(&reader->merge);
	if (reader->owns_streams)
		stream_set_deinit(&reader->set);
	event_filter_destroy(reader->event_filter);
	symtab_unref(reader->symtab);
	view_unref(reader->view);
	instance_unref(reader->instance);
	free(reader);
}

static struct reader *create(struct instance *instance, struct view *view)
{
	struct reader *reader = calloc(1, sizeof(*reader));

	if (!reader)
		return NULL;
	reader->instance = instance_ref(instance);
	reader->view = view_ref(view);
	reader->bounds.upper = POSITION_LAST;
	if (!event_filter_create(view, instance->source->log, &reader->event_filter))
		return reader;
	reader_close(reader);
	return NULL;
}

static void raise_lower(struct bounds *bounds, struct position position)
{
	if (position_compare(position, bounds->lower) > 0)
		bounds->lower = position;
}

static void limit_upper(struct bounds *bounds, struct position position, bool is_time)
{
	if (position_compare(position, bounds->upper) < 0) {
		bounds->upper = position;
		bounds->upper_is_time = is_time;
	}
}

static void limit_to_time(struct bounds *bounds, uint32_t clock_epoch, uint64_t time)
{
	limit_upper(bounds, (struct position){ clock_epoch, time, UINT32_MAX, UINT64_MAX }, true);
}

static struct resume resume_of(const struct reader *reader, const struct cpu_stream *stream,
			       bool is_backward)
{
	struct resume resume = { .mode = RESUME_BY_TIME, .after = reader->resumed.position };
	bool is_its_cpu = resume.after.cpu == stream->cpu;

	if (!reader->resumes || (is_backward && !is_its_cpu))
		return (struct resume){ .mode = reader->has_since ? RESUME_SINCE : RESUME_NONE,
					.after = reader->bounds.lower };
	if (is_backward || !stream->is_numbered)
		return resume;
	if (is_its_cpu)
		resume.told = resume.after;
	if (file_ends_find(&reader->instance->source->ends, &reader->resumed, stream->cpu,
			   &resume.told) ||
	    is_its_cpu)
		resume.mode = seq_run(resume.told.seq) ? RESUME_BY_SEQUENCE : RESUME_BY_TIME;
	/* An event that had no number may have one by now, so only its time names it. */
	if (resume.mode == RESUME_BY_TIME && resume.told.seq &&
	    !trace_clock_is_coarse(reader->set.clock))
		resume.told.seq = UINT64_MAX - 1;
	return resume;
}

static int start(struct reader *reader, bool is_backward)
{
	int err;

	merge_deinit(&reader->merge);
	err = merge_init(&reader->merge, reader->set.count, is_backward);
	for (size_t i = 0; i < reader->merge.count && !err; i++) {
		struct cpu_stream *stream = reader->set.streams[i];
		struct bounds bounds = reader->bounds;

		if (stream->cut_time)
			limit_to_time(&bounds, reader->set.clock_epoch, stream->cut_time);
		err = cursor_init(&reader->merge.cursors[i], stream, bounds, is_backward,
				  resume_of(reader, stream, is_backward));
	}
	return err;
}

/* Finds the event that is @count from the end. Returns 0 if there are not that many. */
static int count_back(struct reader *reader, uint64_t count, struct position *ret)
{
	struct batch batch = { 0 };
	int more = start(reader, true) ?: 1;

	while (count && more > 0 && (more = reader_next(reader, COUNTING_BATCH_SIZE, &batch)) > 0)
		for (size_t i = 0; i < batch.count && count; i++)
			if (!entry_is_gap(batch.items[i].entry) && !--count)
				*ret = position_of(batch.items[i]);
	batch_deinit(&batch);
	return more;
}

static int span_of_view(void *context, struct trace_clock clock, uint64_t now, uint64_t *since,
			uint64_t *until, struct error *error)
{
	const struct reader *reader = context;
	int err = view_span(reader->view, clock, now, since, until, error);

	/* What is resumed from is not worth copying again. */
	for (const struct view *view = reader->view; view && !reader->merge.is_backward;
	     view = view->outer)
		if (view->key == VIEW_AFTER && view->token.position.time <= now &&
		    view->token.position.clock_epoch == reader->set.clock_epoch)
			*since = MAX(*since, view->token.position.time);
	return err;
}

/* The N of last=N, or UINT64_MAX. */
static uint64_t wanted_count(const struct view *view)
{
	uint64_t count = UINT64_MAX;

	for (; view; view = view->outer)
		if (view->key == VIEW_LAST && !view->is_duration)
			count = MIN(count, view->amount);
	return count;
}

static bool depends_on_now(const struct view *view)
{
	while (view && !view->is_duration && !view->time.is_now)
		view = view->outer;
	return view;
}

static int open_streams(struct reader *reader, const struct cpu_set *cpus, bool follows,
			struct error *error)
{
	struct stream_request request = { follows, *cpus, span_of_view, reader, .last_count = 0 };
	uint64_t count = wanted_count(reader->view);
	int err;

	if (count != UINT64_MAX && !reader->event_filter && !view_has(reader->view, VIEW_UNTIL) &&
	    !view_has(reader->view, VIEW_AFTER))
		request.last_count = MAX(count, 1);
	request.looks_back = count != UINT64_MAX || depends_on_now(reader->view);
	err = instance_open_streams(reader->instance, &request, &reader->set, error);
	reader->owns_streams = true;
	if (!err && !reader->set.subscription)
		reader->symtab = instance_symtab(reader->instance, reader->set.clock_epoch,
						 reader->set.clock_epoch);
	return err;
}

/* For a saved source or the previous boot, the present is its last event, on whatever CPU. */
static int find_saved_now(struct reader *reader, struct error *error)
{
	struct reader *all = create(reader->instance, NULL);
	struct position last = { 0 };
	int err = all ? open_streams(all, &reader->instance->cpus, false, error) :
			fail_no_memory(error);

	if (!err && (err = count_back(all, 1, &last)) < 0)
		error_format(error, -err, "cannot read the trace");
	reader->set.now = last.time;
	reader_close(all);
	return MIN(err, 0);
}

/* Every clause's bounds but those of last=N. */
static int set_bounds(struct reader *reader, bool is_backward, struct error *error)
{
	struct bounds *bounds = &reader->bounds;
	uint64_t since, until;
	int err = 0;

	if ((!reader->instance->source->is_live || reader->set.is_of_last_boot) &&
	    depends_on_now(reader->view))
		err = find_saved_now(reader, error);
	if (!err)
		err = view_span(reader->view, reader->set.clock, reader->set.now, &since, &until,
				error);
	if (err)
		return err;
	for (const struct view *view = reader->view; view; view = view->outer)
		reader->has_since |= view->key == VIEW_SINCE || view->is_duration;
	if (since)
		raise_lower(bounds, (struct position){ .clock_epoch = reader->set.clock_epoch,
						       .time = since });
	if (until != UINT64_MAX)
		limit_to_time(bounds, reader->set.clock_epoch, until);

	for (const struct view *view = reader->view; view; view = view->outer) {
		struct position next = view->token.position;

		if (view->key != VIEW_AFTER)
			continue;
		next.seq += is_backward ? -1 : 1;
		if (is_backward)
			limit_upper(bounds, next, false);
		else
			raise_lower(bounds, next);
		if (!position_compare(next, is_backward ? bounds->upper : bounds->lower)) {
			reader->resumes = true;
			reader->resumed = view->token;
		}
	}
	return 0;
}

/* Applies last=N to @reader, by counting in @captured, which may be the same. */
static int keep_last(struct reader *reader, struct reader *captured, bool is_backward,
		     struct error *error)
{
	uint64_t count = wanted_count(reader->view);
	struct position first = POSITION_LAST;
	int found = count_back(captured, count, &first);

	if (found < 0)
		return fail_errno(error, found, "cannot read the trace");
	if (!count && reader != captured)
		first = (struct position){ captured->set.clock_epoch, captured->set.now, UINT32_MAX,
					   0 };
	if (found) {
		raise_lower(&reader->bounds, first);
		reader->resumes &= is_backward;
		reader->has_since = false;
	}
	return 0;
}

static int keep_last_of_stream(struct reader *reader, const struct cpu_set *cpus,
			       struct error *error)
{
	struct reader *captured = create(reader->instance, reader->view);
	int err = captured ? open_streams(captured, cpus, false, error) : fail_no_memory(error);

	if (!err) {
		captured->bounds = reader->bounds;
		err = keep_last(reader, captured, false, error);
	}
	reader_close(captured);
	return err;
}

static void skip_served_raw(struct reader *reader)
{
	const struct source_ops *ops = reader->instance->source->ops;
	struct position served;

	if (!ops->raw_position || !reader->set.count)
		return;
	served = ops->raw_position(reader->instance, reader->set.streams[0]->cpu);
	if (!served.time || position_compare(served, reader->bounds.lower) < 0)
		return;
	reader->resumed = (struct token){ .position = served };
	reader->bounds.lower = served;
	reader->bounds.lower.seq++;
	reader->resumes = true;
}

static int prepare(struct reader *reader, enum reader_mode mode, struct error *error)
{
	struct cpu_set cpus = reader->instance->cpus;
	bool is_backward = mode == READ_BACKWARD;
	int err;

	view_narrow_cpus(reader->view, &cpus);
	reader->merge.is_backward = is_backward;
	err = open_streams(reader, &cpus, mode == READ_FOLLOW || mode == READ_RAW, error);
	err = err ?: set_bounds(reader, is_backward, error);
	if (!err && mode == READ_RAW)
		skip_served_raw(reader);
	if (!err && wanted_count(reader->view) != UINT64_MAX)
		err = reader_is_captured(reader) ? keep_last(reader, reader, is_backward, error) :
						   keep_last_of_stream(reader, &cpus, error);
	if (err)
		return err;
	err = start(reader, is_backward);
	return err ? fail_errno(error, err, "cannot read the trace") : 0;
}

int reader_open(struct instance *instance, struct view *view, enum reader_mode mode,
		struct reader **ret, struct error *error)
{
	struct reader *reader = create(instance, view);
	int err = reader ? prepare(reader, mode, error) : fail_no_memory(error);

	if (err)
		reader_close(reader);
	else
		*ret = reader;
	return err;
}

int reader_prepare_tokens(struct reader *reader, struct error *error)
{
	bool resumes = reader->resumes && !reader->merge.is_backward;
	struct file_end_search search = { reader->instance->source, &reader->merge,
					  reader->event_filter, reader->symtab,
					  resumes ? &reader->resumed : NULL };
	struct batch found = { 0 };
	int err;

	if (!reader_is_captured(reader) || !reader->set.count ||
	    !reader->set.streams[0]->is_numbered)
		return 0;
	err = file_end_find(&search, &found);
	reader->last = found.last;
	reader->has_only_gaps = found.has_only_gaps;
	return err ? fail_errno(error, err, "cannot read the trace") : 0;
}

int reader_split(struct reader *parent, size_t index, struct reader **ret)
{
	struct reader *reader = create(parent->instance, parent->view);

	if (!reader || merge_init(&reader->merge, 1, false)) {
		reader_close(reader);
		return -ENOMEM;
	}
	reader->set = parent->set;
	reader->set.streams += index;
	reader->set.count = 1;
	reader->symtab = symtab_ref(parent->symtab);
	cursor_init_copy(reader->merge.cursors, &parent->merge.cursors[index]);
	*ret = reader;
	return 0;
}

struct instance *reader_instance(const struct reader *reader)
{
	return reader->instance;
}

const struct stream_set *reader_streams(const struct reader *reader)
{
	return &reader->set;
}

struct symtab *reader_symtab(const struct reader *reader)
{
	return reader->symtab;
}

bool reader_is_captured(const struct reader *reader)
{
	return !reader->set.subscription;
}

/* With until=, a CPU has no more to give once it is found empty after the clock has passed that. */
static void end_quiet_cursors(struct reader *reader)
{
	struct subscription *subscription = reader->set.subscription;

	if (!reader->until_passed_at) {
		if (position_compare(subscription->ops->now(subscription), reader->bounds.upper) >
		    0)
			reader->until_passed_at = monotonic_now();
		return;
	}
	for (size_t i = 0; i < reader->merge.count; i++) {
		struct cursor *cursor = &reader->merge.cursors[i];

		if (!cursor->block && cursor->stream->empty_at > reader->until_passed_at)
			cursor->place.has_ended = true;
	}
}

/* Draining may have met a new module, or the end of the previous boot's trace. */
static void update_symtab(const struct reader *reader, struct batch *batch)
{
	const struct item *items = batch->items;
	size_t count = batch->count;

	while (count && entry_is_gap(items[count - 1].entry))
		count--;
	for (; count && entry_is_gap(items->entry); count--)
		items++;
	if (!count)
		return;
	symtab_unref(batch->symtab);
	batch->symtab = instance_symtab(reader->instance, items[0].block->origin.clock_epoch,
					items[count - 1].block->origin.clock_epoch);
}

static int fill(struct reader *reader, size_t size, struct batch *batch)
{
	int result = merge_fill(&reader->merge, size, batch);

	if (!reader->symtab)
		update_symtab(reader, batch);
	if (result >= 0 && reader->event_filter &&
	    event_filter_apply(reader->event_filter, batch, &reader->filtered))
		return -ENOMEM;
	return result;
}

static bool ends_with_gap(const struct batch *batch)
{
	return batch->count && entry_is_gap(batch->items[batch->count - 1].entry);
}

int reader_next(struct reader *reader, size_t size, struct batch *batch)
{
	struct source *source = reader->instance->source;

	batch_clear(batch);
	batch->source_id = source->id;
	batch->last = reader->last;
	batch->has_only_gaps = reader->has_only_gaps;
	batch->symtab = reader->symtab ? symtab_ref(reader->symtab) : source_symtab(source);
	reader->filtered = 0;
	return reader_retry(reader, size, batch);
}

int reader_retry(struct reader *reader, size_t size, struct batch *batch)
{
	bool has_upper = position_compare(reader->bounds.upper, POSITION_LAST);
	int result = fill(reader, size, batch);

	/* A sub-buffer flags a gap with the event after it, so they had better come together. */
	for (size_t extra = 0;
	     result == MERGE_MORE && ends_with_gap(batch) && extra < GAP_LOOKAHEAD_KIB; extra++)
		result = fill(reader, KIB, batch);
	if (result < 0)
		return result;

	reader->is_impatient = result == MERGE_HOLDING || has_upper;
	if (result == MERGE_WAITING && has_upper)
		end_quiet_cursors(reader);
	if (batch->count || result == MERGE_MORE || result == MERGE_PAUSED)
		return 1;
	return result == MERGE_ENDED ? 0 : -EAGAIN;
}

void reader_wait(struct reader *reader, void (*wake)(void *context), void *context)
{
	struct subscription *subscription = reader->set.subscription;

	subscription->ops->wait(subscription, reader->is_impatient, wake, context);
}

void reader_stop_waiting(struct reader *reader)
{
	reader->set.subscription->ops->cancel(reader->set.subscription);
}

void reader_served_raw(struct reader *reader, struct position position)
{
	/* A reader that passes events by must not take them from the next. */
	for (const struct view *view = reader->view; view; view = view->outer)
		if (view->key != VIEW_CPU && view->key != VIEW_UNTIL)
			return;
	if (reader->instance->source->ops->advance_raw)
		reader->instance->source->ops->advance_raw(reader->instance, position);
}

size_t reader_bookmark_size(const struct reader *reader)
{
	return reader->merge.count * sizeof(struct cursor_place);
}

void reader_save(const struct reader *reader, void *bookmark)
{
	for (size_t i = 0; i < reader->merge.count; i++)
		((struct cursor_place *)bookmark)[i] = reader->merge.cursors[i].place;
}

void reader_restore(struct reader *reader, const void *bookmark)
{
	for (size_t i = 0; i < reader->merge.count; i++)
		cursor_move_to(&reader->merge.cursors[i],
			       ((const struct cursor_place *)bookmark)[i]);
}
