// SPDX-License-Identifier: LGPL-2.1-or-later
#include "summary/aggregator.h"

#include "stage/in_view.h"

#define ALIASES_MAX_FOOTPRINT (16 * MIB)

/* Reading an identity right after its bytes were written would stall, so some are written first. */
#define STRIDE 64

struct alias {
	struct key identity;
	struct group *group;
};

/* An event that has every key, and the value. */
struct sample {
	const struct item *event;
	struct number value;
	size_t identity_end;
};

/* The columns. */

static int open_reader(struct aggregator_column *column, struct error *error)
{
	column->reader = column_reader_create(column->column);
	return column->reader ? 0 : fail_no_memory(error);
}

static void close_column(struct aggregator_column *column)
{
	if (column->reader)
		column_reader_destroy(column->reader);
	if (column->column)
		column_destroy(column->column);
}

static bool follows_type_and_task(const char *name)
{
	static const char *const names[] = { "system", "event", "comm", "pid", "tgid", "cpu" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(name, names[i]))
			return true;
	return false;
}

static int add_key(struct aggregator *aggregator, const char *name,
		   const struct column_scope *scope, struct error *error)
{
	struct aggregator_column *key = &aggregator->keys[aggregator->key_count];
	int err;

	for (size_t i = 0; i < aggregator->key_count; i++)
		if (!strcmp(column_name(aggregator->keys[i].column), name))
			return 0;
	if (aggregator->key_count == GROUP_MAX_KEYS)
		return fail(error, -EINVAL, "by= takes at most %d names", GROUP_MAX_KEYS);
	err = column_create(name, scope, &key->column, error);
	if (err)
		return err;
	aggregator->key_count++;
	aggregator->has_stack_key |= column_is_stack(key->column);
	aggregator->takes_shortcuts &= follows_type_and_task(name);
	return open_reader(key, error);
}

static int add_keys_of_view(struct aggregator *aggregator, const struct column_scope *scope,
			    struct error *error)
{
	int err = 0;

	array_for_each(name, &scope->query->by)
		err = err ?: add_key(aggregator, *name, scope, error);
	return err;
}

int aggregator_init(struct aggregator *aggregator, struct reader *reader,
		    struct aggregation defaults, enum stats_detail detail, struct error *error)
{
	auto_array struct type_list types = { 0 };
	struct column_scope scope = { .instance = reader_instance(reader),
				      .query = reader_query(reader),
				      .types = &types,
				      .clock = reader_streams(reader)->clock };
	const char *value = defaults.value && !scope.query->value ? defaults.value :
								    query_value_name(scope.query);
	int err;

	aggregator->takes_shortcuts = true;
	err = types_in_view(scope.instance, scope.query, &types, error) ?:
		      add_keys_of_view(aggregator, &scope, error);
	for (const char *const *key = defaults.keys; !scope.query->by.count && *key; key++)
		err = err ?: add_key(aggregator, *key, &scope, error);
	if (err || !value)
		return err;
	aggregator->detail = detail;
	return column_create_numeric(value, &scope, &aggregator->value.column, error) ?:
		       open_reader(&aggregator->value, error);
}

static void forget_shortcuts(struct aggregator *aggregator)
{
	if (aggregator->takes_shortcuts)
		memset(aggregator->shortcuts, 0, sizeof(aggregator->shortcuts));
}

static void forget_aliases(struct aggregator *aggregator)
{
	forget_shortcuts(aggregator);
	key_table_deinit(&aggregator->aliases, free);
	aggregator->aliases_footprint = 0;
}

void aggregator_reset(struct aggregator *aggregator)
{
	forget_aliases(aggregator);
	groups_deinit(&aggregator->groups);
	aggregator->lost = aggregator->unpaired = 0;
	aggregator->has_unknown_loss = false;
}

