/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where the frames of a still flame graph go: paths that start with the same frames share them. */
#pragma once

#include "report/profile.h"

#define FLAMES_MAX 10000
#define FLAMES_MAX_DEPTH 256

struct flame {
	const struct profile_frame *frame;
	unsigned int depth; /* 0 is for the whole */
	double start;	    /* as a share of the whole */
	struct path_totals totals;
};

struct flames {
	ARRAY_OF(struct flame); /* each before its callees; none if the whole weighs nothing */
	const struct profile *profile;
	unsigned int depth;	/* the greatest */
	unsigned int max_depth; /* the greatest that is allowed */
	bool has_hidden; /* some frames are too narrow or too deep, but count in their callers */
};

/* Fills a zeroed @flames. No frame is less than @least_share of the whole. */
int flames_lay_out(struct flames *flames, const struct profile *profile, double least_share);
