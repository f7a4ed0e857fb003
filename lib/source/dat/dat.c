// SPDX-License-Identifier: LGPL-2.1-or-later
#include <sys/mman.h>

#include "base/file.h"
#include "decode/helpers/blk.h"
#include "source/dat/compressed_map.h"
#include "source/kernel/architecture.h"
#include "source/kernel/boot_info.h"
#include "source/saved/plain_map.h"

struct dat_instance {
	struct instance base;
	const struct dat_buffer *buffer;
	struct saved_pages pages;
	ARRAY(struct saved_cpu) cpus; /* one for each CPU of the buffer */

	/* Both NULL, unless its events are of the boot before the one that saved them. */
	const char *boot_info;
	struct symtab *symtab;
};

struct dat {
	struct saved_source saved;
	int fd;
	struct dat_header header;
	struct subbuf_layout layout;
	ARRAY(struct dat_instance) instances; /* one for each buffer */
	struct dat_instance *samples; /* NULL, or the last of those, which is a part of the first */
};

/* An instance, and the size that its file has at one open. */
struct instance_extent {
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
		symtab_unref(instance->symtab);
		objects_unref(instance->base.objects);
		wall_clock_deinit(&instance->base.wall);
	}
	array_deinit(&dat->instances);
	saved_source_deinit(&dat->saved);
	dat_header_deinit(&dat->header);
	close(dat->fd);
	free(dat);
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
	const struct instance_extent *extent = request->context;
	const struct dat_instance *instance = extent->instance;
	const struct dat_cpu *data = &instance->buffer->cpus.items[cpu - instance->cpus.items];
	struct dat *dat = dat_of(instance->base.source);

	if (instance->buffer->is_compressed)
		return compressed_map_create(&instance->pages, &dat->header.file, data,
					     request->is_cancelled, ret);
	return plain_map_create(&instance->pages, &ops, dat, extent->file_size,
				(struct extent){ data->offset, data->size }, ret);
}

/* A CPU that has no samples has no stream for them. */
static int open_cpus(const struct dat_instance *instance, const struct stream_request *request,
		     const struct stat *info, struct stream_set *set)
{
	struct instance_extent extent = { instance, info->st_size };
	struct map_request maps = { stamp_add_file(0, info), create_map, &extent,
				    request->is_cancelled };
	int err = 0;

	for (size_t i = 0; !err && i < instance->cpus.count; i++) {
		const struct dat_cpu *data = &instance->buffer->cpus.items[i];

		if (cpu_set_has(&request->cpus, data->number) &&
		    (data->size || instance->pages.kind == STREAM_RING))
			err = saved_cpu_open(&instance->cpus.items[i], &maps, set);
	}
	return err;
}

static int compare_streams(const void *left, const void *right)
{
	return stream_id_compare(cpu_stream_id(*(struct cpu_stream *const *)left),
				 cpu_stream_id(*(struct cpu_stream *const *)right));
}

static int dat_open_streams(struct instance *base, const struct stream_request *request,
			    struct stream_set *ret, struct error *error)
{
	const struct dat_instance *instance = container_of(base, struct dat_instance, base);
	const struct saved_pages *pages = &instance->pages;
	struct dat *dat = dat_of(base->source);
	struct stat info;
	int err;

	if (!subbuf_size_is_valid(pages->layout.size) ||
	    pages->layout.size > dat_chunk_limit(pages->cpu_count))
		return fail(error, -EINVAL,
			    "the trace claims %zu CPUs with sub-buffers of %u bytes",
			    pages->cpu_count, pages->layout.size);
	if (fstat(dat->fd, &info))
		return fail_errno(error, last_errno(), "cannot read the trace");

	ret->layout = pages->layout;
	ret->clock = pages->clock;
	ret->version = saved_source_version(&dat->saved, stamp_add_file(0, &info));
	err = open_cpus(instance, request, &info, ret);
	if (!err && dat->samples)
		err = open_cpus(dat->samples, request, &info, ret);
	if (dat->samples && ret->count)
		qsort(ret->streams, ret->count, sizeof(struct cpu_stream *), compare_streams);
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
		buf_add(out, dat->header.data.texts[text].data, dat->header.data.texts[text].len);
	return 0;
}

static int load_old_table(void *context, enum address_table table, struct buf *out)
{
	struct dat_instance *instance = context;
	const struct dat_header *header = &dat_of(instance->base.source)->header;
	auto_buf struct buf kallsyms = { 0 };
	int err = instance_read_text(&instance->base, TEXT_KALLSYMS, &kallsyms);
	struct boot_texts texts = { instance->boot_info, kallsyms.data,
				    header->modules.data ?: "" };

	if (err || table == TABLE_KALLSYMS)
		return err ?: boot_info_kallsyms(&texts, out);
	return boot_info_printk_formats(&texts, header->data.texts[TEXT_PRINTK_FORMATS].data ?: "",
					out);
}

static struct symtab *dat_symtab(struct instance *base, uint32_t oldest, uint32_t newest)
{
	struct symtab *own = container_of(base, struct dat_instance, base)->symtab;

	return own ? symtab_ref(own) : source_symtab(base->source);
}

static size_t count_shown(const struct dat *dat)
{
	return dat->samples ? 1 : dat->instances.count;
}

static int dat_each_instance(struct source *source, name_visitor *visit, void *context)
{
	const struct dat *dat = dat_of(source);
	int stop = 0;

	for (size_t i = 1; i < count_shown(dat) && !stop; i++)
		stop = visit(context, dat->instances.items[i].base.name);
	return stop;
}

