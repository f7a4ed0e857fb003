// SPDX-License-Identifier: LGPL-2.1-or-later
#include "exec/partials.h"

#include "exec/executor.h"

static void *partial_at(const struct partials *partials, size_t worker)
{
	return partials->items + worker * partials->reducer->partial_size;
}

int partials_init(struct partials *partials, const struct reducer *reducer)
{
	*partials = (struct partials){ reducer, calloc(MAX_WORKERS, reducer->partial_size) };
	return partials->items ? 0 : -ENOMEM;
}

void partials_deinit(struct partials *partials)
{
	for (size_t i = 0; partials->items && i < MAX_WORKERS; i++)
		if (partials->reducer->deinit)
			partials->reducer->deinit(partial_at(partials, i));
	free(take_ptr(partials->items));
}

int partials_reduce(struct partials *partials, const struct render_job *job, size_t worker)
{
	return partials->items ? partials->reducer->reduce(job, partial_at(partials, worker)) : 0;
}

int partials_combine(const struct partials *partials, void *state)
{
	for (size_t i = 0; partials->items && i < MAX_WORKERS; i++) {
		int err = partials->reducer->combine(state, partial_at(partials, i));

		if (err)
			return err;
	}
	return 0;
}
