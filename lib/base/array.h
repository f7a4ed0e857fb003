/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A growing array of any one type. All zeroes is an empty array, and one that fails to grow is left
 * as it was. The macros evaluate @array more than once.
 */
#pragma once

#include <stdbool.h>

#include "base/util.h"

/* NOLINTBEGIN(bugprone-macro-parentheses,bugprone-sizeof-expression): items can be pointers. */

/* The members of an array, for a struct that has a name: `struct pids { ARRAY_OF(pid_t); };` */
#define ARRAY_OF(type) \
	type *items;   \
	size_t count;  \
	size_t capacity

#define ARRAY(type)             \
	struct {                \
		ARRAY_OF(type); \
	}

/* @items points to the array's own pointer. */
bool array_grow(void *items, size_t *capacity, size_t count, size_t more, size_t item_size);

/* Makes room for @more items, and returns whether it could. */
#define array_reserve(array, more)                                             \
	(likely((array)->capacity - (array)->count >= (size_t)(more)) ||       \
	 array_grow(&(array)->items, &(array)->capacity, (array)->count, more, \
		    sizeof(*(array)->items)))

/* Appends an item for which room has been reserved. */
#define array_put(array, ...) ((void)((array)->items[(array)->count++] = (__VA_ARGS__)))

/* Appends an item, and returns whether it could. */
#define array_add(array, ...) (array_reserve(array, 1) && (array_put(array, __VA_ARGS__), true))

#define array_last(array) (&(array)->items[(array)->count - 1])

/* @item points to each in turn. */
#define array_for_each(item, array)                              \
	for (__typeof__(*(array)->items) *item = (array)->items; \
	     (array)->count && item < (array)->items + (array)->count; item++)

#define array_deinit(array) \
	((void)(free(take_ptr((array)->items)), (array)->count = (array)->capacity = 0))

/* The scope guard frees the items' pointer, which is an array's first member. */
#define auto_array auto_free

/* NOLINTEND(bugprone-macro-parentheses,bugprone-sizeof-expression) */
