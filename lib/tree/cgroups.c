// SPDX-License-Identifier: LGPL-2.1-or-later
#include "tree/cgroups.h"

#include "query/cgroups.h"
#include "stage/in_view.h"

static bool has_cgroups(const struct instance *instance)
{
	return task_store_flags(instance->tasks) & STORE_HAS_CGROUPS;
}

/* Following cgroups costs the whole machine a little, and shows the names in root's files. */
static int check_access(const struct place *place, bool is_other_user, struct error *error)
{
	const struct source *source = place->instance->source;

	if (source->tracefs_refusal)
		return fail(error, source->tracefs_refusal->err, "cgroups need tracefs: %s",
			    source->tracefs_refusal->error.message);
	if (source->is_live && is_other_user && !has_cgroups(place->instance))
		return fail(
			error, -EACCES,
			"only the mounting user may have cgroups followed: mount with fields=cgroup");
	return 0;
}

/* A buffer that we did not start has its tasks' cgroups from the first path that asks for them. */
static int watch_cgroups(const struct place *place, struct error *error)
{
	struct instance *instance = place->instance;
	const struct source *source = instance->source;
	bool is_new = !has_cgroups(instance);
	int err;

	if (!source->ops->watch_cgroups || instance->is_template)
		return 0;
	err = source->ops->watch_cgroups(instance, error);
	if (!err && is_new && !place->query->duration)
		error_log_add(
			source->log,
			"cgroups are followed from now on, and those of earlier events are unknown: read the path under start/, or mount with fields=cgroup");
	return err;
}

int place_prepare_cgroups(struct place *place, bool is_other_user, struct error *error)
{
	bool uses_cgroups;
	int err = query_test_names(place->query, place->instance, query_uses_cgroups, &uses_cgroups,
				   error);

	if (err || !uses_cgroups)
		return err;
	err = check_access(place, is_other_user, error);
	if (!err)
		err = query_find_cgroups(&place->query, place->instance, error);
	return err ?: watch_cgroups(place, error);
}
