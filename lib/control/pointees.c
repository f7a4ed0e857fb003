// SPDX-License-Identifier: LGPL-2.1-or-later
#include "control/pointees.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/parse.h"
#include "control/kernel_error.h"
#include "control/leftovers.h"
#include "control/pointee_plan.h"
#include "control/raw_entry.h"
#include "source/event_pattern.h"

#define PURPOSE "read system calls' paths and addresses"

/* Unlike uname(), it has the kernel's own machine under linux32. It is as new as Linux 6.1. */
#define MACHINE_FILE "/proc/sys/kernel/arch"

/* For fewer calls, their own triggers are as quick to remove as a trial and one more probe. */
#define LEAST_CALLS_FOR_RAW_ENTRY 8

static int refuse(struct error *error, const char *reason)
{
	return fail(error, -EINVAL, "cannot " PURPOSE ": %s", reason);
}

static int check_kernel(struct error *error)
{
	auto_free char *format =
		tracefs_event_file_read(NULL, "raw_syscalls", "sys_enter", "format", NULL);

	if (!format)
		return kernel_error(NULL, NULL, error, PURPOSE " from raw_syscalls:sys_enter");
	if (!tracefs_event_file_exists(NULL, "raw_syscalls", "sys_enter", "hist"))
		return refuse(error, "this kernel lacks CONFIG_HIST_TRIGGERS");
	if (!tracefs_dir_exists(NULL, "events/syscalls"))
		return refuse(error, "this kernel lacks CONFIG_FTRACE_SYSCALLS");
	/* The probes take a slot of argv to have eight bytes. */
	if (!strstr(format, "\tsize:48;"))
		return refuse(error, "that takes a 64-bit kernel");
	return 0;
}

static int find_architecture(struct architecture **ret, struct error *error)
{
	auto_close int fd = open(MACHINE_FILE, O_RDONLY | O_CLOEXEC);
	auto_buf struct buf machine = { 0 };
	int err = fd < 0 ? last_errno() : file_read_fd(fd, MACHINE_NAME_SIZE, &machine);

	if (err == -ENOENT)
		return refuse(error, "that takes Linux 6.1");
	if (err)
		return fail_errno(error, err, "cannot read " MACHINE_FILE);
	*strchrnul(machine.data, '\n') = '\0';
	*ret = architecture_create(machine.data);
	if (!*ret)
		return fail_no_memory(error);
	if (syscall_name(*ret, 1))
		return 0;
	architecture_destroy(*ret);
	return refuse(
		error,
		"their numbers come from libseccomp, which this build lacks or which does not know this machine");
}

/* The kernel has names of its own for a few calls. */
static char *read_entry_format(const char *call, int *size)
{
	static const char *const prefixes[] = { "sys_enter_new", "sys_enter_" };
	char name[NAME_MAX], *format = NULL;

	for (size_t i = 0; !format && i < ARRAY_SIZE(prefixes); i++) {
		snprintf(name, sizeof(name), "%s%s", prefixes[i],
			 strcmp(call, "umount2") ? call : "umount");
		format = tracefs_event_file_read(NULL, "syscalls", name, "format", size);
	}
	return format;
}

static int find_entry(const char *call, struct arena *arena, struct call_entry *ret)
{
	const struct abi abi = { .big_endian = HOST_BIG_ENDIAN, .long_size = 8 };
	int size = 0, err;
	auto_free char *format = read_entry_format(call, &size);
	struct event_type type = { 0 };
	size_t count = 0;

	if (!format)
		return errno == ENOMEM ? -ENOMEM : -ENOENT;
	err = event_type_parse(&type, arena, abi, "syscalls", format, size, NULL);
	if (err)
		return err;
	*ret = (struct call_entry){ .name = type.name };
	for (size_t i = 0; i < type.field_count && count < CALL_MAX_ARGUMENTS; i++)
		if (!type.fields[i].is_common && type.fields[i].size == abi.long_size)
			ret->fields[count++] = type.fields[i].name;
	return 0;
}

static int make_plan(const struct trace *trace, const struct setup *setup, const char *group,
		     struct pointee_plan *plan, struct error *error)
{
	struct architecture *architecture = NULL;
	int err = check_kernel(error) ?: find_architecture(&architecture, error);
	struct pointee_kernel kernel = { architecture, group,
					 tracefs_event_file_exists(NULL, "sched", EXEC_TRACEPOINT,
								   "trigger"),
					 trace->uses_raw_entry, find_entry };

	if (err)
		return err;
	err = pointee_plan_make(setup, &kernel, plan);
	architecture_destroy(architecture);
	if (err)
		return fail_no_memory(error);
	if (setup->probes.count + plan->probe_count > SETUP_MAX_PROBES)
		return fail(error, -EINVAL, TOO_MANY_PROBES ", and it takes %zu to " PURPOSE,
			    SETUP_MAX_PROBES, plan->probe_count);
	return 0;
}

static int give(struct trace *trace, const struct pointee_command *command, const char *group,
		struct error *error)
{
	int written = command->system ?
			      tracefs_event_file_append(trace->instance, command->system,
							command->event, "trigger", command->text) :
			      tracefs_instance_file_append(NULL, "dynamic_events", command->text);

