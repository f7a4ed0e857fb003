// SPDX-License-Identifier: LGPL-2.1-or-later
#include "query/gather.h"

#include "block/image.h"
#include "block/stack.h"
#include "log/spilled_stream.h"

struct gathered_stream {
	struct spilled_stream *kept; /* the set owns it */
	struct position last;	     /* of what that has */

	/* A block is put aside once the reader has left it. */
	struct block *block;	 /* a reference, or NULL */
	uint32_t reached;	 /* how many of its entries the reader has passed */
	struct selection wanted; /* the events among those that the view keeps */
	ARRAY(struct block *)
	successors; /* references: they may have the stacks of the last events */

	/* How many more entries a search for the stacks of a wanted event may look at. */
	uint32_t context_left;
};

struct gatherer {
	struct reader *reader;
	struct range range;
	uint64_t time; /* where the ranges so far end */
	uint64_t last_count;

	struct spill *spill;
	struct stream_set set;
	ARRAY(struct gathered_stream) streams;

	/* Scratch space. */
	ARRAY(struct item) items;
	struct selection selection;
	struct buf image;
};

static int add_streams(struct gatherer *gatherer, struct error *error)
{
	const struct stream_set *followed = reader_streams(gatherer->reader);
	int err = 0;

	gatherer->spill = reader_create_spill(gatherer->reader, SPILL_FINAL);
	if (!gatherer->spill || !array_reserve(&gatherer->streams, followed->count))
		return fail_no_memory(error);
	gatherer->set = (struct stream_set){ .layout = followed->layout,
					     .clock = followed->clock,
					     .clock_epoch = followed->clock_epoch,
					     .now = followed->now };
	for (size_t i = 0; !err && i < followed->count; i++) {
		uint32_t id = cpu_stream_id(followed->streams[i]);
		struct spilled_stream *kept = spilled_stream_create(gatherer->spill, id);

		array_put(&gatherer->streams,
			  (struct gathered_stream){
				  kept, .last = { followed->clock_epoch, .stream_id = id } });
		err = stream_set_add(&gatherer->set, spilled_stream_base(kept), error);
	}
	return err;
}

int gatherer_create(struct reader_request request, struct gatherer **ret, struct error *error)
{
	const struct query *query = request.query ?: empty_query;
	struct gatherer *gatherer = calloc(1, sizeof(*gatherer));
	int err;

	if (!gatherer)
		return fail_no_memory(error);
	/* Under span=, last=N counts spans, and there is no telling how many events those take. */
	gatherer->last_count = query->span ? EVERY_EVENT : query->last_count;
	request.mode = READ_FOLLOW;
	request.flags &= READER_KEEPS_SWITCHES | READER_KEEPS_READINGS | READER_MAY_SPILL;
	request.flags |= READER_IS_AWAITED | READER_LOOKS_AHEAD;
	err = reader_open(&request, &gatherer->reader, error) ?: add_streams(gatherer, error);
	if (err)
		gatherer_destroy(gatherer);
	else
		*ret = gatherer;
	return err;
}

static void drop_successors(struct gathered_stream *stream)
{
	array_for_each(successor, &stream->successors)
		block_unref(*successor);
	stream->successors.count = 0;
}

void gatherer_destroy(struct gatherer *gatherer)
{
	if (!gatherer)
		return;
	array_for_each(stream, &gatherer->streams) {
		block_unref(stream->block);
		drop_successors(stream);
		array_deinit(&stream->successors);
		array_deinit(&stream->wanted);
	}
	array_deinit(&gatherer->streams);
	array_deinit(&gatherer->items);
	array_deinit(&gatherer->selection);
	buf_deinit(&gatherer->image);
	stream_set_deinit(&gatherer->set);
	spill_unref(gatherer->spill);
	range_deinit(&gatherer->range);
	reader_close(gatherer->reader);
	free(gatherer);
}

/*
 * The file's own reader applies the view again, and must find what it would have in the whole
 * block. So besides the last @count wanted events and the gaps, this selects what follows each such
 * event up to where its stacks end, and the first entry past the view's end.
 */
static void select_entries(struct gathered_stream *stream, uint32_t end, size_t count,
			   struct selection *selection)
{
	size_t next = stream->wanted.count - count;

	for (uint32_t index = 0; index < end; index++) {
		const struct block_entry *entry = &stream->block->entries[index];

		if (next < stream->wanted.count && stream->wanted.items[next] == index) {
			next++;
			stream->context_left = STACK_MAX_DISTANCE;
		} else if (stream->context_left) {
			stream->context_left--;
			if (ends_all_stacks((struct item){ stream->block, entry }))
				stream->context_left = 0;
		} else if (!entry_is_gap(entry) && index != stream->reached) {
			continue;
		}
		array_put(selection, index);
	}
}

/* Keeps what is needed of the first @end entries of the stream's block. */
static int put_aside(struct gatherer *gatherer, struct gathered_stream *stream, uint32_t end,
		     struct error *error)
{
	size_t count = MIN(stream->wanted.count, gatherer->last_count);
	struct selection *selection = &gatherer->selection;
	int err;

	selection->count = 0;
	if (!array_reserve(selection, end))
		return fail_no_memory(error);
	select_entries(stream, end, count, selection);
	if (!selection->count)
		return 0;
	buf_clear(&gatherer->image);
	image_add(&gatherer->image, stream->block, selection);
	stream->last =
		block_position(stream->block, &stream->block->entries[*array_last(selection)]);
	err = spilled_stream_add(stream->kept, &gatherer->image, stream->last, count, error);
	spilled_stream_keep_last(stream->kept, gatherer->last_count);
	return err;
}

