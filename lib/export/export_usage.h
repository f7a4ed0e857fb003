/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which formats, symbols and tasks an export has, found while it is measured. */
#pragma once

#include "block/task_table.h"
#include "export/bundle.h"
#include "sink/sink.h"

struct export_usage {
	struct reader *reader; /* borrowed */
	struct symtab_usage *symbols;
	size_t type_count;
	atomic_bool *has_type; /* by index */
	/* By index, the id that a type is given because another has its own; else 0. */
	uint16_t *ids;
	void *sightings; /* of tasks: a tsearch() tree */
};

/* For a sink whose state is a struct export_usage. */
int export_usage_start(const struct sink *sink, struct reader *reader, void **ret,
		       struct error *error);
void export_usage_destroy(void *state);
extern const struct reducer export_usage_reducer;

/* After the last batch: settles the ids, and fills @bundle with what is in use. */
int export_usage_finish(struct export_usage *usage, struct bundle *bundle, struct error *error);

void export_usage_print_tgids(const struct export_usage *usage, struct buf *out);

static inline uint16_t export_usage_id(const struct export_usage *usage,
				       const struct event_type *type)
{
	return usage->ids[type->index] ?: type->id;
}
