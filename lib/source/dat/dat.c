// SPDX-License-Identifier: LGPL-2.1-or-later
#include "block/notes.h"
#include "source/dat/parse.h"
#include "source/saved.h"

/* A merge holds a sub-buffer or compressed chunk of every CPU at once. */
#define MAX_CHUNK_SIZE (8 * MIB)
#define MAX_CHUNKS_SIZE (32 * MIB)
#define ALWAYS_ALLOWED_CHUNK_SIZE (64 * KIB)

struct dat_instance {
	struct instance base;
	const struct dat_buffer *buffer;
};

struct dat {
	struct source source;
	int fd;
	struct dat_header header;
	struct subbuf_layout layout;
	struct task_table tasks;
	struct dat_instance *instances; /* one for each buffer */
};

/* A compressed CPU is a count of chunks, and then the chunks. */
struct compressed_stream {
	struct saved_pages pages;
	struct input file;
	struct buf offsets; /* of uint64_t */
	size_t chunk_limit;
};

static struct dat *dat_of(struct source *source)
{
	return container_of(source, struct dat, source);
}

static void dat_destroy(struct source *source)
{
	struct dat *dat = dat_of(source);

	source_deinit(source);
	dat_header_deinit(&dat->header);
	task_table_deinit(&dat->tasks);
	free(dat->instances);
	close(dat->fd);
	free(dat);
}

static int compressed_load(void *context, uint64_t number, struct buf *scratch,
			   struct builder *builder, struct block **ret)
{
	const struct compressed_stream *stream = context;
	struct input chunk =
		input_at(&stream->file, ((uint64_t *)(void *)stream->offsets.data)[number]);

	input_inflate(&chunk, stream->chunk_limit, scratch);
	if (scratch->failed)
		return -ENOMEM;
	return saved_pages_build(
		&stream->pages, number,
		(struct bytes){ (uint8_t *)scratch->data, chunk.fault ? 0 : scratch->len },
		chunk.fault, builder, ret);
}

static void compressed_release(void *context)
{
	struct compressed_stream *stream = context;

	buf_deinit(&stream->offsets);
	free(stream);
}

static struct cpu_stream *compressed_stream(struct dat *dat, const struct saved_pages *pages,
					    const struct dat_cpu *cpu, size_t chunk_limit)
{
	static const struct chunk_ops ops = { .load = compressed_load,
					      .release = compressed_release };
	struct compressed_stream *stream = calloc(1, sizeof(*stream));
	struct input input = input_at(&dat->header.file, cpu->offset);
	uint32_t count = cpu->size ? input_integer(&input, 4) : 0;

	if (!stream)
		return NULL;
	stream->pages = *pages;
	stream->chunk_limit = chunk_limit;
	stream->file = dat->header.file;
	/*
	 * A chunk that is cut off, or empty, is the last: it reports the damage when it is
	 * loaded.
	 */
	for (bool is_sound = true; is_sound && (count-- || (cpu->size && input.fault));) {
		uint32_t packed_size;

		buf_add(&stream->offsets, &input.at, sizeof(input.at));
		packed_size = input_integer(&input, 4);
		input_take(&input, 4 + (uint64_t)packed_size);
		is_sound = packed_size && !input.fault;
	}
	if (!stream->offsets.failed)
		return saved_stream_create(&dat->source, cpu->number,
					   stream->offsets.len / sizeof(uint64_t), &ops, stream);
	compressed_release(stream);
	return NULL;
}

static uint64_t adjust_time(const void *context, uint64_t time)
{
	const struct dat_header *header = context;
	uint64_t multiplier = header->tsc_multiplier;

	if (multiplier)
		time = ((time >> 32) * multiplier << (32 - header->tsc_shift)) +
		       ((uint32_t)time * multiplier >> header->tsc_shift);
	return time + header->time_offset;
}

static const struct dat_cpu *find_cpu(const struct dat_buffer *buffer, uint32_t number)
{
	const struct dat_cpu *cpu = (const void *)buffer->cpus.data;

	while (cpu->number != number)
		cpu++;
	return cpu;
}

static int dat_open_streams(struct instance *base, const struct stream_request *request,
			    struct stream_set *ret, struct error *error)
{
	const struct dat_buffer *buffer = container_of(base, struct dat_instance, base)->buffer;
	struct dat *dat = dat_of(base->source);
	const struct dat_header *header = &dat->header;
	struct saved_pages pages = {
		.origin.clock =
			header->tsc_multiplier ? trace_clock_parse("tsc2nsec") : buffer->clock,
		.layout = dat->layout,
		.tasks = &dat->tasks,
		.has_notes = strstr(header->texts[TEXT_HEADER_EVENT].data ?: "", NOTES_SIGNATURE),
		.adjust = header->time_offset || header->tsc_multiplier ? adjust_time : NULL,
		.adjust_context = header,
	};
	size_t cpu_count = cpu_set_count(&base->cpus);
	size_t chunk_limit =
		MIN(MAX(MAX_CHUNKS_SIZE / MAX(cpu_count, 1), ALWAYS_ALLOWED_CHUNK_SIZE),
		    MAX_CHUNK_SIZE);
	int err = 0;

