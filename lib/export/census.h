/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which formats, symbols and tasks an export has, found while it is measured. */
#pragma once

#include "block/task_table.h"
#include "export/bundle.h"
#include "output/document.h"

struct census {
	struct reader *reader; /* borrowed */
	struct address_usage *usage;
	size_t type_count;
	atomic_bool *has_type; /* by index */
	/* By index, the id that a type is given because another has its own; else 0. */
	uint16_t *ids;

	pthread_mutex_t lock;
	void *sightings; /* of tasks: a tsearch() tree */
};

int census_init(struct census *census, struct reader *reader);
void census_deinit(struct census *census);

/* Counts the batch of a job that is measuring. */
void census_take(struct census *census, const struct render_job *job, struct buf *out);

/* After the last batch: settles the ids, and fills @bundle with what is in use. */
int census_finish(struct census *census, struct bundle *bundle, struct error *error);

static inline uint16_t census_id(const struct census *census, const struct event_type *type)
{
	return census->ids[type->index] ?: type->id;
}
