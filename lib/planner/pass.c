// SPDX-License-Identifier: LGPL-2.1-or-later
#include "planner/pass.h"

struct pass {
	struct reader_request base;
	struct reader *trunk;
};

/* Without span=, last=N moves where the reader starts, and the questions have only one reader. */
static int check_question(const struct question *question, const struct question *first,
			  struct instance *instance, struct error *error)
{
	const struct query *query = question->query;
	enum reader_mode mode = plan_reader(question, instance).mode;
	/* On a saved trace, a stream differs from a history only in going on after its trigger. */
	bool mode_matters = instance->source->is_live || query->trigger;

	if (question->needs_whole || mode == READ_BACKWARD || mode == READ_RAW ||
	    (!query->span && query->last_count != EVERY_EVENT))
		return fail(
			error, -EINVAL,
			"questions that share a pass must take their events once, oldest first");
	if ((mode_matters && mode != plan_reader(first, instance).mode) ||
	    !query_shares_views(query, first->query, KEY_BOUNDS_TIME))
		return fail(error, -EINVAL,
			    "questions that share a pass must cover the same stretch of time");
	return 0;
}

static unsigned int flags_needed(const struct question *question, struct instance *instance)
{
	unsigned int flags = plan_reader(question, instance).flags;

	if (query_mentions_tgid(question->query))
		flags |= READER_NEEDS_TGIDS;
	/* A sink may want each event's stack, and a trigger has no sink. */
	if (!question->is_trigger ||
	    query_names_frame_field(question->query, NAME_IN_FILTER, EVERY_FIELD))
		flags |= READER_LOOKS_AHEAD;
	return flags;
}

/* Each rank takes of a source all that the lower ones do: see scan_init(). */
static int rank_of(enum span_kind kind)
{
	return span_is_of_scheduler(kind) + span_measures_time(kind);
}

/* The query whose spans take the most of a source, or NULL if none has any. */
static const struct query *find_spans(const struct question *questions, size_t count)
{
	const struct query *found = NULL;

	for (size_t i = 0; i < count; i++) {
		const struct query *query = questions[i].query;

		if (query->span &&
		    (!found || rank_of(query->span->kind) > rank_of(found->span->kind)))
			found = query;
	}
	return found;
}

/* The shared reader picks no events, but is told of the stacks and spans that are wanted. */
static int find_shared_query(const struct question *questions, size_t count,
			     struct instance *instance, const struct query **query,
			     struct error *error)
{
	const struct query *spans = find_spans(questions, count);
	int err;

	if (count == 1) {
		*query = query_ref(questions->query);
		return 0;
	}
	*query = empty_query;
	err = query_copy_views(query, questions->query, KEY_BOUNDS_TIME, instance, error);
	if (!err && spans)
		err = query_copy_views(query, spans, KEY_MAKES_SPANS, instance, error);
	for (size_t i = 0; !err && i < count; i++)
		if (questions[i].query->stacks & ~(*query)->stacks)
			err = query_copy_views(query, questions[i].query, KEY_AWAITS_STACKS,
					       instance, error);
	return err;
}

static int open_trunk(struct pass *pass, const struct question *questions, size_t count,
		      struct error *error)
{
	struct reader_request request = pass->base;
	int err;

	for (size_t i = 0; i < count; i++) {
		err = check_question(&questions[i], questions, request.instance, error);
		if (err)
			return err;
		request.flags |= flags_needed(&questions[i], request.instance);
	}
	if (count > 1)
		request.flags |= READER_IS_SHARED;
	request.mode = plan_reader(questions, request.instance).mode;
	err = find_shared_query(questions, count, request.instance, &request.query, error);
	if (!err)
		err = reader_open(&request, &pass->trunk, error);
	query_unref(request.query);
	return err;
}

int pass_open(const struct question *questions, size_t count, const struct reader_request *base,
	      struct pass **ret, struct error *error)
{
	struct pass *pass = calloc(1, sizeof(*pass));
	int err;

	if (!pass)
		return fail_no_memory(error);
	pass->base = *base;
	err = open_trunk(pass, questions, count, error);
	if (err)
		pass_close(pass);
	else
		*ret = pass;
	return err;
}

void pass_close(struct pass *pass)
{
	if (!pass)
		return;
	reader_close(pass->trunk);
	free(pass);
}

struct reader_request pass_request(const struct pass *pass, const struct question *question)
{
	struct reader_request request = plan_reader(question, pass->base.instance);

	request.trunk = pass->trunk;
	request.flags |= pass->base.flags;
	request.is_cancelled = pass->base.is_cancelled;
	/* Even a saved trace's ranges come only once, so a file must keep the text that it makes.
	 */
	if (!reader_is_endless(pass->trunk))
		request.flags |= READER_IS_AWAITED;
	return request;
}

int pass_advance(struct pass *pass)
{
	return reader_cut_for_branches(pass->trunk, RANGE_SIZE);
}

struct waitable *pass_waitable(struct pass *pass)
{
	return reader_waitable(pass->trunk);
}
