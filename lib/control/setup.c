// SPDX-License-Identifier: LGPL-2.1-or-later
#include "control/setup.h"

#include <ctype.h>

#include "base/list.h"
#include "base/parse.h"
#include "source/event_search.h"
#include "source/kernel/events_dir.h"
#include "syscall/readings.h"

#define RETURN_SUFFIX "__return"

void setup_deinit(struct setup *setup)
{
	array_deinit(&setup->events);
	array_deinit(&setup->probes);
	array_deinit(&setup->pointees);
	array_deinit(&setup->functions);
	array_deinit(&setup->followed);
	array_deinit(&setup->processes);
	array_deinit(&setup->tasks);
	array_deinit(&setup->mount_readers);
	array_deinit(&setup->task_names);
	arena_deinit(&setup->strings);
	*setup = (struct setup){ 0 };
}

const char *setup_copy(struct setup *setup, const char *text)
{
	return arena_copy(&setup->strings, text, strlen(text));
}

/* Probes. */

static void name_probe(struct probe *probe)
{
	const char *colon = strchr(probe->target, ':'),
		   *function = colon ? colon + 1 : probe->target;

	snprintf(probe->name, sizeof(probe->name), "%s%.*s%s",
		 isdigit((uint8_t)*function) ? "_" : "",
		 (int)(sizeof(probe->name) - sizeof("_" RETURN_SUFFIX)), function,
		 probe->is_return ? RETURN_SUFFIX : "");
	for (char *c = probe->name; *c; c++)
		*c = isalnum((uint8_t)*c) ? *c : '_';
}

static bool is_same_place(const struct probe *a, const struct probe *b)
{
	return !strcmp(a->target, b->target) && !strcmp(a->file ?: "", b->file ?: "");
}

static bool has_plain_target(const struct probe *probe)
{
	const char *c = probe->target;

	while (isalnum((uint8_t)*c) || (*c && strchr("_.$", *c)))
		c++;
	return !probe->file || !*c;
}

/* Whether a probe of another place has the name of @probe, or of its return probe. */
static bool is_name_taken(const struct probe_list *list, const struct probe *probe)
{
	array_for_each(other, list) {
		const char *rest = skip_prefix(other->name, probe->name);

		if (rest && !strcmp(rest, other->is_return ? RETURN_SUFFIX : "") &&
		    !is_same_place(other, probe))
			return true;
	}
	return false;
}

/* a::b(int) is a_b_int. That leaves two operators of a class alike, so the second gets a number. */
static void name_by_words(const struct probe_list *list, struct probe *probe)
{
	const size_t room = sizeof(probe->name) - sizeof("__99" RETURN_SUFFIX);
	char *name = probe->name;
	bool is_new_word = false;
	size_t len = 0;

	for (const char *c = probe->target; *c && len < room; c++) {
		bool is_letter = isalnum((uint8_t)*c) || *c == '_';

		if (is_letter && (len ? is_new_word : isdigit((uint8_t)*c)))
			name[len++] = '_';
		if (is_letter)
			name[len++] = *c;
		is_new_word = !is_letter;
	}
	if (!len)
		name[len++] = '_';
	name[len] = '\0';
	for (int number = 2; is_name_taken(list, probe); number++)
		snprintf(name + len, sizeof(probe->name) - len, "_%d", number);
	len = strlen(name);
	snprintf(name + len, sizeof(probe->name) - len, "%s",
		 probe->is_return ? RETURN_SUFFIX : "");
}

bool probe_list_has(const struct probe_list *list, const struct probe *wanted,
		    const char *arguments)
{
	array_for_each(probe, list)
		if (probe->is_return == wanted->is_return && is_same_place(probe, wanted) &&
		    (!arguments || !strcmp(probe->arguments, arguments)))
			return true;
	return false;
}

bool setup_has_kprobes(const struct setup *setup)
{
	array_for_each(probe, &setup->probes)
		if (!probe->file)
			return true;
	return false;
}

