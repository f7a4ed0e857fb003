// SPDX-License-Identifier: LGPL-2.1-or-later
/* Each probe has a group to itself, so it can collide with nobody's, and goes without harm to any.
 */
#include "base/parse.h"
#include "control/leftovers.h"
#include "control/program.h"
#include "control/trace.h"

static int create(struct tracefs_dynevent *event, const struct probe *probe,
		  const struct defined_probe *defined, struct error *error)
{
	char command[GROUP_NAME_SIZE + PROBE_NAME_SIZE];
	int err = 0;

	snprintf(command, sizeof(command), "%s/%s", defined->group, defined->name);
	if (!event || tracefs_dynevent_create(event))
		err = kernel_error(NULL, command, error, "probe %s", probe->target);
	tracefs_dynevent_free(event);
	return err;
}

static int create_kprobe(const struct probe *probe, const struct defined_probe *defined,
			 struct error *error)
{
	return create(probe->is_return ?
			      tracefs_kretprobe_alloc(defined->group, defined->name, probe->target,
						      probe->arguments, 0) :
			      tracefs_kprobe_alloc(defined->group, defined->name, probe->target,
						   probe->arguments),
		      probe, defined, error);
}

static int find_offset(int fd, const char *link, const struct probe *probe, uint64_t *ret,
		       struct error *error)
{
	const char *digits = skip_prefix(probe->target, "0x");
	auto_free char *path = NULL;

	if (digits && parse_digits(&digits, 16, ret) && !*digits)
		return 0;
	/* A message gives the whole path, since a bare name may have found another file than was
	 * meant. */
	path = realpath(link, NULL);
	return program_find_symbol(fd, path ?: probe->file, probe->target, ret, error);
}

/* The kernel gets our descriptor for a path: that is the file that we read, whatever its name has.
 */
static int create_uprobe(const struct probe *probe, const struct defined_probe *defined, pid_t user,
			 struct error *error)
{
	auto_close int fd = program_open(probe->file, user, error);
	uint64_t offset;
	char link[32];
	int err;

	if (fd < 0)
		return fd;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	err = find_offset(fd, link, probe, &offset, error);
	if (err)
		return err;
	return create((probe->is_return ? tracefs_uretprobe_alloc : tracefs_uprobe_alloc)(
			      defined->group, defined->name, link, offset, probe->arguments),
		      probe, defined, error);
}

static int add(struct trace *trace, const struct probe *probe, pid_t user, struct error *error)
{
	struct defined_probe defined = { .is_wanted = true };
	auto_buf struct buf definition = { 0 };
	int err;

	buf_printf(&definition, "%d %s:%s %s", probe->is_return, probe->file ?: "", probe->target,
		   probe->arguments);
	if (!buf_string(&definition) || !array_reserve(&trace->probes, 1))
		return fail_no_memory(error);
	array_for_each(known, &trace->probes) {
		if (!strcmp(known->definition, definition.data)) {
			known->is_wanted = true;
			return 0;
		}
	}
	snprintf(defined.group, sizeof(defined.group), "%s%u_", trace->entry->group_prefix,
		 trace->probes_made++);
	memcpy(defined.name, probe->name, sizeof(defined.name));
	err = probe->file ? create_uprobe(probe, &defined, user, error) :
			    create_kprobe(probe, &defined, error);
	if (err)
		return err;
	defined.definition = take_ptr(definition.data);
	array_put(&trace->probes, defined);
	return 0;
}

int probes_add(struct trace *trace, const struct setup *setup, struct error *error)
{
	int err = 0;

	array_for_each(known, &trace->probes)
		known->is_wanted = false;
	array_for_each(probe, &setup->probes)
		err = err ?: add(trace, probe, setup->reader, error);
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
