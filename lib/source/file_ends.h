/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Where each stream stood at the end of the files opened lately. A position has only its own
 * stream's sequence number, and there is no room in a path for them all, so a reader that resumes
 * from a file's last event finds the others here. Thread-safe.
 */
#pragma once

#include <sys/queue.h>

#include "base/hash_map.h"
#include "block/position.h"

#define FILE_ENDS_MAX_SIZE (3 * MIB)

struct file_end;

struct file_ends {
	pthread_mutex_t lock;
	TAILQ_HEAD(file_end_list, file_end) list; /* the latest used comes first */
	struct hash_map by_position;
	size_t size;
	uint32_t last_tag;
};

void file_ends_init(struct file_ends *ends);
void file_ends_deinit(struct file_ends *ends);

/*
 * Remembers that @last stands for @streams, which has a position for each stream, in the order of a
 * set. It gives @last a tag if @needs_tag, or if the bare position already stands for other ends.
 */
int file_ends_add(struct file_ends *ends, struct token *last, bool needs_tag,
		  const struct position *streams, size_t count);

bool file_ends_find(struct file_ends *ends, const struct token *last, uint32_t stream_id,
		    struct position *ret);
