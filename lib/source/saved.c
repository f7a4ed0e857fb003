// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/saved.h"

#include <sys/stat.h>

#include "base/file.h"
#include "block/notes.h"

/* What a merge holds of all its CPUs at once. It had better stay in the cache. */
#define MERGE_WINDOW_SIZE MIB
#define CHUNK_SEQ_BITS 24

struct plain_stream {
	struct saved_pages pages;
	struct extent extent;
	size_t chunk_size;
	bool is_cut_short;
};

static void name_tasks(void *context, struct task *tasks, size_t count)
{
	task_table_name(context, tasks, count);
}

int saved_pages_build(const struct saved_pages *pages, uint64_t number, struct bytes bytes,
		      const char *damage, struct builder *builder, struct block **ret)
{
	static const struct builder_hooks hooks = { .name_tasks = name_tasks };
	const struct subbuf_layout *layout = &pages->layout;
	struct block_entry *entries;
	uint32_t count;
	int err;

	builder_start(builder, &pages->origin);
	for (size_t at = 0; at + layout->size <= bytes.len; at += layout->size) {
		if (pages->has_notes)
			builder_add_noted_subbuf(builder, layout, bytes.data + at);
		else
			builder_add_subbuf(builder, layout, bytes.data + at);
	}
	if (damage || bytes.len % layout->size)
		builder_add_damage(builder, damage ?: "the data ends within a sub-buffer", 0);

	entries = builder_entries(builder, &count);
	/* Damage has no time of its own. */
	for (uint32_t i = count; i-- > 1;)
		if (unlikely(!entries[i - 1].time) && entry_is_gap(&entries[i - 1]))
			entries[i - 1].time = entries[i].time;
	for (uint32_t i = 0; pages->adjust && i < count; i++)
		entries[i].time = pages->adjust(pages->adjust_context, entries[i].time);

	err = builder_finish(builder, &hooks, (void *)pages->tasks, ret);
	/* The chunk before is not at hand, but this is above anything that it could have. */
	if (*ret)
		(*ret)->base_seq = number << CHUNK_SEQ_BITS;
	return err;
}

static int plain_load(void *context, uint64_t number, struct buf *scratch, struct builder *builder,
		      struct block **ret)
{
	const struct plain_stream *plain = context;
	uint64_t start = number * plain->chunk_size;
	size_t len = MIN(plain->chunk_size, plain->extent.size - start);
	char *bytes = buf_reserve(scratch, len);
	const char *damage = NULL;
	ssize_t got;

	if (!bytes)
		return -ENOMEM;
	got = file_read_at(plain->extent.fd, bytes, len, plain->extent.offset + start);
	if (got < 0)
		return (int)got;
	if ((size_t)got < len || (plain->is_cut_short && start + len == plain->extent.size))
		damage = "the file is truncated";
	return saved_pages_build(&plain->pages, number, (struct bytes){ (uint8_t *)bytes, got },
				 damage, builder, ret);
}

static void plain_release(void *context)
{
	struct plain_stream *plain = context;

	if (plain->extent.owns_fd)
		close(plain->extent.fd);
	free(plain);
}

struct cpu_stream *saved_pages_stream(struct source *source, const struct saved_pages *pages,
				      struct extent extent, size_t cpu_count)
{
	static const struct chunk_ops ops = { .load = plain_load, .release = plain_release };
	struct plain_stream *plain = malloc(sizeof(*plain));
	size_t chunk_size = MIN(MERGE_WINDOW_SIZE / cpu_count, BLOCK_TARGET_SIZE);
	uint64_t present = 0;
	struct stat info;

	if (!plain) {
		if (extent.owns_fd)
			close(extent.fd);
		return NULL;
	}
	if (!fstat(extent.fd, &info) && (uint64_t)info.st_size > extent.offset)
		present = info.st_size - extent.offset;
	chunk_size = MAX(chunk_size / pages->layout.size, 1) * pages->layout.size;
	*plain = (struct plain_stream){ *pages, extent, chunk_size, extent.size > present };
	plain->extent.size = MIN(extent.size, present);

	/* The last chunk reports a truncation, so there must be one. */
	return saved_stream_create(
		source, pages->origin.cpu,
		MAX((plain->extent.size + chunk_size - 1) / chunk_size, plain->is_cut_short), &ops,
		plain);
}

int saved_status(struct instance *instance, const struct cpu_set *cpus, struct instance_status *ret,
		 struct error *error)
{
	struct stream_request request = { .cpus = *cpus };
	struct stream_set set;
	int err = instance_open_streams(instance, &request, &set, error);

	ret->access = "file";
	ret->clock = set.clock;
	for (size_t i = 0; i < set.count; i++) {
		ret->losses.latest = MAX(ret->losses.latest, set.streams[i]->forgotten.last.time);
		for (uint64_t number = 0; !err && number < set.streams[i]->end; number++) {
			struct block *block = NULL;

			err = set.streams[i]->ops->get(set.streams[i], &number, &block);
			if (err)
				error_format(error, -err, "cannot read the trace");
			if (block)
				loss_totals_add_block(&ret->losses, block);
			block_unref(block);
		}
	}
	stream_set_deinit(&set);
	return err;
}