int setup_add_probe(struct setup *setup, struct probe probe, struct error *error)
{
	if (probe_list_has(&setup->probes, &probe, probe.arguments))
		return 0;
	if (setup->probes.count == SETUP_MAX_PROBES)
		return fail(error, -EINVAL, TOO_MANY_PROBES, SETUP_MAX_PROBES);
	if (has_plain_target(&probe))
		name_probe(&probe);
	else
		name_by_words(&setup->probes, &probe);
	probe.file = probe.file ? setup_copy(setup, probe.file) : NULL;
	probe.target = setup_copy(setup, probe.target);
	probe.arguments = setup_copy(setup, probe.arguments);
	if (setup->strings.failed || !array_add(&setup->probes, probe))
		return fail_no_memory(error);
	return 0;
}

int setup_pair_probes(struct setup *setup, struct error *error)
{
	int err = 0;

	for (size_t i = 0; !err && i < setup->probes.count; i++) {
		struct probe partner = setup->probes.items[i];

		partner.is_return = !partner.is_return;
		partner.arguments = "";
		if (!probe_list_has(&setup->probes, &partner, NULL))
			err = setup_add_probe(setup, partner, error);
	}
	return err;
}

int setup_want_pointees(struct setup *setup, const struct signature *call, pointee_set pointees)
{
	struct wanted_pointees added = { call, pointees };

	for (enum pointee pointee = 0; pointee < POINTEE_COUNT; pointee++)
		if (pointee_argument(call, pointee) < 0)
			added.pointees &= ~(1U << pointee);
	array_for_each(wanted, &setup->pointees) {
		if (wanted->call == call) {
			wanted->pointees |= added.pointees;
			return 0;
		}
	}
	return !added.pointees || array_add(&setup->pointees, added) ? 0 : -ENOMEM;
}

bool setup_has_words(const struct setup *setup)
{
	return setup->probes.count || setup->pointees.count || setup->functions.count ||
	       setup->stacks || setup->buffer_size || setup->clock || setup->followed.count ||
	       setup->sampling.rate;
}

/* Events. */

struct wanted_event *setup_add_event(struct setup *setup, const char *system, const char *name)
{
	struct wanted_event added;

	array_for_each(event, &setup->events)
		if (!strcmp(event->name, name) && !strcmp(event->system, system))
			return event;
	added = (struct wanted_event){ .system = setup_copy(setup, system),
				       .name = setup_copy(setup, name) };
	if (setup->strings.failed || !array_add(&setup->events, added))
		return NULL;
	return array_last(&setup->events);
}

struct expansion {
	struct setup *setup;
	const char *pattern;
	bool has_matched;
};

/* As in set_event, a word alone may be a system. The tracers' records cannot be enabled. */
static int add_if_matching(void *context, const char *system, const char *name)
{
	struct expansion *expansion = context;

	if (!strcmp(system, "ftrace") || is_own_group(system) ||
	    (!event_pattern_matches(expansion->pattern, system, name) &&
	     strcmp(expansion->pattern, system) != 0))
		return 0;
	expansion->has_matched = true;
	return setup_add_event(expansion->setup, system, name) ? 0 : -ENOMEM;
}

static int enable(struct setup *setup, int tracefs, const char *written, struct error *error)
{
	struct event_search search;
	struct expansion expansion = { setup, search.pattern, false };
	int err;

	event_search_init(&search, written);
	err = events_dir_each(tracefs, add_if_matching, &expansion);
	if (!err && !expansion.has_matched &&
	    !events_dir_each(tracefs, event_search_visit, &search) && event_search_relax(&search))
		err = events_dir_each(tracefs, add_if_matching, &expansion);
	if (err || expansion.has_matched)
		return err ? fail_errno(error, err, "cannot list the kernel's events") : 0;
	events_dir_each(tracefs, event_search_suggest, &search);
	return fail(error, -EINVAL, "enable: no event matches '%.100s': did you mean %s?", written,
		    nearest_text(&search.nearest));
}

int setup_enable(struct setup *setup, int tracefs, const char *specs, struct error *error)
{
	char *rest = arena_copy(&setup->strings, specs, strlen(specs));
	int err;

	if (!rest)
		return fail_no_memory(error);
	err = enable(setup, tracefs, list_next(&rest) ?: "", error);
	for (const char *spec; !err && (spec = list_next(&rest));)
		err = enable(setup, tracefs, spec, error);
	return setup->strings.failed ? fail_no_memory(error) : err;
}
