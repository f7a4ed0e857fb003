// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/types.h"

#include "base/parse.h"
#include "source/event_pattern.h"
#include "syscall/readings.h"
#include "task/events.h"

static const char every_reading[] = POINTEE_SYSTEM ":*";

/* Adds types to a list, each once. */
struct lister {
	struct source *source;
	const char *pattern;
	struct type_list *list;
	struct type_set *listed;
	bool skips_probes; /* those of our other traces */
	unsigned int unseen;
	bool wants_readings; /* and nothing else */
};

struct event_name {
	size_t system; /* where each starts in the text */
	size_t name;
};

struct event_names {
	ARRAY_OF(struct event_name);
	struct buf text;
	bool skips_probes;
	unsigned int unseen;
};

static int add_type(struct lister *lister, const struct event_type *type)
{
	if (type->is_part || is_reading(type) != lister->wants_readings ||
	    type_set_has(lister->listed, type) ||
	    lister->unseen & TASK_EVENT_BIT(task_event_of(type)))
		return 0;
	type_set_add(lister->listed, type);
	return array_add(lister->list, type) ? 0 : -ENOMEM;
}

static int add_event(void *context, const char *system, const char *name)
{
	struct lister *lister = context;
	const struct source_ops *ops = lister->source->ops;
	const struct event_type *type;
	int err;

	if (!ops->load_type || (lister->skips_probes && is_own_group(system)) ||
	    !event_pattern_matches(lister->pattern, system, name))
		return 0;
	err = ops->load_type(lister->source, system, name, &type);
	/* It may have gone since it was listed. */
	return !err ? add_type(lister, type) : is_shortage(err) ? err : 0;
}

static bool holds(struct source *source, struct instance *instance, const struct event_type *type)
{
	if (instance && instance->is_template)
		return false;
	return !source->ops->has_met || source->ops->has_met(source, instance, type);
}

/* A source whose catalog lacks some events gives them here, or brings it up to date. */
static int each_possible_event(struct source *source, struct instance *instance,
			       event_visitor *visit, void *context)
{
	const struct source_ops *ops = source->ops;

	if (instance && !instance->is_template && ops->each_enabled_event)
		return ops->each_enabled_event(instance, visit, context);
	return ops->each_event ? ops->each_event(source, visit, context) : 0;
}

/* With no @instance, it lists the whole source's. */
static int list_types(struct source *source, struct instance *instance, const char *pattern,
		      struct type_list *list, struct error *error)
{
	auto_free struct type_set *listed = calloc(1, sizeof(*listed));
	struct lister lister = { source,
				 pattern,
				 list,
				 listed,
				 instance && instance->is_template,
				 instance ? instance_unseen_events(instance) : 0,
				 pattern == every_reading };
	const struct event_type *type;
	int err;

	if (!listed)
		return fail_no_memory(error);
	array_for_each(known, list)
		if (catalog_type_at(source->catalog, (*known)->index) == *known)
			type_set_add(listed, *known);
	err = each_possible_event(source, instance, add_event, &lister);
	for (uint32_t i = 0; !err && (type = catalog_type_at(source->catalog, i)); i++)
		if (holds(source, instance, type) &&
		    event_pattern_matches(pattern, type->system, type->name))
			err = add_type(&lister, type);
	return err ? fail_errno(error, err, "cannot list the trace's events") : 0;
}

int instance_find_types(struct instance *instance, const char *pattern, struct type_list *list,
			struct error *error)
{
	bool has_own_events = instance->is_template || instance_is_started(instance);
	const char *name = skip_prefix(pattern, "ftrace:") ?: pattern;
	char of_tracers[NAME_MAX];
	size_t count = list->count;
	int err = list_types(instance->source, has_own_events ? instance : NULL, pattern, list,
			     error);

	if (err || list->count > count || !instance_is_started(instance) || strpbrk(name, ":*?["))
		return err;
	/* Markers and the tracers' records come without being enabled. */
	snprintf(of_tracers, sizeof(of_tracers), "ftrace:%s", name);
	return list_types(instance->source, NULL, of_tracers, list, error);
}

int instance_list_types(struct instance *instance, struct type_list *list, struct error *error)
{
	return list_types(instance->source, instance, "*", list, error);
}

int instance_list_readings(struct instance *instance, struct type_list *list, struct error *error)
{
	if (!instance_has_readings(instance))
		return 0;
	return list_types(instance->source, instance, every_reading, list, error);
}

int instance_find_pointees(struct instance *instance, pointee_set *ret, struct error *error)
{
	auto_array struct type_list types = { 0 };
	int err = instance_list_readings(instance, &types, error);

	*ret = 0;
	array_for_each(type, &types)
		*ret |= pointees_in_type(*type, NULL);
	return err;
}

static int add_name(void *context, const char *system, const char *name)
{
	struct event_names *names = context;
	struct event_name event = { names->text.len,
				    names->text.len + strlen(shown_system(system)) + 1 };

	if ((names->skips_probes && is_own_group(system)) ||
	    !strcmp(shown_system(system), POINTEE_SYSTEM) ||
	    names->unseen & TASK_EVENT_BIT(task_event_named(system, name)))
		return 0;
	buf_printf(&names->text, "%s%c%s%c", shown_system(system), '\0', name, '\0');
	return !names->text.failed && array_add(names, event) ? 0 : -ENOMEM;
}

static int compare_names(const void *left, const void *right, void *context)
{
	const struct event_name *a = left, *b = right;
	const char *text = context;

	return strcmp(text + a->system, text + b->system) ?: strcmp(text + a->name, text + b->name);
}

int instance_each_event(struct instance *instance, event_visitor *visit, void *context)
{
	struct source *source = instance->source;
	struct event_names names = { .skips_probes = instance->is_template,
				     .unseen = instance_unseen_events(instance) };
	const struct event_type *type;
	int stop = each_possible_event(source, instance, add_name, &names);

	for (uint32_t i = 0; !stop && (type = catalog_type_at(source->catalog, i)); i++)
		if (!type->is_part && holds(source, instance, type))
			stop = add_name(&names, type->system, type->name);
	if (names.count)
		qsort_r(names.items, names.count, sizeof(*names.items), compare_names,
			names.text.data);
	array_for_each(event, &names)
		if (!stop &&
		    (event == names.items || compare_names(event - 1, event, names.text.data)))
			stop = visit(context, names.text.data + event->system,
				     names.text.data + event->name);
	array_deinit(&names);
	buf_deinit(&names.text);
	return stop;
}
