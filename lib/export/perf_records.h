// SPDX-License-Identifier: LGPL-2.1-or-later
/* What perf's two formats have in common: the events' attributes, and a record for each event. */
#pragma once

#include "export/export_usage.h"
#include "source/perf/format.h"

struct perf_export {
	struct export_usage usage;
	bool chains_any_stack; /* if not, only those that would mean nothing as samples do */
	bool may_have_call_chains;
	bool has_call_chains; /* then a stack is a part of its event's sample */
};

/* The state is @size bytes, of which this comes first. */
int perf_export_create(struct reader *reader, size_t size, bool chains_any_stack, void **ret,
		       struct error *error);

/* For the sink. */
bool perf_has_question(const void *state);
void perf_survey(void *state, const struct batch *batch);
render_fn perf_render;

/* As export_usage_finish(), with the notes of tasks and times. */
int perf_export_finish(struct perf_export *export, struct bundle *bundle, struct error *error);

struct record_writer {
	struct buf *out;
	struct abi abi;
	size_t start;
};

struct record_writer perf_begin_record(struct buf *out, struct abi abi, uint32_t type,
				       uint16_t misc);
void perf_end_record(const struct record_writer *record);
void perf_put_task(const struct record_writer *record, const struct task *task);
/* Ends a record of the kernel's that is not a sample. It has the time and the CPU of @item. */
void perf_end_side_record(const struct record_writer *record, const struct task *task,
			  struct item item);
/* The same for one that has no task or time. */
void perf_end_timeless_record(const struct record_writer *record);

#define PERF_EXPORTED_ATTR_SIZE PERF_ATTR_SIZE_VER5

/*
 * Appends the attribute of the next event in use after *@id, which starts as 0 and becomes its id.
 */
bool perf_add_next_attribute(const struct perf_export *export, uint64_t *id, struct buf *out);

/* Appends a record with the name of each counter in use. */
void perf_add_counter_names(const struct perf_export *export, struct buf *out);

/* Appends a feature's data, or nothing if the export has none such. */
void perf_add_feature(const struct perf_export *export, enum perf_feature feature, struct buf *out);
