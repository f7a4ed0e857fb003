// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The oracle for whole stacks. It stops the task PID and its descendants at each system call, and
 * prints the thread, the call's number, and the addresses that libdwfl finds, innermost first.
 */
#include <elfutils/libdwfl.h>
#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define OPTIONS                                                                                   \
	(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | \
	 PTRACE_O_TRACEEXEC)

/* It keeps a thread's modules until another thread, or a call that may map some, comes between. */
static Dwfl *session;
static pid_t session_pid;

static int find_no_debuginfo(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
			     const char *file, const char *link, GElf_Word crc, char **ret)
{
	return -1;
}

static void open_session(pid_t pid)
{
	static const Dwfl_Callbacks callbacks = { .find_elf = dwfl_linux_proc_find_elf,
						  .find_debuginfo = find_no_debuginfo };

	dwfl_end(session);
	session = dwfl_begin(&callbacks);
	session_pid = pid;
	if (!session || dwfl_linux_proc_report(session, pid) ||
	    dwfl_report_end(session, NULL, NULL) || dwfl_linux_proc_attach(session, pid, true))
		errx(1, "cannot read task %d: %s", pid, dwfl_errmsg(-1));
}

/* As in stack.raw, an interrupted caller's address has one more, like a return address. */
static int print_frame(Dwfl_Frame *frame, void *context)
{
	bool is_activation;
	int *depth = context;
	Dwarf_Addr pc;

	if (!dwfl_frame_pc(frame, &pc, &is_activation))
		return DWARF_CB_ABORT;
	printf(" %" PRIx64, pc + (is_activation && *depth));
	return ++*depth < 1000 ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static void print_call(pid_t pid)
{
	struct __ptrace_syscall_info info;
	int depth = 0;

	if (ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof(info), &info) < 0 ||
	    info.op != PTRACE_SYSCALL_INFO_ENTRY)
		return;
	if (pid != session_pid)
		open_session(pid);
	printf("%d %" PRIu64, pid, (uint64_t)info.entry.nr);
	dwfl_getthread_frames(session, pid, print_frame, &depth);
	putchar('\n');
	if (info.entry.nr == SYS_mmap || info.entry.nr == SYS_execve)
		session_pid = 0;
}

int main(int argc, char **argv)
{
	pid_t pid = argc == 2 ? (pid_t)strtol(argv[1], NULL, 10) : 0;
	int status;

	if (ptrace(PTRACE_SEIZE, pid, 0, OPTIONS) || ptrace(PTRACE_INTERRUPT, pid, 0, 0))
		err(1, "cannot attach to %d", pid);
	fputs("attached\n", stderr);
	while ((pid = waitpid(-1, &status, __WALL)) > 0) {
		bool is_call = WSTOPSIG(status) == (SIGTRAP | 0x80);

		if (!WIFSTOPPED(status))
			continue;
		if (is_call)
			print_call(pid);
		ptrace(PTRACE_SYSCALL, pid, 0,
		       is_call || status >> 16 ? 0L : (long)WSTOPSIG(status));
	}
	return 0;
}
