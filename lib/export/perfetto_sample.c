// SPDX-License-Identifier: LGPL-2.1-or-later
/* The numbers are those of protos/perfetto/trace/profiling/ in Perfetto's source. */
#include "export/perfetto_sample.h"

#include "base/protobuf.h"
#include "field/frames.h"

enum {
	TRACE_PACKET = 1,
	PACKET_TIME = 8,
	PACKET_SEQUENCE = 10,
	PACKET_INTERNED = 12,
	PACKET_FLAGS = 13,
	PACKET_DEFAULTS = 59,
	PACKET_SAMPLE = 66
};
enum {
	DEFAULTS_OF_SAMPLES = 12,
	DEFAULTS_TIMEBASE = 1,
	TIMEBASE_NAME = 10
};
enum {
	SAMPLE_CPU = 1,
	SAMPLE_TGID = 2,
	SAMPLE_PID = 3,
	SAMPLE_STACK = 4,
	SAMPLE_MODE = 5
};
enum interned_kind {
	INTERNED_FUNCTION = 5,
	INTERNED_FRAME = 6,
	INTERNED_STACK = 7,
	INTERNED_BUILD_ID = 16,
	INTERNED_PATH = 17,
	INTERNED_MAPPING = 19
};
enum {
	INTERNED_ID = 1,
	STRING_TEXT = 2,
	MAPPING_BUILD_ID = 2,
	MAPPING_PATH = 7,
	FRAME_FUNCTION = 2,
	FRAME_MAPPING = 3,
	FRAME_OFFSET = 4,
	STACK_FRAME = 2
};

#define STATE_IS_CLEARED 1
#define NEEDS_STATE 2
#define MODE_KERNEL 1
#define MODE_USER 2

/* Perfetto takes a mapping of this path for the kernel's. */
#define KERNEL_PATH "kernel"

/* A message of InternedData. Its key is its kind, in one byte, and its fields but for the id. */
struct interned {
	struct hash_link link;
	uint64_t id;
	char key[];
};

struct sequence {
	struct hash_link link;
	const struct event_type *counter;
	struct hash_map interned;
};

struct sample_writer {
	const struct render_job *job;
	struct hash_map sequences;
	struct sequence *sequence; /* of the sample at hand */
	struct stack stack;
	struct buf news; /* an InternedData, for that sample */
	struct buf key, stack_key;
};

static struct buf *begin_key(struct buf *key, enum interned_kind kind)
{
	key->len = 0;
	buf_add_char(key, (char)kind);
	return key;
}

/* Returns the id of the message that @key is for. */
static uint64_t intern(struct sample_writer *writer, const struct buf *key)
{
	struct hash_map *map = &writer->sequence->interned;
	struct interned *known = key->failed ? NULL : hash_map_find(map, key->data, key->len);
	struct buf *news = &writer->news;
	size_t message;

	if (known)
		return known->id;
	known = key->failed ? NULL : malloc(sizeof(*known) + key->len);
	if (!known || !buf_reserve(news, key->len) ||
	    hash_map_add(map, &known->link, memcpy(known->key, key->data, key->len), key->len)) {
		free(known);
		news->failed = true;
		return 0;
	}
	known->id = hash_map_count(map);
	message = proto_begin(news, *key->data);
	proto_add_number(news, INTERNED_ID, known->id);
	buf_add(news, key->data + 1, key->len - 1);
	proto_end(news, message);
	return known->id;
}

static uint64_t intern_string(struct sample_writer *writer, enum interned_kind kind,
			      const void *text, size_t len)
{
	proto_add_bytes(begin_key(&writer->key, kind), STRING_TEXT, text, len);
	return intern(writer, &writer->key);
}

/* Perfetto puts a slash before each part of a path, so all of it can be one part. */
static uint64_t intern_mapping(struct sample_writer *writer, const struct object *object)
{
	const char *path = object->is_kernel ? KERNEL_PATH : object->path ?: object->name;
	uint64_t build_id =
		intern_string(writer, INTERNED_BUILD_ID, object->build_id, object->build_id_size);
	uint64_t part;

	path += *path == '/';
	part = intern_string(writer, INTERNED_PATH, path, strlen(path));
	proto_add_number(begin_key(&writer->key, INTERNED_MAPPING), MAPPING_BUILD_ID, build_id);
	proto_add_number(&writer->key, MAPPING_PATH, part);
	return intern(writer, &writer->key);
}

