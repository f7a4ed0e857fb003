// SPDX-License-Identifier: LGPL-2.1-or-later
#include "tree/links.h"

#include <limits.h>

#include "base/arena.h"
#include "query/span_kind.h"
#include "source/types.h"

struct event_name {
	const char *system;
	const char *name;
};

struct event_names {
	ARRAY_OF(struct event_name);
	struct arena arena;
};

static int add_event(void *context, const char *system, const char *name)
{
	struct event_names *events = context;
	struct event_name event = { arena_copy(&events->arena, system, strlen(system)),
				    arena_copy(&events->arena, name, strlen(name)) };

	return !events->arena.failed && array_add(events, event) ? 0 : -ENOMEM;
}

static int compare_events(const void *left, const void *right)
{
	const struct event_name *a = left, *b = right;

	return strcmp(a->name, b->name) ?: strcmp(a->system, b->system);
}

/* As a view's value, and as a glob that matches only @word. */
static void add_quoted(const char *word, struct buf *out)
{
	for (const uint8_t *byte = (const uint8_t *)word; *byte; byte++) {
		if (strchr("*?[\\", *byte))
			buf_add_str(out, "%5C");
		if (*byte <= ' ' || *byte > '~' || strchr("%/*?[\\", *byte) ||
		    (*byte == '.' && !out->len))
			buf_printf(out, "%%%02X", *byte);
		else
			buf_add_char(out, (char)*byte);
	}
}

/* @system may be NULL. What event= has no way to spell, or no file could be called, has no link. */
static int visit_event(const char *system, const char *name, name_visitor *visit, void *context)
{
	auto_buf struct buf link = { 0 };

	if (system)
		add_quoted(system, &link);
	if (system || strchr(name, ':'))
		buf_add_char(&link, ':');
	add_quoted(name, &link);
	if (!buf_string(&link))
		return -ENOMEM;
	if (!*name || link.len > NAME_MAX || strchr(link.data, ',') ||
	    (system && (!*system || strchr(system, ':'))))
		return 0;
	return visit(context, link.data);
}

/* A name that is in several systems has a link to them all, and SYSTEM:NAME to each. */
static int each_event_link(struct instance *instance, name_visitor *visit, void *context)
{
	struct event_names events = { 0 };
	int stop = instance_each_event(instance, add_event, &events);

	if (events.count)
		qsort(events.items, events.count, sizeof(*events.items), compare_events);
	array_for_each(event, &events) {
		bool is_first = event == events.items || strcmp(event[-1].name, event->name) != 0;
		bool is_last =
			event == array_last(&events) || strcmp(event[1].name, event->name) != 0;

		if (!stop && is_first)
			stop = visit_event(NULL, event->name, visit, context);
		if (!stop && !(is_first && is_last))
			stop = visit_event(event->system, event->name, visit, context);
	}
	array_deinit(&events);
	arena_deinit(&events.arena);
	return stop;
}

static int each_span_link(struct instance *instance, name_visitor *visit, void *context)
{
	const char *kind;
	int stop = 0;

	for (size_t i = 0; !stop && (kind = span_kind_name(i)); i++)
		stop = visit(context, kind);
	return stop;
}

static int is_same(void *context, const char *name)
{
	return !strcmp(context, name);
}

static bool has_span_link(const char *name)
{
	return each_span_link(NULL, is_same, (char *)name);
}

const struct link_directory link_directories[] = {
	{ "event", each_event_link, NULL },
	{ "span", each_span_link, has_span_link },
	{ 0 },
};

const struct link_directory *link_directory_find(const char *name)
{
	for (const struct link_directory *links = link_directories; links->key; links++)
		if (!strcmp(links->key, name))
			return links;
	return NULL;
}
