// SPDX-License-Identifier: LGPL-2.1-or-later
#include "lib/fake_source.h"

#define TICK_ID 7
#define TICKS_PER_BLOCK 200

struct fake_stream {
	struct cpu_stream base;
	struct fake_source *fake;
};

struct tick_record {
	uint8_t header[4];
	uint16_t id;
	uint16_t flags;
	int32_t pid;
	uint32_t value;
};

static struct fake_source *fake_of(struct source *source)
{
	return container_of(source, struct fake_source, source);
}

static struct fake_cpu *buffer_of(struct fake_source *fake, uint32_t id)
{
	return &(stream_id_kind(id) == STREAM_RING ? fake->cpus :
						     fake->perf_buffers)[stream_id_cpu(id)];
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int get(struct cpu_stream *stream, uint64_t *number, struct block **ret)
{
	struct fake_source *fake = container_of(stream, struct fake_stream, base)->fake;
	struct fake_cpu *cpu = buffer_of(fake, cpu_stream_id(stream));

	if (*number == cpu->blocks.count) {
		stream->empty_at = cpu->empty_at;
		cpu->asked++;
		return -EAGAIN;
	}
	if (++fake->loads >= fake->failing_load && fake->failing_load)
		return -EIO;
	*ret = block_ref(cpu->blocks.items[*number]);
	return 0;
}

static uint64_t find(struct cpu_stream *stream, struct position position)
{
	struct fake_source *fake = container_of(stream, struct fake_stream, base)->fake;
	const struct fake_cpu *cpu = buffer_of(fake, cpu_stream_id(stream));
	uint64_t number = 0;

	while (number < cpu->blocks.count &&
	       position_compare(block_last_position(cpu->blocks.items[number]), position) < 0)
		number++;
	return number;
}

static void destroy_stream(struct cpu_stream *stream)
{
	free(stream);
}

static void ignore(struct subscription *subscription)
{
}

static void never_wake(struct subscription *subscription, bool is_impatient,
		       void (*wake)(void *context), void *context)
{
}

static void add_stream(struct fake_source *fake, uint32_t cpu, enum stream_kind kind,
		       struct stream_set *set)
{
	static const struct cpu_stream_ops ops = { get, find, destroy_stream };
	struct fake_stream *stream = calloc(1, sizeof(*stream));
	uint32_t id = stream_id(cpu, kind);

	require(stream);
	stream->fake = fake;
	stream->base = (struct cpu_stream){
		&ops,
		cpu,
		kind,
		.end = set->subscription ? STREAM_ENDLESS : buffer_of(fake, id)->blocks.count,
		.is_numbered = fake->is_numbered,
	};
	if (fake->is_numbered)
		stream->base.base = (struct position){ .stream_id = id, .seq = seq_run_start(1) };
	require(!stream_set_add(set, &stream->base, NULL));
}

static int open_streams(struct instance *instance, const struct stream_request *request,
			struct stream_set *ret, struct error *error)
{
	static const struct subscription_ops subscription_ops = { .wait = never_wake,
								  .cancel = ignore,
								  .destroy = ignore };
	static struct subscription subscription = { &subscription_ops };
	struct fake_source *fake = fake_of(instance->source);
	bool is_endless = request->follows && fake->source.is_live;

	ret->clock = trace_clock_parse("local");
	ret->version = fake->version;
	ret->subscription = is_endless ? &subscription : NULL;
	for_each_cpu(cpu, &request->cpus) {
		add_stream(fake, cpu, STREAM_RING, ret);
		if (fake->perf_buffers[cpu].blocks.count)
			add_stream(fake, cpu, STREAM_PERF, ret);
	}
	return 0;
}

static int read_text(struct instance *instance, enum source_text text, struct buf *out)
{
	return -ENOENT;
}

static void clear_buffer(struct fake_cpu *buffer)
{
	array_for_each(block, &buffer->blocks) {
		/* Whatever read it has let go. */
		require((*block)->refs == 1);
		block_unref(*block);
	}
	array_deinit(&buffer->blocks);
}

static void destroy(struct source *source)
{
	struct fake_source *fake = fake_of(source);

	for (size_t i = 0; i < FAKE_MAX_CPUS; i++) {
		clear_buffer(&fake->cpus[i]);
		clear_buffer(&fake->perf_buffers[i]);
	}
	builder_destroy(fake->builder);
	source_deinit(source);
	free(fake);
}

struct fake_source *fake_source_create(uint32_t cpu_count, bool is_live)
{
	static const struct source_ops ops = { .destroy = destroy,
					       .open_streams = open_streams,
					       .read_text = read_text };
	static const char format[] =
		"name: tick\nID: 7\nformat:\n" COMMON_FIELDS "\n" FIELD("u32 value", 8, 4, 0)
	"\nprint fmt: \"%u\", REC->value\n";
	struct fake_source *fake = calloc(1, sizeof(*fake));

