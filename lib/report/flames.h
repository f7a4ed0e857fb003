/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where the frames of a flame graph go: groups that start with the same frames share them. */
#pragma once

#include "report/report.h"

#define FLAMES_MAX 10000
#define FLAMES_MAX_DEPTH 256

struct flame {
	struct text name; /* escaped as by label_add_name() */
	bool is_of_stack;
	unsigned int depth; /* from 1; 0 is for the whole */
	double start;	    /* as a share of the whole */
	uint64_t count;
	struct wide weight;
};

struct flames {
	ARRAY_OF(struct flame);
	struct flame whole;
	unsigned int depth;    /* the greatest */
	size_t negative_count; /* groups that are left out, since no width can show their sums */
	bool has_hidden; /* some frames are too narrow or too deep, but count in their callers */
	bool has_stacks;
	struct buf names;
};

/* Fills a zeroed @flames. No frame is less than @least_share of the whole. */
int flames_lay_out(struct flames *flames, const struct report *report, double least_share);
void flames_deinit(struct flames *flames);

double flame_share(const struct flames *flames, const struct flame *flame);
