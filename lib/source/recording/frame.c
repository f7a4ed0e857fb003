// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/recording/frame.h"

#define MAGIC UINT32_C(0x46766674) /* "tfvF" */
#define TASK_SIZE (4 + TASK_NAME_SIZE)
#define PART_HEADER_SIZE 16
#define CLOCK_NAME_SIZE 20

enum header_offset {
	AT_MAGIC = 0,
	AT_SIZE = 4,
	AT_CHECKSUM = 8,
	AT_STREAM = 16,
	AT_CLOCK_EPOCH = 20,
	AT_FIRST_TIME = 24,
	AT_BASE_SEQ = 32,
	AT_FORMAT_COUNT = 40,
	AT_CLOCK = 44,
};

/* A part's kind is this for records, and one more than its cause for a gap. */
#define PART_RECORDS 0
/* If a frame has this, it comes first, and has a tgid for each task. */
#define PART_TGIDS 64
#define TGID_SIZE 4
/* A task and its tgid, as they are in the records that follow. */
#define PART_TASK 65

static const struct abi little = { .big_endian = false };

const char *recording_text_file(enum source_text text)
{
	static const char *const names[TEXT_COUNT] = {
		[TEXT_HEADER_PAGE] = "header_page",
		[TEXT_HEADER_EVENT] = "header_event",
		[TEXT_KALLSYMS] = "kallsyms",
		[TEXT_PRINTK_FORMATS] = "printk_formats",
	};

	return names[text];
}

/* Fletcher's two sums, over the 64-bit words after the checksum. */
static uint64_t checksum(const uint8_t *frame, size_t size)
{
	uint64_t sum = size, sum_of_sums = 0;

	for (size_t at = AT_STREAM; at < size; at += sizeof(uint64_t)) {
		sum += load_u64(little, frame + at);
		sum_of_sums += sum;
	}
	return sum_of_sums * HASH_MULTIPLIER ^ sum;
}

static void add_part(struct buf *out, uint32_t kind, uint64_t time, const void *data, uint32_t len)
{
	uint8_t header[PART_HEADER_SIZE];

	store_u32(little, header, kind);
	store_u32(little, header + 4, len);
	store_u64(little, header + 8, time);
	buf_add(out, header, sizeof(header));
	buf_add(out, data, data ? len : 0);
}

static bool is_pid_listed_twice(const struct block *block, const struct task *task)
{
	for (uint32_t i = 0; i < block->task_count; i++)
		if (block->tasks[i].pid == task->pid && &block->tasks[i] != task)
			return true;
	return false;
}

/*
 * Samples have the names of their own times, even with no task events to make a history of. Each is
 * a slice of its own.
 */
static void restate_task(const struct block *block, uint32_t index, const struct task **last,
			 struct buf *out)
{
	const struct task *task = item_task((struct item){ block, &block->entries[index] });
	uint8_t part[TASK_SIZE + TGID_SIZE];

	if (task != *last && is_pid_listed_twice(block, task)) {
		store_u32(little, part, task->pid);
		memcpy(part + 4, task->name, TASK_NAME_SIZE);
		store_u32(little, part + TASK_SIZE, task->tgid);
		add_part(out, PART_TASK, 0, part, sizeof(part));
	}
	*last = task;
}

static void add_content(const struct block *block, struct buf *out)
{
	const struct task *last_task = NULL;
	const struct block_slice *slice = block->slices;
	uint8_t word[sizeof(uint64_t)];

	store_u32(little, word, block->task_count);
	buf_add(out, word, 4);
	for (uint32_t i = 0; i < block->task_count; i++) {
		store_u32(little, word, block->tasks[i].pid);
		buf_add(out, word, 4);
		buf_add(out, block->tasks[i].name, TASK_NAME_SIZE);
	}
	add_part(out, PART_TGIDS, 0, NULL, block->task_count * TGID_SIZE);
	for (uint32_t i = 0; i < block->task_count; i++) {
		store_u32(little, word, block->tasks[i].tgid);
		buf_add(out, word, TGID_SIZE);
	}
	for (uint32_t i = 0; i < block->entry_count;) {
		const struct gap *gap = item_gap((struct item){ block, &block->entries[i] });

		if (gap) {
			store_u64(little, word, gap->lost);
			add_part(out, 1 + gap->cause, block->entries[i++].time, word, sizeof(word));
		} else {
			if (block->origin.kind == STREAM_PERF)
				restate_task(block, i, &last_task, out);
			add_part(out, PART_RECORDS, slice->time, block->data + slice->offset,
				 slice->len);
			i += slice++->entry_count;
		}
	}
}

/* Completes the frame that starts at @start and ends with @out. */
static void seal(const struct frame_mark *head, uint32_t format_count, size_t start,
		 struct buf *out)
{
	uint8_t *frame;

	buf_fill(out, 0, (start - out->len) % sizeof(uint64_t));
	if (out->failed)
		return;
	frame = (uint8_t *)out->data + start;
	store_u32(little, frame + AT_MAGIC, MAGIC);
	store_u32(little, frame + AT_SIZE, out->len - start);
	store_u32(little, frame + AT_STREAM, origin_stream_id(&head->origin));
	store_u32(little, frame + AT_CLOCK_EPOCH, head->origin.clock_epoch);
	store_u64(little, frame + AT_FIRST_TIME, head->time);
	store_u64(little, frame + AT_BASE_SEQ, head->seq);
	store_u32(little, frame + AT_FORMAT_COUNT, format_count);
	memcpy(frame + AT_CLOCK, head->origin.clock.name, CLOCK_NAME_SIZE);
	store_u64(little, frame + AT_CHECKSUM, checksum(frame, out->len - start));
}

