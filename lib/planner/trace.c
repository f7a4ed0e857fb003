// SPDX-License-Identifier: LGPL-2.1-or-later
/* From some questions to one setup of the kernel, step by step. */
#include "planner/internal.h"

bool planner_has_spans(const struct planner *planner, bool counts_triggers)
{
	array_for_each(question, &planner->questions)
		if (question->query->span && (counts_triggers || !question->is_trigger))
			return true;
	return false;
}

int question_of_trigger(const struct query *query, struct instance *instance, struct question *ret,
			struct error *error)
{
	*ret = (struct question){ .mode = READ_FOLLOW, .is_trigger = true };
	return query_of_trigger(query, instance, &ret->query, error);
}

static int add_question(struct planner *planner, const struct question *question,
			struct error *error)
{
	struct question trigger;
	int err;

	if (!array_reserve(&planner->questions, 2))
		return fail_no_memory(error);
	array_put(&planner->questions, *question);
	if (!question->query->trigger)
		return 0;
	err = question_of_trigger(question->query, planner->template, &trigger, error);
	if (!err)
		array_put(&planner->questions, trigger);
	return err;
}

static int add_functions(const struct query *query, struct setup *setup, struct error *error)
{
	if (!query->functions.count)
		return 0;
	if (setup->functions.count && setup->is_graph != query->is_graph)
		return fail(error, -EINVAL, TWO_TRACERS);
	setup->is_graph = query->is_graph;
	array_for_each(glob, &query->functions)
		if (!array_add(&setup->functions, setup_copy(setup, *glob)))
			return fail_no_memory(error);
	return 0;
}

int plan_words(const struct query *query, struct setup *setup, struct error *error)
{
	int err;

	if (query->conflict)
		return fail(error, -EINVAL, "%s", query->conflict);
	if (query->clock && setup->clock && strcmp(query->clock, setup->clock) != 0)
		return fail(error, -EINVAL, TWO_CLOCKS);
	if (query->clock)
		setup->clock = setup_copy(setup, query->clock);
	setup->buffer_size = MAX(setup->buffer_size, query->buffer_size);
	setup->stacks |= query->stacks;
	array_for_each(pid, &query->followed)
		if (!pid_list_add(&setup->followed, *pid))
			return fail_no_memory(error);
	err = add_functions(query, setup, error);
	for (size_t i = 0; !err && i < query->probes.count; i++)
		err = setup_add_probe(setup, query->probes.items[i], error);
	if (!err && setup->strings.failed)
		return fail_no_memory(error);
	return err;
}

/* Only the kernel knows who descends from whom, so no reader could tell two families apart. */
static int check_followed(const struct planner *planner, struct error *error)
{
	array_for_each(question, &planner->questions)
		if (!question->is_trigger &&
		    question->query->followed.count != planner->setup->followed.count)
			return fail(error, -EINVAL,
				    "questions that share a trace must have the same follow=");
	return 0;
}

/* A trigger's reader comes before the file's, and last= goes back over what has been read. */
static bool is_read_once(const struct planner *planner)
{
	array_for_each(question, &planner->questions)
		if (question->is_trigger || question->query->lookback ||
		    question->query->last_count != EVERY_EVENT)
			return false;
	return true;
}

static int plan(struct planner *planner, struct error *error)
{
	int err;

	array_for_each(question, &planner->questions) {
		err = plan_words(question->query, planner->setup, error);
		if (err)
			return err;
	}
	err = check_followed(planner, error) ?: plan_events(planner, error);
	if (err)
		return err;
	plan_stacks(planner);
	err = plan_filters(planner, error) ?: plan_tasks(planner, error);
	if (err)
		return err;
	planner->setup->is_read_once = is_read_once(planner);
	return plan_unseen_events(planner, error);
}

int plan_trace(struct instance *template, const struct question *questions, size_t count,
	       struct setup *setup, struct error *error)
{
	struct planner planner = { template, .setup = setup };
	int err = 0;

	for (size_t i = 0; !err && i < count; i++)
		err = add_question(&planner, &questions[i], error);
	if (!err)
		err = plan(&planner, error);
	array_for_each(question, &planner.questions)
		if (question->is_trigger)
			query_unref(question->query);
	array_deinit(&planner.questions);
	return err;
}
