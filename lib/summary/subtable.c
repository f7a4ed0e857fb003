// SPDX-License-Identifier: LGPL-2.1-or-later
#include "summary/subtable.h"

#include "summary/cells.h"

/* A short record can have a long text, so the size of a batch does not bound that of its keys. */
#define MAX_IDENTITIES_SIZE (2 * MIB)
#define MAX_SHOWN_SIZE (4 * MIB)

/* Reading an identity right after its bytes were written would stall, so some are written first. */
#define STRIDE 64

/* An event that has every key, and the value. */
struct keyed_event {
	const struct item *event;
	struct number value;
	size_t identity_end;
};

struct subtable *subtable_create(const struct grouping *grouping)
{
	struct subtable *subtable = calloc(1, sizeof(*subtable));
	bool is_whole = true;

	if (!subtable)
		return NULL;
	subtable->grouping = grouping;
	for (size_t i = 0; i < grouping->key_count; i++)
		is_whole &= !!(subtable->keys[i] = column_reader_create(grouping->keys[i]));
	if (grouping_addend(grouping))
		is_whole &= !!(subtable->value = column_reader_create(grouping_addend(grouping)));
	if (is_whole)
		return subtable;
	subtable_destroy(subtable);
	return NULL;
}

static void clear(struct subtable *subtable)
{
	key_table_deinit(&subtable->by_identity, NULL);
	arena_deinit(&subtable->arena);
	subtable->subgroups.count = subtable->buckets.count = 0;
	subtable->item_count = subtable->identities_size = 0;
	subtable->omissions = (struct omissions){ 0 };
	subtable->lacking = NULL;
}

void subtable_destroy(struct subtable *subtable)
{
	clear(subtable);
	for (size_t i = 0; i < subtable->grouping->key_count; i++)
		column_reader_destroy(subtable->keys[i]);
	column_reader_destroy(subtable->value);
	array_deinit(&subtable->subgroups);
	array_deinit(&subtable->buckets);
	buf_deinit(&subtable->identities);
	free(subtable);
}

void subtable_use(struct subtable *subtable, const struct batch *batch, struct printer *printer)
{
	for (size_t i = 0; i < subtable->grouping->key_count; i++)
		column_reader_use(subtable->keys[i], batch, printer);
	if (subtable->value)
		column_reader_use(subtable->value, batch, printer);
}

/* From an event to its subgroup. */

/* These two return false if @event is left out. */
static inline bool take_value(struct subtable *subtable, struct item event, struct number *ret)
{
	if (!subtable->value || column_number(subtable->value, event, ret))
		return true;
	subtable->lacking = grouping_addend(subtable->grouping);
	return false;
}

static inline bool add_identity(struct subtable *subtable, struct item event)
{
	struct buf *identities = &subtable->identities;
	size_t start = identities->len;

	for (size_t i = 0; i < subtable->grouping->key_count; i++) {
		if (!column_identify(subtable->keys[i], event, identities)) {
			subtable->lacking = subtable->grouping->keys[i];
			identities->len = start;
			return false;
		}
	}
	key_pad(identities, start);
	return true;
}

static struct subgroup *add_subgroup(struct subtable *subtable, struct key identity,
				     struct item event)
{
	struct subgroup *subgroup = key_table_create_in(&subtable->by_identity, &subtable->arena,
							&identity, sizeof(*subgroup));

	if (!subgroup || !array_add(&subtable->subgroups, subgroup))
		return NULL;
	subgroup->first = event;
	subtable->identities_size += identity.size;
	return subgroup;
}

/* NULL if out of memory. */
static inline struct subgroup *find_subgroup(struct subtable *subtable, struct key identity,
					     struct item event)
{
	struct subgroup *subgroup = key_table_find(&subtable->by_identity, &identity);

	return likely(subgroup) ? subgroup : add_subgroup(subtable, identity, event);
}

/* Counting. */