void frame_write(const struct block *block, uint32_t format_count, struct buf *out)
{
	size_t start = out->len;

	buf_fill(out, 0, FRAME_HEADER_SIZE);
	add_content(block, out);
	seal(&(struct frame_mark){ block->origin, block->entries->time, block->base_seq },
	     format_count, start, out);
}

void frame_write_mark(const struct frame_mark *mark, struct buf *out)
{
	size_t start = out->len;

	buf_fill(out, 0, FRAME_EMPTY_SIZE);
	seal(mark, 0, start, out);
}

bool frame_has_magic(const uint8_t *bytes)
{
	return load_u32(little, bytes + AT_MAGIC) == MAGIC;
}

bool frame_parse_header(const uint8_t bytes[FRAME_HEADER_SIZE], struct frame_header *ret)
{
	*ret = (struct frame_header){
		.size = load_u32(little, bytes + AT_SIZE),
		.stream_id = load_u32(little, bytes + AT_STREAM),
		.clock_epoch = load_u32(little, bytes + AT_CLOCK_EPOCH),
		.first_time = load_u64(little, bytes + AT_FIRST_TIME),
		.base_seq = load_u64(little, bytes + AT_BASE_SEQ),
		.format_count = load_u32(little, bytes + AT_FORMAT_COUNT),
	};
	return frame_has_magic(bytes) && ret->size > FRAME_HEADER_SIZE &&
	       ret->size <= FRAME_MAX_SIZE && ret->size % sizeof(uint64_t) == 0 &&
	       stream_id_cpu(ret->stream_id) < MAX_CPUS;
}

struct trace_clock frame_clock(const uint8_t bytes[FRAME_HEADER_SIZE])
{
	char name[CLOCK_NAME_SIZE + 1] = "";

	memcpy(name, bytes + AT_CLOCK, CLOCK_NAME_SIZE);
	return trace_clock_parse(name);
}

/* @tgid may be NULL. */
static void read_task(const uint8_t *at, const uint8_t *tgid, struct builder *builder)
{
	struct task task = { .pid = (int32_t)load_u32(little, at) };

	memcpy(task.name, at + 4, TASK_NAME_SIZE);
	task.tgid = tgid ? MAX((int32_t)load_u32(little, tgid), 0) : 0;
	builder_name_task(builder, &task);
}

/* Returns where the other parts start, or NULL. */
static const uint8_t *read_tasks(const uint8_t *at, const uint8_t *end, struct builder *builder)
{
	size_t count = load_u32(little, at);
	const uint8_t *parts, *tgids = NULL;

	at += 4;
	if (count > (size_t)(end - at) / TASK_SIZE)
		return NULL;
	parts = at + count * TASK_SIZE;
	if (end - parts >= PART_HEADER_SIZE && load_u32(little, parts) == PART_TGIDS) {
		tgids = parts + PART_HEADER_SIZE;
		if (load_u32(little, parts + 4) != count * TGID_SIZE ||
		    count * TGID_SIZE > (size_t)(end - tgids))
			return NULL;
		parts = tgids + count * TGID_SIZE;
	}
	for (size_t i = 0; i < count; i++, at += TASK_SIZE)
		read_task(at, tgids ? tgids + i * TGID_SIZE : NULL, builder);
	return parts;
}

bool frame_read_content(struct bytes content, struct builder *builder)
{
	const uint8_t *end = content.data + content.len,
		      *at = read_tasks(content.data, end, builder);

	if (!at)
		return false;
	while (end - at >= PART_HEADER_SIZE) {
		uint32_t kind = load_u32(little, at);
		struct slice part = { load_u64(little, at + 8), at + PART_HEADER_SIZE,
				      load_u32(little, at + 4) };

		if (part.len > (size_t)(end - part.data))
			return false;
		if (kind == PART_RECORDS)
			builder_add_slice(builder, part);
		else if (kind == PART_TASK && part.len == TASK_SIZE + TGID_SIZE)
			read_task(part.data, part.data + TASK_SIZE, builder);
		else if (kind <= LOSS_CAUSE_COUNT && part.len == sizeof(uint64_t))
			builder_add_gap(builder,
					(struct gap){ .lost = load_u64(little, part.data),
						      .cause = kind - 1 },
					part.time);
		else
			return false;
		at = part.data + part.len;
	}
	return true;
}

bool frame_read(struct bytes frame, struct builder *builder)
{
	struct frame_header header = { 0 };

	if (frame.len >= FRAME_HEADER_SIZE && frame_parse_header(frame.data, &header) &&
	    header.size == frame.len &&
	    checksum(frame.data, frame.len) == load_u64(little, frame.data + AT_CHECKSUM) &&
	    frame_read_content(
		    (struct bytes){ frame.data + FRAME_HEADER_SIZE, frame.len - FRAME_HEADER_SIZE },
		    builder))
		return true;
	builder_add_damage(builder, "a frame of the recording is damaged", header.first_time);
	return false;
}