void aggregator_deinit(struct aggregator *aggregator)
{
	aggregator_reset(aggregator);
	for (size_t i = 0; i < aggregator->key_count; i++)
		close_column(&aggregator->keys[i]);
	close_column(&aggregator->value);
	symtab_unref(aggregator->symtab);
	buf_deinit(&aggregator->identities);
	buf_deinit(&aggregator->shown);
}

/* Counting. */

static struct group *find_group_as_shown(struct aggregator *aggregator, struct item event)
{
	struct buf *shown = &aggregator->shown;
	uint32_t numbers = 0;
	struct key key;

	buf_clear(shown);
	for (size_t i = 0, start = 0; i < aggregator->key_count; i++, start = shown->len) {
		buf_fill(shown, 0, CELL_HEADER_SIZE);
		if (column_show(aggregator->keys[i].reader, event, shown) == CELL_NUMBER)
			numbers |= UINT32_C(1) << i;
		group_key_end_cell(shown, start);
	}
	key_pad(shown, 0);
	if (shown->failed)
		return NULL;
	key = key_of(shown->data, shown->len);
	return groups_get(&aggregator->groups, &key, numbers);
}

static struct group *learn_alias(struct aggregator *aggregator, struct key identity,
				 struct item event)
{
	struct alias *alias;

	if (aggregator->aliases_footprint > ALIASES_MAX_FOOTPRINT)
		forget_aliases(aggregator);
	alias = key_table_create(&aggregator->aliases, &identity, sizeof(*alias));
	if (!alias)
		return NULL;
	aggregator->aliases_footprint += sizeof(*alias) + identity.size;
	return alias->group = find_group_as_shown(aggregator, event);
}

/* NULL if out of memory. */
static inline struct group *find_group(struct aggregator *aggregator, struct key identity,
				       struct item event)
{
	const struct alias *alias = key_table_find(&aggregator->aliases, &identity);

	return likely(alias) ? alias->group : learn_alias(aggregator, identity, event);
}

static inline int count_event(struct aggregator *aggregator, struct group *group,
			      struct number value)
{
	if (!group || !groups_count(&aggregator->groups, group, value, aggregator->detail))
		return -ENOMEM;
	if (likely(!groups_overflow(&aggregator->groups)))
		return 0;
	forget_aliases(aggregator);
	return groups_merge_smaller(&aggregator->groups, aggregator->detail);
}

static void count_gap(struct aggregator *aggregator, const struct gap *gap)
{
	if (gap->lost == LOST_UNKNOWN ||
	    __builtin_add_overflow(aggregator->lost, gap->lost, &aggregator->lost))
		aggregator->has_unknown_loss = true;
}

static bool is_stack(struct item event)
{
	const struct event_type *type = item_record(event).type;

	return type && type->stack;
}

/* These two return false if @event is left out. */
static inline bool take_value(struct aggregator *aggregator, struct item event, struct number *ret)
{
	*ret = (struct number){ 0 };
	if (!aggregator->value.reader || column_number(aggregator->value.reader, event, ret))
		return true;
	aggregator->lacking = aggregator->value.column;
	return false;
}

static inline bool add_identity(struct aggregator *aggregator, struct item event)
{
	struct buf *identities = &aggregator->identities;
	size_t start = identities->len;

	for (size_t i = 0; i < aggregator->key_count; i++) {
		if (!column_identify(aggregator->keys[i].reader, event, identities)) {
			aggregator->lacking = aggregator->keys[i].column;
			identities->len = start;
			return false;
		}
	}
	key_pad(identities, start);
	return true;
}