	require(fake && !source_init(&fake->source, &ops, HOST_ABI, NULL, NULL));
	require(!catalog_add(fake->source.catalog, "test", format, strlen(format), NULL, NULL));
	fake->builder = builder_create(fake->source.catalog);
	require(fake->builder);
	fake->source.is_live = is_live;
	fake->source.root = &fake->root;
	fake->root = (struct instance){ .source = &fake->source, .name = "" };
	for (uint32_t cpu = 0; cpu < cpu_count; cpu++)
		cpu_set_add(&fake->root.cpus, cpu);
	return fake;
}

static void add_event(struct builder *builder, const struct fake_entry *entry)
{
	struct tick_record record = { .id = TICK_ID, .pid = 1, .value = entry->value };
	uint32_t words = sizeof(record) / 4 - 1;

	store_u32(HOST_ABI, record.header, HOST_BIG_ENDIAN ? words << RECORD_DELTA_BITS : words);
	require(builder_add_slice(builder, (struct slice){ entry->time, (uint8_t *)&record,
							   sizeof(record) }) == 1);
}

struct block *fake_add_block(struct fake_source *fake, uint32_t id,
			     const struct fake_entry *entries, size_t count)
{
	static const struct builder_hooks no_hooks;
	struct fake_cpu *buffer = buffer_of(fake, id);
	struct block *block;

	builder_start(fake->builder,
		      &(struct block_origin){ stream_id_cpu(id), entries->clock_epoch,
					      trace_clock_parse("local"), stream_id_kind(id) });
	for (const struct fake_entry *entry = entries; entry < entries + count; entry++) {
		if (entry->is_gap)
			builder_add_gap(fake->builder,
					(struct gap){ .lost = entry->value, .cause = LOSS_OVERRUN },
					entry->time);
		else
			add_event(fake->builder, entry);
	}
	require(!builder_finish(fake->builder, &no_hooks, NULL, &block) && block);
	block->is_numbered = fake->is_numbered;
	if (!fake->is_numbered)
		block->base_seq = (uint64_t)buffer->blocks.count << 24;
	else if (buffer->blocks.count)
		block->base_seq = block_last_position(*array_last(&buffer->blocks)).seq;
	else
		block->base_seq = seq_run_start(1);
	require(array_add(&buffer->blocks, block));
	return block;
}

void fake_add_ticks(struct fake_source *fake, uint32_t count)
{
	uint32_t cpu_count = cpu_set_count(&fake->root.cpus);
	struct fake_entry entries[TICKS_PER_BLOCK];

	for (uint32_t cpu = 0; cpu < cpu_count; cpu++) {
		size_t filled = 0;

		for (uint32_t tick = cpu + 1; tick <= count; tick += cpu_count) {
			entries[filled++] = (struct fake_entry){ .time = tick, .value = tick };
			if (filled < TICKS_PER_BLOCK && tick + cpu_count <= count)
				continue;
			fake_add_block(fake, cpu, entries, filled);
			filled = 0;
		}
	}
}

uint32_t fake_value(struct item item)
{
	return item_gap(item) ? item_gap(item)->lost :
				load_u32(HOST_ABI, item_record(item).data + 8);
}

const struct query *fake_query(struct fake_source *fake, const char *path)
{
	auto_free char *copy = strdup(path);
	const struct query *query = empty_query;

	for (char *rest = *path ? copy : NULL; rest;)
		require(!query_narrow(&query, &fake->root, strsep(&rest, "/"), NULL));
	return query;
}

struct reader *fake_open(struct fake_source *fake, const char *path, enum reader_mode mode,
			 unsigned int flags)
{
	struct reader_request request = { &fake->root, fake_query(fake, path), mode,
					  .flags = flags };
	struct reader *reader;

	require(!reader_open(&request, &reader, NULL));
	query_unref(request.query);
	return reader;
}
