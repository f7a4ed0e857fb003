// SPDX-License-Identifier: LGPL-2.1-or-later
#include "sink/sink.h"

#include "block/packer.h"

static void render_raw(const struct render_job *job, struct buf *out)
{
	pack_subbufs(&(struct packing){ job->layout, .positions = job->positions }, job->batch,
		     out);
}

const struct sink text_sink = { .measures_in_any_order = true, .render = render_text };

const struct sink json_sink = { .reader_flags = READER_GIVES_TOKENS,
				.measures_in_any_order = true,
				.render = render_json };

const struct sink raw_sink = { .render = render_raw };
