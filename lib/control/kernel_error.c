// SPDX-License-Identifier: LGPL-2.1-or-later
/* Why the kernel has refused, in its own words where it has any. */
#include <fcntl.h>
#include <stdarg.h>

#include "base/file.h"
#include "control/trace.h"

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
		/* The start of a command is of our making, and means nothing to the user. */
		if (column < strlen(line) &&
		    line + column > strstr(line, command) + strlen(command))
			buf_printf(out, ", at '%.*s'", (int)strcspn(line + column, " "),
				   line + column);
	}
}

static bool is_locked_down(void)
{
	auto_close int fd = open("/sys/kernel/security/lockdown", O_RDONLY | O_CLOEXEC);
	auto_buf struct buf modes = { 0 };

	return fd >= 0 && !file_read_fd(fd, KIB, &modes) && strstr(modes.data, "[confidentiality]");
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
	if (err == -EPERM && is_locked_down())
		return fail(
			error, err,
			"cannot %s: the kernel is in lockdown, which forbids tracing until a reboot",
			what);
	if (err == -EACCES || err == -EPERM)
		return fail(error, -EACCES, "no permission to %s: %s", what,
			    geteuid() ? "run as root" :
					"lockdown, a security module or a container forbids it");
	if (log)
		find_reason(log, command, &reason);
	if (reason.len && buf_string(&reason))
		return fail(error, -EINVAL, "the kernel refuses to %s: %s", what, reason.data);
	error_format(error, -err, "the kernel refuses to %s", what);
	return is_shortage(err) || err == -EBUSY || err == -EROFS ? err : -EINVAL;
}

static int explain_write(int result, const char *file, struct error *error)
{
	if (result < 0 && errno == ENOENT)
		return fail(error, -EINVAL, "this kernel's instances have no %s", file);
	return result < 0 ? kernel_error(NULL, NULL, error, "write %s", file) : 0;
}

int trace_write(struct trace *trace, const char *file, const char *text, struct error *error)
{
	return explain_write(tracefs_instance_file_write(trace->instance, file, text), file, error);
}

int trace_append(struct trace *trace, const char *file, const char *text, struct error *error)
{
	return explain_write(tracefs_instance_file_append(trace->instance, file, text), file,
			     error);
}
