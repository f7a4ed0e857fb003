// SPDX-License-Identifier: LGPL-2.1-or-later
#include "summary/groups.h"

/* With a million keys merged, about one new key in 1,600 is taken for one of them. */
#define FILTER_BITS (UINT32_C(1) << 25)
#define FILTER_PROBES 3

struct weighed_group {
	struct wide weight;
	uint64_t hash;
	struct group *group;
};

struct weighed_groups {
	ARRAY_OF(struct weighed_group);
};

void group_key_end_cell(struct buf *key, size_t start)
{
	uint32_t len = htole32(key->len - start - CELL_HEADER_SIZE);

	if (!key->failed)
		memcpy(key->data + start, &len, sizeof(len));
}

struct cell group_cell(const struct group *group, size_t index)
{
	struct cell cell = { group->key.bytes, 0 };

	if (group->is_other)
		return (struct cell){ "[other]", strlen("[other]") };
	for (size_t i = 0; i <= index; i++) {
		const char *header = cell.text + cell.len;

		memcpy(&cell.len, header, sizeof(cell.len));
		cell = (struct cell){ header + CELL_HEADER_SIZE, le32toh(cell.len) };
	}
	return cell;
}

static size_t group_footprint(const struct group *group)
{
	return sizeof(*group) + group->key.size + stats_footprint(&group->stats);
}

static void group_destroy(void *pointer)
{
	struct group *group = pointer;

	stats_deinit(&group->stats);
	free(group);
}

void groups_deinit(struct groups *groups)
{
	key_table_deinit(&groups->table, group_destroy);
	stats_deinit(&groups->other.stats);
	free(groups->merged_keys);
	array_deinit(&groups->bounds);
	*groups = (struct groups){ 0 };
}

static uint32_t filter_bit(const struct key *key, unsigned int probe)
{
	return (key->hash + probe * (key->hash >> 32 | 1)) % FILTER_BITS;
}

static bool may_be_merged(const struct groups *groups, const struct key *key)
{
	for (unsigned int probe = 0; groups->merged_keys && probe < FILTER_PROBES; probe++) {
		uint32_t bit = filter_bit(key, probe);

		if (!(groups->merged_keys[bit / 8] & 1 << bit % 8))
			return false;
	}
	return groups->merged_keys;
}

static bool merge(struct groups *groups, const struct group *group)
{
	for (unsigned int probe = 0; probe < FILTER_PROBES; probe++) {
		uint32_t bit = filter_bit(&group->key, probe);

		groups->merged_keys[bit / 8] |= 1 << bit % 8;
	}
	return stats_merge(&groups->other.stats, &group->stats);
}

struct group *groups_get(struct groups *groups, const struct key *key, uint32_t numbers)
{
	struct group *group = key_table_find(&groups->table, key);

	if (group)
		return group;
	group = key_table_create(&groups->table, key, sizeof(*group));
	if (group) {
		group->numbers = numbers;
		group->merges_before = may_be_merged(groups, key) ? groups->bounds.count : 0;
		groups->footprint += group_footprint(group);
	}
	return group;
}

/* Ranking. */

/* Decimal numbers with no leading zeroes. */
static int compare_numbers(struct cell a, struct cell b)
{
	bool is_negative = *a.text == '-';
	int order = a.len == b.len ? memcmp(a.text, b.text, a.len) : a.len < b.len ? -1 : 1;

	if (is_negative != (*b.text == '-'))
		return is_negative ? -1 : 1;
	return is_negative ? -order : order;
}

static int compare_texts(struct cell a, struct cell b)
{
	return memcmp(a.text, b.text, MIN(a.len, b.len)) ?: (a.len > b.len) - (a.len < b.len);
}

/* Numbers come before texts. */
static int compare_cells(const struct group *a, const struct group *b, size_t index)
{
	int is_number = a->numbers >> index & 1, order = (int)(b->numbers >> index & 1) - is_number;

	return order ?:
		       (is_number ? compare_numbers : compare_texts)(group_cell(a, index),
								     group_cell(b, index));
}

static int compare_ranks(const void *left, const void *right, void *key_count)
{
	const struct weighed_group *a = left, *b = right;
	int order = wide_compare(b->weight, a->weight);

	for (size_t i = 0; !order && i < *(size_t *)key_count; i++)
		order = compare_cells(a->group, b->group, i);
	return order;
}

