// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/perf/names.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

static const char *const hardware_names[] = {
	"cycles",
	"instructions",
	"cache-references",
	"cache-misses",
	"branches",
	"branch-misses",
	"bus-cycles",
	"stalled-cycles-frontend",
	"stalled-cycles-backend",
	"ref-cycles",
};

static const char *const software_names[] = {
	"cpu-clock",	    "task-clock",   "page-faults",  "context-switches",
	"cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
	"emulation-faults", "dummy",	    "bpf-output",   "cgroup-switches",
};

static const char *const cache_names[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
					   "iTLB",	"branch",    "node" };

/* By the operation, and then the result. */
static const char *const cache_uses[][2] = { { "loads", "load-misses" },
					     { "stores", "store-misses" },
					     { "prefetches", "prefetch-misses" } };

void perf_names_deinit(struct perf_names *names)
{
	array_for_each(name, names)
		free(*name);
	array_deinit(names);
}

int perf_names_set(struct perf_names *names, uint32_t event, const char *name)
{
	if (event >= PERF_MAX_EVENTS)
		return -E2BIG;
	while (names->count <= event)
		if (!array_add(names, NULL))
			return -ENOMEM;
	free(names->items[event]);
	names->items[event] = strdup(name);
	return names->items[event] ? 0 : -ENOMEM;
}

static bool name_generic(const struct perf_event *event, char name[PERF_NAME_SIZE])
{
	/* On a machine with two kinds of core, the upper half says which. */
	uint32_t config = (uint32_t)event->config;
	uint8_t cache = config, operation = config >> 8, result = config >> 16;

	if (event->type == PERF_TYPE_HARDWARE && config < ARRAY_SIZE(hardware_names))
		return snprintf(name, PERF_NAME_SIZE, "%s", hardware_names[config]);
	if (event->type == PERF_TYPE_SOFTWARE && config < ARRAY_SIZE(software_names))
		return snprintf(name, PERF_NAME_SIZE, "%s", software_names[config]);
	if (event->type == PERF_TYPE_HW_CACHE && cache < ARRAY_SIZE(cache_names) &&
	    operation < ARRAY_SIZE(cache_uses) && result < ARRAY_SIZE(*cache_uses))
		return snprintf(name, PERF_NAME_SIZE, "%s-%s", cache_names[cache],
				cache_uses[operation][result]);
	return false;
}

bool perf_event_is_generic(const struct perf_event *event)
{
	char name[PERF_NAME_SIZE];

	return name_generic(event, name);
}

struct perf_event perf_event_named(const char *name)
{
	static const uint32_t types[] = { PERF_TYPE_HARDWARE, PERF_TYPE_SOFTWARE };
	size_t len = strcspn(name, ":");
	char generic[PERF_NAME_SIZE];

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		for (struct perf_event event = { .type = types[i] }; name_generic(&event, generic);
		     event.config++)
			if (strlen(generic) == len && !memcmp(generic, name, len) &&
			    !perf_event_is_dummy(&event))
				return event;
	return (struct perf_event){ .type = PERF_TYPE_RAW };
}

static void name_by_number(const struct perf_event *event, char name[PERF_NAME_SIZE])
{
	if (event->type == PERF_TYPE_RAW)
		snprintf(name, PERF_NAME_SIZE, "r%" PRIx64, event->config);
	else if (event->type == PERF_TYPE_BREAKPOINT)
		snprintf(name, PERF_NAME_SIZE, "mem");
	else
		snprintf(name, PERF_NAME_SIZE, "type-%" PRIu32 "-0x%" PRIx64, event->type,
			 event->config);
}

void perf_names_get(const struct perf_names *names, const struct perf_events *events, size_t index,
		    char name[PERF_NAME_SIZE])
{
	const struct perf_event *event = &events->items[index];
	const char *stated = index < names->count ? names->items[index] : NULL;
	size_t len;

	if (stated && stated[strspn(stated, "/")]) {
		snprintf(name, PERF_NAME_SIZE, "%s", stated);
		for (char *slash = name; (slash = strchr(slash, '/'));)
			*slash = slash[1] ? ':' : '\0';
		return;
	}
	if (!name_generic(event, name))
		name_by_number(event, name);
	len = strlen(name);
	if (*event->modifiers)
		snprintf(name + len, PERF_NAME_SIZE - len, ":%s", event->modifiers);
}
