// SPDX-License-Identifier: LGPL-2.1-or-later
#include "base/array.h"

#include <string.h>

#define MIN_CAPACITY 4

bool array_grow(void *items, size_t *capacity, size_t count, size_t more, size_t item_size)
{
	size_t wanted;
	void *memory;

	if (__builtin_add_overflow(count, more, &wanted))
		return false;
	wanted = MAX(wanted, MAX(*capacity + *capacity / 2, MIN_CAPACITY));
	memcpy(&memory, items, sizeof(memory));
	memory = reallocarray(memory, wanted, item_size);
	if (!memory)
		return false;
	memcpy(items, &memory, sizeof(memory));
	*capacity = wanted;
	return true;
}
