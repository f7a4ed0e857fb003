// SPDX-License-Identifier: LGPL-2.1-or-later
#include "control/leftovers.h"

#include "base/parse.h"
#include "base/process.h"
#include "control/trace.h"
#include "source/event_pattern.h"
#include "source/live/tracefs.h"

static void remove_probes(unsigned int types, const char *group)
{
	struct tracefs_dynevent **probes = tracefs_dynevent_get_all(types, group);

	for (size_t i = 0; probes && probes[i]; i++)
		tracefs_dynevent_destroy(probes[i], false);
	tracefs_dynevent_list_free(probes);
}

/* Asked for both kinds at once, libtracefs gives none if the kernel lacks either. */
static void remove_group(const char *group)
{
	remove_probes(TRACEFS_DYNEVENT_KPROBE | TRACEFS_DYNEVENT_KRETPROBE, group);
	remove_probes(TRACEFS_DYNEVENT_UPROBE | TRACEFS_DYNEVENT_URETPROBE, group);
}

static void remove_groups(bool (*should_go)(const char *group, const char *prefix),
			  const char *prefix)
{
	char **systems = tracefs_event_systems(NULL);

	for (size_t i = 0; systems && systems[i]; i++)
		if (is_own_group(systems[i]) && should_go(systems[i], prefix))
			remove_group(systems[i]);
	tracefs_list_free(systems);
}

static bool has_prefix(const char *group, const char *prefix)
{
	return skip_prefix(group, prefix);
}

void remove_probe_groups(const char *prefix)
{
	remove_groups(has_prefix, prefix);
}

/* @lines are as in set_event, and are cut up. */
static void write_to_each(struct tracefs_instance *instance, char *lines, const char *file,
			  const char *text)
{
	while (lines) {
		char *name = strsep(&lines, "\n"), *system = strsep(&name, ":");

		if (name)
			tracefs_event_file_append(instance, system, name, file, text);
	}
}

static void disable_own_events(struct tracefs_instance *instance, const struct journal *journal,
			       const struct journal_entry *entry)
{
	auto_free char *events = entry->ownership == INSTANCE_PRIVATE ?
					 tracefs_instance_file_read(instance, "set_event", NULL) :
					 strndup(journal->events, journal->events_len);
	auto_free char *triggered = events && entry->has_triggers ? strdup(events) : NULL;

	write_to_each(instance, events, "enable", "0");
	write_to_each(instance, triggered, "trigger", "!" STACK_TRIGGER);
}

bool leftovers_undo(const struct journal *journal, const struct journal_entry *entry,
		    bool may_remove)
{
	struct tracefs_instance *instance = tracefs_instance_alloc(NULL, entry->instance);
	bool is_ours = entry->ownership != INSTANCE_FOREIGN;
	bool stays = instance && (!is_ours || !may_remove || tracefs_instance_destroy(instance));

	if (stays)
		disable_own_events(instance, journal, entry);
	if (stays && is_ours)
		tracer_clear(instance);
	tracefs_instance_free(instance);
	remove_probe_groups(entry->group_prefix);
	return !stays || !is_ours || !may_remove;
}

/* The kernel refuses to remove what a maker in another pid namespace still has in use. */
static bool is_orphan(const char *name, const char *prefix)
{
	const char *rest = skip_prefix(name, prefix);
	uint64_t pid;

	return rest && parse_digits(&rest, 10, &pid) && pid && pid < PID_LIMIT &&
	       !rest[strspn(rest, "._0123456789")] && !process_is_alive((pid_t)pid);
}

static int remove_if_orphan(const char *name, void *context)
{
	struct tracefs_instance *instance =
		is_orphan(name, OWN_INSTANCE_PREFIX) ? tracefs_instance_alloc(NULL, name) : NULL;

	if (instance)
		tracefs_instance_destroy(instance);
	tracefs_instance_free(instance);
	return 0;
}

void leftovers_sweep(void)
{
	tracefs_instances_walk(remove_if_orphan, NULL);
	remove_groups(is_orphan, OWN_GROUP_PREFIX);
}
