// SPDX-License-Identifier: LGPL-2.1-or-later
#include "query/callees.h"

#include <fnmatch.h>

#include "block/image.h"
#include "block/stack.h"
#include "log/captured.h"
#include "query/cutter.h"
#include "query/merge.h"

#define KNOWN_FUNCTIONS 4096
#define KNOWN_TYPES 16
#define WHOLE_RANGE_SIZE (128 * KIB)

#define LEFT_OUT (-1)

/* The fields are NULL unless the type is an entry or an exit. */
struct graph_format {
	const struct event_type *type;
	const struct field *function, *depth;
	bool is_exit;
};

struct known_function {
	uint64_t address;
	bool is_root;
};

/* The outermost root that a task is in, if @era is the present one. */
struct open_root {
	uint32_t era;
	int32_t depth;
};

struct callees {
	const char *roots;
	struct graph_format formats[KNOWN_TYPES];
	struct known_function functions[KNOWN_FUNCTIONS];
	struct open_root *tasks; /* by pid, and then each CPU's idle task */
	uint32_t era;		 /* it rises at each loss, which may hide any root's exit */
	int err;

	/* Scratch space. */
	struct range copy;
	struct lookahead lookahead; /* the successors of the blocks that are being replaced */
	struct merger merger;
	struct batch batch;
	ARRAY(size_t) starts; /* of each run in @bases */
	ARRAY(int32_t) bases; /* for each entry: the depth of its root, or LEFT_OUT */
	struct selection selection;
	struct buf image;
};

struct callees *callees_create(const struct instance *instance)
{
	auto_free struct callees *callees = calloc(1, sizeof(*callees));

	if (!callees)
		return NULL;
	callees->roots = instance->scope->graph_roots;
	callees->era = 1;
	/* Only the pages of the pids that are met take memory. */
	callees->tasks = calloc(PID_LIMIT + MAX_CPUS, sizeof(*callees->tasks));
	return callees->tasks ? take_ptr(callees) : NULL;
}

void callees_destroy(struct callees *callees)
{
	if (!callees)
		return;
	range_deinit(&callees->copy);
	lookahead_deinit(&callees->lookahead);
	merger_deinit(&callees->merger);
	batch_deinit(&callees->batch);
	array_deinit(&callees->starts);
	array_deinit(&callees->bases);
	array_deinit(&callees->selection);
	buf_deinit(&callees->image);
	free(callees->tasks);
	free(callees);
}

/* Which entries stay. */

static const struct graph_format *format_of(struct callees *callees, const struct event_type *type)
{
	struct graph_format *format = &callees->formats[type->index % KNOWN_TYPES];

	if (likely(format->type == type))
		return format;
	*format = (struct graph_format){ type, .is_exit = event_type_is(type, "ftrace",
									"funcgraph_exit") };
	if (format->is_exit || event_type_is(type, "ftrace", "funcgraph_entry") ||
	    event_type_is(type, "ftrace", "fgraph_retaddr_entry")) {
		format->function = event_type_field(type, "func");
		format->depth = event_type_field(type, "depth");
	}
	return format;
}

/* Every call is asked about, so the latest answers are in a direct-mapped cache. */
static bool is_root(struct callees *callees, uint64_t address)
{
	struct known_function *known =
		&callees->functions[(address * HASH_MULTIPLIER >> 32) % KNOWN_FUNCTIONS];
	struct symbol symbol;

	if (likely(known->address == address))
		return known->is_root;
	*known = (struct known_function){ address, false };
	if (!symtab_symbol(callees->batch.symtab, NULL, address, &symbol))
		return false;
	for (const char *glob = callees->roots; *glob; glob += strlen(glob) + 1)
		known->is_root |= !fnmatch(glob, symbol.name, 0);
	return known->is_root;
}

static struct open_root *root_of(struct callees *callees, struct item item)
{
	uint32_t pid = (uint32_t)item_task(item)->pid % PID_LIMIT;

	return &callees->tasks[pid ?: PID_LIMIT + item.block->origin.cpu];
}

