/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which formats, symbols, names and tasks an export has, found while it is measured. */
#pragma once

#include "decode/symbols/object_usage.h"
#include "export/bundle.h"
#include "sink/sink.h"

struct export_coverage;

/* Those of the first event and the last. All zeroes is none. */
struct export_times {
	bool has_any;
	bool has_other_clock; /* than the one at open */
	uint64_t first;
	uint64_t last;
};

struct export_usage {
	struct reader *reader; /* borrowed */
	struct symtab_usage *symbols;
	size_t type_count;
	atomic_bool *has_type; /* by index */
	/* By index, the id that a type is given because another has its own; else 0. */
	uint16_t *ids;
	void *sightings; /* of tasks: a tsearch() tree */
	struct export_times times;
	struct object_usage names;

	/* The sink sets these. */
	bool keeps_names;    /* of user stacks' frames */
	bool omits_counters; /* samples' types get no format */
};

/* For a sink whose state is @size bytes, zeroed but for the struct export_usage that starts it. */
int export_usage_create(struct reader *reader, size_t size, void **ret, struct error *error);
void export_usage_destroy(void *state);
extern const struct reducer export_usage_reducer;

/* Counts the task that had @pid at @time as in use, though it may have no event. */
int export_usage_add_task(struct export_usage *usage, int32_t pid, uint64_t time);

/* After the last batch: settles the ids, and fills @bundle with what is in use. */
int export_usage_finish(struct export_usage *usage, struct bundle *bundle, struct error *error);

/* Each task once, by rising pid, with its last name. A pid that was in two processes has no tgid.
 */
void export_usage_each_task(const struct export_usage *usage,
			    void (*visit)(const struct task *task, void *context), void *context);

/* Gives the steps of the wall clock that its events need, one by one. @span starts zeroed. */
bool export_usage_next_wall_span(const struct export_usage *usage, struct wall_span *span);

/* Appends to a header_event the lines that only we read: the tasks' processes, and the time of day.
 */
void export_usage_print_notes(const struct export_usage *usage, struct buf *header_event);

/* Appends the tasks' history after those, unless the export's own events tell all of it. */
void export_usage_print_history(const struct export_usage *usage,
				const struct export_coverage *kept, struct buf *header_event);

/* Appends the objects and names in use, in the room that the other notes have left. */
void export_usage_print_names(struct export_usage *usage, struct buf *header_event);

static inline uint16_t export_usage_id(const struct export_usage *usage,
				       const struct event_type *type)
{
	return usage->ids[type->index] ?: type->id;
}
