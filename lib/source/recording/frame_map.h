/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The streams of one open of a recording, whose chunks are its frames. */
#pragma once

#include "source/recording/format_file.h"
#include "source/recording/index.h"

/* How a recording's frames become blocks. It lasts as long as its source. */
struct saved_frames {
	struct saved_source *source;
	struct format_file *formats;
	bool is_numbered;
};

/* Appends the streams of @cpus to @set. Takes @index, from indexer_open(), in any case. */
int frame_map_open(const struct saved_frames *frames, struct recording_index *index,
		   const struct cpu_set *cpus, struct stream_set *set, struct error *error);
