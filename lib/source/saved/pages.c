// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/saved/pages.h"

#include "block/notes.h"

void page_map_init(struct page_map *map, const struct chunk_ops *ops,
		   const struct saved_pages *pages)
{
	*map = (struct page_map){ .base = { ops, 1, pages->source }, .pages = pages };
	loss_scan_init(&map->scan);
}

/* Returns whether it added a gap, which can only be before its events or after them. */
static bool add_subbuf(const struct saved_pages *pages, const uint8_t *bytes,
		       struct builder *builder)
{
	const struct block_entry *entries;
	uint32_t first, end;

	builder_entries(builder, &first);
	if (pages->has_notes)
		builder_add_noted_subbuf(builder, &pages->layout, bytes);
	else
		builder_add_subbuf(builder, &pages->layout, bytes);
	entries = builder_entries(builder, &end);
	return first < end && (entry_is_gap(&entries[first]) || entry_is_gap(&entries[end - 1]));
}

static void correct_times(const struct saved_pages *pages, uint32_t cpu, bool has_gaps,
			  struct builder *builder)
{
	uint32_t count;
	struct block_entry *entries = builder_entries(builder, &count);

	/* A gap for damage has no time of its own, and takes that of the entry after it. */
	for (uint32_t i = count; has_gaps && i-- > 1;)
		if (!entries[i - 1].time && entry_is_gap(&entries[i - 1]))
			entries[i - 1].time = entries[i].time;
	for (uint32_t i = 0; pages->adjust && i < count; i++)
		entries[i].time = pages->adjust(pages->adjust_context, cpu, entries[i].time);
}

int page_map_build(const struct saved_stream *stream, uint64_t number, struct loader *loader,
		   struct bytes bytes, const char *damage, struct block **ret)
{
	static const struct builder_hooks no_hooks;
	const struct saved_pages *pages = page_map_of(stream)->pages;
	const struct subbuf_layout *layout = &pages->layout;
	struct builder *builder = loader->builder;
	bool has_gaps = false;
	int err;

	loader_start(loader,
		     &(struct block_origin){ stream->base.cpu, 0, pages->clock, pages->kind },
		     bytes.len);
	for (size_t at = 0; at + layout->size <= bytes.len; at += layout->size)
		has_gaps |= add_subbuf(pages, bytes.data + at, builder);
	if (damage || bytes.len % layout->size)
		builder_add_damage(builder, damage ?: "the data ends within a sub-buffer", 0);
	correct_times(pages, stream->base.cpu, has_gaps, builder);

	err = builder_finish(builder, &no_hooks, NULL, ret);
	if (*ret)
		(*ret)->base_seq = number << CHUNK_SEQ_BITS;
	return err;
}

int page_map_add_losses(const struct saved_stream *stream, struct instance_status *ret)
{
	return loss_scan_add(&page_map_of(stream)->scan, stream, 0, stream->base.end, ret);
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
	if (stream)
		stream->kind = cpu->map->pages->kind;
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
