// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/last_boot.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "source/kernel/boot_info.h"
#include "source/live/ledger.h"

#define INFO_FILE "last_boot_info"
#define MAX_FILE_SIZE (16 * MIB)

struct last_boot {
	struct instance *instance;
	int dir;
	struct buf info; /* last_boot_info as it was found: the kernel soon replaces it */
	struct symtab *blank;

	pthread_mutex_t lock;
	struct symtab *symtab;
	struct symtab *made_from; /* this boot's symtab at the time */
};

bool is_persistent(int dir)
{
	return !faccessat(dir, INFO_FILE, F_OK, AT_EACCESS);
}

/* These three return 1 or 0, or an error. */

static int has_had_events(const struct instance *instance, int dir)
{
	for_each_cpu(cpu, &instance->cpus) {
		auto_buf struct buf text = { 0 };
		struct ring_stats stats;
		char path[64];
		int err;

		snprintf(path, sizeof(path), "per_cpu/cpu%u/stats", cpu);
		err = file_read(dir, path, MAX_FILE_SIZE, &text);
		if (err)
			return err;
		stats = ring_parse_stats(text.data);
		if (stats_written(&stats))
			return 1;
	}
	return 0;
}

static int is_idle(int dir)
{
	auto_buf struct buf events = { 0 }, tracer = { 0 };
	int err = file_read(dir, "set_event", MAX_FILE_SIZE, &events);

	err = err ?: file_read(dir, "current_tracer", MAX_FILE_SIZE, &tracer);
	return err ?: !events.len && !strcmp(tracer.data, "nop\n");
}

static int holds_last_boot(const struct instance *instance, int dir, struct buf *info)
{
	int result = file_read(dir, INFO_FILE, MAX_FILE_SIZE, info);
	enum boot boot;

	if (result)
		return result;
	boot = boot_info_classify(info->data);
	/*
	 * If last_boot_info cannot tell, events in an instance that records nothing must be the
	 * previous boot's.
	 */
	result = boot == BOOT_EITHER ? is_idle(dir) : boot == BOOT_LAST;
	return result > 0 ? has_had_events(instance, dir) : result;
}

static int read_modules(struct buf *out)
{
	auto_close int fd = open("/proc/modules", O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return errno == ENOENT ? 0 : last_errno();
	return file_read_fd(fd, MAX_FILE_SIZE, out);
}

static int load_table(void *context, enum address_table table, struct buf *out)
{
	const struct last_boot *last_boot = context;
	auto_buf struct buf kallsyms = { 0 }, other = { 0 };
	int err = instance_read_text(last_boot->instance, TEXT_KALLSYMS, &kallsyms);
	struct boot_texts texts = { last_boot->info.data, kallsyms.data, "" };

	if (err)
		return err;
	if (table == TABLE_PRINTK_FORMATS) {
		err = instance_read_text(last_boot->instance, TEXT_PRINTK_FORMATS, &other);
		return err ?: boot_info_printk_formats(&texts, other.data, out);
	}
	err = read_modules(&other);
	texts.modules = other.data ?: "";
	return err ?: boot_info_kallsyms(&texts, out);
}

static int load_nothing(void *context, enum address_table table, struct buf *out)
{
	return -ENOENT;
}

/* Takes the reference to @current. If memory runs out, the present symtab stays. */
static void renew_symtab(struct last_boot *last_boot, struct symtab *current)
{
	struct symtab *symtab =
		symtab_create(load_table, last_boot, last_boot->instance->source->log);

	if (!symtab) {
		symtab_unref(current);
		return;
	}
	symtab_unref(last_boot->symtab);
	symtab_unref(last_boot->made_from);
	last_boot->symtab = symtab;
	last_boot->made_from = current;
}

int last_boot_find(struct instance *instance, int dir, struct last_boot **ret)
{
	auto_buf struct buf info = { 0 };
	int holds = is_persistent(dir) ? holds_last_boot(instance, dir, &info) : 0;
	struct last_boot *last_boot;

	*ret = NULL;
	if (holds <= 0)
		return holds;
	last_boot = malloc(sizeof(*last_boot));
	if (!last_boot)
		return -ENOMEM;
	*last_boot = (struct last_boot){ instance, dir, .info = info };
	info = (struct buf){ 0 };
	pthread_mutex_init(&last_boot->lock, NULL);
	last_boot->blank = symtab_create(load_nothing, NULL, instance->source->log);
	renew_symtab(last_boot, source_symtab(instance->source));
	if (!last_boot->blank || !last_boot->symtab) {
		last_boot_destroy(last_boot);
		return -ENOMEM;
	}
	*ret = last_boot;
	return 0;
}

void last_boot_destroy(struct last_boot *last_boot)
{
	if (!last_boot)
		return;
	symtab_unref(last_boot->blank);
	symtab_unref(last_boot->symtab);
	symtab_unref(last_boot->made_from);
	buf_deinit(&last_boot->info);
	free(last_boot);
}

bool last_boot_is_gone(const struct last_boot *last_boot)
{
	auto_buf struct buf info = { 0 };

	return holds_last_boot(last_boot->instance, last_boot->dir, &info) == 0;
}

struct symtab *last_boot_symtab(struct last_boot *last_boot)
{
	struct symtab *current = source_symtab(last_boot->instance->source);

	guard(&last_boot->lock);
	/* A module that has been loaded since may be one that the previous boot had. */
	if (current != last_boot->made_from || symtab_is_worth_renewing(last_boot->symtab))
		renew_symtab(last_boot, current);
	else
		symtab_unref(current);
	return symtab_ref(last_boot->symtab);
}

struct symtab *last_boot_blank_symtab(struct last_boot *last_boot)
{
	return symtab_ref(last_boot->blank);
}
