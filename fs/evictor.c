// SPDX-License-Identifier: LGPL-2.1-or-later
#include "evictor.h"

/* A chdir() shows in /proc only after its lookup, so a survey says nothing of the latest views. */
#define SURVEY_MARGIN 1024

/*
 * Dropping a directory takes locks that a lookup may hold while it waits for our answer, so a
 * worker does it.
 */
struct eviction {
	struct job job;
	struct evictor *evictor;
	struct fuse_session *session;
	fuse_ino_t parent;
	char name[];
};

static void run_survey(struct job *job, struct worker *worker)
{
	struct survey *survey = container_of(job, struct survey, job);

	survey->inodes.count = 0;
	survey->err = worker ? process_list_directories(&survey->inodes) : -ECANCELED;
	survey->state = SURVEY_DONE;
}

void evictor_init(struct evictor *evictor, struct executor *executor)
{
	*evictor = (struct evictor){ executor, .survey.job.run = run_survey };
}

void evictor_deinit(struct evictor *evictor)
{
	array_deinit(&evictor->survey.inodes);
}

static void start_survey(struct evictor *evictor, const struct node_table *nodes)
{
	evictor->survey.state = SURVEY_RUNNING;
	evictor->survey.started_at = nodes->uses;
	executor_add(evictor->executor, &evictor->survey.job);
}

static void apply_survey(struct evictor *evictor, struct node_table *nodes)
{
	struct survey *survey = &evictor->survey;

	node_use_inodes(nodes, survey->inodes.items, survey->inodes.count);
	/* Where there is no /proc to look at, views must go all the same. */
	if (!is_shortage(survey->err))
		evictor->surveyed_at = survey->started_at;
	survey->state = SURVEY_IDLE;
}

static void run_eviction(struct job *job, struct worker *worker)
{
	auto_free struct eviction *eviction = container_of(job, struct eviction, job);

	if (worker)
		fuse_lowlevel_notify_inval_entry(eviction->session, eviction->parent,
						 eviction->name, strlen(eviction->name));
	eviction->evictor->evictions--;
}

static bool evict(struct evictor *evictor, const struct node *node, struct fuse_session *session)
{
	size_t name_size = strlen(node->name->text) + 1;
	struct eviction *eviction = malloc(sizeof(*eviction) + name_size);

	if (!eviction)
		return false;
	*eviction =
		(struct eviction){ { .run = run_eviction }, evictor, session, node->name->parent };
	memcpy(eviction->name, node->name->text, name_size);
	evictor->evictions++;
	executor_add(evictor->executor, &eviction->job);
	return true;
}

void evictor_run(struct evictor *evictor, struct node_table *nodes, struct fuse_session *session)
{
	struct node *node;

	if (evictor->survey.state == SURVEY_DONE)
		apply_survey(evictor, nodes);
	while ((node = node_surplus(nodes)) &&
	       node->used_at + SURVEY_MARGIN <= evictor->surveyed_at &&
	       evict(evictor, node, session))
		node_unlist_view(nodes, node);
	if (node && evictor->survey.state == SURVEY_IDLE)
		start_survey(evictor, nodes);
}