static int count_stride(struct aggregator *aggregator, const struct item *items, size_t count)
{
	struct buf *identities = &aggregator->identities;
	struct sample samples[STRIDE], *end = samples;
	size_t start = 0;
	int err = 0;

	buf_clear(identities);
	for (const struct item *item = items; item < items + count; item++) {
		if (unlikely(entry_is_gap(item->entry))) {
			count_gap(aggregator, item_gap(*item));
		} else if (!(aggregator->has_stack_key && is_stack(*item)) &&
			   take_value(aggregator, *item, &end->value) &&
			   add_identity(aggregator, *item)) {
			end->event = item;
			end++->identity_end = identities->len;
		}
	}
	if (identities->failed)
		return -ENOMEM;
	for (const struct sample *sample = samples; !err && sample < end; sample++) {
		struct key identity =
			key_of(identities->data + start, sample->identity_end - start);

		err = count_event(aggregator, find_group(aggregator, identity, *sample->event),
				  sample->value);
		start = sample->identity_end;
	}
	return err;
}

static inline uint32_t type_and_task_of(struct item event)
{
	return (uint32_t)event.entry->task << 16 |
	       load_u16(event.block->abi, event.block->data + event.entry->offset);
}

/* Counts @event the long way, and points @shortcut at its group. */
static __attribute__((noinline)) int learn_shortcut(struct aggregator *aggregator,
						    struct item event, struct number value,
						    struct shortcut *shortcut)
{
	struct buf *identity = &aggregator->identities;
	struct group *group;

	buf_clear(identity);
	if (!add_identity(aggregator, event) || identity->failed)
		return identity->failed ? -ENOMEM : 0;
	group = find_group(aggregator, key_of(identity->data, identity->len), event);
	*shortcut = (struct shortcut){ event.block, type_and_task_of(event), group };
	return count_event(aggregator, group, value);
}

static inline int count_by_shortcut(struct aggregator *aggregator, struct item event,
				    bool has_value)
{
	uint32_t type_and_task = type_and_task_of(event);
	uint64_t hash = ((uintptr_t)event.block + type_and_task) * HASH_MULTIPLIER;
	struct shortcut *shortcut = &aggregator->shortcuts[hash >> (64 - SHORTCUT_BITS)];
	struct number value = { 0 };

	if (has_value && !take_value(aggregator, event, &value))
		return 0;
	if (unlikely(shortcut->block != event.block || shortcut->type_and_task != type_and_task))
		return learn_shortcut(aggregator, event, value, shortcut);
	if (has_value)
		return count_event(aggregator, shortcut->group, value);
	shortcut->group->stats.count++;
	return 0;
}

static int count_by_shortcuts(struct aggregator *aggregator, const struct item *items, size_t count)
{
	bool has_value = aggregator->value.reader;
	int err = 0;

	for (const struct item *item = items; !err && item < items + count; item++) {
		if (unlikely(entry_is_gap(item->entry)))
			count_gap(aggregator, item_gap(*item));
		else if (has_value)
			err = count_by_shortcut(aggregator, *item, true);
		else
			err = count_by_shortcut(aggregator, *item, false);
	}
	return err;
}

static void use_batch(struct aggregator *aggregator, const struct batch *batch,
		      struct printer *printer)
{
	/* A new block may have the address of one that has been freed. */
	forget_shortcuts(aggregator);
	if (batch->symtab != aggregator->symtab) {
		forget_aliases(aggregator);
		symtab_unref(aggregator->symtab);
		aggregator->symtab = symtab_ref(batch->symtab);
	}
	for (size_t i = 0; i < aggregator->key_count; i++)
		column_reader_use(aggregator->keys[i].reader, batch, printer);
	if (aggregator->value.reader)
		column_reader_use(aggregator->value.reader, batch, printer);
}

int aggregator_add(struct aggregator *aggregator, const struct batch *batch, size_t first,
		   size_t count, struct printer *printer)
{
	int err = 0;

	if (!count)
		return 0;
	use_batch(aggregator, batch, printer);
	if (aggregator->takes_shortcuts)
		return count_by_shortcuts(aggregator, batch->items + first, count);
	for (size_t done = 0; !err && done < count; done += STRIDE)
		err = count_stride(aggregator, batch->items + first + done,
				   MIN(count - done, STRIDE));
	return err;
}
