/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The I/O that span=block cannot show, or cannot credit to the task that asked for it. */
#pragma once

#include "stage/span/kind.h"

#define MAX_NOTED_DEVICES 64

struct block_notes {
	/* The requests that the kernel's threads issued, and the flushes among them. */
	uint64_t delegated;
	uint64_t flushes;

	/* Those whose bios have been looked into. */
	uint64_t devices[MAX_NOTED_DEVICES];
	size_t device_count;
};

void block_note_request(struct matcher *matcher, const struct task *issuer, struct bytes rwbs);
/* The edge's first field is the device. */
void block_note_bio(struct matcher *matcher, struct edge *edge);
void block_notes_tell(struct matcher *matcher);
