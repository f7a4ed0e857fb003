/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* From an event as somebody wrote it, in event= or enable=, to a pattern that matches. */
#pragma once

#include "base/nearest.h"
#include "source/event_pattern.h"

#define EVENT_PATTERN_SIZE (2 * (NAME_MAX + 1))

struct event_search {
	char pattern[EVENT_PATTERN_SIZE];
	char folded[EVENT_PATTERN_SIZE]; /* in lower case */
	bool folded_matches;
	bool names_system; /* it is a word alone, and a system has that name */
	struct nearest nearest;
};

/* It also takes tracefs's SYSTEM/NAME, and bpftrace's tracepoint:SYSTEM:NAME. */
void event_search_init(struct event_search *search, const char *written);

/* A visitor of events, which stops at the first that the pattern matches. */
int event_search_visit(void *search, const char *system, const char *name);

/*
 * For when no event matched. Changes the pattern to one that does, if it is in the wrong case or
 * names a system.
 */
bool event_search_relax(struct event_search *search);

/* A visitor for a second pass, which finds the names in @nearest. */
int event_search_suggest(void *search, const char *system, const char *name);
