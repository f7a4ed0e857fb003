/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline size_t count_keys_up_to(const void *items, size_t count, size_t item_size,
				      size_t key_offset, uint64_t limit)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		uint64_t key;

		memcpy(&key, (const char *)items + middle * item_size + key_offset, sizeof(key));
		if (key <= limit)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* How many of @items have a @member of at most @limit. It is a uint64_t, which they are sorted by.
 */
#define count_up_to(items, count, member, limit)                         \
	count_keys_up_to(items, count, sizeof(*(items)),                 \
			 _Generic((items)->member, uint64_t              \
				  : offsetof(typeof(*(items)), member)), \
			 limit)
