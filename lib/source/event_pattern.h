/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How enable= and event= name events: NAME or SYSTEM:NAME, where either may be a glob. */
#pragma once

#include <fnmatch.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "decode/event_type.h"

/* Each trace's probes have a group of their own in the kernel, and are shown as one system. */
#define OWN_GROUP_PREFIX "tracefs_view_"
#define PROBE_SYSTEM "probe"
#define SYNTHETIC_SYSTEM "synthetic"

static inline bool is_own_group(const char *system)
{
	return !strncmp(system, OWN_GROUP_PREFIX, strlen(OWN_GROUP_PREFIX));
}

/* The group of the probes that read system calls' memory is shown as a system of its own. */
static inline bool is_pointee_group(const char *system)
{
	return is_own_group(system) && strstr(system, POINTEE_SYSTEM);
}

/* These carry arguments to those probes. Each is named GROUP_WORD, and is listed in that group. */
static inline bool is_own_synthetic(const char *system, const char *name)
{
	return is_pointee_group(name) && !strcmp(system, SYNTHETIC_SYSTEM);
}

static inline const char *shown_system(const char *system)
{
	if (!is_own_group(system))
		return system;
	return is_pointee_group(system) ? POINTEE_SYSTEM : PROBE_SYSTEM;
}

/* A sample's name may end in perf's modifiers, as cycles:ppp does. A pattern may leave them out. */
static inline bool event_name_matches(const char *pattern, const char *system, const char *name)
{
	const char *colon = strcmp(system, SAMPLE_SYSTEM) ? NULL : strchr(name, ':');
	char counter[NAME_MAX + 1];

	if (colon)
		snprintf(counter, sizeof(counter), "%.*s", (int)(colon - name), name);
	return !fnmatch(pattern, name, 0) || (colon && !fnmatch(pattern, counter, 0));
}

static inline bool event_pattern_matches(const char *pattern, const char *system, const char *name)
{
	const char *colon = strchr(pattern, ':');
	char system_pattern[NAME_MAX + 1];

	if (!colon)
		return event_name_matches(pattern, system, name);
	if (!strcmp(system, SAMPLE_SYSTEM) && !strcmp(pattern, name))
		return true;
	snprintf(system_pattern, sizeof(system_pattern), "%.*s", (int)(colon - pattern), pattern);
	return (!*system_pattern || !fnmatch(system_pattern, shown_system(system), 0)) &&
	       (!colon[1] || event_name_matches(colon + 1, system, name));
}
