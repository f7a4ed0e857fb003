// SPDX-License-Identifier: LGPL-2.1-or-later
#include "summary/aggregator.h"

#include "summary/cells.h"

#define ALIASES_MAX_FOOTPRINT (16 * MIB)

struct alias {
	struct key identity;
	struct group *group;
};

static void forget_aliases(struct aggregator *aggregator)
{
	key_table_deinit(&aggregator->aliases, NULL);
	arena_deinit(&aggregator->alias_memory);
	aggregator->aliases_footprint = 0;
}

void aggregator_reset(struct aggregator *aggregator)
{
	forget_aliases(aggregator);
	groups_deinit(&aggregator->groups);
	aggregator->omissions = (struct omissions){ 0 };
	free(take_ptr(aggregator->totals));
}

void aggregator_deinit(struct aggregator *aggregator)
{
	aggregator_reset(aggregator);
	symtab_unref(aggregator->symtab);
	buf_deinit(&aggregator->shown);
	buf_deinit(&aggregator->shortened);
}

void aggregator_use(struct aggregator *aggregator, const struct batch *batch)
{
	if (batch->symtab == aggregator->symtab)
		return;
	forget_aliases(aggregator);
	symtab_unref(aggregator->symtab);
	aggregator->symtab = symtab_ref(batch->symtab);
}

/* From a subgroup to its group. These give NULL if memory runs out. */

static struct group *find_group_as_shown(struct aggregator *aggregator,
					 const struct grouping *grouping, struct shown_key shown)
{
	if (grouping->has_stack_key &&
	    cells_shorten(&shown.key, grouping, &aggregator->groups.names, &aggregator->shortened))
		return NULL;
	return groups_get(&aggregator->groups, &shown.key, shown.numbers);
}

static struct group *find_group(struct aggregator *aggregator, struct subtable *subtable,
				const struct subgroup *subgroup)
{
	const struct grouping *grouping = subtable->grouping;
	struct shown_key shown;
	struct alias *alias;

	if (subgroup->shown)
		return find_group_as_shown(aggregator, grouping, *subgroup->shown);
	alias = key_table_find(&aggregator->aliases, &subgroup->identity);
	if (likely(alias))
		return alias->group;
	if (cells_pack(grouping, subtable->keys, subgroup->first, &aggregator->shown, &shown))
		return NULL;
	if (aggregator->aliases_footprint > ALIASES_MAX_FOOTPRINT)
		forget_aliases(aggregator);
	alias = key_table_create_in(&aggregator->aliases, &aggregator->alias_memory,
				    &subgroup->identity, sizeof(*alias));
	if (!alias)
		return NULL;
	aggregator->aliases_footprint += sizeof(*alias) + subgroup->identity.size;
	return alias->group = find_group_as_shown(aggregator, grouping, shown);
}

/* Merging. */

/*
 * Gives the subgroups their groups. Returns 1 if the limits are sure to hold with all of them, or 0
 * as soon as they are not.
 */
static int find_groups(struct aggregator *aggregator, struct subtable *subtable)
{
	struct groups_usage usage = aggregator->groups.usage;
	struct subgroup **subgroups = subtable->subgroups.items;
	size_t found = 0;
	int fits = 1;

	for (; fits > 0 && found < subtable->subgroups.count; found++) {
		struct subgroup *subgroup = subgroups[found];

		subgroup->group = find_group(aggregator, subtable, subgroup);
		if (!subgroup->group)
			return -ENOMEM;
		group_expect(&aggregator->groups, subgroup->group, subgroup->bucket_count, &usage);
		fits = !groups_usage_is_over(usage);
	}
	while (found)
		subgroups[--found]->group->expected_buckets = 0;
	return fits;
}

/* The row [other] does not say which counters it has, so their totals are kept apart. */
static int add_to_totals(struct aggregator *aggregator, const struct subtable *subtable)
{
	const struct grouping *grouping = subtable->grouping;

	if (!aggregator->totals)
		aggregator->totals = calloc(grouping->counters.count + 1, sizeof(struct wide));
	if (!aggregator->totals)
		return -ENOMEM;
	array_for_each(subgroup, &subtable->subgroups) {
		const struct event_type *type = item_record((*subgroup)->first).type;
		size_t counter =
			grouping->counters.count > 1 && type ?
				grouping_find_counter(grouping, type->name, type->name_len) :
				0;

		aggregator->totals[counter] =
			wide_sum(aggregator->totals[counter], (*subgroup)->totals.sum);
	}
	return 0;
}

static int add_subtable(struct aggregator *aggregator, const struct subtable *subtable)
{
	struct groups *groups = &aggregator->groups;

	if (subtable->grouping->has_shares && add_to_totals(aggregator, subtable))
		return -ENOMEM;
	omissions_add_lost(&aggregator->omissions, subtable->omissions.lost);
	aggregator->omissions.has_unknown_loss |= subtable->omissions.has_unknown_loss;
	aggregator->lacking = subtable->lacking ?: aggregator->lacking;
	array_for_each(subgroup, &subtable->subgroups)
		groups_add_totals(groups, (*subgroup)->group, &(*subgroup)->totals);
	array_for_each(part, &subtable->buckets)
		if (groups_add_bucket(groups, part->subgroup->group, part->bucket))
			return -ENOMEM;
	if (!groups_usage_is_over(groups->usage))
		return 0;
	forget_aliases(aggregator);
	return groups_merge_smaller(groups, subtable->grouping->detail);
}

/*
 * Which groups go into [other] depends on the very event that passes a limit. So a subtable that
 * might pass one is made again in halves, down to that event.
 */
int aggregator_merge(struct aggregator *aggregator, struct subtable *subtable,
		     const struct item *items)
{
	const struct item *end = items + subtable->item_count;
	size_t step = subtable->item_count;

	for (;;) {
		int fits = find_groups(aggregator, subtable), err;

		if (fits < 0)
			return fits;
		if (fits || subtable->item_count == 1) {
			err = add_subtable(aggregator, subtable);
			items += subtable->item_count;
			if (err || items == end)
				return err;
			/* Past that event, there is room for all the rest. */
			if (!fits)
				step = end - items;
		} else {
			step = subtable->item_count / 2;
		}
		err = subtable_fill(subtable, items, MIN(step, (size_t)(end - items)));
		if (err)
			return err;
	}
}