static void replace_block(struct gathered_stream *stream, struct block *block)
{
	block_unref(stream->block);
	stream->block = block ? block_ref(block) : NULL;
	stream->reached = stream->wanted.count = 0;
}

/* Puts the stream's block aside, and goes on to @next, which may be NULL. */
static int leave_block(struct gatherer *gatherer, struct gathered_stream *stream,
		       struct block *next, struct error *error)
{
	int err =
		stream->block ? put_aside(gatherer, stream, stream->block->entry_count, error) : 0;

	replace_block(stream, next);
	return err;
}

/* A later light copy of the same block has the better stamps. */
static int enter_block(struct gatherer *gatherer, struct gathered_stream *stream,
		       struct block *block, struct error *error)
{
	if (!block_is_same(block, stream->block))
		return leave_block(gatherer, stream, block, error);
	block_ref(block);
	block_unref(stream->block);
	stream->block = block;
	return 0;
}

static int note_wanted(struct gatherer *gatherer, struct filter_pass *pass, const struct run *run,
		       struct selection *wanted)
{
	const struct block_entry *entries = run->block->entries;
	const struct item *end;

	if (!array_reserve(wanted, run->count) || !array_reserve(&gatherer->items, run->count))
		return -ENOMEM;
	if (!pass->filter) {
		for (uint32_t i = 0; i < run->count; i++)
			if (!entry_is_gap(run->first + i))
				array_put(wanted, run->first + i - entries);
		return 0;
	}
	end = filter_pass_select(pass, run, false, gatherer->items.items);
	if (!end)
		return -ENOMEM;
	for (const struct item *item = gatherer->items.items; item < end; item++)
		if (!entry_is_gap(item->entry))
			array_put(wanted, item->entry - entries);
	return 0;
}

static int note_successors(struct gathered_stream *stream, const struct lookahead *lookahead)
{
	drop_successors(stream);
	for (struct block *block = stream->block;
	     (block = lookahead_successor(lookahead, block));) {
		if (!array_add(&stream->successors, block))
			return -ENOMEM;
		block_ref(block);
	}
	return 0;
}

static int take_range(struct gatherer *gatherer, struct error *error)
{
	const struct range *range = &gatherer->range;
	auto_filter_pass struct filter_pass pass;

	filter_pass_init(&pass, reader_filter(gatherer->reader), range->symtab, &range->lookahead);
	array_for_each(run, &range->runs) {
		struct gathered_stream *stream = &gatherer->streams.items[run->stream];
		int err = enter_block(gatherer, stream, run->block, error);

		if (err)
			return err;
		if (note_wanted(gatherer, &pass, run, &stream->wanted) ||
		    note_successors(stream, &range->lookahead))
			return fail_no_memory(error);
		stream->reached = run->first + run->count - run->block->entries;
	}
	if (range->entry_count)
		gatherer->time = range->lookahead.end_time;
	return 0;
}

static int finish_stream(struct gatherer *gatherer, struct gathered_stream *stream,
			 struct error *error)
{
	array_for_each(successor, &stream->successors) {
		int err = leave_block(gatherer, stream, *successor, error);

		if (err)
			return err;
	}
	return leave_block(gatherer, stream, NULL, error);
}

/* Ends the stream with a gap, where the ranges so far end. */
static int truncate_stream(struct gatherer *gatherer, struct gathered_stream *stream,
			   struct error *error)
{
	struct block_origin origin = { stream_id_cpu(stream->last.stream_id),
				       gatherer->set.clock_epoch, gatherer->set.clock,
				       stream_id_kind(stream->last.stream_id) };
	int err = put_aside(gatherer, stream, stream->reached, error);
	struct block *gap;

	if (err)
		return err;
	if (stream->block)
		origin = stream->block->origin;
	gap = block_of_truncation(&origin, stream->last.seq, gatherer->time);
	if (!gap)
		return fail_no_memory(error);
	replace_block(stream, gap);
	block_unref(gap);
	return leave_block(gatherer, stream, NULL, error);
}

int gatherer_step(struct gatherer *gatherer, struct error *error)
{
	int more = reader_cut(gatherer->reader, RANGE_SIZE, &gatherer->range);
	struct task_store *tasks;

	if (more < 0)
		return more == -EAGAIN ? more : fail_errno(error, more, "cannot read the trace");
	if (more && !(gatherer->range.entry_count && spill_is_full(gatherer->spill)))
		return take_range(gatherer, error) ?: 1;
	tasks = reader_streams(gatherer->reader)->tasks;
	if (tasks && !(gatherer->set.tasks = task_store_snapshot(tasks)))
		return fail_no_memory(error);
	gatherer->set.end_time = more ? gatherer->time : reader_end_time(gatherer->reader);
	array_for_each(stream, &gatherer->streams) {
		int err = (more ? truncate_stream : finish_stream)(gatherer, stream, error);

		if (err)
			return err;
	}
	return 0;
}

struct waitable *gatherer_waitable(struct gatherer *gatherer)
{
	return reader_waitable(gatherer->reader);
}

void gatherer_hand_over(struct gatherer *gatherer, struct reader_request *request)
{
	request->moment = gatherer->set.now;
	request->streams = &gatherer->set;
	request->progress = NULL;
}
