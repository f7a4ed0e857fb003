// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/span/writer.h"

/* An entry has 24 bits for an offset, and a stack can be as large as a sub-buffer. */
#define MAX_DATA_SIZE (2 * MIB)
#define MAX_STACK_SIZE (64 * KIB)
#define MAX_RECORD_SIZE UINT16_MAX

#define CALLERS 2 /* in stack_types */

int span_writer_init(struct span_writer *writer, struct catalog *catalog, uint32_t cpu_count)
{
	*writer = (struct span_writer){ .catalog = catalog };
	writer->by_cpu = calloc(cpu_count + 1, sizeof(*writer->by_cpu));
	return writer->by_cpu ? 0 : -ENOMEM;
}

void span_writer_deinit(struct span_writer *writer)
{
	buf_deinit(&writer->data);
	array_deinit(&writer->entries);
	array_deinit(&writer->tasks);
	array_deinit(&writer->placeholders);
	free(writer->by_cpu);
}

void span_writer_start(struct span_writer *writer, const struct batch *out)
{
	writer->first_block = out->blocks.count;
}

int span_writer_flush(struct span_writer *writer, struct batch *out)
{
	size_t entries_size = writer->entries.count * sizeof(struct block_entry);
	size_t tasks_size = writer->tasks.count * sizeof(struct task);
	size_t count = out->blocks.count - writer->first_block;
	struct pages *pages =
		count ? pages_create(entries_size + tasks_size + writer->data.len) : NULL;
	const struct block_entry *entries;

	if (!pages)
		return count ? -ENOMEM : 0;
	entries = memcpy(pages->bytes, writer->entries.items, entries_size);
	memcpy(pages->bytes + entries_size, writer->tasks.items, tasks_size);
	memcpy(pages->bytes + entries_size + tasks_size, writer->data.data, writer->data.len);
	for (; writer->first_block < out->blocks.count; writer->first_block++) {
		struct block *block = out->blocks.items[writer->first_block];

		block->pages = pages_ref(pages);
		block->footprint += pages->footprint / count;
		block->entry_count = writer->entries.count;
		block->task_count = writer->tasks.count;
		block->entries = entries;
		block->tasks = (const void *)(pages->bytes + entries_size);
		block->data = pages->bytes + entries_size + tasks_size;
		writer->by_cpu[block->origin.cpu].block = NULL;
	}
	array_for_each(placeholder, &writer->placeholders)
		out->items[placeholder->item].entry = entries + placeholder->entry;
	writer->data.len = writer->entries.count = writer->tasks.count =
		writer->placeholders.count = 0;
	pages_unref(pages);
	return 0;
}

static int add_block(struct span_writer *writer, const struct block_origin *origin,
		     struct batch *out)
{
	struct block *block = array_reserve(&out->blocks, 1) ? pool_alloc(sizeof(*block)) : NULL;

	if (!block)
		return -ENOMEM;
	*block = (struct block){ .refs = 1,
				 .footprint = pool_footprint(sizeof(*block)),
				 .own_size = sizeof(*block),
				 .origin = *origin,
				 .abi = writer->catalog->abi,
				 .catalog = writer->catalog->derived };
	array_put(&out->blocks, block);
	writer->by_cpu[origin->cpu] = (struct open_block){ block, UINT32_MAX };
	return 0;
}

/*
 * No two CPUs share a struct task, since the text sink takes a task's address to stand for its CPU
 * too.
 */
static int find_place(struct span_writer *writer, const struct span *span,
		      const struct block_origin *origin, struct batch *out)
{
	struct open_block *open = &writer->by_cpu[origin->cpu];
	int err = 0;

	if (unlikely(writer->data.len > MAX_DATA_SIZE || writer->tasks.count == UINT16_MAX))
		err = span_writer_flush(writer, out);
	if (unlikely(!open->block || open->block->origin.clock_epoch != origin->clock_epoch))
		err = err ?: add_block(writer, origin, out);
	if (err || !array_reserve(&writer->entries, 3) || !array_reserve(&writer->tasks, 1) ||
	    !array_reserve(&writer->placeholders, 1) || !array_reserve(out, 1))
		return -ENOMEM;
	if (open->task == UINT32_MAX ||
	    memcmp(&writer->tasks.items[open->task], span->task, sizeof(struct task)) != 0) {
		open->task = writer->tasks.count;
		array_put(&writer->tasks, *span->task);
	}
	array_put(&writer->placeholders, (struct placeholder){ out->count, writer->entries.count });
	array_put(out, (struct item){ .block = open->block });
	return 0;
}

