// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/span/unfinished.h"

#include "stage/narrow.h"

#define MAX_UNCOUNTED 1024

int unfinished_init(struct unfinished_counter *counter, struct reader *reader, uint32_t cpu_count,
		    struct error *error)
{
	if (span_writer_init(&counter->writer, reader_instance(reader)->source->catalog, cpu_count))
		return fail_no_memory(error);
	return narrow_stage_create(reader, &counter->views, error);
}

void unfinished_deinit(struct unfinished_counter *counter)
{
	stages_destroy(counter->views);
	span_writer_deinit(&counter->writer);
	batch_deinit(&counter->written);
	batch_deinit(&counter->kept);
	array_deinit(&counter->uncounted);
}

static void count(struct unfinished *figures, struct uncounted_span span)
{
	if (span.outcome == SPAN_UNPAIRED) {
		figures->unpaired++;
		return;
	}
	figures->open++;
	figures->longest = MAX(figures->longest, span.duration);
}

static int judge(struct unfinished_counter *counter)
{
	struct batch *written = &counter->written;
	size_t index = 0;
	int err;

	if (!written->count)
		return 0;
	span_writer_flush(&counter->writer, written);
	err = counter->views->ops->process(counter->views, written, false, &counter->kept);
	if (err)
		return err;
	array_for_each(item, &counter->kept) {
		while (written->items[index].entry != item->entry)
			index++;
		count(&counter->figures, counter->uncounted.items[index]);
	}
	batch_clear(&counter->kept);
	batch_clear(written);
	span_writer_start(&counter->writer, written);
	counter->uncounted.count = 0;
	return 0;
}

int unfinished_add(struct unfinished_counter *counter, const struct span *span,
		   enum span_outcome outcome, const struct span_layout *layout,
		   const struct block_origin *origin, struct symtab *symtab)
{
	struct uncounted_span added = { span->duration, outcome };
	struct batch *written = &counter->written;
	int err = 0;

	if (!counter->views) {
		count(&counter->figures, added);
		return 0;
	}
	if (written->count == MAX_UNCOUNTED || written->symtab != symtab)
		err = judge(counter);
	if (err)
		return err;
	if (!written->symtab)
		written->symtab = symtab_ref(symtab);
	if (!array_add(&counter->uncounted, added))
		return -ENOMEM;
	return span_writer_add(&counter->writer, span, layout, origin, written);
}

int unfinished_report(struct unfinished_counter *counter, uint64_t time, struct batch *out)
{
	struct unfinished *figures = &counter->figures;
	int err = judge(counter);

	if (err || (!figures->open && !figures->unpaired))
		return err;
	figures->time = time;
	if (!array_add(&out->unfinished, *figures))
		return -ENOMEM;
	*figures = (struct unfinished){ 0 };
	return 0;
}
