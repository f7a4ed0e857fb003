// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/dat/compressed_map.h"

/*
 * A merge holds a sub-buffer or compressed chunk of every CPU at once. A chunk is ten sub-buffers,
 * so this allows 3,276 CPUs with pages of 64 KiB.
 */
#define MAX_CHUNK_SIZE (8 * MIB)
#define MAX_CHUNKS_SIZE (2048 * MIB)

struct compressed_map {
	struct page_map base;
	const struct input *file;
	ARRAY(uint64_t) offsets;
};

static struct compressed_map *compressed_map_of(struct chunk_map *map)
{
	return container_of(map, struct compressed_map, base.base);
}

size_t dat_chunk_limit(size_t cpu_count)
{
	return MIN(MAX_CHUNKS_SIZE / MAX(cpu_count, 1), MAX_CHUNK_SIZE);
}

static int compressed_load(const struct saved_stream *stream, uint64_t number,
			   struct loader *loader, struct block **ret)
{
	const struct compressed_map *map = compressed_map_of(stream->map);
	struct input chunk = input_at(map->file, map->offsets.items[number]);
	struct buf *out = &loader->inflated;

	input_inflate(&chunk, &loader->inflater, dat_chunk_limit(map->base.pages->cpu_count), out);
	if (out->failed)
		return -ENOMEM;
	return page_map_build(stream, number, loader,
			      (struct bytes){ (uint8_t *)out->data, chunk.fault ? 0 : out->len },
			      chunk.fault, ret);
}

static void compressed_destroy(struct chunk_map *base)
{
	struct compressed_map *map = compressed_map_of(base);

	array_deinit(&map->offsets);
	free(map);
}

static int find_chunks(struct compressed_map *map, uint64_t offset, const atomic_bool *is_cancelled)
{
	struct input input = input_at(map->file, offset);
	uint32_t count = input_integer(&input, 4);

	/* A chunk that is cut off or empty is the last, and loading it reports the damage. */
	for (bool is_sound = true; is_sound && (count-- || input.fault);) {
		uint32_t packed_size;

		if (is_given_up(is_cancelled))
			return -ECANCELED;
		if (!array_add(&map->offsets, input.at))
			return -ENOMEM;
		packed_size = input_integer(&input, 4);
		input_take(&input, 4 + (uint64_t)packed_size);
		is_sound = packed_size && !input.fault;
	}
	return 0;
}

int compressed_map_create(const struct saved_pages *pages, const struct input *file,
			  const struct dat_cpu *cpu, const atomic_bool *is_cancelled,
			  struct page_map **ret)
{
	static const struct chunk_ops ops = { .load = compressed_load,
					      .add_losses = page_map_add_losses,
					      .destroy = compressed_destroy };
	struct compressed_map *map = calloc(1, sizeof(*map));
	int err;

	if (!map)
		return -ENOMEM;
	page_map_init(&map->base, &ops, pages);
	map->file = file;
	err = cpu->size ? find_chunks(map, cpu->offset, is_cancelled) : 0;
	if (err) {
		compressed_destroy(&map->base.base);
		return err;
	}
	map->base.chunk_count = map->offsets.count;
	*ret = &map->base;
	return 0;
}