/* It need not look at the groups, which makes it several times as fast. */
static int compare_roughly(const void *left, const void *right)
{
	const struct weighed_group *a = left, *b = right;

	return wide_compare(b->weight, a->weight) ?: (a->hash > b->hash) - (a->hash < b->hash);
}

static bool weigh(const struct groups *groups, enum stats_detail detail,
		  struct weighed_groups *list)
{
	if (!array_reserve(list, groups->table.count + 1) || !list->items)
		return false;
	for (size_t i = 0; i < groups->table.capacity; i++) {
		struct group *group = (struct group *)groups->table.slots[i];

		if (group)
			array_put(list, (struct weighed_group){ group_weight(group, detail),
								group->key.hash, group });
	}
	return true;
}

/* The most that the key of @group can have left in [other]. */
static struct wide bound_of(const struct groups *groups, const struct group *group)
{
	if (!group_is_partial(group))
		return wide_of(0);
	return groups->bounds.items[group->merges_before - 1];
}

static bool has_room_to_keep(const struct groups *groups)
{
	return groups->table.count < GROUPS_MAX / 2 && groups->footprint < GROUPS_MAX_FOOTPRINT / 2;
}

int groups_merge_smaller(struct groups *groups, enum stats_detail detail)
{
	struct wide bound = groups->bounds.count ? *array_last(&groups->bounds) : wide_of(0);
	auto_array struct weighed_groups list = { 0 };
	bool is_whole = true;

	groups->merged_keys = groups->merged_keys ?: calloc(FILTER_BITS / 8, 1);
	if (!groups->merged_keys || !array_reserve(&groups->bounds, 1) ||
	    !weigh(groups, detail, &list))
		return -ENOMEM;
	array_for_each(item, &list)
		item->weight = wide_sum(wide_abs(item->weight), bound_of(groups, item->group));
	qsort(list.items, list.count, sizeof(*list.items), compare_roughly);
	key_table_deinit(&groups->table, NULL);
	groups->footprint = 0;
	groups->other.is_other = true;
	array_for_each(item, &list) {
		if (has_room_to_keep(groups) && key_table_add(&groups->table, &item->group->key)) {
			groups->footprint += group_footprint(item->group);
			continue;
		}
		if (wide_is_less(bound, item->weight))
			bound = item->weight;
		is_whole &= merge(groups, item->group);
		group_destroy(item->group);
	}
	array_put(&groups->bounds, bound);
	groups->footprint += stats_footprint(&groups->other.stats);
	return is_whole ? 0 : -ENOMEM;
}

/* Ends @ranking, which has the first groups of @list, with [other]. */
static int rank_other(struct groups *groups, const struct weighed_groups *list,
		      struct ranking *ranking)
{
	struct wide rival = ranking->bound = *array_last(&groups->bounds);

	for (size_t i = ranking->count; i < list->count; i++) {
		const struct weighed_group *item = &list->items[i];
		struct wide most = wide_sum(item->weight, bound_of(groups, item->group));

		if (wide_is_less(rival, most))
			rival = most;
		if (!stats_merge(&groups->other.stats, &item->group->stats))
			return -ENOMEM;
	}
	for (size_t i = 0; i < ranking->count; i++)
		ranking->is_inexact |= group_is_partial(list->items[i].group) ||
				       wide_is_less(list->items[i].weight, rival);
	array_put(ranking, &groups->other);
	return 0;
}

int groups_rank(struct groups *groups, enum stats_detail detail, size_t key_count, uint64_t top,
		struct ranking *ranking)
{
	auto_array struct weighed_groups list = { 0 };

	if (!weigh(groups, detail, &list) || !array_reserve(ranking, list.count + 1))
		return -ENOMEM;
	qsort_r(list.items, list.count, sizeof(*list.items), compare_ranks, &key_count);
	for (size_t i = 0; i < list.count && i < top; i++)
		array_put(ranking, list.items[i].group);
	if (groups->other.is_other && rank_other(groups, &list, ranking))
		return -ENOMEM;
	array_for_each(group, ranking)
		stats_sort(&(*group)->stats);
	return 0;
}
