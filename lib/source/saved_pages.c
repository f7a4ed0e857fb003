// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/saved_pages.h"

#include "block/notes.h"

#define CHUNK_SEQ_BITS 24

void page_map_init(struct page_map *map, const struct chunk_ops *ops,
		   const struct saved_pages *pages)
{
	*map = (struct page_map){ .base = { ops, 1, pages->source }, .pages = pages };
	loss_tally_init(&map->tally);
}

static void name_tasks(void *context, struct task *tasks, size_t count)
{
	task_table_name(context, tasks, count);
}

static void correct_times(const struct saved_pages *pages, struct builder *builder)
{
	uint32_t count;
	struct block_entry *entries = builder_entries(builder, &count);

	/* Damage has no time of its own. */
	for (uint32_t i = count; i-- > 1;)
		if (unlikely(!entries[i - 1].time) && entry_is_gap(&entries[i - 1]))
			entries[i - 1].time = entries[i].time;
	for (uint32_t i = 0; pages->adjust && i < count; i++)
		entries[i].time = pages->adjust(pages->adjust_context, entries[i].time);
}

int page_map_build(const struct saved_stream *stream, uint64_t number, struct loader *loader,
		   const char *damage, struct block **ret)
{
	static const struct builder_hooks hooks = { .name_tasks = name_tasks };
	const struct saved_pages *pages = page_map_of(stream)->pages;
	const struct subbuf_layout *layout = &pages->layout;
	const uint8_t *bytes = (const uint8_t *)loader->bytes.data;
	struct builder *builder = loader->builder;
	int err;

	builder_start(builder, &(struct block_origin){ stream->base.cpu, 0, pages->clock });
	for (size_t at = 0; at + layout->size <= loader->bytes.len; at += layout->size) {
		if (pages->has_notes)
			builder_add_noted_subbuf(builder, layout, bytes + at);
		else
			builder_add_subbuf(builder, layout, bytes + at);
	}
	if (damage || loader->bytes.len % layout->size)
		builder_add_damage(builder, damage ?: "the data ends within a sub-buffer", 0);
	correct_times(pages, builder);

	err = builder_finish(builder, &hooks, (void *)pages->tasks, ret);
	/* The chunk before is not at hand, but this is above anything that it could have. */
	if (*ret)
		(*ret)->base_seq = number << CHUNK_SEQ_BITS;
	return err;
}

int page_map_add_losses(const struct saved_stream *stream, struct instance_status *ret)
{
	return loss_tally_add(&page_map_of(stream)->tally, stream, 0, stream->base.end, ret);
}

void saved_cpu_init(struct saved_cpu *cpu, uint32_t number)
{
	*cpu = (struct saved_cpu){ .number = number };
	pthread_mutex_init(&cpu->lock, NULL);
}

void saved_cpu_deinit(struct saved_cpu *cpu)
{
	if (cpu->map)
		chunk_map_unref(&take_ptr(cpu->map)->base);
}

static int open_locked(struct saved_cpu *cpu, const struct map_request *request,
		       struct stream_set *set)
{
	struct cpu_stream *stream;

	if (!cpu->map || cpu->stamp != request->stamp) {
		int err;

		saved_cpu_deinit(cpu);
		err = request->create(cpu, request, &cpu->map);
		if (err)
			return err;
		cpu->stamp = request->stamp;
	}
	if (!set)
		return 0;
	stream = saved_stream_create(&cpu->map->base, cpu->number, cpu->map->chunk_count);
	return stream_set_add(set, stream, NULL);
}

int saved_cpu_open(struct saved_cpu *cpu, const struct map_request *request, struct stream_set *set)
{
	int err = lock_cancellable(&cpu->lock, request->is_cancelled);

	if (err)
		return err;
	err = open_locked(cpu, request, set);
	pthread_mutex_unlock(&cpu->lock);
	return err;
}
