/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The names that a mistyped one was most likely meant to be. */
#pragma once

#include <stddef.h>

#define NEAREST_COUNT 3
#define NEAREST_NAME_SIZE 61

/* It starts zeroed but for @wanted. */
struct nearest {
	const char *wanted;
	size_t count;
	/* The nearest comes first, and the last is scratch space. */
	char names[NEAREST_COUNT + 1][NEAREST_NAME_SIZE];
	unsigned int distances[NEAREST_COUNT + 1];
	char text[200];
};

/* The same name may be offered again. */
void nearest_offer(struct nearest *nearest, const char *name);

/* "a, b or c" */
const char *nearest_text(struct nearest *nearest);
