// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/perf/types.h"

#include "decode/helpers/blk.h"
#include "decode/sample.h"
#include "decode/symbols/stack_record.h"

#define USUAL_KERNEL_STACK_ID 4
#define USUAL_USER_STACK_ID (BLK_OLD_ID - 1)

/* Takes the first free id from *@id on, in steps of @step. */
static int find_id(struct catalog *catalog, uint16_t *id, int step, struct error *error)
{
	while (*id && catalog_find(catalog, *id, UINT32_MAX))
		*id += step;
	return *id ? 0 : fail(error, -E2BIG, "it has over 65535 types of event");
}

static int add_stack_types(struct catalog *catalog, const char *system, struct stack_ids *ids,
			   int step, struct error *error)
{
	int err = find_id(catalog, &ids->kernel, step, error);

	err = err ?: kernel_stack_add_type(catalog, system, ids->kernel, error);
	err = err ?: find_id(catalog, &ids->user, step, error);
	if (err)
		return err;
	if (ids->is_plain)
		return plain_user_stack_add_type(catalog, ids->user, error);
	return user_stack_add_type(catalog, system, ids->user, error);
}

int perf_types_add(struct perf_contents *contents, struct catalog *catalog, struct perf_types *ret,
		   struct error *error)
{
	struct perf_events *events = &contents->events;
	uint16_t id = UINT16_MAX;
	bool has_samples = false;
	int err = 0;

	ret->of_tracepoints = (struct stack_ids){ USUAL_KERNEL_STACK_ID, USUAL_USER_STACK_ID,
						  !contents->has_user_maps };
	if (events->has_call_chains)
		err = add_stack_types(catalog, "ftrace", &ret->of_tracepoints, 1, error);
	for (size_t i = 0; i < events->count && !err; i++) {
		char name[PERF_NAME_SIZE];

		if (!events->items[i].has_samples)
			continue;
		has_samples = true;
		perf_names_get(&contents->names, events, i, name);
		err = find_id(catalog, &id, -1, error) ?: sample_add_type(catalog, name, id, error);
		events->items[i].sample_id = id;
	}
	if (err || !has_samples)
		return err;
	ret->of_counters = (struct stack_ids){ id, id, false };
	return add_stack_types(catalog, PART_STACK_SYSTEM, &ret->of_counters, -1, error);
}
