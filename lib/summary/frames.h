/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A group as the frames of a flame graph: its keys in order, and a stack outermost first. */
#pragma once

#include "summary/report.h"

struct frame {
	struct cell name;
	bool is_of_stack;
};

struct frames {
	ARRAY_OF(struct frame);
};

/* For both files. */
struct aggregation frames_defaults(const struct query *query);

/* Replaces @frames with those of @group, of which there is at least one. */
bool frames_of_group(const struct aggregator *aggregator, const struct group *group,
		     struct frames *frames);

/*
 * Appends a name as valid UTF-8, and never as nothing. Controls, and any of the ASCII characters in
 * @reserved, are escaped as in text.
 */
void frame_add_name(const struct group *group, struct cell name, const char *reserved,
		    struct buf *out);
