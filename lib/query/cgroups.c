// SPDX-License-Identifier: LGPL-2.1-or-later
#include "query/cgroups.h"

#include "cgroup/search.h"
#include "task/cgroups.h"

/* A saved trace's history comes with its streams, even with those of no CPU. */
static int add_saved(struct cgroup_search *search, struct instance *instance, struct error *error)
{
	struct stream_set set;
	int err = instance_open_streams(instance, &(struct stream_request){ 0 }, &set, error);

	if (err)
		return err;
	if (task_store_flags(set.tasks) & STORE_HAS_CGROUPS)
		err = cgroup_search_add_past(search, set.tasks, error);
	else
		err = fail(error, -EINVAL,
			   "this trace has no cgroups: export or record one with fields=cgroup");
	stream_set_deinit(&set);
	return err;
}

/* On the running kernel, a cgroup that has been removed counts only if no present one fits. */
static int search_instance(struct cgroup_search *search, const char *name,
			   struct instance *instance, struct buf *path, struct error *error)
{
	int err = instance->source->is_live ? cgroup_search_add_present(search, error) :
					      add_saved(search, instance, error);

	if (err)
		return err;
	err = cgroup_search_find(search, name, path, error);
	if (err != -ENOENT || !instance->source->is_live)
		return err;
	err = cgroup_search_add_past(search, instance->tasks, error);
	return err ?: cgroup_search_find(search, name, path, error);
}

static int find_choice(const struct cgroup_choice *choice, struct instance *instance,
		       struct buf *path, struct error *error)
{
	struct cgroup_search search = { .is_for_container = choice->is_container };
	struct error cause;
	int err = search_instance(&search, choice->name, instance, path, &cause);

	cgroup_search_deinit(&search);
	if (!err)
		return 0;
	return fail(error, err == -ENOENT ? -EINVAL : err, "%.100s: %s", choice->written,
		    cause.message);
}

int query_find_cgroups(const struct query **query, struct instance *instance, struct error *error)
{
	auto_buf struct buf path = { 0 };
	int err = 0;

	for (size_t i = 0; !err && i < (*query)->cgroups.count; i++) {
		path.len = 0;
		err = find_choice(&(*query)->cgroups.items[i], instance, &path, error);
		if (!err)
			err = query_set_cgroup(query, i, path.data, instance, error);
	}
	return err;
}

const char *query_cgroup(const struct query *query)
{
	const char *innermost = NULL;

	array_for_each(choice, &query->cgroups) {
		if (!choice->path)
			return "";
		if (!innermost || cgroup_is_within(choice->path, innermost))
			innermost = choice->path;
		else if (!cgroup_is_within(innermost, choice->path))
			return "";
	}
	return innermost;
}