/* Room for one more bucket has been reserved. */
static inline __attribute__((always_inline)) void
add_to_bucket(struct subtable *subtable, struct subgroup *subgroup, struct number value)
{
	int index = bucket_index(value, subtable->grouping->detail);
	uint32_t *recent =
		&subtable->recent_buckets[(subgroup->identity.hash + index) % RECENT_BUCKETS];
	struct subgroup_bucket *buckets = subtable->buckets.items;

	if (*recent < subtable->buckets.count && buckets[*recent].subgroup == subgroup &&
	    buckets[*recent].bucket.index == index) {
		bucket_add(&buckets[*recent].bucket, value.magnitude, 1);
		return;
	}
	*recent = subtable->buckets.count;
	array_put(&subtable->buckets,
		  (struct subgroup_bucket){ subgroup, { value.magnitude, 1, index } });
	subgroup->bucket_count++;
}

static inline __attribute__((always_inline)) void
count_event(struct subtable *subtable, struct subgroup *subgroup, struct number value)
{
	if (!subtable->value) {
		subgroup->totals.count++;
		return;
	}
	stats_add_to_totals(&subgroup->totals, value);
	if (subtable->grouping->detail >= STATS_POWERS)
		add_to_bucket(subtable, subgroup, value);
}

static bool is_stack(struct item event)
{
	const struct event_type *type = item_record(event).type;

	return type && type->stack;
}

static int count_stride(struct subtable *subtable, const struct item *items, size_t count)
{
	struct buf *identities = &subtable->identities;
	struct keyed_event events[STRIDE], *end = events;
	size_t start = 0;

	buf_clear(identities);
	for (const struct item *item = items; item < items + count; item++) {
		end->value = (struct number){ 0 };
		if (unlikely(entry_is_gap(item->entry))) {
			omissions_add_lost(&subtable->omissions, item_gap(*item)->lost);
		} else if (!(subtable->grouping->has_stack_key && is_stack(*item)) &&
			   take_value(subtable, *item, &end->value) &&
			   add_identity(subtable, *item)) {
			end->event = item;
			end++->identity_end = identities->len;
		}
	}
	if (identities->failed)
		return -ENOMEM;
	for (const struct keyed_event *keyed = events; keyed < end; keyed++) {
		struct key identity = key_of(identities->data + start, keyed->identity_end - start);
		struct subgroup *subgroup = find_subgroup(subtable, identity, *keyed->event);

		if (!subgroup)
			return -ENOMEM;
		count_event(subtable, subgroup, keyed->value);
		start = keyed->identity_end;
	}
	return 0;
}

static int count_by_strides(struct subtable *subtable, const struct item *items, size_t count)
{
	while (subtable->item_count < count && subtable->identities_size < MAX_IDENTITIES_SIZE) {
		size_t stride = MIN(count - subtable->item_count, STRIDE);
		int err = count_stride(subtable, items + subtable->item_count, stride);

		if (err)
			return err;
		subtable->item_count += stride;
	}
	return 0;
}

/* Samples' stacks seldom recur from batch to batch, so they are named here, on any worker. */
static int show_keys(struct subtable *subtable)
{
	size_t size = 0;

	for (size_t i = 0; i < subtable->subgroups.count && size < MAX_SHOWN_SIZE; i++) {
		struct subgroup *subgroup = subtable->subgroups.items[i];
		struct shown_key *shown = arena_alloc(&subtable->arena, sizeof(*shown));

		if (!shown || cells_pack(subtable->grouping, subtable->keys, subgroup->first,
					 &subtable->identities, shown))
			return -ENOMEM;
		shown->key.bytes = arena_copy(&subtable->arena, shown->key.bytes, shown->key.size);
		if (!shown->key.bytes)
			return -ENOMEM;
		subgroup->shown = shown;
		size += shown->key.size;
	}
	return 0;
}

/* Shortcuts, for keys that follow from an event's type and task. */

/*
 * Within one block, this number differs for each task and type. Its low bits are mixed enough to
 * pick a shortcut. The id is only compared, so its byte order does not matter.
 */