static int32_t find_base(struct callees *callees, struct item item)
{
	const struct gap *gap = item_gap(item);
	const struct graph_format *format;
	uint64_t function, depth;
	struct open_root *root;
	struct record record;

	if (gap) {
		callees->era += gap->cause != LOSS_MISSED && !loss_is_of_samples(gap->cause);
		return 0;
	}
	record = item_record(item);
	format = record.type ? format_of(callees, record.type) : NULL;
	if (!format || !format->function || !format->depth ||
	    !record_integer(&record, format->function, &function) ||
	    !record_integer(&record, format->depth, &depth))
		return 0;
	root = root_of(callees, item);
	if (root->era == callees->era && (int32_t)depth > root->depth)
		return root->depth;
	root->era = 0;
	if ((int32_t)depth < 0 || !is_root(callees, function))
		return LEFT_OUT;
	if (!format->is_exit)
		*root = (struct open_root){ callees->era, (int32_t)depth };
	return (int32_t)depth;
}

static int merge_copy(struct callees *callees, const struct range *range)
{
	struct range *copy = &callees->copy;

	range_clear(copy);
	if (!array_reserve(&copy->runs, range->runs.count))
		return -ENOMEM;
	array_for_each(run, &range->runs) {
		array_put(&copy->runs, *run);
		block_ref(run->block);
	}
	copy->entry_count = range->entry_count;
	copy->symtab = symtab_ref(range->symtab);
	return merge_range(&callees->merger, copy, NULL, ORDER_BY_TIME, &callees->batch);
}

static int find_bases(struct callees *callees, const struct range *range)
{
	const struct run *runs = range->runs.items;
	size_t at = 0;

	callees->starts.count = callees->bases.count = 0;
	if (!array_reserve(&callees->starts, range->runs.count) ||
	    !array_reserve(&callees->bases, range->entry_count) || merge_copy(callees, range))
		return -ENOMEM;
	array_for_each(run, &range->runs) {
		array_put(&callees->starts, callees->bases.count);
		callees->bases.count += run->count;
	}
	/* A range has one run of any block. */
	array_for_each(item, &callees->batch) {
		while (runs[at].block != item->block)
			at = (at + 1) % range->runs.count;
		callees->bases.items[callees->starts.items[at] + (item->entry - runs[at].first)] =
			find_base(callees, *item);
	}
	batch_clear(&callees->batch);
	return 0;
}

/* New blocks. */

/* A block of the selected entries. NULL if out of memory. */
static struct block *copy_selected(struct callees *callees, const struct block *block)
{
	struct buf *image = &callees->image;
	void *memory;

	buf_clear(image);
	image_add(image, block, &callees->selection);
	memory = image->failed ? NULL : pool_alloc(image->len);
	return memory ? image_to_block(memcpy(memory, image->data, image->len)) : NULL;
}

/* The block can still be changed, since nobody else has it yet. */
static void lower_depth(struct callees *callees, struct block *block, uint32_t index, int32_t base)
{
	struct record record = block_record(block, &block->entries[index]);
	const struct field *field = format_of(callees, record.type)->depth;
	uint8_t *to = (uint8_t *)block->data + block->entries[index].offset + field->offset;

	if (field->size == sizeof(uint64_t))
		store_u64(block->abi, to, load_u64(block->abi, to) - base);
	else
		store_u32(block->abi, to, load_u32(block->abi, to) - base);
}

/* Takes the reference to @next, even on failure. */
static int add_successor(struct range *range, const struct block *block, struct block *next)
{
	if (next && array_add(&range->lookahead.successors, (struct successor){ block, next }))
		return 0;
	block_unref(next);
	return -ENOMEM;
}

/* A leaf's exit, or an event's stack, may be what follows the run in its block. */
static struct block *copy_what_follows(struct callees *callees, const struct run *run)
{
	uint32_t index = run->first + run->count - run->block->entries;

	callees->selection.count = 0;
	for (; index < run->block->entry_count && callees->selection.count < STACK_MAX_DISTANCE;
	     index++)
		array_put(&callees->selection, index);
	return copy_selected(callees, run->block);
}

/* @block is made from @run, so it gets the successors that @run had. */
static int pass_on_successors(struct callees *callees, struct range *range, const struct run *run,
			      const struct block *block)
{
	struct block *next = run->block;
	ptrdiff_t left = next->entries + next->entry_count - (run->first + run->count);
	int err = 0;

	if (left) {
		err = add_successor(range, block, copy_what_follows(callees, run));
		if (err || left > STACK_MAX_DISTANCE)
			return err;
		block = array_last(&range->lookahead.successors)->next;
	}
	for (; !err && (next = lookahead_successor(&callees->lookahead, next)); block = next)
		err = add_successor(range, block, block_ref(next));
	return err;
}