	if (written >= 0)
		return 0;
	return kernel_error(command->system ? trace->instance : NULL, group, error,
			    "add the %s that " PURPOSE, command->system ? "triggers" : "probes");
}

static int give_all(struct trace *trace, const struct pointee_plan *plan, const char *group,
		    struct error *error)
{
	array_for_each(command, &plan->commands) {
		int err = give(trace, command, group, error);

		/* The optional commands are the last. */
		if (err && command->is_optional && !is_shortage(err)) {
			error_log_add(
				trace->log,
				"some arguments of an exec may be unknown: the kernel has no " EXEC_TRACEPOINT
				", and refuses to probe " EXEC_FUNCTION);
			return 0;
		}
		if (err)
			return err;
	}
	return 0;
}

static int list_probes(struct trace *trace, const struct pointee_plan *plan, const char *group)
{
	if (!array_reserve(&trace->probes, plan->commands.count))
		return -ENOMEM;
	array_for_each(command, &plan->commands) {
		struct defined_probe defined = { .is_wanted = true };

		if (!command->defined)
			continue;
		snprintf(defined.group, sizeof(defined.group), "%s",
			 command->is_synthetic ? SYNTHETIC_SYSTEM : group);
		snprintf(defined.name, sizeof(defined.name), "%s", command->defined);
		array_put(&trace->probes, defined);
	}
	return 0;
}

static void name_group(struct trace *trace, char group[GROUP_NAME_SIZE])
{
	snprintf(group, GROUP_NAME_SIZE, "%.40s%u_" POINTEE_SYSTEM, trace->entry->group_prefix,
		 trace->probes_made++);
}

/*
 * The raw entry cannot tell a 32-bit program's call from ours of the same number, so the probes
 * then read memory that is no path or address. No call takes that for its own, but no file may hold
 * it.
 */
void pointees_choose_entry(struct trace *trace, const struct setup *setup)
{
	char group[GROUP_NAME_SIZE];

	if (!setup->keeps_readings_private || setup->pointees.count < LEAST_CALLS_FOR_RAW_ENTRY)
		return;
	name_group(trace, group);
	trace->uses_raw_entry = raw_entry_is_readable(trace->instance, group);
}

static int define(struct trace *trace, const struct setup *setup, struct error *error)
{
	struct pointee_plan plan = { 0 };
	char group[GROUP_NAME_SIZE];
	int err;

	name_group(trace, group);
	err = make_plan(trace, setup, group, &plan, error) ?: give_all(trace, &plan, group, error);
	if (!err && list_probes(trace, &plan, group))
		err = fail_no_memory(error);
	if (err) {
		remove_pointee_triggers(trace->instance, group);
		remove_probe_groups(group);
	} else if (plan.probe_count) {
		memcpy(trace->pointee_group, group, sizeof(group));
	}
	pointee_plan_deinit(&plan);
	return err;
}

static bool has_same_wishes(const struct trace *trace, const struct setup *setup)
{
	if (trace->pointees.count != setup->pointees.count)
		return false;
	for (size_t i = 0; i < setup->pointees.count; i++)
		if (trace->pointees.items[i].call != setup->pointees.items[i].call ||
		    trace->pointees.items[i].pointees != setup->pointees.items[i].pointees)
			return false;
	return true;
}

static bool is_current(const struct trace *trace, const struct defined_probe *probe)
{
	const char *group = trace->pointee_group;

	return *group && (!strcmp(probe->group, group) || skip_prefix(probe->name, group));
}

int pointees_add(struct trace *trace, const struct setup *setup, struct error *error)
{
	int err;

	if (has_same_wishes(trace, setup)) {
		array_for_each(probe, &trace->probes)
			probe->is_wanted |= is_current(trace, probe);
		return 0;
	}
	if (*trace->pointee_group)
		remove_pointee_triggers(trace->instance, trace->pointee_group);
	*trace->pointee_group = '\0';
	trace->pointees.count = 0;
	if (!setup->pointees.count)
		return 0;
	if (!array_reserve(&trace->pointees, setup->pointees.count))
		return fail_no_memory(error);
	err = define(trace, setup, error);
	for (size_t i = 0; !err && i < setup->pointees.count; i++)
		array_put(&trace->pointees, setup->pointees.items[i]);
	return err;
}

bool pointees_are_read_in(const struct trace *trace, const struct wanted_event *event)
{
	const char *call = skip_prefix(event->name, "sys_enter_");
	const struct signature *signature = call ? signature_named(call) : NULL;

	if (!*trace->pointee_group)
		return false;
	if (!strcmp(event->system, "raw_syscalls"))
		return trace->uses_raw_entry || !strcmp(event->name, "sys_exit");
	if (!call || trace->uses_raw_entry)
		return false;
	/* One that has another name in the kernel may be any of them. */
	array_for_each(wanted, &trace->pointees)
		if (!signature || !strcmp(wanted->call->name, signature->name))
			return true;
	return false;
}