static inline uint64_t type_and_task_of(const struct block *block, const uint8_t *data,
					const struct block_entry *entry)
{
	uint16_t id;

	memcpy(&id, data + entry->offset, sizeof(id));
	return (uintptr_t)block / 64 * 25 + (uint64_t)entry->task * (UINT16_MAX + 390) + id;
}

static void clear_shortcut(struct shortcut *shortcut)
{
	if (shortcut->subgroup)
		shortcut->subgroup->totals.count += shortcut->count;
	*shortcut = (struct shortcut){ 0 };
}

/* Points @shortcut at the subgroup of @event, or at none if that is left out. */
static int learn_shortcut(struct subtable *subtable, struct item event, uint64_t type_and_task,
			  struct shortcut *shortcut)
{
	struct buf *identity = &subtable->identities;

	if (!shortcut->block)
		subtable->used_shortcuts[subtable->used_count++] = shortcut - subtable->shortcuts;
	clear_shortcut(shortcut);
	shortcut->block = event.block;
	shortcut->type_and_task = type_and_task;
	buf_clear(identity);
	if (!add_identity(subtable, event) || identity->failed)
		return identity->failed ? -ENOMEM : 0;
	shortcut->subgroup = find_subgroup(subtable, key_of(identity->data, identity->len), event);
	return shortcut->subgroup ? 0 : -ENOMEM;
}

static inline int count_by_shortcut(struct subtable *subtable, struct item event)
{
	uint64_t type_and_task = type_and_task_of(event.block, event.block->data, event.entry);
	struct shortcut *shortcut = &subtable->shortcuts[type_and_task % SHORTCUTS];
	struct number value = { 0 };

	if (!take_value(subtable, event, &value))
		return 0;
	if (unlikely(shortcut->block != event.block || shortcut->type_and_task != type_and_task) &&
	    learn_shortcut(subtable, event, type_and_task, shortcut))
		return -ENOMEM;
	if (shortcut->subgroup)
		count_event(subtable, shortcut->subgroup, value);
	return 0;
}

/*
 * The loop of a summary that only counts, for a block with no gap. It goes on while the events are
 * of that block and have their shortcuts, and returns the first that it has not counted.
 */
static __attribute__((noinline)) const struct item *
count_run(struct shortcut *shortcuts, const struct item *item, const struct item *end)
{
	const struct block *block = item->block;
	const uint8_t *data = block->data;

	do {
		uint64_t type_and_task = type_and_task_of(block, data, item->entry);
		struct shortcut *shortcut = &shortcuts[type_and_task % SHORTCUTS];

		if (unlikely(shortcut->type_and_task != type_and_task || shortcut->block != block))
			break;
		shortcut->count++;
	} while (++item < end && item->block == block);
	return item;
}

static int count_by_shortcuts(struct subtable *subtable, const struct item *items, size_t count)
{
	const struct item *item = items, *end = items + count;
	int err = 0;

	while (!err && item < end) {
		if (unlikely(entry_is_gap(item->entry)))
			omissions_add_lost(&subtable->omissions, item_gap(*item)->lost);
		else
			err = count_by_shortcut(subtable, *item);
		if (++item < end && !subtable->value && !item->block->gap_count)
			item = count_run(subtable->shortcuts, item, end);
	}
	while (subtable->used_count)
		clear_shortcut(
			&subtable->shortcuts[subtable->used_shortcuts[--subtable->used_count]]);
	subtable->item_count = count;
	return err;
}

int subtable_fill(struct subtable *subtable, const struct item *items, size_t count)
{
	int err;

	clear(subtable);
	if (subtable->grouping->detail >= STATS_POWERS && !array_reserve(&subtable->buckets, count))
		return -ENOMEM;
	if (subtable->grouping->follows_type_and_task)
		return count_by_shortcuts(subtable, items, count);
	err = count_by_strides(subtable, items, count);
	if (err || !subtable->grouping->is_of_samples || !subtable->grouping->has_stack_key)
		return err;
	return show_keys(subtable);
}