static uint64_t intern_frame(struct sample_writer *writer, const struct stack_frame *frame,
			     uint64_t mapping)
{
	uint64_t function = intern_string(writer, INTERNED_FUNCTION, frame->name, frame->name_len);

	proto_add_number(begin_key(&writer->key, INTERNED_FRAME), FRAME_FUNCTION, function);
	proto_add_number(&writer->key, FRAME_MAPPING, mapping);
	proto_add_number(&writer->key, FRAME_OFFSET,
			 frame->offset == OFFSET_UNKNOWN ? 0 : frame->offset);
	return intern(writer, &writer->key);
}

/* Perfetto has the outermost frame first. */
static uint64_t intern_stack(struct sample_writer *writer)
{
	struct buf *key = begin_key(&writer->stack_key, INTERNED_STACK);
	const struct object *object = NULL;
	uint64_t mapping = 0;

	for (size_t i = writer->stack.depth; i--;) {
		const struct stack_frame *frame = writer->stack.frames[i];

		if (frame->object != object)
			mapping = intern_mapping(writer, frame->object);
		object = frame->object;
		proto_add_number(key, STACK_FRAME, intern_frame(writer, frame, mapping));
	}
	return intern(writer, key);
}

static size_t begin_packet(const struct event_type *counter, uint32_t flags, struct buf *out)
{
	size_t packet = proto_begin(out, TRACE_PACKET);

	proto_add_number(out, PACKET_SEQUENCE, PERFETTO_FIRST_COUNTER_SEQUENCE + counter->index);
	proto_add_number(out, PACKET_FLAGS, flags);
	return packet;
}

static void add_fresh_start(const struct event_type *counter, struct buf *out)
{
	size_t packet = begin_packet(counter, STATE_IS_CLEARED, out);
	size_t defaults = proto_begin(out, PACKET_DEFAULTS);
	size_t of_samples = proto_begin(out, DEFAULTS_OF_SAMPLES);
	size_t timebase = proto_begin(out, DEFAULTS_TIMEBASE);

	proto_add_string(out, TIMEBASE_NAME, counter->name);
	proto_end(out, timebase);
	proto_end(out, of_samples);
	proto_end(out, defaults);
	proto_end(out, packet);
}

/* NULL if out of memory. */
static struct sequence *sequence_of(struct sample_writer *writer, const struct event_type *counter,
				    struct buf *out)
{
	struct sequence *sequence = hash_map_find(&writer->sequences, &counter, sizeof(void *));

	if (sequence)
		return sequence;
	sequence = calloc(1, sizeof(*sequence));
	if (!sequence)
		return NULL;
	sequence->counter = counter;
	if (hash_map_add(&writer->sequences, &sequence->link, &sequence->counter, sizeof(void *))) {
		free(sequence);
		return NULL;
	}
	add_fresh_start(counter, out);
	return sequence;
}

static void add_sample(struct sample_writer *writer, const struct event_type *counter,
		       struct item item, struct buf *out)
{
	struct stacks stacks = stacks_of(writer->job->batch, item);
	const struct task *task = item_task(item);
	size_t packet, sample;

	writer->sequence = sequence_of(writer, counter, out);
	if (!writer->sequence || frames_read(writer->job->printer, stacks, &writer->stack)) {
		out->failed = true;
		return;
	}
	packet = begin_packet(counter, NEEDS_STATE, out);
	proto_add_number(out, PACKET_TIME, item_nanoseconds(item));
	sample = proto_begin(out, PACKET_SAMPLE);
	proto_add_number(out, SAMPLE_CPU, item.block->origin.cpu);
	proto_add_number(out, SAMPLE_TGID, task->tgid ?: MAX(task->pid, 0));
	proto_add_number(out, SAMPLE_PID, MAX(task->pid, 0));
	if (writer->stack.depth)
		proto_add_number(out, SAMPLE_STACK, intern_stack(writer));
	proto_add_number(out, SAMPLE_MODE, stacks.kernel.block ? MODE_KERNEL : MODE_USER);
	proto_end(out, sample);
	if (writer->news.len)
		proto_add_bytes(out, PACKET_INTERNED, writer->news.data, writer->news.len);
	out->failed |= writer->news.failed;
	writer->news.len = 0;
	proto_end(out, packet);
}

static void destroy_sequence(void *item)
{
	hash_map_clear(&((struct sequence *)item)->interned, free);
	free(item);
}

void perfetto_add_samples(const struct render_job *job, struct buf *out)
{
	struct sample_writer writer = { .job = job };

	array_for_each(item, job->batch) {
		const struct event_type *type = item_gap(*item) ? NULL : item_record(*item).type;

		if (type && type->is_sample)
			add_sample(&writer, type, *item, out);
	}
	hash_map_clear(&writer.sequences, destroy_sequence);
	stack_deinit(&writer.stack);
	buf_deinit(&writer.news);
	buf_deinit(&writer.key);
	buf_deinit(&writer.stack_key);
}
