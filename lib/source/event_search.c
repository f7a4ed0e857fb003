// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/event_search.h"

#include "base/parse.h"

void event_search_init(struct event_search *search, const char *written)
{
	const char *rest = skip_prefix(written, "tracepoint:") ?: skip_prefix(written, "t:");
	char *slash;

	*search = (struct event_search){ 0 };
	/* One byte is left for the colon of a system. */
	snprintf(search->pattern, sizeof(search->pattern) - 1, "%s",
		 rest && strchr(rest, ':') ? rest : written);
	slash = strchr(search->pattern, '/');
	if (slash)
		*slash = ':';
	to_lower_case(memcpy(search->folded, search->pattern, sizeof(search->folded)));
	rest = strchr(search->pattern, ':');
	search->nearest.wanted = rest && rest[1] && rest[1] != '*' ? rest + 1 : search->pattern;
}

int event_search_visit(void *context, const char *system, const char *name)
{
	struct event_search *search = context;

	search->names_system |= !strcmp(search->folded, shown_system(system));
	if (strcmp(search->folded, search->pattern) != 0)
		search->folded_matches |= event_pattern_matches(search->folded, system, name);
	return event_pattern_matches(search->pattern, system, name);
}

bool event_search_relax(struct event_search *search)
{
	if (!search->folded_matches && !search->names_system)
		return false;
	memcpy(search->pattern, search->folded, sizeof(search->pattern));
	if (!search->folded_matches)
		search->pattern[strlen(search->pattern)] = ':';
	return true;
}

int event_search_suggest(void *context, const char *system, const char *name)
{
	struct event_search *search = context;

	nearest_offer(&search->nearest, name);
	nearest_offer(&search->nearest, shown_system(system));
	return 0;
}
