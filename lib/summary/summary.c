// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Summaries are ordered sinks, with one aggregator for the whole file. So their limits hold however
 * many workers there are, and the same groups go into [other] at every open.
 */
#include "summary/summary.h"

#include "stage/in_view.h"
#include "summary/report.h"

struct summary {
	struct aggregator aggregator;
	const struct report_kind *kind;
	const struct query *query;
	enum sink_form form;
	struct error_log *log;

	/* Under every=. */
	uint64_t period;
	struct trace_clock clock;
	uint64_t interval_start;
	uint32_t clock_epoch;
	struct wall_printer wall;
};

static void destroy(void *state)
{
	struct summary *summary = state;

	aggregator_deinit(&summary->aggregator);
	free(summary);
}

static int check_view(const struct summary *summary, struct error *error)
{
	if (summary->period && !summary->clock.in_nanoseconds)
		return fail(error, -EINVAL,
			    "every= needs a clock that counts seconds, and %s does not",
			    summary->clock.name);

	return 0;
}

static int start(const struct report_kind *kind, const struct sink *sink, struct reader *reader,
		 void **ret, struct error *error)
{
	struct summary *summary = malloc(sizeof(*summary));
	int err;

	if (!summary)
		return fail_no_memory(error);
	*summary = (struct summary){ .kind = kind,
				     .query = reader_query(reader),
				     .form = sink->form,
				     .period = sink->finish ? 0 : reader_query(reader)->every,
				     .clock = reader_streams(reader)->clock,
				     .wall.wall = query_wall_clock(reader_query(reader),
								   reader_instance(reader)),
				     .log = reader_instance(reader)->source->log };
	err = check_view(summary, error) ?:
		      aggregator_init(&summary->aggregator, reader, kind->defaults(summary->query),
				      kind->detail, error);
	if (err)
		destroy(summary);
	else
		*ret = summary;
	return err;
}

static struct report report_of(const struct summary *summary, const char *time, struct buf *out)
{
	return (struct report){ &summary->aggregator, summary->query, summary->form,
				summary->period ? time : NULL, .out = out };
}

static void begin(void *state, struct buf *head)
{
	const struct summary *summary = state;
	struct report report = report_of(summary, "", head);

	if (summary->form == AS_CSV || summary->form == AS_TSV)
		summary->kind->write_header(&report);
}

static int write_report(struct summary *summary, const char *time, struct buf *out,
			struct error *error)
{
	struct report report = report_of(summary, time, out);
	struct aggregator *aggregator = &summary->aggregator;
	int err = groups_rank(&aggregator->groups, aggregator->detail, aggregator->key_count,
			      summary->query->top ?: UINT64_MAX, &report.groups);

	if (!err)
		summary->kind->write(&report);
	array_deinit(&report.groups);
	if (err)
		return fail_no_memory(error);
	if (report_is_too_large(&report))
		return fail(error, -EFBIG, "the answer is over %zu MiB; ask for less with top=N",
			    REPORT_MAX_SIZE / MIB);
	return 0;
}

/* One table for the whole file. */

static void count_batch(const struct render_job *job, struct buf *out)
{
	struct summary *summary = job->state;

	summary->aggregator.unpaired += job->batch->unpaired;
	if (aggregator_add(&summary->aggregator, job->batch, 0, job->batch->count, job->printer))
		out->failed = true;
}

static int finish(void *state, const uint64_t *sizes, struct buf *head, struct error *error)
{
	struct summary *summary = state;
	const struct aggregator *aggregator = &summary->aggregator;

	if (!aggregator->groups.table.count && aggregator->lacking)
		error_log_add(
			summary->log,
			"nothing was counted: each event in view lacks %s, or another name in by= or value=",
			column_name(aggregator->lacking));
	return write_report(summary, NULL, head, error);
}

/* One table for each interval. */

static void close_interval(const struct render_job *job, struct buf *out)
{
	struct summary *summary = job->state;
	char time[WALL_TEXT_SIZE];

	if (aggregator_is_empty(&summary->aggregator) || out->failed)
		return;
	if (!summary->wall.wall ||
	    !wall_put(&summary->wall, time, summary->clock_epoch, summary->interval_start, 9))
		trace_clock_print(summary->clock, summary->interval_start, time);
	if (summary->form == AS_TEXT)
		buf_printf(out, "time: %s\n", time);
	*job->err = write_report(summary, time, out, job->error);
	if (*job->err)
		out->failed = true;
	if (summary->form == AS_TEXT)
		buf_add_char(out, '\n');
	aggregator_reset(&summary->aggregator);
}

