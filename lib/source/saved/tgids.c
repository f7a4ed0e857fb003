// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/saved/lineage.h"
#include "source/saved/stream.h"

/* Reading this many takes a few milliseconds. */
#define MAX_UNASKED_CHUNKS 256

static struct saved_source *saved_of(struct instance *instance)
{
	return container_of(instance->source, struct saved_source, source);
}

static bool is_small(const struct stream_set *set)
{
	uint64_t chunks = 0;

	for (size_t i = 0; i < set->count; i++)
		chunks += set->streams[i]->end - set->streams[i]->first;
	return chunks <= MAX_UNASKED_CHUNKS;
}

static bool may_tell_of_births(struct catalog *catalog)
{
	const struct event_type *type;

	for (uint32_t i = 0; (type = catalog_type_at(catalog, i)); i++)
		if (type_tells_of_births(type))
			return true;
	return false;
}

static struct lineage *recall(struct instance *instance, uint64_t version)
{
	struct saved_source *saved = saved_of(instance);

	guard(&saved->lineage_lock);
	return saved->lineage_instance == instance && saved->lineage_version == version ?
		       lineage_ref(saved->lineage) :
		       NULL;
}

static void remember(struct instance *instance, uint64_t version, struct lineage *lineage)
{
	struct saved_source *saved = saved_of(instance);

	guard(&saved->lineage_lock);
	lineage_unref(saved->lineage);
	saved->lineage = lineage_ref(lineage);
	saved->lineage_instance = instance;
	saved->lineage_version = version;
}

/*
 * A file's content must not depend on what was opened before it, so the size is checked before the
 * cache is.
 */
static int find_lineage(struct instance *instance, const struct stream_request *request,
			struct lineage **ret, struct error *error)
{
	struct stream_request whole = { .cpus = instance->cpus,
					.is_cancelled = request->is_cancelled };
	struct stream_set set = { 0 };
	int err = instance->source->ops->open_streams(instance, &whole, &set, error);

	if (!err && (request->needs_tgids || is_small(&set)) &&
	    !(*ret = recall(instance, set.version))) {
		err = lineage_create(&set, &saved_of(instance)->tgids, request->is_cancelled, ret);
		if (err)
			error_format(error, -err, "cannot read the trace");
		else
			remember(instance, set.version, *ret);
	}
	stream_set_deinit(&set);
	return err;
}

int saved_add_tgids(struct instance *instance, const struct stream_request *request,
		    struct stream_set *set, struct error *error)
{
	struct lineage *lineage = NULL;
	int err = 0;

	if (set->count && (request->needs_tgids ||
			   (is_small(set) && may_tell_of_births(instance->source->catalog))))
		err = find_lineage(instance, request, &lineage, error);
	for (size_t i = 0; lineage && i < set->count; i++)
		container_of(set->streams[i], struct saved_stream, base)->lineage =
			lineage_ref(lineage);
	lineage_unref(lineage);
	return err;
}

int32_t saved_find_tgid(struct instance *instance, int32_t pid, uint64_t time)
{
	struct saved_source *saved = saved_of(instance);

	guard(&saved->lineage_lock);
	return lineage_find(saved->lineage_instance == instance ? saved->lineage : NULL, pid, time) ?:
		       tgids_find(&saved->tgids, pid);
}
