/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Lists, as people write them: 1,2 and a+b, and what pidof, pgrep and jq print. */
#pragma once

#include <string.h>

/* Any run of these stands between two items, and may come before the first or after the last. */
#define LIST_SEPARATORS ",+;\"' \t\r\n"

/* Cuts the next item out of *@list. NULL if there is none. */
static inline char *list_next(char **list)
{
	return strtok_r(*list, LIST_SEPARATORS, list);
}

/* As list_next(), for a list that must not be modified: gives the start of the next item. */
static inline const char *list_skip_separators(const char *text)
{
	return text + strspn(text, LIST_SEPARATORS);
}
