// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/span/writer.h"

/* A stack can be as large as a sub-buffer, and is cut. */
#define MAX_STACK_SIZE (64 * KIB)
#define MAX_RECORD_SIZE UINT16_MAX

/* A span has an entry of its own, and one for each of its two stacks. */
#define MAX_SPAN_ENTRIES 3
#define MAX_SPAN_SIZE (MAX_RECORD_SIZE + 2 * MAX_STACK_SIZE + 2 * RECORD_SLACK)

/* The pages take no more spans past any of these. What is left of the data is given back. */
#define MAX_ENTRIES 2048
#define MAX_TASKS 1024
#define FULL_DATA_SIZE (192 * KIB)

#define DATA_OFFSET (MAX_ENTRIES * sizeof(struct block_entry) + MAX_TASKS * sizeof(struct task))

#define CALLERS 2 /* in place of the index of a stack */

int span_writer_init(struct span_writer *writer, struct catalog *catalog, uint32_t cpu_count)
{
	*writer = (struct span_writer){ .catalog = catalog };
	writer->by_cpu = calloc(cpu_count + 1, sizeof(*writer->by_cpu));
	return writer->by_cpu ? 0 : -ENOMEM;
}

void span_writer_deinit(struct span_writer *writer)
{
	pages_unref(writer->pages);
	free(writer->by_cpu);
	array_deinit(&writer->stack_types);
}

void span_writer_start(struct span_writer *writer, const struct batch *out)
{
	writer->first_block = out->blocks.count;
}

void span_writer_flush(struct span_writer *writer, struct batch *out)
{
	size_t count = out->blocks.count - writer->first_block;

	if (!writer->pages)
		return;
	pages_trim(writer->pages, DATA_OFFSET + writer->data_size);
	for (; writer->first_block < out->blocks.count; writer->first_block++) {
		struct block *block = out->blocks.items[writer->first_block];

		block->pages = pages_ref(writer->pages);
		block->footprint += writer->pages->footprint / count;
		block->entry_count = writer->entry_count;
		block->task_count = writer->task_count;
		writer->by_cpu[block->origin.cpu].block = NULL;
	}
	pages_unref(take_ptr(writer->pages));
}

static int add_pages(struct span_writer *writer)
{
	writer->pages = pages_create(DATA_OFFSET + FULL_DATA_SIZE + MAX_SPAN_SIZE);
	if (!writer->pages)
		return -ENOMEM;
	writer->entries = (void *)writer->pages->bytes;
	writer->tasks = (void *)(writer->entries + MAX_ENTRIES);
	writer->data = writer->pages->bytes + DATA_OFFSET;
	writer->entry_count = writer->task_count = writer->data_size = 0;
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
				 .catalog = writer->catalog->derived,
				 .entries = writer->entries,
				 .tasks = writer->tasks,
				 .data = writer->data };
	array_put(&out->blocks, block);
	writer->by_cpu[origin->cpu] = (struct open_block){ block, UINT32_MAX };
	return 0;
}

static inline bool is_full(const struct span_writer *writer)
{
	return writer->data_size > FULL_DATA_SIZE || writer->task_count == MAX_TASKS ||
	       writer->entry_count > MAX_ENTRIES - MAX_SPAN_ENTRIES;
}

static __attribute__((noinline)) int make_room(struct span_writer *writer,
					       const struct block_origin *origin, struct batch *out)
{
	if (is_full(writer))
		span_writer_flush(writer, out);
	if (!writer->pages && add_pages(writer))
		return -ENOMEM;
	return add_block(writer, origin, out);
}

/* No two CPUs share a task, since text takes a task's address to stand for its CPU too. */
static inline int find_place(struct span_writer *writer, const struct span *span,
			     const struct block_origin *origin, struct batch *out)
{
	struct open_block *open = &writer->by_cpu[origin->cpu];

	if (unlikely(!open->block || open->block->origin.clock_epoch != origin->clock_epoch ||
		     is_full(writer)) &&
	    make_room(writer, origin, out))
		return -ENOMEM;
	if (open->task == UINT32_MAX ||
	    memcmp(&writer->tasks[open->task], span->task, sizeof(struct task)) != 0) {
		open->task = writer->task_count++;
		writer->tasks[open->task] = *span->task;
	}
	if (!array_add(out, (struct item){ open->block, &writer->entries[writer->entry_count] }))
		return -ENOMEM;
	return 0;
}

/* Gives the record that has just been written, of @size bytes, its common fields and its entry. */
static inline void end_record(struct span_writer *writer, const struct span *span,
			      const struct event_type *type, size_t size)
{
	uint8_t *record = writer->data + writer->data_size;
	struct abi abi = type->abi;

	entry_set(&writer->entries[writer->entry_count++], span->end->time, writer->data_size, size,
		  writer->by_cpu[span->end->cpu].task);
	writer->data_size += size;
	store_u16(abi, record, type->id);
	store_u16(abi, record + RECORD_FLAGS_OFFSET, 0);
	store_u32(abi, record + USUAL_PID_OFFSET, span->task->pid);
}

