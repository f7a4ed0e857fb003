// SPDX-License-Identifier: LGPL-2.1-or-later
#include "control/kernel_error.h"

#include <fcntl.h>
#include <stdarg.h>

#include "base/buf.h"
#include "source/live/tracefs.h"

#define COMMAND_LABEL "  Command: "

/* An entry is "[time] where: error: why", the command, and a caret under the fault. */
static void find_reason(char *log, const char *command, struct buf *out)
{
	for (const char *before = "", *line; (line = strsep(&log, "\n")); before = line) {
		const char *why = strstr(before, "error: ");
		size_t column = log ? strspn(log, " ") : 0;

		if (!why || strncmp(line, COMMAND_LABEL, strlen(COMMAND_LABEL)) != 0 ||
		    !strstr(line, command))
			continue;
		buf_clear(out);
		buf_add_str(out, why + strlen("error: "));
		/* We wrote the start of the command, so a caret there means nothing to the user. */
		if (column < strlen(line) &&
		    line + column > strstr(line, command) + strlen(command))
			buf_printf(out, ", at '%.*s'", (int)strcspn(line + column, " "),
				   line + column);
	}
}

/*
 * Lockdown is told by EPERM from opening a file that root may read. Other calls fail in various
 * ways.
 */
static bool is_locked_down(void)
{
	auto_close int fd =
		tracefs_instance_file_open(NULL, "available_tracers", O_RDONLY | O_CLOEXEC);

	return fd < 0 && errno == EPERM;
}

int kernel_error(struct tracefs_instance *instance, const char *command, struct error *error,
		 const char *format, ...)
{
	int err = last_errno();
	auto_free char *log = command ? tracefs_error_all(instance) : NULL;
	auto_buf struct buf reason = { 0 };
	char what[sizeof(error->message) / 2];
	va_list args;

	va_start(args, format);
	vsnprintf(what, sizeof(what), format, args);
	va_end(args);
	if (is_locked_down())
		return fail(error, -EPERM, "cannot %s: " LOCKDOWN, what);
	if (err == -EACCES || err == -EPERM)
		return fail(error, -EACCES, "no permission to %s: %s", what,
			    geteuid() ?
				    "run as root" :
				    "a security module, or the rules of a container, forbid it");
	if (log)
		find_reason(log, command, &reason);
	if (reason.len && buf_string(&reason))
		return fail(error, -EINVAL, "the kernel refuses to %s: %s", what, reason.data);
	error_format(error, -err, "the kernel refuses to %s", what);
	return is_shortage(err) || err == -EBUSY || err == -EROFS ? err : -EINVAL;
}
