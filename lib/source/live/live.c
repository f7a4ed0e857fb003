// SPDX-License-Identifier: LGPL-2.1-or-later
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/thread.h"
#include "source/events_dir.h"
#include "source/live/internal.h"
#include "source/live/kernel_ring.h"
#include "source/live/tracefs.h"

/* So that a position from one instance is not taken to be of another's run. */
#define RUNS_PER_INSTANCE 1024

static struct live *live_from(struct source *source)
{
	return container_of(source, struct live, source);
}

/* A ring that was empty shows no sign of the reset that comes with it, so this is always asked. */
static void note_boot(struct live_instance *instance)
{
	struct instance_settings *settings = &instance->settings;

	if (is_of_last_boot(instance, settings->clock_epoch) &&
	    last_boot_is_gone(instance->last_boot)) {
		settings->clock_epoch++;
		settings->changes++;
	}
}

struct instance_settings instance_settings(struct live_instance *instance)
{
	guard(&instance->lock);
	note_boot(instance);
	return instance->settings;
}

struct instance_settings instance_read_settings(struct live_instance *instance)
{
	struct instance_settings *settings = &instance->settings;
	auto_buf struct buf tracer = { 0 };
	struct trace_clock clock;

	guard(&instance->lock);
	if (!events_dir_read_clock(instance->dir, &clock)) {
		bool has_changed =
			*settings->clock.name && strcmp(clock.name, settings->clock.name) != 0;

		settings->clock_epoch += has_changed;
		settings->changes += has_changed;
		settings->clock = clock;
	}
	if (!file_read(instance->dir, "current_tracer", sizeof(settings->tracer) - 1, &tracer)) {
		tracer.data[strcspn(tracer.data, "\n")] = '\0';
		settings->changes +=
			*settings->tracer && strcmp(tracer.data, settings->tracer) != 0;
		memcpy(settings->tracer, tracer.data, tracer.len + 1);
	}
	note_boot(instance);
	return *settings;
}

static void ref_instance(struct instance *base)
{
	live_instance_of(base)->refs++;
}

static void unref_instance(struct instance *base)
{
	struct live_instance *instance = live_instance_of(base);

	if (--instance->refs)
		return;
	for (size_t i = 0; i < instance->cpu_count; i++) {
		struct cpu_buffer *cpu = &instance->cpus[i];

		if (cpu->unlogged)
			workbench_return(cpu, cpu->unlogged);
		log_deinit(&cpu->log);
		cpu->ring->ops->destroy(cpu->ring);
	}
	last_boot_destroy(instance->last_boot);
	close(instance->dir);
	free((char *)base->name);
	free(instance);
}

/* Takes @dir. */
static int create_instance(struct live *live, int dir, const char *name, struct live_instance **ret)
{
	auto_free char *copy = strdup(name);
	struct live_instance *instance;
	struct cpu_set cpus = { 0 };
	struct stat info;
	int err = fstat(dir, &info) ? last_errno() : events_dir_read_cpus(dir, &cpus);

	instance = err || !copy ? NULL :
				  calloc(1, sizeof(*instance) + cpu_set_count(&cpus) *
									sizeof(struct cpu_buffer));
	if (!instance) {
		close(dir);
		return err ?: -ENOMEM;
	}
	instance->base = (struct instance){ &live->source, take_ptr(copy), cpus };
	instance->refs = 1;
	instance->dir = dir;
	instance->inode = info.st_ino;
	pthread_mutex_init(&instance->lock, NULL);
	for_each_cpu(number, &cpus) {
		struct cpu_buffer *cpu = &instance->cpus[instance->cpu_count];

		cpu->ring = live->create_ring ? live->create_ring(number) :
						kernel_ring_create(dir, number, &live->clears);
		if (!cpu->ring) {
			unref_instance(&instance->base);
			return -ENOMEM;
		}
		cpu->instance = instance;
		cpu->number = number;
		cpu->ledger.long_size = live->source.abi.long_size;
		cpu->ledger.run = live->instance_count * RUNS_PER_INSTANCE;
		pthread_mutex_init(&cpu->lock, NULL);
		log_init(&cpu->log, &live->source.store);
		instance->cpu_count++;
	}
	err = last_boot_find(&instance->base, dir, &instance->last_boot);
	if (err) {
		unref_instance(&instance->base);
		return err;
	}
	live->instance_count++;
	*ret = instance;
	return 0;
}

static bool still_exists(const struct live *live, const struct live_instance *instance)
{
	auto_close int dir = tracefs_open_instance(live->tracefs, instance->base.name);
	struct stat info;

	if (dir < 0)
		return dir != -ENOENT;
	return fstat(dir, &info) || info.st_ino == instance->inode;
}

/* Directories may refer to it for a long time yet, so what it kept goes now. */
static void forget_instance(struct live_instance *instance)
{
	LIST_REMOVE(instance, link);
	for (size_t i = 0; i < instance->cpu_count; i++) {
		log_hide(&instance->cpus[i].log, (struct position){ 0 });
		log_set_ring_size(&instance->cpus[i].log, 0);
	}
	unref_instance(&instance->base);
}

