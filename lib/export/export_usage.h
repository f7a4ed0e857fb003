/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which formats, symbols and tasks an export has, found while it is measured. */
#pragma once

#include "block/task_table.h"
#include "export/bundle.h"
#include "sink/document.h"

struct export_usage {
	struct reader *reader; /* borrowed */
	struct symtab_usage *usage;
	size_t type_count;
	atomic_bool *has_type; /* by index */
	/* By index, the id that a type is given because another has its own; else 0. */
	uint16_t *ids;

	pthread_mutex_t lock;
	void *sightings; /* of tasks: a tsearch() tree */
};

int export_usage_init(struct export_usage *usage, struct reader *reader);
void export_usage_deinit(struct export_usage *usage);

/* Counts the batch of a job that is measuring. */
void export_usage_take(struct export_usage *usage, const struct render_job *job, struct buf *out);

/* After the last batch: settles the ids, and fills @bundle with what is in use. */
int export_usage_finish(struct export_usage *usage, struct bundle *bundle, struct error *error);

static inline uint16_t export_usage_id(const struct export_usage *usage,
				       const struct event_type *type)
{
	return usage->ids[type->index] ?: type->id;
}
