/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How enable= and event= name events: NAME or SYSTEM:NAME, where either may be a glob. */
#pragma once

#include <fnmatch.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static inline bool event_pattern_matches(const char *pattern, const char *system, const char *name)
{
	const char *colon = strchr(pattern, ':');
	char system_pattern[NAME_MAX + 1];

	if (!colon)
		return !fnmatch(pattern, name, 0);
	snprintf(system_pattern, sizeof(system_pattern), "%.*s", (int)(colon - pattern), pattern);
	return (!*system_pattern || !fnmatch(system_pattern, system, 0)) &&
	       (!colon[1] || !fnmatch(colon + 1, name, 0));
}