static int dat_find_instance(struct source *source, const char *name, struct instance **ret)
{
	const struct dat *dat = dat_of(source);

	for (size_t i = 1; i < count_shown(dat); i++) {
		if (!strcmp(dat->instances.items[i].base.name, name)) {
			*ret = &dat->instances.items[i].base;
			return 0;
		}
	}
	return -ENOENT;
}

static struct saved_pages describe_pages(struct dat *dat, const struct dat_buffer *buffer)
{
	const struct dat_header *header = &dat->header;
	struct saved_pages pages = {
		.source = &dat->saved,
		.clock = header->times.tsc_multiplier ? trace_clock_parse("tsc2nsec") :
							buffer->clock,
		.layout = dat->layout,
		.cpu_count = buffer->cpus.count,
		.has_notes = tracing_data_has_notes(&header->data),
		.adjust = dat_times_change(&header->times) ? dat_times_adjust : NULL,
		.adjust_context = &header->times,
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
			.base = { .source = &dat->saved.source,
				  .name = buffer->name,
				  .tasks = dat->saved.listed },
			.buffer = buffer,
			.pages = describe_pages(dat, buffer),
		};
		instance->base.saved_clock = instance->pages.clock;
		if (dat->header.times.is_wall && instance->pages.clock.in_nanoseconds &&
		    wall_clock_add(&instance->base.wall, (struct wall_step){ 0 }))
			return -ENOMEM;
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

/* trace-cmd's conversion leaves out the CPUs that are empty, so the two lists may differ. */
static void find_samples(struct dat *dat)
{
	struct dat_instance *top = dat->instances.items, *last = array_last(&dat->instances);

	if (dat->instances.count != 2 || strcmp(last->base.name, DAT_SAMPLES_INSTANCE) != 0 ||
	    last->pages.layout.size != top->pages.layout.size)
		return;
	dat->samples = last;
	for_each_cpu(cpu, &last->base.cpus)
		cpu_set_add(&top->base.cpus, cpu);
	top->pages.cpu_count = cpu_set_count(&top->base.cpus);
	last->pages = top->pages;
	last->pages.kind = STREAM_PERF;
}

/*
 * A last_boot_info that names no instance of the file is for the top level, where its events were
 * put.
 */
static int find_last_boots(struct dat *dat)
{
	const struct buf *boots = &dat->header.last_boots;

	for (char *name = boots->data; name && name < boots->data + boots->len;) {
		char *info = strchr(name, ':'), *next = name + strlen(name) + 1;
		struct instance *base = dat->saved.source.root;
		struct dat_instance *instance;

		if (info) {
			*info++ = '\0';
			dat_find_instance(&dat->saved.source, name, &base);
		}
		name = next;
		instance = container_of(base, struct dat_instance, base);
		if (!info || instance->boot_info || boot_info_classify(info) != BOOT_LAST)
			continue;
		instance->boot_info = info;
		instance->base.tasks = NULL; /* the lists are of another boot's pids */
		instance->symtab = symtab_create(load_old_table, instance, dat->saved.source.log);
		if (!instance->symtab)
			return -ENOMEM;
	}
	return 0;
}

static int use_btf(struct dat *dat)
{
	struct buf *btf = &dat->header.btf;
	auto_close int fd = memfd_create("btf", MFD_CLOEXEC);
	int err = fd < 0 ? last_errno() : file_write_fd(fd, btf->data, btf->len);

	buf_deinit(btf);
	if (!err)
		catalog_use_btf(dat->saved.source.catalog, take_fd(&fd));
	return err;
}

/*
 * Our exports have the blk tracer's format, except those of 0.1.0, which have no format at all if
 * they are of that tracer.
 */
static uint16_t find_blk_id(const struct dat *dat)
{
	const struct dat_header *header = &dat->header;

	if (!tracing_data_has_notes(&header->data))
		return blk_find_id(dat->saved.source.catalog);
	array_for_each(cpu, &header->buffers.items->cpus)
		if (cpu->size && !header->data.format_count)
			return BLK_OLD_ID;
	return 0;
}

static int load(struct dat *dat, const char *path, struct error_log *log, struct error *error)
{
	static const struct source_ops ops = { .destroy = dat_destroy,
					       .each_instance = dat_each_instance,
					       .find_instance = dat_find_instance,
					       .open_streams = dat_open_streams,
					       .read_text = dat_read_text,
					       .symtab = dat_symtab,
					       .add_tasks = saved_add_tasks,
					       .status = saved_status };
	struct dat_header *header = &dat->header;
	const char *fault = dat_parse(dat->fd, header);
	struct error cause;
	int err;

	if (!fault && tracing_data_layout(&header->data, &dat->layout, &cause))
		fault = cause.message;
	if (fault)
		return fail(error, -EINVAL, "cannot use the trace.dat %s: %s", path, fault);
	if (header->damage)
		error_log_add(log, "some of %s is skipped: %s", path, header->damage);

	source_state_machine(&dat->saved.source, header->machine, strlen(header->machine));
	err = saved_source_init(&dat->saved, &ops, dat->layout.abi, log, error);
	if (err)
		return err;
	err = create_instances(dat);
	if (!err)
		err = find_last_boots(dat);
	if (!err && tracing_data_has_notes(&header->data))
		find_samples(dat);
	if (!err && header->btf.len)
		err = use_btf(dat);
	if (err)
		return fail_errno(error, err, "cannot load %s", path);
	err = tracing_data_load(&header->data, &dat->saved, error);
	if (err)
		return err;
	return blk_add_format(dat->saved.source.catalog, find_blk_id(dat), error);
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
