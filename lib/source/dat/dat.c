// SPDX-License-Identifier: LGPL-2.1-or-later
#include "base/file.h"
#include "block/notes.h"
#include "source/architecture.h"
#include "source/dat/compressed_map.h"
#include "source/plain_map.h"

struct dat_instance {
	struct instance base;
	const struct dat_buffer *buffer;
	struct saved_pages pages;
	ARRAY(struct saved_cpu) cpus; /* one for each of the buffer's */
};

struct dat {
	struct saved_source saved;
	int fd;
	struct dat_header header;
	struct subbuf_layout layout;
	struct task_table tasks;
	ARRAY(struct dat_instance) instances; /* one for each buffer */
};

/* An instance, and how long its file is at an open. */
struct opening {
	const struct dat_instance *instance;
	uint64_t file_size;
};

static struct dat *dat_of(struct source *source)
{
	return container_of(source, struct dat, saved.source);
}

static void dat_destroy(struct source *source)
{
	struct dat *dat = dat_of(source);

	array_for_each(instance, &dat->instances) {
		array_for_each(cpu, &instance->cpus)
			saved_cpu_deinit(cpu);
		array_deinit(&instance->cpus);
	}
	array_deinit(&dat->instances);
	saved_source_deinit(&dat->saved);
	dat_header_deinit(&dat->header);
	task_table_deinit(&dat->tasks);
	close(dat->fd);
	free(dat);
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

static ssize_t read_plain(void *context, void *to, size_t len, uint64_t offset)
{
	const struct dat *dat = context;

	return file_read_at(dat->fd, to, len, offset);
}

static int create_map(struct saved_cpu *cpu, const struct map_request *request,
		      struct page_map **ret)
{
	static const struct plain_file_ops ops = { .read = read_plain };
	const struct opening *opening = request->context;
	const struct dat_instance *instance = opening->instance;
	const struct dat_cpu *data = &instance->buffer->cpus.items[cpu - instance->cpus.items];
	struct dat *dat = dat_of(instance->base.source);

	if (instance->buffer->is_compressed)
		return compressed_map_create(&instance->pages, &dat->header.file, data,
					     request->is_cancelled, ret);
	return plain_map_create(&instance->pages, &ops, dat, opening->file_size,
				(struct extent){ data->offset, data->size }, ret);
}

static int dat_open_streams(struct instance *base, const struct stream_request *request,
			    struct stream_set *ret, struct error *error)
{
	const struct dat_instance *instance = container_of(base, struct dat_instance, base);
	const struct saved_pages *pages = &instance->pages;
	struct dat *dat = dat_of(base->source);
	struct opening opening = { .instance = instance };
	struct map_request maps = { .create = create_map,
				    .context = &opening,
				    .is_cancelled = request->is_cancelled };
	struct stat info;
	int err = 0;

	if (!subbuf_size_is_valid(pages->layout.size) ||
	    pages->layout.size > dat_chunk_limit(pages->cpu_count))
		return fail(error, -EINVAL,
			    "the trace claims %zu CPUs with sub-buffers of %u bytes",
			    pages->cpu_count, pages->layout.size);
	if (fstat(dat->fd, &info))
		return fail_errno(error, last_errno(), "cannot read the trace");
	opening.file_size = info.st_size;
	maps.stamp = stamp_add_file(0, &info);

	ret->layout = pages->layout;
	ret->clock = pages->clock;
	ret->version = saved_source_version(&dat->saved, maps.stamp);
	array_for_each(cpu, &instance->cpus)
		if (!err && cpu_set_has(&request->cpus, cpu->number))
			err = saved_cpu_open(cpu, &maps, ret);
	return err ? fail_errno(error, err, "cannot read the trace") : 0;
}

static int dat_read_text(struct instance *base, enum source_text text, struct buf *out)
{
	const struct dat_instance *instance = container_of(base, struct dat_instance, base);
	const struct dat *dat = dat_of(base->source);

	/* The file has one header_page, but each instance may have a size of its own. */
	if (text == TEXT_HEADER_PAGE)
		subbuf_layout_print(&instance->pages.layout, out);
	else
		buf_add(out, dat->header.texts[text].data, dat->header.texts[text].len);
	return 0;
}

static int dat_each_instance(struct source *source, name_visitor *visit, void *context)
{
	const struct dat *dat = dat_of(source);
	int stop = 0;

	for (size_t i = 1; i < dat->instances.count && !stop; i++)
		stop = visit(context, dat->instances.items[i].base.name);
	return stop;
}

static int dat_find_instance(struct source *source, const char *name, struct instance **ret)
{
	const struct dat *dat = dat_of(source);

	for (size_t i = 1; i < dat->instances.count; i++) {
		if (!strcmp(dat->instances.items[i].base.name, name)) {
			*ret = &dat->instances.items[i].base;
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
		int err = catalog_add(dat->saved.source.catalog, system, format, strlen(format),
				      NULL, error);

		if (err == -EINVAL)
			error_log_add(dat->saved.source.log, "a format of system %s has no ID line",
				      system);
		else if (err)
			return err;
		system = next_string(format);
	}
	buf_deinit(formats);
	return 0;
}

static struct saved_pages describe_pages(struct dat *dat, const struct dat_buffer *buffer)
{
	const struct dat_header *header = &dat->header;
	struct saved_pages pages = {
		.source = &dat->saved,
		.clock = header->tsc_multiplier ? trace_clock_parse("tsc2nsec") : buffer->clock,
		.layout = dat->layout,
		.cpu_count = buffer->cpus.count,
		.tasks = &dat->tasks,
		.has_notes = strstr(header->texts[TEXT_HEADER_EVENT].data ?: "", NOTES_SIGNATURE),
		.adjust = header->time_offset || header->tsc_multiplier ? adjust_time : NULL,
		.adjust_context = header,
	};

	pages.layout.size = buffer->page_size;
	return pages;
}

static int create_instances(struct dat *dat)
{
	if (!array_reserve(&dat->instances, dat->header.buffers.count))
		return -ENOMEM;
	array_for_each(buffer, &dat->header.buffers) {
		struct dat_instance *instance = &dat->instances.items[dat->instances.count++];

		*instance = (struct dat_instance){
			.base = { .source = &dat->saved.source, .name = buffer->name },
			.buffer = buffer,
			.pages = describe_pages(dat, buffer),
		};
		if (!array_reserve(&instance->cpus, buffer->cpus.count))
			return -ENOMEM;
		array_for_each(cpu, &buffer->cpus) {
			cpu_set_add(&instance->base.cpus, cpu->number);
			saved_cpu_init(&instance->cpus.items[instance->cpus.count++], cpu->number);
		}
	}
	dat->saved.source.root = &dat->instances.items->base;
	return 0;
}

/* They are cut off the text, which goes into further exports. */
static int take_tgids(struct dat *dat)
{
	struct buf *text = &dat->header.texts[TEXT_HEADER_EVENT];
	char *lines = strstr(text->data ?: "", NOTES_SIGNATURE EXPORTED_TGID_PREFIX);
	int err;

	if (!lines)
		return 0;
	lines += strlen(NOTES_SIGNATURE);
	err = tgids_parse(&dat->saved.tgids, lines, EXPORTED_TGID_PREFIX);
	*lines = '\0';
	text->len = lines - text->data;
	return err;
}

static int load(struct dat *dat, const char *path, struct error_log *log, struct error *error)
{
	static const struct source_ops ops = { .destroy = dat_destroy,
					       .each_instance = dat_each_instance,
					       .find_instance = dat_find_instance,
					       .open_streams = dat_open_streams,
					       .read_text = dat_read_text,
					       .add_tgids = saved_add_tgids,
					       .find_tgid = saved_find_tgid,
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

	source_state_machine(&dat->saved.source, header->machine, strlen(header->machine));
	err = saved_source_init(&dat->saved, &ops, dat->layout.abi, log, error);
	err = err ?: load_formats(dat, error);
	if (!err && (task_table_parse(&dat->tasks, header->texts[TEXT_SAVED_CMDLINES].data ?: "") ||
		     take_tgids(dat) || create_instances(dat)))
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
		dat_destroy(&dat->saved.source);
	else
		*ret = &dat->saved.source;
	return err;
}
