// SPDX-License-Identifier: LGPL-2.1-or-later
#include "control/probes.h"

#include "base/parse.h"
#include "control/copies.h"
#include "control/kernel_error.h"
#include "control/leftovers.h"
#include "control/program.h"
#include "program/functions.h"

/*
 * How many calls a kretprobe can wait for at once, in the whole machine. The kernel allows no more.
 */
#define RETURN_SLOTS "4096"

struct definer {
	struct trace *trace;
	const struct setup *setup;
	struct buf *kallsyms; /* read for the first kprobe */
};

static int refuse(const struct probe *probe, const struct defined_probe *defined,
		  struct error *error)
{
	char command[GROUP_NAME_SIZE + PROBE_NAME_SIZE];

	snprintf(command, sizeof(command), "%s/%s", defined->group, defined->name);
	return kernel_error(NULL, command, error, "probe %s", probe->target);
}

static int create(struct tracefs_dynevent *event, const struct probe *probe,
		  const struct defined_probe *defined, struct error *error)
{
	int err = !event || tracefs_dynevent_create(event) ? refuse(probe, defined, error) : 0;

	tracefs_dynevent_free(event);
	return err;
}

/* libtracefs 1.6 misspells the number of slots, so the line is written here. */
static int create_kprobe_at(const char *place, const struct probe *probe,
			    const struct defined_probe *defined, struct error *error)
{
	auto_buf struct buf line = { 0 };

	buf_printf(&line, "%s:%s/%s %s %s\n", probe->is_return ? "r" RETURN_SLOTS : "p",
		   defined->group, defined->name, place, probe->arguments);
	if (!buf_string(&line))
		return fail_no_memory(error);
	if (tracefs_instance_file_append(NULL, "kprobe_events", line.data) >= 0)
		return 0;
	if (errno == ENOENT && !tracefs_file_exists(NULL, "kprobe_events"))
		return fail(error, -EINVAL, "this kernel has no kprobes");
	return refuse(probe, defined, error);
}

/* A probe and its return probe must be on the same copies, so either's arguments count. */
static bool has_arguments(const struct setup *setup, const char *function)
{
	array_for_each(probe, &setup->probes)
		if (!probe->file && *probe->arguments && !strcmp(probe->target, function))
			return true;
	return false;
}

static void tell_of_unprobed(struct trace *trace, const struct probe *probe,
			     const struct function_copy *copy, const char *reason)
{
	error_log_add(trace->log, "the probe on %s lacks the calls that go straight to %s: %s",
		      probe->target, copy->name, reason);
}

/* A copy need not have the arguments, the return value or the offsets that the source has. */
static int create_on_original(struct trace *trace, const struct probe *probe,
			      const struct function_copies *copies,
			      const struct defined_probe *defined, struct error *error)
{
	if (copies->count && !copies->of_kind[COPY_ORIGINAL])
		return fail(
			error, -EINVAL,
			"the compiler has turned %s into %s, whose arguments, return value and offsets may differ: write that name, or probe it with no arguments",
			probe->target, copies->items->name);
	array_for_each(copy, copies)
		if (copy->kind != COPY_ORIGINAL)
			tell_of_unprobed(trace, probe, copy,
					 "its arguments may differ, so probe it by that name");
	return create_kprobe_at(probe->target, probe, defined, error);
}

/*
 * Probes that share a name make one event. A whole copy calls the parts, so those are left out, or
 * a call would count twice.
 */
static int create_on_copies(struct trace *trace, const struct probe *probe,
			    const struct function_copies *copies,
			    const struct defined_probe *defined, struct error *error)
{
	bool has_only_parts = copies->of_kind[COPY_PART] == copies->count;
	bool has_any = false;
	int err = 0;

	array_for_each(copy, copies) {
		if (copy->kind == COPY_PART && !has_only_parts) {
			tell_of_unprobed(trace, probe, copy,
					 "their callers have the start of the function inlined");
			continue;
		}
		err = create_kprobe_at(copy->place, probe, defined, error);
		if (is_shortage(err))
			return err;
		if (err && copies->count > 1)
			tell_of_unprobed(trace, probe, copy, "the kernel refuses that copy");
		has_any |= !err;
	}
	if (has_any && has_only_parts)
		error_log_add(
			trace->log,
			"the probe on %s has only the calls that reach %s: the rest is inlined",
			probe->target, copies->items->name);
	return has_any ? 0 : err;
}

static int create_kprobe(const struct definer *definer, const struct probe *probe,
			 const struct defined_probe *defined, struct error *error)
{
	auto_free char *function = strndup(probe->target, strcspn(probe->target, "+"));
	const char *kallsyms = kallsyms_read(definer->kallsyms);
	auto_array struct function_copies copies = { 0 };

	if (!function || !kallsyms || function_copies_find(kallsyms, function, &copies))
		return fail_no_memory(error);
	if (copies.count <= MIN(copies.of_kind[COPY_ORIGINAL], 1) || strchr(probe->target, '+') ||
	    has_arguments(definer->setup, function))
		return create_on_original(definer->trace, probe, &copies, defined, error);
	return create_on_copies(definer->trace, probe, &copies, defined, error);
}

