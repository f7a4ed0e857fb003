// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/trigger.h"

#include "source/types.h"
#include "stage/question.h"

struct trigger {
	const struct view *clause;
	struct reader *reader;
	struct stage *stages;
	struct batch batch, spare;
};

/* A filter that no event can pass would be waited on for ever. */
static int check_filter(struct instance *instance, const struct view *clause, struct error *error)
{
	const struct view *filter = view_find(clause->trigger, VIEW_FILTER);
	auto_array struct type_list types = { 0 };
	struct error advice;
	int err = filter ? types_in_view(instance, clause->trigger, &types, error) : 0;

	if (err || !view_unmatchable_filter(clause->trigger, &types))
		return err;
	return fail(error, -EINVAL, "%.256s: the event has no such field, or not of that type: %s",
		    clause->clause, filter_advice(filter, &types, &advice));
}

static int is_named(void *context, const char *system, const char *name)
{
	return view_names_event(context, system, name);
}

/* Markers are never enabled, and anybody may yet enable another event. */
static void warn_if_disabled(struct instance *instance, const struct view *clause)
{
	const struct view *events = view_find(clause->trigger, VIEW_EVENT);

	if (instance->source->is_live && events && !view_names_event(events, "ftrace", "print") &&
	    !instance_each_event(instance, is_named, (void *)events))
		error_log_add(instance->source->log,
			      "%.256s waits for an event that is not enabled", clause->clause);
}

static int narrow(struct instance *instance, const char *clause, struct view **view,
		  struct error *error)
{
	struct view *outer = *view;
	int err = view_narrow(outer, instance, clause, view, error);

	if (!err)
		view_unref(outer);
	return err;
}

/* It heeds the views of tasks and CPUs. On a saved trace, since= is how to find the next one. */
static int inherit(struct instance *instance, const struct view *asked, struct view **view,
		   struct error *error)
{
	const unsigned int keys =
		VIEW_BIT(VIEW_PID) | VIEW_BIT(VIEW_TGID) | VIEW_BIT(VIEW_COMM) | VIEW_BIT(VIEW_CPU);
	bool is_live = instance->source->is_live;
	int err = is_live && !instance_is_started(instance) ?
			  narrow(instance, "since=now", view, error) :
			  0;

	for (; !err && asked; asked = asked->outer)
		if (VIEW_BIT(asked->key) & keys ||
		    (asked->key == VIEW_SINCE && !is_live && asked->time.kind != TIME_NOW))
			err = narrow(instance, asked->clause, view, error);
	return err;
}

static int open_reader(struct trigger *trigger, const struct reader_request *asked,
		       struct error *error)
{
	const struct question question = { .mode = READ_FOLLOW };
	struct view *view = view_ref(trigger->clause->trigger);
	int err = inherit(asked->instance, asked->view, &view, error);
	struct reader_request request = question_request(question, asked->instance, view);

	/* The events that follow the one that is awaited are the next reader's first. */
	request.flags |= READER_PINS_RANGE;
	request.is_cancelled = asked->is_cancelled;
	request.progress = asked->progress;
	err = err						     ?:
		      reader_open(&request, &trigger->reader, error) ?:
		      question_stages(question, trigger->reader, &trigger->stages, error);
	view_unref(view);
	return err;
}

int trigger_create(const struct reader_request *request, struct trigger **ret, struct error *error)
{
	struct trigger *trigger = calloc(1, sizeof(*trigger));
	int err;

	if (!trigger)
		return fail_no_memory(error);
	trigger->clause = view_find(request->view, VIEW_WHEN);
	err = check_filter(request->instance, trigger->clause, error) ?:
		      open_reader(trigger, request, error);
	if (err) {
		trigger_destroy(trigger);
		return err;
	}
	warn_if_disabled(request->instance, trigger->clause);
	*ret = trigger;
	return 0;
}

void trigger_destroy(struct trigger *trigger)
{
	if (!trigger)
		return;
	batch_deinit(&trigger->batch);
	batch_deinit(&trigger->spare);
	stages_destroy(trigger->stages);
	reader_close(trigger->reader);
	free(trigger);
}

int trigger_step(struct trigger *trigger, uint64_t *ret, struct error *error)
{
	int more = reader_next(trigger->reader, RANGE_SIZE, &trigger->batch), err = MIN(more, 0);

	if (!more)
		trigger->batch.symtab = symtab_ref(reader_symtab(trigger->reader));
	if (!err && trigger->stages)
		err = stages_process(trigger->stages, &trigger->batch, !more, &trigger->spare);
	if (err)
		return err == -EAGAIN ? err : fail_errno(error, err, "cannot read the trace");
	array_for_each(item, &trigger->batch) {
		*ret = MAX(item->entry->time, 1);
		if (!entry_is_gap(item->entry))
			return 0;
	}
	return more  ?:
		       fail(error, -ENODATA, "%.256s: the trace ended without such an event",
			    trigger->clause->clause);
}

struct waitable *trigger_waitable(struct trigger *trigger)
{
	return reader_waitable(trigger->reader);
}
