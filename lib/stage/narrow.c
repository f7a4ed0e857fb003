// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/narrow.h"

#include "stage/in_view.h"

struct narrow {
	struct stage stage;
	struct event_filter *filter; /* may be NULL */
	struct cpu_set cpus;
};

static int process(struct stage *stage, const struct batch *in, bool is_last, struct batch *out)
{
	struct narrow *narrow = container_of(stage, struct narrow, stage);
	auto_filter_pass struct filter_pass pass;

	filter_pass_init(&pass, narrow->filter, in->symtab, &in->lookahead);
	if (!array_reserve(out, in->count))
		return -ENOMEM;
	array_for_each(item, in) {
		int keeps = entry_is_gap(item->entry);

		if (!keeps && cpu_set_has(&narrow->cpus, item->block->origin.cpu))
			keeps = narrow->filter ? filter_pass_keeps(&pass, *item) : 1;
		if (keeps < 0)
			return keeps;
		if (keeps)
			array_put(out, *item);
	}
	return 0;
}

static void destroy(struct stage *stage)
{
	struct narrow *narrow = container_of(stage, struct narrow, stage);

	event_filter_destroy(narrow->filter);
	free(narrow);
}

static int use_types(struct narrow *narrow, struct reader *reader, struct error *error)
{
	auto_array struct type_list types = { 0 };
	int err;

	if (!query_may_omit_prefix(reader_query(reader), NAME_IN_FILTER))
		return 0;
	err = types_in_view(reader_instance(reader), reader_query(reader), &types, error);
	event_filter_use_types(narrow->filter, &types);
	return err;
}

int narrow_stage_create(struct reader *reader, struct stage **ret, struct error *error)
{
	static const struct stage_ops ops = { process, destroy };
	const struct query *query = reader_query(reader);
	struct narrow *narrow = calloc(1, sizeof(*narrow));
	int err;

	if (!narrow ||
	    event_filter_create(query, reader_instance(reader), false, &narrow->filter)) {
		free(narrow);
		return fail_no_memory(error);
	}
	/* The span stage has left them out, since only it knows which spans began in an interrupt.
	 */
	event_filter_keep_readers(narrow->filter);
	event_filter_use_tasks(narrow->filter, reader_streams(reader)->tasks);
	err = use_types(narrow, reader, error);
	narrow->stage.ops = &ops;
	narrow->cpus = reader_instance(reader)->cpus;
	query_narrow_cpus(query, &narrow->cpus);
	*ret = !err && (narrow->filter || query->cpus) ? &narrow->stage : NULL;
	if (!*ret)
		destroy(&narrow->stage);
	return err;
}