/* The stack pointer, which span=function records, means the same in every function. */
static bool reads_registers(const char *arguments)
{
	for (const char *at = arguments; *(at += strspn(at, " \t"));) {
		size_t len = strcspn(at, " \t");
		const char *value = memchr(at, '=', len);

		value = value ? value + 1 : at;
		at += len;
		if (skip_prefix(value, "$stack") != at)
			return true;
	}
	return false;
}

static int find_offsets(int fd, const char *link, const struct probe *probe,
			struct function_offsets *ret, struct error *error)
{
	const char *digits = skip_prefix(probe->target, "0x");
	auto_free char *path = NULL;
	uint64_t offset;

	if (digits && parse_digits(&digits, 16, &offset) && !*digits)
		return array_add(ret, offset) ? 0 : fail_no_memory(error);
	/*
	 * A message gives the whole path, since a bare name may have found another file than was
	 * meant.
	 */
	path = realpath(link, NULL);
	return functions_find(&(struct function_request){ fd, path ?: probe->file, probe->target,
							  reads_registers(probe->arguments) },
			      ret, error);
}

/*
 * The kernel is given the path of our descriptor, so that it probes the very file that we read,
 * whatever characters its name has. Probes that share a name make one event.
 */
static int create_uprobe(const struct setup *setup, const struct probe *probe,
			 const struct defined_probe *defined, struct error *error)
{
	auto_close int fd =
		program_open(probe->file, setup->reader,
			     setup->followed.count ? &setup->followed : &setup->processes, error);
	auto_array struct function_offsets offsets = { 0 };
	char link[32];
	int err;

	if (fd < 0)
		return fd;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	err = find_offsets(fd, link, probe, &offsets, error);
	for (size_t i = 0; !err && i < offsets.count; i++)
		err = create((probe->is_return ? tracefs_uretprobe_alloc : tracefs_uprobe_alloc)(
				     defined->group, defined->name, link, offsets.items[i],
				     probe->arguments),
			     probe, defined, error);
	return err;
}

/* A uprobe serves either rings or perf, and never both. */
static int prepare_for_perf(const struct setup *setup, const struct probe *probe,
			    struct defined_probe *defined, struct error *error)
{
	struct defined_probe twin = *defined;
	struct probe bare = *probe;
	int err;

	defined->wants_whole_stacks = setup->stacks & STACK_USER &&
				      !(probe->is_return && setup->returns_spare_user_stacks);
	if (!defined->wants_whole_stacks || !probe->file || *defined->twin_group)
		return 0;
	snprintf(twin.group, sizeof(twin.group), "%.*s0_", GROUP_NAME_SIZE - 3, defined->group);
	bare.arguments = "";
	err = create_uprobe(setup, &bare, &twin, error);
	if (!err)
		memcpy(defined->twin_group, twin.group, sizeof(twin.group));
	return err;
}

static int add(const struct definer *definer, const struct probe *probe, struct error *error)
{
	struct trace *trace = definer->trace;
	struct defined_probe defined = { .is_wanted = true };
	auto_buf struct buf definition = { 0 };
	int err;

	buf_printf(&definition, "%d %s:%s %s", probe->is_return, probe->file ?: "", probe->target,
		   probe->arguments);
	if (!buf_string(&definition) || !array_reserve(&trace->probes, 1))
		return fail_no_memory(error);
	array_for_each(known, &trace->probes) {
		if (known->definition && !strcmp(known->definition, definition.data)) {
			known->is_wanted = true;
			return prepare_for_perf(definer->setup, probe, known, error);
		}
	}
	snprintf(defined.group, sizeof(defined.group), "%s%u_", trace->entry->group_prefix,
		 trace->probes_made++);
	memcpy(defined.name, probe->name, sizeof(defined.name));
	err = probe->file ? create_uprobe(definer->setup, probe, &defined, error) :
			    create_kprobe(definer, probe, &defined, error);
	if (!err)
		err = prepare_for_perf(definer->setup, probe, &defined, error);
	if (err) {
		remove_probe_groups(defined.group);
		return err;
	}
	defined.definition = take_ptr(definition.data);
	array_put(&trace->probes, defined);
	return 0;
}

int probes_add(struct trace *trace, const struct setup *setup, struct error *error)
{
	auto_buf struct buf kallsyms = { 0 };
	const struct definer definer = { trace, setup, &kallsyms };
	int err = 0;

	array_for_each(known, &trace->probes)
		known->is_wanted = false;
	array_for_each(probe, &setup->probes)
		err = err ?: add(&definer, probe, error);
	return err;
}

bool probes_have_unwanted(const struct trace *trace)
{
	array_for_each(probe, &trace->probes)
		if (!probe->is_wanted)
			return true;
	return false;
}

void probes_remove_unwanted(struct trace *trace)
{
	size_t kept = 0;

	array_for_each(probe, &trace->probes) {
		if (probe->is_wanted) {
			trace->probes.items[kept++] = *probe;
		} else {
			remove_probe_groups(probe->group);
			free(probe->definition);
		}
	}
	trace->probes.count = kept;
}