	if (!subbuf_size_is_valid(buffer->page_size) || buffer->page_size > chunk_limit)
		return fail(error, -EINVAL,
			    "the trace claims %zu CPUs with sub-buffers of %u bytes", cpu_count,
			    buffer->page_size);
	pages.layout.size = buffer->page_size;
	ret->layout = pages.layout;
	ret->clock = pages.origin.clock;
	for_each_cpu(number, &request->cpus) {
		const struct dat_cpu *cpu = find_cpu(buffer, number);
		struct extent extent = { dat->fd, cpu->offset, cpu->size, false };
		struct cpu_stream *stream;

		pages.origin.cpu = number;
		stream = buffer->is_compressed ?
				 compressed_stream(dat, &pages, cpu, chunk_limit) :
				 saved_pages_stream(&dat->source, &pages, extent, cpu_count);
		err = stream_set_add(ret, stream, error);
		if (err)
			break;
	}
	return err;
}

static int dat_read_text(struct instance *base, enum source_text text, struct buf *out)
{
	const struct dat_buffer *buffer = container_of(base, struct dat_instance, base)->buffer;
	const struct dat *dat = dat_of(base->source);
	struct subbuf_layout layout = dat->layout;

	/* The file has one header_page, but each instance may have a size of its own. */
	layout.size = buffer->page_size;
	if (text == TEXT_HEADER_PAGE)
		subbuf_layout_print(&layout, out);
	else
		buf_add(out, dat->header.texts[text].data, dat->header.texts[text].len);
	return 0;
}

static int dat_each_instance(struct source *source, name_visitor *visit, void *context)
{
	const struct dat *dat = dat_of(source);
	int stop = 0;

	for (size_t i = 1; i < dat_buffer_count(&dat->header) && !stop; i++)
		stop = visit(context, dat->instances[i].base.name);
	return stop;
}

static int dat_find_instance(struct source *source, const char *name, struct instance **ret)
{
	const struct dat *dat = dat_of(source);

	for (size_t i = 1; i < dat_buffer_count(&dat->header); i++) {
		if (!strcmp(dat->instances[i].base.name, name)) {
			*ret = &dat->instances[i].base;
			return 0;
		}
	}
	return -ENOENT;
}

static const char *next_string(const char *string)
{
	return string + strlen(string) + 1;
}

static uint8_t find_long_size(const struct buf *formats)
{
	uint8_t size = 0;

	for (const char *text = formats->data; !size && text && text < formats->data + formats->len;
	     text = next_string(text))
		size = format_long_size(text);
	return size;
}

static int load_formats(struct dat *dat, struct error *error)
{
	struct buf *formats = &dat->header.formats;

	for (const char *system = formats->data; system && system < formats->data + formats->len;) {
		const char *format = next_string(system);
		int err = catalog_add(dat->source.catalog, system, format, strlen(format), NULL,
				      error);

		if (err == -EINVAL)
			error_log_add(dat->source.log, "a format of system %s has no ID line",
				      system);
		else if (err)
			return err;
		system = next_string(format);
	}
	buf_deinit(formats);
	return 0;
}

static int create_instances(struct dat *dat)
{
	dat->instances = calloc(dat_buffer_count(&dat->header), sizeof(*dat->instances));
	if (!dat->instances)
		return -ENOMEM;
	for (size_t i = 0; i < dat_buffer_count(&dat->header); i++) {
		struct dat_instance *instance = &dat->instances[i];
		const struct dat_buffer *buffer = instance->buffer = dat_buffer_at(&dat->header, i);
		const struct dat_cpu *cpus = (const void *)buffer->cpus.data;

		instance->base.source = &dat->source;
		instance->base.name = buffer->name;
		for (size_t j = 0; j < buffer->cpus.len / sizeof(*cpus); j++)
			cpu_set_add(&instance->base.cpus, cpus[j].number);
	}
	dat->source.root = &dat->instances->base;
	return 0;
}

static int load(struct dat *dat, const char *path, struct error_log *log, struct error *error)
{
	static const struct source_ops ops = { .destroy = dat_destroy,
					       .each_instance = dat_each_instance,
					       .find_instance = dat_find_instance,
					       .open_streams = dat_open_streams,
					       .read_text = dat_read_text,
					       .status = saved_status };
	struct dat_header *header = &dat->header;
	const char *fault = dat_parse(dat->fd, header);
	struct abi abi = header->file.abi;
	struct error cause;
	int err;

	if (!fault) {
		abi.long_size = find_long_size(&header->formats);
		if (subbuf_layout_parse(header->texts[TEXT_HEADER_PAGE].data ?: "", abi,
					&dat->layout, &cause))
			fault = cause.message;
		else if (!subbuf_size_is_valid(header->page_size))
			fault = "its page size is impossible";
	}
	if (fault)
		return fail(error, -EINVAL, "cannot use the trace.dat %s: %s", path, fault);
	if (header->damage)
		error_log_add(log, "some of %s is skipped: %s", path, header->damage);

	err = source_init(&dat->source, &ops, dat->layout.abi, log, error);
	err = err ?: load_formats(dat, error);
	if (!err && (task_table_parse(&dat->tasks, header->texts[TEXT_SAVED_CMDLINES].data ?: "") ||
		     create_instances(dat)))
		return fail_no_memory(error);
	return err;
}

int dat_open(int fd, const char *path, struct error_log *log, struct source **ret,
	     struct error *error)
{
	struct dat *dat = calloc(1, sizeof(*dat));
	int err;

	if (!dat) {
		close(fd);
		return fail_no_memory(error);
	}
	dat->fd = fd;
	err = load(dat, path, log, error);
	if (err)
		dat_destroy(&dat->source);
	else
		*ret = &dat->source;
	return err;
}
