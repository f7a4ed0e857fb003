// SPDX-License-Identifier: LGPL-2.1-or-later
#include "control/raw_entry.h"

#include <sys/syscall.h>
#include <unistd.h>

#define PROBE "trial"
#define MARK 1952872051
#define TEXT_OF(number) #number
#define TRIGGER(mark) "hist:keys=given:size=128 if given==" TEXT_OF(mark)

static bool sees_mark(struct tracefs_instance *instance, const char *group)
{
	auto_free char *table = NULL;

	if (tracefs_event_file_append(instance, group, PROBE, "trigger", TRIGGER(MARK)) < 0)
		return false;
	syscall(SYS_getppid, 0L, (long)MARK);
	table = tracefs_event_file_read(instance, group, PROBE, "hist", NULL);
	tracefs_event_file_clear(instance, group, PROBE, "trigger");
	return table && strstr(table, "{ given:");
}

/* Older kernels accept this probe too, but take the array's first member for its address. */
bool raw_entry_is_readable(struct tracefs_instance *instance, const char *group)
{
	char command[GROUP_NAME_SIZE + 128];
	bool is_readable;

	snprintf(command, sizeof(command),
		 "e:%s/" PROBE " raw_syscalls.sys_enter given=+8($args):u64 if id==%ld", group,
		 (long)SYS_getppid);
	if (tracefs_instance_file_append(NULL, "dynamic_events", command) < 0)
		return false;
	is_readable = sees_mark(instance, group);
	snprintf(command, sizeof(command), "-:%s/" PROBE, group);
	tracefs_instance_file_append(NULL, "dynamic_events", command);
	return is_readable;
}