/* Appends to a record of @size bytes, and returns its new size. What does not fit is cut. */
static inline size_t add_located(struct abi abi, uint8_t *record, size_t size,
				 uint32_t locator_offset, struct bytes bytes)
{
	size_t len = MIN(bytes.len, MAX_RECORD_SIZE - size);

	if (len)
		memcpy(record + size, bytes.data, len);
	store_u32(abi, record + locator_offset, len << 16 | size);
	return size + len;
}

static const struct record *record_of(const struct span *span, enum span_side side)
{
	return side == BEGINNING ? &span->beginning->edge.record : &span->end->record;
}

/* Sets @count fields of a record of @size bytes, and returns its new size. */
static inline size_t add_values(struct abi abi, uint8_t *record, size_t size,
				const struct field *fields, const struct span_value *values,
				size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (fields[i].kind == FIELD_STRING)
			size = add_located(abi, record, size, fields[i].offset, values[i].text);
		else
			store_u64(abi, record + fields[i].offset, values[i].number);
	}
	return size;
}

static inline void add_record(struct span_writer *writer, const struct span *span,
			      const struct span_layout *layout)
{
	uint8_t *record = writer->data + writer->data_size;
	struct abi abi = writer->catalog->abi;
	size_t size = layout->fixed_size;

	memset(record, 0, size);
	store_u64(abi, record + layout->start->offset, span->start);
	store_u64(abi, record + layout->duration->offset, span->duration);
	size = add_values(abi, record, size, layout->own, span->values, layout->own_count);
	if (unlikely(layout->added_count))
		size = add_values(abi, record, size, layout->added, span->added.values,
				  layout->added_count);
	if (unlikely(layout->cut))
		store_u64(abi, record + layout->cut->offset, span->is_cut);
	for (enum span_side side = BEGINNING; side <= END && layout->copies[side].to; side++)
		memcpy(record + layout->copies[side].to,
		       record_of(span, side)->data + layout->copies[side].from,
		       layout->copies[side].size);
	array_for_each(relocation, &layout->relocations) {
		struct bytes bytes = { 0 };

		record_bytes(record_of(span, relocation->side), &relocation->from, &bytes);
		size = add_located(abi, record, size, relocation->locator_offset, bytes);
	}
	end_record(writer, span, layout->type, size);
}

static uint8_t *put_frame(uint8_t *to, struct abi abi, uint64_t address)
{
	if (abi.long_size == sizeof(uint64_t))
		store_u64(abi, to, address);
	else
		store_u32(abi, to, address);
	return to + abi.long_size;
}

void stack_add_frame(struct buf *record, struct abi abi, uint64_t address)
{
	uint8_t word[sizeof(uint64_t)];

	buf_add(record, word, put_frame(word, abi, address) - word);
}

static int find_stack_type(struct span_writer *writer, const struct event_type *original,
			   const struct event_type **ret)
{
	int err;

	array_for_each(known, &writer->stack_types) {
		if (known->original == original) {
			*ret = known->ours;
			return 0;
		}
	}
	err = span_stack_type(writer->catalog, original, ret, NULL);
	if (err)
		return err;
	return array_add(&writer->stack_types, (struct stack_type){ original, *ret }) ? 0 : -ENOMEM;
}

static int add_stack(struct span_writer *writer, const struct span *span, size_t which)
{
	const struct record *stack =
		which == CALLERS ? &(struct record){ 0 } : &span->stacks[which];
	struct abi abi = writer->catalog->abi;
	uint8_t *record = writer->data + writer->data_size, *end;
	size_t size = MIN(stack->size, MAX_STACK_SIZE);
	const struct event_type *type;
	int err = find_stack_type(writer, stack->type, &type);

	if (err)
		return err;
	memset(record, 0, CALLERS_OFFSET);
	if (size)
		memcpy(record, stack->data, size);
	end = record + MAX(size, CALLERS_OFFSET);
	for (const struct open_span *caller = which == CALLERS ? span->beginning->outer : NULL;
	     caller; caller = caller->outer)
		if (!caller->is_doubtful)
			end = put_frame(end, abi, caller->edge.tag);
	end_record(writer, span, type, end - record);
	return 0;
}

int span_writer_add(struct span_writer *writer, const struct span *span,
		    const struct span_layout *layout, const struct block_origin *origin,
		    struct batch *out)
{
	int err = find_place(writer, span, origin, out);

	if (err)
		return err;
	add_record(writer, span, layout);
	if (span->stacks[0].type)
		err = add_stack(writer, span, 0);
	else if (span->has_callers)
		err = add_stack(writer, span, CALLERS);
	if (!err && span->stacks[1].type)
		err = add_stack(writer, span, 1);
	return err;
}
