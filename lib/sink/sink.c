// SPDX-License-Identifier: LGPL-2.1-or-later
#include "sink/sink.h"

#include "block/packer.h"

static void render_raw(const struct render_job *job, struct buf *out)
{
	pack_subbufs(&(struct packing){ job->layout, .positions = job->positions }, job->batch,
		     out);
}

const struct sink text_sink = { .is_made_of_lines = true,
				.stacks = STACKS_AS_LINES,
				.render = render_text };

const struct sink json_sink = { .reader_flags = READER_GIVES_TOKENS | READER_LOOKS_AHEAD,
				.is_made_of_lines = true,
				.render = render_json };

const struct sink raw_sink = { .reader_flags = READER_CUTS_EXACTLY,
			       .stacks = STACKS_AS_LINES,
			       .render = render_raw };
