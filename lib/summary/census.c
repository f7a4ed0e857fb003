// SPDX-License-Identifier: LGPL-2.1-or-later
#include "summary/census.h"

#include "stage/question.h"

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

static int open_reader(struct census_column *column, struct error *error)
{
	column->reader = column_reader_create(column->column);
	return column->reader ? 0 : fail_no_memory(error);
}

static void close_column(struct census_column *column)
{
	if (column->reader)
		column_reader_destroy(column->reader);
	if (column->column)
		column_destroy(column->column);
}

static int add_key(struct census *census, const char *name, const struct column_scope *scope,
		   struct error *error)
{
	struct census_column *key = &census->keys[census->key_count];
	int err;

	for (size_t i = 0; i < census->key_count; i++)
		if (!strcmp(column_name(census->keys[i].column), name))
			return 0;
	if (census->key_count == GROUP_MAX_KEYS)
		return fail(error, -EINVAL, "by= takes at most %d names", GROUP_MAX_KEYS);
	err = column_create(name, scope, &key->column, error);
	if (err)
		return err;
	census->key_count++;
	census->skips_stacks |= column_is_stack(key->column);
	return open_reader(key, error);
}

static int add_keys_of_view(struct census *census, const struct column_scope *scope,
			    struct error *error)
{
	const struct view *clauses[VIEW_MAX_DEPTH + 1];
	size_t count = 0;
	int err = 0;

	for (const struct view *view = scope->view; view; view = view->outer)
		if (view->key == VIEW_BY)
			clauses[count++] = view;
	while (count--)
		view_for_each_item(name, clauses[count])
			err = err ?: add_key(census, name, scope, error);
	return err;
}

int census_init(struct census *census, struct reader *reader, const char *const *default_keys,
		enum tally_detail detail, struct error *error)
{
	auto_array struct type_list types = { 0 };
	struct column_scope scope = { .instance = reader_instance(reader),
				      .view = reader_view(reader),
				      .types = &types,
				      .clock = reader_streams(reader)->clock };
	const char *value = view_value_name(scope.view);
	int err = types_in_view(scope.instance, scope.view, &types, error) ?:
			  add_keys_of_view(census, &scope, error);

	for (; !view_has(scope.view, VIEW_BY) && *default_keys; default_keys++)
		err = err ?: add_key(census, *default_keys, &scope, error);
	if (err || !value)
		return err;
	census->detail = detail;
	return column_create_numeric(value, &scope, &census->value.column, error) ?:
		       open_reader(&census->value, error);
}

static void forget_aliases(struct census *census)
{
	key_table_deinit(&census->aliases, free);
	census->aliases_footprint = 0;
}

void census_reset(struct census *census)
{
	forget_aliases(census);
	groups_deinit(&census->groups);
	census->lost = census->unpaired = 0;
	census->has_unknown_loss = false;
}

void census_deinit(struct census *census)
{
	census_reset(census);
	for (size_t i = 0; i < census->key_count; i++)
		close_column(&census->keys[i]);
	close_column(&census->value);
	symtab_unref(census->symtab);
	buf_deinit(&census->identities);
	buf_deinit(&census->shown);
}

/* Counting. */

static struct group *find_group_as_shown(struct census *census, struct item event)
{
	struct buf *shown = &census->shown;
	uint32_t numbers = 0;
	struct key key;

	buf_clear(shown);
	for (size_t i = 0, start = 0; i < census->key_count; i++, start = shown->len) {
		buf_fill(shown, 0, CELL_HEADER_SIZE);
		if (column_show(census->keys[i].reader, event, shown) == CELL_NUMBER)
			numbers |= UINT32_C(1) << i;
		group_key_end_cell(shown, start);
	}
	key_pad(shown, 0);
	if (shown->failed)
		return NULL;
	key = key_of(shown->data, shown->len);
	return groups_get(&census->groups, &key, numbers);
}

static struct group *learn_alias(struct census *census, struct key identity, struct item event)
{
	struct alias *alias;

	if (census->aliases_footprint > ALIASES_MAX_FOOTPRINT)
		forget_aliases(census);
	alias = key_table_create(&census->aliases, &identity, sizeof(*alias));
	if (!alias)
		return NULL;
	census->aliases_footprint += sizeof(*alias) + identity.size;
	return alias->group = find_group_as_shown(census, event);
}

static inline int count_sample(struct census *census, const struct sample *sample,
			       struct key identity)
{
	const struct alias *alias = key_table_find(&census->aliases, &identity);
	struct group *group =
		likely(alias) ? alias->group : learn_alias(census, identity, *sample->event);

	if (!group || !groups_count(&census->groups, group, sample->value, census->detail))
		return -ENOMEM;
	if (likely(!groups_overflow(&census->groups)))
		return 0;
	forget_aliases(census);
	return groups_merge_smaller(&census->groups, census->detail);
}

static void count_gap(struct census *census, const struct gap *gap)
{
	if (gap->lost == LOST_UNKNOWN ||
	    __builtin_add_overflow(census->lost, gap->lost, &census->lost))
		census->has_unknown_loss = true;
}

static bool is_stack(struct item event)
{
	const struct event_type *type = item_record(event).type;

	return type && type->stack;
}

/* Returns false if @event is left out. */
static inline bool take_sample(struct census *census, const struct item *event,
			       struct sample *sample)
{
	struct buf *identities = &census->identities;
	size_t start = identities->len;

	sample->event = event;
	sample->value = (struct number){ 0 };
	if ((census->skips_stacks && is_stack(*event)) ||
	    (census->value.reader && !column_number(census->value.reader, *event, &sample->value)))
		return false;
	for (size_t i = 0; i < census->key_count; i++) {
		if (!column_identify(census->keys[i].reader, *event, identities)) {
			identities->len = start;
			return false;
		}
	}
	key_pad(identities, start);
	sample->identity_end = identities->len;
	return true;
}

static int count_stride(struct census *census, const struct item *items, size_t count)
{
	struct sample samples[STRIDE], *end = samples;
	size_t start = 0;
	int err = 0;

	buf_clear(&census->identities);
	for (size_t i = 0; i < count; i++) {
		if (unlikely(entry_is_gap(items[i].entry)))
			count_gap(census, item_gap(items[i]));
		else
			end += take_sample(census, &items[i], end);
	}
	if (census->identities.failed)
		return -ENOMEM;
	for (const struct sample *sample = samples; !err && sample < end; sample++) {
		err = count_sample(
			census, sample,
			key_of(census->identities.data + start, sample->identity_end - start));
		start = sample->identity_end;
	}
	return err;
}

static void use_batch(struct census *census, const struct batch *batch, struct printer *printer)
{
	if (batch->symtab != census->symtab) {
		forget_aliases(census);
		symtab_unref(census->symtab);
		census->symtab = symtab_ref(batch->symtab);
	}
	for (size_t i = 0; i < census->key_count; i++)
		column_reader_use(census->keys[i].reader, batch, printer);
	if (census->value.reader)
		column_reader_use(census->value.reader, batch, printer);
}

int census_add(struct census *census, const struct batch *batch, size_t first, size_t count,
	       struct printer *printer)
{
	int err = 0;

	if (count)
		use_batch(census, batch, printer);
	for (size_t done = 0; !err && done < count; done += STRIDE)
		err = count_stride(census, batch->items + first + done, MIN(count - done, STRIDE));
	return err;
}