/* Gives the record at @start its common fields and its entry. */
static void end_record(struct span_writer *writer, const struct span *span,
		       const struct event_type *type, size_t start)
{
	char *record = writer->data.data + start;

	store_u16(type->abi, record, type->id);
	store_u16(type->abi, record + RECORD_FLAGS_OFFSET, 0);
	store_u32(type->abi, record + USUAL_PID_OFFSET, span->task->pid);
	entry_set(&writer->entries.items[writer->entries.count++], span->end->time, start,
		  writer->data.len - start, writer->by_cpu[span->end->cpu].task);
}

/* What does not fit is cut. Room has been reserved. */
static void add_located(struct span_writer *writer, size_t start, uint32_t locator_offset,
			struct bytes bytes)
{
	size_t offset = writer->data.len - start, len = MIN(bytes.len, MAX_RECORD_SIZE - offset);

	buf_add(&writer->data, bytes.data, len);
	store_u32(writer->catalog->abi, writer->data.data + start + locator_offset,
		  len << 16 | offset);
}

static const struct record *record_of(const struct span *span, enum span_side side)
{
	return side == BEGINNING ? &span->beginning->edge.record : &span->end->record;
}

static int add_record(struct span_writer *writer, const struct span *span,
		      const struct span_layout *layout)
{
	char *record = buf_reserve(&writer->data, MAX_RECORD_SIZE + 1);
	struct abi abi = writer->catalog->abi;
	size_t start = writer->data.len;

	if (!record)
		return -ENOMEM;
	memset(record, 0, layout->fixed_size);
	writer->data.len += layout->fixed_size;
	store_u64(abi, record + layout->start->offset, span->start);
	store_u64(abi, record + layout->duration->offset, span->duration);
	for (size_t i = 0; i < layout->own_count; i++) {
		if (layout->own[i].kind == FIELD_STRING)
			add_located(writer, start, layout->own[i].offset, span->values[i].text);
		else
			store_u64(abi, record + layout->own[i].offset, span->values[i].number);
	}
	if (unlikely(layout->cut))
		store_u64(abi, record + layout->cut->offset, span->is_cut);
	for (enum span_side side = BEGINNING; side <= END && layout->copies[side].to; side++)
		memcpy(record + layout->copies[side].to,
		       record_of(span, side)->data + layout->copies[side].from,
		       layout->copies[side].size);
	array_for_each(relocation, &layout->relocations) {
		struct bytes bytes = { 0 };

		record_bytes(record_of(span, relocation->side), &relocation->from, &bytes);
		add_located(writer, start, relocation->locator_offset, bytes);
	}
	end_record(writer, span, layout->type, start);
	return 0;
}

void stack_add_frame(struct buf *record, struct abi abi, uint64_t address)
{
	uint8_t word[sizeof(uint64_t)];

	store_u64(abi, word, address);
	buf_add(record, word + (abi.big_endian ? sizeof(word) - abi.long_size : 0), abi.long_size);
}

static int add_stack(struct span_writer *writer, const struct span *span, size_t which)
{
	const struct record *stack =
		which == CALLERS ? &(struct record){ 0 } : &span->stacks[which];
	__typeof__(*writer->stack_types) *types = &writer->stack_types[which];
	struct abi abi = writer->catalog->abi;
	size_t start = writer->data.len;
	int err = 0;

	if (!types->ours || types->original != stack->type)
		err = span_stack_type(writer->catalog, stack->type, &types->ours, NULL);
	if (err)
		return err;
	types->original = stack->type;
	buf_add(&writer->data, stack->data, MIN(stack->size, MAX_STACK_SIZE));
	buf_fill(&writer->data, 0, CALLERS_OFFSET - MIN(stack->size, CALLERS_OFFSET));
	for (const struct open_span *caller = which == CALLERS ? span->beginning->outer : NULL;
	     caller; caller = caller->outer)
		if (!caller->is_doubtful)
			stack_add_frame(&writer->data, abi, caller->edge.tag);
	if (writer->data.failed)
		return -ENOMEM;
	end_record(writer, span, types->ours, start);
	return 0;
}

int span_writer_add(struct span_writer *writer, const struct span *span,
		    const struct span_layout *layout, const struct block_origin *origin,
		    struct batch *out)
{
	int err = find_place(writer, span, origin, out) ?: add_record(writer, span, layout);

	if (!err && span->stacks[0].type)
		err = add_stack(writer, span, 0);
	else if (!err && span->has_callers)
		err = add_stack(writer, span, CALLERS);
	return err || !span->stacks[1].type ? err : add_stack(writer, span, 1);
}