/* Leaves @run with no block if nothing of it stays. */
static int select_run(struct callees *callees, struct range *range, struct run *run,
		      const int32_t *bases)
{
	struct selection *selection = &callees->selection;
	uint32_t first = run->first - run->block->entries;
	struct block *block = NULL;
	int err = 0;

	selection->count = 0;
	if (!array_reserve(selection, run->count + STACK_MAX_DISTANCE))
		return -ENOMEM;
	for (uint32_t i = 0; i < run->count; i++)
		if (bases[i] != LEFT_OUT)
			array_put(selection, first + i);
	if (selection->count && !(block = copy_selected(callees, run->block)))
		return -ENOMEM;
	for (uint32_t i = 0; block && i < block->entry_count; i++)
		if (bases[selection->items[i] - first])
			lower_depth(callees, block, i, bases[selection->items[i] - first]);
	if (bases[run->count - 1] != LEFT_OUT)
		err = pass_on_successors(callees, range, run, block);
	block_unref(run->block);
	*run = block ? (struct run){ block, block->entries, block->entry_count, run->stream } :
		       (struct run){ 0 };
	return err;
}

int callees_select(struct callees *callees, struct range *range)
{
	struct run *runs = range->runs.items;
	size_t kept = 0;

	if (!callees->err && range->runs.count)
		callees->err = find_bases(callees, range);
	SWAP(callees->lookahead.successors, range->lookahead.successors);
	range->entry_count = 0;
	for (size_t i = 0; i < range->runs.count; i++) {
		if (!callees->err)
			callees->err = select_run(callees, range, &runs[i],
						  callees->bases.items + callees->starts.items[i]);
		range->entry_count += runs[i].count;
		if (runs[i].block)
			runs[kept++] = runs[i];
	}
	range->runs.count = kept;
	lookahead_clear(&callees->lookahead);
	if (callees->err)
		range_clear(range);
	return callees->err;
}

/* Streams that end. */

struct selector {
	struct callees *callees;
	struct cutter cutter;
	struct range range;
	struct stream_set selected;
	ARRAY(struct captured_stream *) streams; /* the set owns them */
};

static int add_stream(struct selector *selector, struct store *store, struct cpu_stream *whole,
		      struct error *error)
{
	struct cursor *cursor = &selector->cutter.lanes[selector->streams.count].cursor;
	struct captured_stream *captured;
	struct cpu_stream *stream;

	if (!array_reserve(&selector->streams, 1) ||
	    cursor_init(cursor, whole, (struct bounds){ .upper = POSITION_LAST }, false,
			(struct resume){ 0 }) ||
	    !(captured = captured_stream_create(store, cpu_stream_id(whole))))
		return fail_no_memory(error);
	stream = captured_stream_base(captured);
	stream->forgotten = whole->forgotten;
	stream->base = whole->base;
	stream->cut_time = whole->cut_time;
	array_put(&selector->streams, captured);
	return stream_set_add(&selector->selected, stream, error);
}

static int select_streams(struct selector *selector, struct symtab *symtab, struct error *error)
{
	struct range *range = &selector->range;
	int result, err;

	do {
		range_clear(range);
		range->symtab = symtab_ref(symtab);
		result = cutter_next(&selector->cutter, WHOLE_RANGE_SIZE, range);
		err = result < 0 ? result : callees_select(selector->callees, range);
		if (err)
			return fail_errno(error, err, "cannot read the trace");
		array_for_each(run, &range->runs)
			if (!err)
				err = captured_stream_add(selector->streams.items[run->stream],
							  block_ref(run->block), error);
	} while (!err && result != CUT_ENDED);
	return err;
}

int callees_select_all(struct instance *instance, struct stream_set *set, struct error *error)
{
	struct selector selector = { .callees = callees_create(instance) };
	struct symtab *symtab = source_symtab(instance->source);
	int err = 0;

	if (!selector.callees || cutter_init(&selector.cutter, set->count, false))
		err = fail_no_memory(error);
	for (size_t i = 0; !err && i < set->count; i++)
		err = add_stream(&selector, &instance->source->store, set->streams[i], error);
	err = err ?: select_streams(&selector, symtab, error);
	if (!err)
		SWAP(set->streams, selector.selected.streams);
	range_deinit(&selector.range);
	cutter_deinit(&selector.cutter);
	stream_set_deinit(&selector.selected);
	array_deinit(&selector.streams);
	callees_destroy(selector.callees);
	symtab_unref(symtab);
	return err;
}
