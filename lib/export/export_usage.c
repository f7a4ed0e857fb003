// SPDX-License-Identifier: LGPL-2.1-or-later
#include "export/export_usage.h"

#include <search.h>

/* A file has one name for each pid: the latest, which is the one after any exec. */
struct sighting {
	struct task task;
	uint64_t time;
};

static struct catalog *catalog_of(const struct export_usage *usage)
{
	return reader_instance(usage->reader)->source->catalog;
}

int export_usage_init(struct export_usage *usage, struct reader *reader)
{
	*usage = (struct export_usage){ .reader = reader,
					.usage = symtab_usage_create(reader_symtab(reader)) };
	pthread_mutex_init(&usage->lock, NULL);
	while (catalog_type_at(catalog_of(usage), usage->type_count))
		usage->type_count++;
	usage->has_type = calloc(usage->type_count + 1, sizeof(*usage->has_type));
	usage->ids = calloc(usage->type_count + 1, sizeof(*usage->ids));
	return usage->usage && usage->has_type && usage->ids ? 0 : -ENOMEM;
}

void export_usage_deinit(struct export_usage *usage)
{
	symtab_usage_destroy(usage->usage);
	free(usage->has_type);
	free(usage->ids);
	tdestroy(usage->sightings, free);
}

static int compare_pids(const void *left, const void *right)
{
	const struct sighting *a = left, *b = right;

	return (a->task.pid > b->task.pid) - (a->task.pid < b->task.pid);
}

static bool note_sighting(struct export_usage *usage, struct sighting sighting)
{
	struct sighting **known = tfind(&sighting, &usage->sightings, compare_pids), *copy;

	if (known) {
		if (sighting.time > (*known)->time)
			**known = sighting;
		return true;
	}
	copy = malloc(sizeof(*copy));
	if (copy &&
	    tsearch(memcpy(copy, &sighting, sizeof(*copy)), &usage->sightings, compare_pids))
		return true;
	free(copy);
	return false;
}

static void print_sighting(const void *node, VISIT visit, void *out)
{
	if (visit == postorder || visit == leaf)
		task_print(&(*(const struct sighting *const *)node)->task, out);
}

static bool count_tasks(struct export_usage *usage, const struct batch *batch)
{
	const struct task *last = NULL;

	guard(&usage->lock);
	for (size_t i = 0; i < batch->count; i++) {
		if (entry_is_gap(batch->items[i].entry) || item_task(batch->items[i]) == last)
			continue;
		last = item_task(batch->items[i]);
		if (*last->name &&
		    !note_sighting(usage, (struct sighting){ *last, batch->items[i].entry->time }))
			return false;
	}
	return true;
}

void export_usage_take(struct export_usage *usage, const struct render_job *job, struct buf *out)
{
	size_t start = out->len;

	if (!job->is_measuring)
		return;
	/* The addresses in use are those that printing looks up. */
	printer_use(job->printer, job->batch->symtab, usage->usage);
	for (size_t i = 0; i < job->batch->count; i++) {
		struct record record;

		if (entry_is_gap(job->batch->items[i].entry))
			continue;
		record = item_record(job->batch->items[i]);
		if (!record.type || record.type->index >= usage->type_count)
			continue;
		if (!usage->has_type[record.type->index])
			usage->has_type[record.type->index] = true;
		printer_print(job->printer, &record, PRINT_NO_NAME, out);
		out->len = start;
	}
	printer_use(job->printer, job->batch->symtab, NULL);
	out->failed |= !count_tasks(usage, job->batch);
}

/* A file has one format for each id, where a replaced probe may have had two. */
static void settle_ids(struct export_usage *usage)
{
	uint8_t is_taken[(UINT16_MAX + 1) / 8] = { 0 };
	uint16_t spare = UINT16_MAX;

	for (size_t i = 0; i < usage->type_count; i++) {
		uint16_t id = catalog_type_at(catalog_of(usage), i)->id;

		if (!usage->has_type[i])
			continue;
		if (is_taken[id / 8] >> id % 8 & 1) {
			while (spare > 1 && is_taken[spare / 8] >> spare % 8 & 1)
				spare--;
			id = usage->ids[i] = spare;
		}
		is_taken[id / 8] |= 1 << id % 8;
	}
}

static void add_format(struct export_usage *usage, const struct event_type *type,
		       struct bundle *bundle)
{
	auto_buf struct buf format = { 0 };

	catalog_portable_format(catalog_of(usage), type, export_usage_id(usage, type), &format);
	bundle->lacks_format |= format.failed;
	bundle_add_format(bundle, type->system, format.data, format.len);
}

int export_usage_finish(struct export_usage *usage, struct bundle *bundle, struct error *error)
{
	struct instance *instance = reader_instance(usage->reader);

	settle_ids(usage);
	for (size_t i = 0; i < usage->type_count; i++)
		if (usage->has_type[i])
			add_format(usage, catalog_type_at(catalog_of(usage), i), bundle);
	symtab_usage_write(usage->usage, TABLE_KALLSYMS, &bundle->texts[TEXT_KALLSYMS]);
	symtab_usage_write(usage->usage, TABLE_PRINTK_FORMATS, &bundle->texts[TEXT_PRINTK_FORMATS]);
	twalk_r(usage->sightings, print_sighting, &bundle->texts[TEXT_SAVED_CMDLINES]);
	subbuf_layout_print(&reader_streams(usage->reader)->layout,
			    &bundle->texts[TEXT_HEADER_PAGE]);
	return bundle_read_text(bundle, instance, TEXT_HEADER_EVENT, error);
}
