// SPDX-License-Identifier: LGPL-2.1-or-later
#include "summary/grouping.h"

#include "stage/in_view.h"

static bool follows_type_and_task(const char *name)
{
	static const char *const names[] = { "system", "event", "comm", "pid", "tgid", "cpu" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(name, names[i]))
			return true;
	return false;
}

static int add_key(struct grouping *grouping, const char *name, const struct column_scope *scope,
		   struct error *error)
{
	struct column *key;
	int err;

	for (size_t i = 0; i < grouping->key_count; i++)
		if (!strcmp(column_name(grouping->keys[i]), name))
			return 0;
	if (grouping->key_count == GROUPING_MAX_KEYS)
		return fail(error, -EINVAL, "by= takes at most %d names", GROUPING_MAX_KEYS);
	err = column_create(name, scope, &key, error);
	if (err)
		return err;
	grouping->keys[grouping->key_count++] = key;
	grouping->has_stack_key |= column_is_stack(key);
	grouping->follows_type_and_task &= follows_type_and_task(name);
	return 0;
}

static int add_keys(struct grouping *grouping, const char *const *defaults,
		    const struct column_scope *scope, struct error *error)
{
	int err = 0;

	array_for_each(name, &scope->query->by)
		err = err ?: add_key(grouping, *name, scope, error);
	for (; !scope->query->by.count && *defaults; defaults++)
		err = err ?: add_key(grouping, *defaults, scope, error);
	return err;
}

int grouping_init(struct grouping *grouping, struct reader *reader,
		  struct grouping_defaults defaults, struct error *error)
{
	auto_array struct type_list types = { 0 };
	struct column_scope scope = { .instance = reader_instance(reader),
				      .query = reader_query(reader),
				      .types = &types,
				      .clock = reader_streams(reader)->clock,
				      .tasks = reader_streams(reader)->tasks,
				      .is_for_keys = true };
	const char *value = defaults.value && !scope.query->value ? defaults.value :
								    query_value_name(scope.query);
	int err = types_in_view(scope.instance, scope.query, &types, error);

	if (err)
		return err;
	grouping->counts_nanoseconds = scope.clock.in_nanoseconds;
	grouping->follows_type_and_task = true;
	err = add_keys(grouping, defaults.keys, &scope, error);
	if (err || !value)
		return err;
	grouping->detail = defaults.detail;
	return column_create_numeric(value, &scope, &grouping->value, error);
}

void grouping_deinit(struct grouping *grouping)
{
	for (size_t i = 0; i < grouping->key_count; i++)
		column_destroy(grouping->keys[i]);
	column_destroy(grouping->value);
}