void live_forget_removed_instances(struct live *live)
{
	struct live_instance *instance, *next;

	guard(&live->lock);
	for (instance = LIST_FIRST(&live->instances); instance; instance = next) {
		next = LIST_NEXT(instance, link);
		if (!still_exists(live, instance))
			forget_instance(instance);
	}
}

/* A mount of one instance shows no others. */
static bool has_instances(const struct source *source)
{
	return !*source->root->name;
}

static int each_instance(struct source *source, name_visitor *visit, void *context)
{
	return has_instances(source) ?
		       file_each_subdir(live_from(source)->tracefs, "instances", visit, context) :
		       0;
}

static int find_instance(struct source *source, const char *name, struct instance **ret)
{
	struct live *live = live_from(source);
	struct live_instance *instance;
	int dir, err;

	if (!has_instances(source))
		return -ENOENT;
	guard(&live->lock);
	LIST_FOREACH(instance, &live->instances, link)
		if (!strcmp(instance->base.name, name))
			break;
	if (instance && !still_exists(live, instance))
		forget_instance(take_ptr(instance));
	if (!instance) {
		dir = tracefs_open_instance(live->tracefs, name);
		err = dir < 0 ? dir : create_instance(live, dir, name, &instance);
		if (err)
			return err;
		LIST_INSERT_HEAD(&live->instances, instance, link);
	}
	*ret = instance_ref(&instance->base);
	return 0;
}

static uint64_t read_now(struct live_instance *instance, const struct cpu_set *cpus)
{
	struct ring_stats stats = { 0 };

	for (size_t i = 0; i < instance->cpu_count && !stats.now; i++) {
		struct cpu_buffer *cpu = &instance->cpus[i];

		if (cpu_set_has(cpus, cpu->number)) {
			guard(&cpu->lock);
			cpu->ring->ops->read_stats(cpu->ring, &stats);
		}
	}
	return stats.now;
}

static void note_subbuf_size(struct live_instance *instance, uint32_t size)
{
	struct instance_settings *settings = &instance->settings;

	guard(&instance->lock);
	settings->changes += settings->subbuf_size && settings->subbuf_size != size;
	settings->subbuf_size = size;
}

int instance_read_layout(struct live_instance *instance, struct subbuf_layout *ret,
			 struct error *error)
{
	int err = events_dir_read_layout(instance->dir, instance->base.source->abi, ret, error);

	if (!err)
		note_subbuf_size(instance, ret->size);
	if (err == -ENOENT)
		return fail(error, err, "instance %s has been removed: mount or enter it again",
			    instance->base.name);
	return err;
}

/* Once a ring is followed the pump may drain it, and a refusal would come too late. */
static int check_capturing(struct live_instance *instance, const struct stream_request *request,
			   const struct stream_set *set, struct error *error)
{
	struct stream_request newest = { .cpus = request->cpus, .last_count = 1 };
	struct stream_set trial = *set;
	int err = live_capture(instance, &newest, &trial, error);

	stream_set_deinit(&trial);
	return err;
}

static int open_streams(struct instance *base, const struct stream_request *request,
			struct stream_set *ret, struct error *error)
{
	struct live_instance *instance = live_instance_of(base);
	struct live *live = live_of(instance);
	struct instance_settings settings = instance_read_settings(instance);
	int err = instance_read_layout(instance, &ret->layout, error);

	if (err)
		return err;
	ret->clock = settings.clock;
	ret->clock_epoch = settings.clock_epoch;
	ret->now = read_now(instance, &request->cpus);
	formats_expire(&live->formats);
	task_names_expire(&live->tasks);
	ret->is_of_last_boot = is_of_last_boot(instance, ret->clock_epoch);
	if (ret->is_of_last_boot && request->follows && request->looks_back && live->may_map)
		err = check_capturing(instance, request, ret, error);
	return err   ?:
		       (request->follows ? live_follow : live_capture)(instance, request, ret,
								       error);
}

static int read_text(struct instance *base, enum source_text text, struct buf *out)
{
	struct live_instance *instance = live_instance_of(base);
	auto_close int fd = -1;

	if (text == TEXT_HEADER_PAGE || text == TEXT_HEADER_EVENT)
		return events_dir_read_text(instance->dir, text, out);
	if (text == TEXT_SAVED_CMDLINES &&
	    is_of_last_boot(instance, instance_settings(instance).clock_epoch))
		return -ENOENT;
	if (text != TEXT_KALLSYMS)
		return events_dir_read_text(live_of(instance)->tracefs, text, out);
	fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
	return fd < 0 ? last_errno() : file_read_fd(fd, ADDRESS_TABLE_MAX_SIZE, out);
}

static struct symtab *find_symtab(struct instance *base, uint32_t oldest, uint32_t newest)
{
	struct live_instance *instance = live_instance_of(base);

	if (instance->last_boot && oldest == CLOCK_EPOCH_PRESENT)
		oldest = newest = instance_settings(instance).clock_epoch;
	if (!is_of_last_boot(instance, oldest))
		return source_symtab(base->source);
	return (oldest == newest ? last_boot_symtab : last_boot_blank_symtab)(instance->last_boot);
}

