// SPDX-License-Identifier: LGPL-2.1-or-later
#include "export/census.h"

#include <search.h>

/* A file has one name for each pid: the latest, which is the one after any exec. */
struct sighting {
	struct task task;
	uint64_t time;
};

static struct catalog *catalog_of(const struct census *census)
{
	return reader_instance(census->reader)->source->catalog;
}

int census_init(struct census *census, struct reader *reader)
{
	*census = (struct census){ .reader = reader,
				   .usage = address_usage_create(reader_book(reader)) };
	pthread_mutex_init(&census->lock, NULL);
	while (catalog_type_at(catalog_of(census), census->type_count))
		census->type_count++;
	census->has_type = calloc(census->type_count + 1, sizeof(*census->has_type));
	census->ids = calloc(census->type_count + 1, sizeof(*census->ids));
	return census->usage && census->has_type && census->ids ? 0 : -ENOMEM;
}

void census_deinit(struct census *census)
{
	address_usage_destroy(census->usage);
	free(census->has_type);
	free(census->ids);
	tdestroy(census->sightings, free);
}

static int compare_pids(const void *left, const void *right)
{
	const struct sighting *a = left, *b = right;

	return (a->task.pid > b->task.pid) - (a->task.pid < b->task.pid);
}

static bool note_sighting(struct census *census, struct sighting sighting)
{
	struct sighting **known = tfind(&sighting, &census->sightings, compare_pids), *copy;

	if (known) {
		if (sighting.time > (*known)->time)
			**known = sighting;
		return true;
	}
	copy = malloc(sizeof(*copy));
	if (copy &&
	    tsearch(memcpy(copy, &sighting, sizeof(*copy)), &census->sightings, compare_pids))
		return true;
	free(copy);
	return false;
}

static void print_sighting(const void *node, VISIT visit, void *out)
{
	if (visit == postorder || visit == leaf)
		task_print(&(*(const struct sighting *const *)node)->task, out);
}

static bool count_tasks(struct census *census, const struct batch *batch)
{
	const struct task *last = NULL;

	guard(&census->lock);
	for (size_t i = 0; i < batch->count; i++) {
		if (entry_is_gap(batch->items[i].entry) || item_task(batch->items[i]) == last)
			continue;
		last = item_task(batch->items[i]);
		if (*last->name &&
		    !note_sighting(census, (struct sighting){ *last, batch->items[i].entry->time }))
			return false;
	}
	return true;
}

void census_take(struct census *census, const struct render_job *job, struct buf *out)
{
	size_t start = out->len;

	if (!job->is_measuring)
		return;
	/* The addresses in use are those that printing looks up. */
	printer_use(job->printer, job->batch->book, census->usage);
	for (size_t i = 0; i < job->batch->count; i++) {
		struct record record;

		if (entry_is_gap(job->batch->items[i].entry))
			continue;
		record = item_record(job->batch->items[i]);
		if (!record.type || record.type->index >= census->type_count)
			continue;
		if (!census->has_type[record.type->index])
			census->has_type[record.type->index] = true;
		printer_print(job->printer, &record, PRINT_NO_NAME, out);
		out->len = start;
	}
	printer_use(job->printer, job->batch->book, NULL);
	out->failed |= !count_tasks(census, job->batch);
}

/* A file has one format for each id, where a replaced probe may have had two. */
static void settle_ids(struct census *census)
{
	uint8_t is_taken[(UINT16_MAX + 1) / 8] = { 0 };
	uint16_t spare = UINT16_MAX;

	for (size_t i = 0; i < census->type_count; i++) {
		uint16_t id = catalog_type_at(catalog_of(census), i)->id;

		if (!census->has_type[i])
			continue;
		if (is_taken[id / 8] >> id % 8 & 1) {
			while (spare > 1 && is_taken[spare / 8] >> spare % 8 & 1)
				spare--;
			id = census->ids[i] = spare;
		}
		is_taken[id / 8] |= 1 << id % 8;
	}
}

static void add_format(struct census *census, const struct event_type *type, struct bundle *bundle)
{
	auto_buf struct buf format = { 0 };

	catalog_portable_format(catalog_of(census), type, census_id(census, type), &format);
	bundle->formats.failed |= format.failed;
	bundle_add_format(bundle, type->system, format.data, format.len);
}

int census_finish(struct census *census, struct bundle *bundle, struct error *error)
{
	struct instance *instance = reader_instance(census->reader);

	settle_ids(census);
	for (size_t i = 0; i < census->type_count; i++)
		if (census->has_type[i])
			add_format(census, catalog_type_at(catalog_of(census), i), bundle);
	address_usage_write(census->usage, TABLE_KALLSYMS, &bundle->texts[TEXT_KALLSYMS]);
	address_usage_write(census->usage, TABLE_PRINTK_FORMATS,
			    &bundle->texts[TEXT_PRINTK_FORMATS]);
	twalk_r(census->sightings, print_sighting, &bundle->texts[TEXT_SAVED_CMDLINES]);
	subbuf_layout_print(&reader_tracks(census->reader)->layout,
			    &bundle->texts[TEXT_HEADER_PAGE]);
	return bundle_read_text(bundle, instance, TEXT_HEADER_EVENT, error);
}