static bool is_past_interval(const struct summary *summary, uint64_t time)
{
	return time > summary->interval_start && time - summary->interval_start >= summary->period;
}

/* Times from before a change of clock, or a reboot, say nothing of those after it. */
static bool ends_interval(const struct summary *summary, struct item item)
{
	return is_past_interval(summary, item.entry->time) ||
	       item.block->origin.clock_epoch > summary->clock_epoch;
}

static void move_to(const struct render_job *job, uint64_t time, struct buf *out)
{
	struct summary *summary = job->state;

	close_interval(job, out);
	summary->interval_start = time - time % summary->period;
}

static void catch_up(const struct render_job *job, struct buf *out)
{
	uint64_t time = job->batch->lookahead.end_time;

	if (time != UINT64_MAX && is_past_interval(job->state, time))
		move_to(job, time, out);
}

static void count_by_interval(const struct render_job *job, struct buf *out)
{
	const struct batch *batch = job->batch;
	struct summary *summary = job->state;

	for (size_t first = 0, end; first < batch->count && !out->failed; first = end) {
		struct item item = batch->items[first];

		if (ends_interval(summary, item)) {
			move_to(job, item.entry->time, out);
			summary->clock_epoch =
				MAX(summary->clock_epoch, item.block->origin.clock_epoch);
		}
		for (end = first + 1; end < batch->count; end++)
			if (ends_interval(summary, batch->items[end]))
				break;
		if (aggregator_add(&summary->aggregator, batch, first, end - first, job->printer))
			out->failed = true;
	}
	/* A batch does not say when its spans were given up, so they count where it ends. */
	if (aggregator_is_empty(&summary->aggregator))
		catch_up(job, out);
	summary->aggregator.unpaired += batch->unpaired;
	catch_up(job, out);
	if (job->is_last)
		close_interval(job, out);
}

/* The sinks. */

static int start_summary(const struct sink *sink, struct reader *reader, void **ret,
			 struct error *error)
{
	return start(&summary_report, sink, reader, ret, error);
}

static int start_histogram(const struct sink *sink, struct reader *reader, void **ret,
			   struct error *error)
{
	return start(&histogram_report, sink, reader, ret, error);
}

static int start_folded(const struct sink *sink, struct reader *reader, void **ret,
			struct error *error)
{
	return start(&folded_report, sink, reader, ret, error);
}

static int start_flamegraph(const struct sink *sink, struct reader *reader, void **ret,
			    struct error *error)
{
	return start(&flamegraph_report, sink, reader, ret, error);
}

#define COMMON(start_fn, sink_form)                                                       \
	.is_ordered = true, .form = (sink_form), .start = (start_fn), .destroy = destroy, \
	.begin = begin

#define WHOLE(start_fn, form)                                                              \
	COMMON(start_fn, form), .reader_flags = READER_LOOKS_AHEAD, .render = count_batch, \
				.finish = finish

#define PERIODIC(start_fn, form)                                                   \
	COMMON(start_fn, form), .reader_flags = READER_LOOKS_AHEAD | READER_TICKS, \
				.render = count_by_interval

#define TABLE(start_fn, form)             \
	[form] = { WHOLE(start_fn, form), \
		   .periodic = &(const struct sink){ PERIODIC(start_fn, form) } }

#define TABLES(start_fn)                                                             \
	TABLE(start_fn, AS_TEXT), TABLE(start_fn, AS_JSON), TABLE(start_fn, AS_CSV), \
		TABLE(start_fn, AS_TSV)

const struct sink summary_sinks[SINK_FORM_COUNT] = { TABLES(start_summary) };
const struct sink histogram_sinks[SINK_FORM_COUNT] = { TABLES(start_histogram) };
const struct sink folded_sink = { WHOLE(start_folded, AS_TEXT) };
const struct sink flamegraph_sink = { WHOLE(start_flamegraph, AS_TEXT) };
