// SPDX-License-Identifier: LGPL-2.1-or-later
/* sort-words ROUNDS: a workload for profilers, with recursion and with calls to and from libc. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OWN_FRAME __attribute__((noinline))
#define WORD_COUNT 20000

static char words[WORD_COUNT][16];

static OWN_FRAME void make_words(unsigned int seed)
{
	for (int i = 0; i < WORD_COUNT; i++)
		snprintf(words[i], sizeof(words[i]), "%x", rand_r(&seed));
}

static int compare_words(const void *a, const void *b)
{
	return -strcmp(a, b);
}

/* NOLINTNEXTLINE(misc-no-recursion): it is here to make deep stacks. */
static OWN_FRAME unsigned int distance(const char *a, const char *b)
{
	unsigned int left, right;

	if (!*a || !*b)
		return strlen(a) + strlen(b);
	if (*a == *b)
		return distance(a + 1, b + 1);
	left = distance(a + 1, b);
	right = distance(a, b + 1);
	return 1 + (left < right ? left : right);
}

int main(int argc, char **argv)
{
	unsigned int sum = 0;

	for (long round = argc > 1 ? strtol(argv[1], NULL, 10) : 0; round > 0; round--) {
		make_words(round);
		qsort(words, WORD_COUNT, sizeof(*words), compare_words);
		for (int i = 0; i < 100; i++)
			sum += distance(words[i], words[WORD_COUNT - 1 - i]);
	}
	return !sum;
}
