/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The frames in the keys of one table's groups. Stacks repeat the same long names, so each is kept
 * once, and a key has its id. All zeroes is none.
 */
#pragma once

#include "base/array.h"
#include "decode/symbols/stack.h"

struct frame_name {
	struct hash_link link;
	/* It has no offset, and its object tells only if it is the kernel. */
	struct stack_frame frame;
	uint32_t id;
	bool is_used; /* by a group that counts against the limits */
	char name[];
};

struct frame_names {
	struct hash_map by_name[2];	  /* of programs, and of the kernel */
	ARRAY(struct frame_name *) by_id; /* NULL where an id is free */
	size_t least_free;		  /* no lower id is */
	struct frame_name **recent; /* some of those, where they are quicker to find; may be NULL */
};

void frame_names_deinit(struct frame_names *names);

/* Finds it, or adds it as unused. NULL if out of memory. */
struct frame_name *frame_names_get(struct frame_names *names, struct bytes name, bool is_kernel);

void frame_names_mark_unused(struct frame_names *names);
/* Their ids will be given out again. */
void frame_names_free_unused(struct frame_names *names);

static inline size_t frame_name_footprint(const struct frame_name *name)
{
	return sizeof(*name) + name->frame.name_len;
}
