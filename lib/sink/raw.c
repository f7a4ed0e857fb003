// SPDX-License-Identifier: LGPL-2.1-or-later
#include "block/packer.h"
#include "sink/format.h"

void render_raw(const struct render_job *job, struct buf *out)
{
	pack_subbufs(&(struct packing){ job->layout, .positions = job->positions }, job->batch,
		     out);
}
