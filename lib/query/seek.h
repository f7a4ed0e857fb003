/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Opens a scan's streams, and brings a cutter to where the scan starts. Opening may copy a ring.
 * The rest can take a search of the whole trace, and so goes in steps.
 */
#pragma once

#include "query/file_end.h"
#include "query/scan.h"

enum seek_state {
	SEEK_DONE,
	SEEK_FINDING_FIRST, /* of last=N */
	SEEK_FINDING_LAST,  /* for its token */
};

struct seek {
	/* The owner's, and set by it. */
	struct instance *instance;
	struct scan *scan;
	struct stream_set *set;
	struct cutter *cutter;
	struct file_end_tokens *tokens; /* NULL if none will be given out */
	const atomic_bool *is_cancelled;
	bool has_streams; /* @set has been filled in */

	enum seek_state state;
	struct symtab *symtab;	 /* a reference: that of the streams as they were opened */
	struct objects *objects; /* the snapshot that it refers to, or NULL */
	struct search *search;
	struct stream_set past; /* endless streams cannot be searched, so these stand in */
};

/* Even if it fails, deinit it. */
int seek_begin(struct seek *seek, enum reader_mode mode, struct error *error);
void seek_deinit(struct seek *seek);

/* Returns 1 if there is more to do, or 0 once the cutter is ready. */
int seek_step(struct seek *seek, struct error *error);