static struct cpu_buffer *find_cpu(struct instance *base, uint32_t number)
{
	struct cpu_buffer *cpu = live_instance_of(base)->cpus;

	while (cpu->number != number)
		cpu++;
	return cpu;
}

static struct position raw_position(struct instance *base, uint32_t number)
{
	guard(&live_instance_of(base)->lock);
	return find_cpu(base, number)->raw_position;
}

static void advance_raw(struct instance *base, struct position position)
{
	struct cpu_buffer *cpu = find_cpu(base, position.cpu);

	guard(&live_instance_of(base)->lock);
	if (position_compare(position, cpu->raw_position) > 0)
		cpu->raw_position = position;
}

static int each_event(struct source *source, event_visitor *visit, void *context)
{
	return events_dir_each(live_from(source)->tracefs, visit, context);
}

struct format_walk {
	int tracefs;
	format_visitor *visit;
	void *context;
};

static int visit_format(void *context, const char *system, const char *name)
{
	const struct format_walk *walk = context;
	auto_buf struct buf format = { 0 };
	int err = events_dir_read_format(walk->tracefs, system, name, &format);

	/* It may have gone since it was listed. */
	if (err == -ENOENT || err == -ENODEV || (!err && !format.len))
		return 0;
	return err ?: walk->visit(walk->context, system, format.data, format.len);
}

static int each_format(struct source *source, format_visitor *visit, void *context)
{
	struct format_walk walk = { live_from(source)->tracefs, visit, context };

	return events_dir_each(walk.tracefs, visit_format, &walk);
}

static void destroy(struct source *source)
{
	struct live *live = live_from(source);

	pump_stop(&live->pump);
	if (live->has_preloader)
		pthread_join(live->preloader, NULL);
	while (!LIST_EMPTY(&live->instances))
		forget_instance(LIST_FIRST(&live->instances));
	instance_unref(source->root);
	workbenches_destroy(live);
	clears_deinit(&live->clears);
	task_names_deinit(&live->tasks);
	source_deinit(source);
	close(live->tracefs);
	free(live);
}

static const struct source_ops ops = {
	.destroy = destroy,
	.each_instance = each_instance,
	.find_instance = find_instance,
	.ref_instance = ref_instance,
	.unref_instance = unref_instance,
	.open_streams = open_streams,
	.read_text = read_text,
	.status = live_status,
	.symtab = find_symtab,
	.raw_position = raw_position,
	.advance_raw = advance_raw,
	.each_event = each_event,
	.each_format = each_format,
};

/* The kernel is slow to list its symbols, and even a marker needs one. */
static void *preload(void *context)
{
	struct symtab *symtab = source_symtab(context);

	symtab_preload(symtab);
	symtab_unref(symtab);
	return NULL;
}

static int open_root(struct live *live, const char *name, struct error *error)
{
	int dir = name ? tracefs_open_instance(live->tracefs, name) :
			 fcntl(live->tracefs, F_DUPFD_CLOEXEC, 0);
	struct live_instance *root;
	int err;

	if (dir < 0)
		err = name ? dir : last_errno();
	else
		err = create_instance(live, dir, name ?: "", &root);
	if (err)
		return fail_errno(error, err, "cannot open instance %s",
				  name ?: "at the top level");
	live->source.root = &root->base;
	return 0;
}

static int start(struct live *live, const struct live_options *options, struct error_log *log,
		 struct error *error)
{
	struct subbuf_layout layout;
	int btf, err;

	/* The kernel's word may be wider than ours. */
	err = events_dir_read_layout(live->tracefs, (struct abi){ .big_endian = HOST_BIG_ENDIAN },
				     &layout, error);
	err = err ?: source_init(&live->source, &ops, layout.abi, log, error);
	store_set_limits(&live->source.store, options->keep, options->frozen_max);
	err = err ?: open_root(live, options->instance, error);
	if (err)
		return err;
	btf = open("/sys/kernel/btf", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (btf >= 0)
		catalog_use_btf(live->source.catalog, btf);
	live->has_preloader =
		!thread_start("tfv-preload", preload, &live->source, &live->preloader);
	return pump_start(live, error);
}

int live_open(const char *tracefs, const struct live_options *options, struct error_log *log,
	      struct source **ret, struct error *error)
{
	auto_close int dir = tracefs_open(tracefs, error);
	struct live *live;
	int err;

	if (dir < 0)
		return dir;
	live = calloc(1, sizeof(*live));
	if (!live)
		return fail_no_memory(error);
	live->source.is_live = true;
	live->tracefs = take_fd(&dir);
	live->may_map = !options->never_maps;
	live->create_ring = options->create_ring;
	clears_init(&live->clears);
	pthread_mutex_init(&live->lock, NULL);
	pthread_mutex_init(&live->bench_lock, NULL);
	formats_init(&live->formats, &live->source, live->tracefs);
	task_names_init(&live->tasks, live->tracefs);

	err = start(live, options, log, error);
	if (err)
		destroy(&live->source);
	else
		*ret = &live->source;
	return err;
}
