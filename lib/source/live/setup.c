// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/setup.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/parse.h"
#include "base/process.h"
#include "source/event_pattern.h"
#include "source/events_dir.h"
#include "source/live/tracefs.h"

#define PRIVATE_PREFIX "tracefs-view."

struct setup {
	int tracefs;
	int dir;
	const char *instance;
	char private_name[32];
	bool has_created;
	int free_buffer;

	/* Paths of enable files, each with its NUL. */
	struct buf wanted;
	struct buf enabled;
};

struct expansion {
	const char *pattern;
	struct buf *paths;
};

static int add_if_matching(void *context, const char *system, const char *name)
{
	const struct expansion *expansion = context;

	/* As in set_event, a word alone may be a system. The tracers' records cannot be enabled. */
	if (strcmp(system, "ftrace") != 0 &&
	    (event_pattern_matches(expansion->pattern, system, name) ||
	     !strcmp(expansion->pattern, system)))
		buf_printf(expansion->paths, "events/%s/%s/enable%c", system, name, '\0');
	return 0;
}

static int expand_events(struct setup *setup, const char *events, struct error *error)
{
	auto_free char *copy = strdup(events);

	for (char *rest = copy; rest;) {
		struct expansion expansion = { strsep(&rest, "+"), &setup->wanted };
		size_t before = setup->wanted.len;
		int err = events_dir_each(setup->tracefs, add_if_matching, &expansion);

		if (err)
			return fail_errno(error, err, "cannot list the kernel's events");
		if (setup->wanted.len == before && !setup->wanted.failed)
			return fail(
				error, -EINVAL,
				"enable: no event matches '%s': see available_events in tracefs",
				expansion.pattern);
	}
	return !copy || setup->wanted.failed ? fail_no_memory(error) : 0;
}

int setup_plan(const char *tracefs, const char *instance, const char *events, struct setup **ret,
	       struct error *error)
{
	struct setup *setup;
	int err;

	if (instance && !is_instance_name(instance))
		return fail(error, -EINVAL, "instance=%s: give a plain name, with no slash",
			    instance);
	setup = calloc(1, sizeof(*setup));
	if (!setup)
		return fail_no_memory(error);
	*setup = (struct setup){ tracefs_open(tracefs, error), -1, instance, .free_buffer = -1 };
	err = setup->tracefs < 0 ? setup->tracefs :
	      events		 ? expand_events(setup, events, error) :
				   0;
	if (err)
		setup_undo(setup);
	else
		*ret = setup;
	return err;
}

static int change_instances(int tracefs, const char *name, bool creates)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "instances/%s", name);
	return (creates ? mkdirat(tracefs, path, 0750) : unlinkat(tracefs, path, AT_REMOVEDIR)) ?
		       last_errno() :
		       0;
}

/* One whose daemon lives in another pid namespace is held open, so the kernel refuses. */
static int remove_if_orphaned(void *context, const char *name)
{
	const struct setup *setup = context;
	const char *digits = skip_prefix(name, PRIVATE_PREFIX);
	uint64_t pid;

	if (digits && parse_number(digits, &pid) && pid && pid <= INT32_MAX &&
	    ((pid_t)pid == getpid() || !process_is_alive((pid_t)pid)))
		change_instances(setup->tracefs, name, false);
	return 0;
}

int setup_create_instance(struct setup *setup, const char **ret, struct error *error)
{
	bool is_private = !setup->instance && setup->wanted.len;
	int err;

	file_each_subdir(setup->tracefs, "instances", remove_if_orphaned, setup);
	if (is_private) {
		snprintf(setup->private_name, sizeof(setup->private_name), PRIVATE_PREFIX "%d",
			 getpid());
		setup->instance = setup->private_name;
	}
	*ret = setup->instance;
	if (!setup->instance)
		return 0;

	setup->dir = is_private ? -ENOENT : tracefs_open_instance(setup->tracefs, setup->instance);
	if (setup->dir == -ENOENT) {
		err = change_instances(setup->tracefs, setup->instance, true);
		if (err == -EACCES || err == -EPERM)
			return fail(error, -EACCES,
				    "no permission to create instance %s: run as root",
				    setup->instance);
		if (err)
			return fail_errno(error, err, "cannot create instance %s", setup->instance);
		setup->has_created = true;
		setup->dir = tracefs_open_instance(setup->tracefs, setup->instance);
	}
	if (setup->dir < 0)
		return fail_errno(error, setup->dir, "cannot open instance %s", setup->instance);

	/* However we die, the kernel closes this file, and that stops the tracing. */
	if (is_private && !file_write(setup->dir, "options/disable_on_free", "1"))
		setup->free_buffer = openat(setup->dir, "free_buffer", O_WRONLY | O_CLOEXEC);
	return 0;
}

static int add_thread(void *context, const char *tid)
{
	buf_printf(context, "%s ", tid);
	return 0;
}

static void leave_out_our_threads(const struct setup *setup)
{
	auto_close int proc = open("/proc/self", O_PATH | O_CLOEXEC);
	auto_buf struct buf list = { 0 };

	if (in_root_pid_namespace() && !file_each_subdir(proc, "task", add_thread, &list) &&
	    buf_string(&list))
		file_write(setup->dir, "set_event_notrace_pid", list.data);
}

static int enable(struct setup *setup, const char *path)
{
	auto_buf struct buf state = { 0 };
	int err = file_read(setup->dir, path, SMALL_TEXT_MAX_SIZE, &state);

	if (err || *state.data == '1')
		return err;
	if (!buf_reserve(&setup->enabled, strlen(path) + 1))
		return -ENOMEM;
	err = file_write(setup->dir, path, "1");
	if (!err)
		buf_add(&setup->enabled, path, strlen(path) + 1);
	return err;
}

int setup_enable(struct setup *setup, struct error *error)
{
	if (*setup->private_name) {
		leave_out_our_threads(setup);
		file_write(setup->dir, "options/record-tgid", "1");
	}
	for (size_t at = 0; at < setup->wanted.len; at += strlen(setup->wanted.data + at) + 1) {
		int err = enable(setup, setup->wanted.data + at);

		if (err == -EACCES || err == -EPERM)
			return fail(error, -EACCES, "no permission to write %s: run as root",
				    setup->wanted.data + at);
		if (err)
			return fail_errno(error, err, "cannot write %s", setup->wanted.data + at);
	}
	return 0;
}

void setup_undo(struct setup *setup)
{
	if (!setup)
		return;
	close_guarded(&setup->free_buffer);
	/* The instance stays if somebody else has it open. */
	if (!setup->has_created || change_instances(setup->tracefs, setup->instance, false))
		for (size_t at = 0; at < setup->enabled.len;
		     at += strlen(setup->enabled.data + at) + 1)
			file_write(setup->dir, setup->enabled.data + at, "0");
	close_guarded(&setup->dir);
	close_guarded(&setup->tracefs);
	buf_deinit(&setup->wanted);
	buf_deinit(&setup->enabled);
	free(setup);
}
