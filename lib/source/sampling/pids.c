// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * In a pid namespace, perf's records have the local pids, and so does all of a sampler but what it
 * takes and gives. A task may be gone before its samples are read, so its pids are paired at its
 * birth. The side-band tells of that twice: by a FORK record, with the child's local pid, and then
 * by the same parent's task_newtask, with the root's.
 */
#include "source/sampling/counters.h"
#include "source/sampling/internal.h"

struct newborn {
	int32_t parent;
	int32_t child;
};

struct sampler_pids {
	const struct event_type *birth_type; /* NULL if perf may not sample it */
	ARRAY(struct newborn) newborns;	     /* those that have had only their FORK record */
	struct pid_map *map;		     /* NULL until it has a pair */
};

int sampler_pids_create(struct sampler *sampler, const struct sampler_request *request)
{
	struct counter births;

	if (in_root_pid_namespace() || !root_pids_are_known())
		return 0;
	sampler->pids = calloc(1, sizeof(*sampler->pids));
	if (!sampler->pids)
		return -ENOMEM;
	sampler->pids->birth_type = request->birth_type;
	if (sampler_counts_births(sampler, &births) && sampler_check(&births, NULL))
		sampler->pids->birth_type = NULL;
	return 0;
}

void sampler_pids_destroy(struct sampler *sampler)
{
	sampler_forget_pids(sampler);
	free(take_ptr(sampler->pids));
}

bool sampler_counts_births(const struct sampler *sampler, struct counter *ret)
{
	if (!sampler->pids || !sampler->pids->birth_type)
		return false;
	*ret = (struct counter){ "births",
				 .attr = tracepoint_attributes(sampler->pids->birth_type->id) };
	return true;
}

void sampler_forget_pids(struct sampler *sampler)
{
	if (!sampler->pids)
		return;
	array_deinit(&sampler->pids->newborns);
	free(take_ptr(sampler->pids->map));
}

static void put(struct sampler_pids *pids, int32_t local, int32_t root)
{
	pids->map = pids->map ?: calloc(1, sizeof(*pids->map));
	if (pids->map && pid_is_valid(local))
		pid_map_put(pids->map, local, pid_is_valid(root) ? root : 0);
}

int32_t sampler_root_pid(struct sampler *sampler, int32_t local)
{
	struct sampler_pids *pids = sampler->pids;
	int32_t root;

	if (!pids)
		return local;
	if (pids->map && pid_is_valid(local) && pids->map->roots[local])
		return pids->map->roots[local];
	root = pid_to_root(local);
	put(pids, local, root);
	return root;
}

int32_t sampler_local_pid(struct sampler *sampler, int32_t root)
{
	const struct pid_map *map = sampler->pids ? sampler->pids->map : NULL;

	return map && pid_is_valid(root) && map->locals[root] ? map->locals[root] :
								pid_to_local(root);
}

/* Returns the child, or 0. */
static int32_t take_newborn(struct sampler_pids *pids, int32_t parent)
{
	array_for_each(newborn, &pids->newborns) {
		int32_t child = newborn->child;

		if (newborn->parent == parent) {
			*newborn = pids->newborns.items[--pids->newborns.count];
			return child;
		}
	}
	return 0;
}

/* A parent from outside our namespace has no pid there. */
void sampler_see_fork(struct sampler *sampler, int32_t parent, int32_t child)
{
	struct sampler_pids *pids = sampler->pids;

	if (!pids || !child)
		return;
	take_newborn(pids, parent);
	if (pids->birth_type && parent &&
	    array_add(&pids->newborns, (struct newborn){ parent, child }))
		put(pids, child, 0);
	else
		put(pids, child, pid_to_root(child));
}

void sampler_see_birth(struct sampler *sampler, int32_t parent, struct bytes body)
{
	const struct event_type *type = sampler->pids->birth_type;
	const struct field *field = event_type_field(type, "pid");
	int32_t child = take_newborn(sampler->pids, parent);
	struct perf_sample parsed;

	if (child && field &&
	    perf_parse_sample(&side_band_of(sampler)->layout, HOST_BYTE_ORDER, body, &parsed) &&
	    field->offset + sizeof(int32_t) <= parsed.raw.len)
		put(sampler->pids, child,
		    (int32_t)load_u32(HOST_BYTE_ORDER, parsed.raw.data + field->offset));
}
