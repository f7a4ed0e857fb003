// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/stage.h"

static int start_output(const struct batch *in, struct batch *out)
{
	out->symtab = symtab_ref(in->symtab);
	out->source_id = in->source_id;
	out->last = in->last;
	out->has_only_gaps = in->has_only_gaps;
	out->lookahead.end_time = in->lookahead.end_time;
	array_for_each(figures, &in->unfinished)
		if (!array_add(&out->unfinished, *figures))
			return -ENOMEM;
	array_for_each(successor, &in->lookahead.successors) {
		if (!array_add(&out->lookahead.successors, *successor))
			return -ENOMEM;
		block_ref(successor->next);
	}
	array_for_each(block, &in->blocks)
		if (batch_hold(out, *block))
			return -ENOMEM;
	return 0;
}

int stages_process(struct stage *first, struct batch *batch, bool is_last, struct batch *spare)
{
	int err = 0;

	for (struct stage *stage = first; stage && !err; stage = stage->next) {
		struct batch in = *batch;

		if (stage->has_ended)
			continue;
		*batch = *spare;
		*spare = in;
		err = start_output(spare, batch);
		if (!err)
			err = stage->ops->process(stage, spare, is_last, batch);
		batch_clear(spare);
		is_last = stage->has_ended = is_last && !stage->has_more;
	}
	return err;
}

bool stages_have_ended(const struct stage *first)
{
	while (first && first->has_ended)
		first = first->next;
	return !first;
}

void stages_destroy(struct stage *first)
{
	for (struct stage *next; first; first = next) {
		next = first->next;
		first->ops->destroy(first);
	}
}
