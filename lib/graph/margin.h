/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The columns to the left of a call graph's functions, and the lines that have only those. */
#pragma once

#include "block/block.h"
#include "graph/call.h"

/* One CPU's first column, such as " 3) ". */
struct margin {
	char text[15];
	uint8_t len;
};

/* The column is as wide as the number of the machine's last CPU. */
struct margin margin_of(uint32_t cpu, uint32_t last_cpu);

void margin_add_titles(struct buf *out);

/* Up to where a function at @depth is named. @exit has the duration, and may be NULL. */
void margin_start_line(const struct margin *margin, const struct call *exit, int depth,
		       struct buf *out);

/* The arrow at an interrupt handler's CALL_ENTRY or CALL_EXIT. */
void margin_add_arrow(const struct margin *margin, enum call_kind kind, struct buf *out);

void margin_add_switch(const struct margin *margin, const struct task *from, const struct task *to,
		       struct buf *out);
