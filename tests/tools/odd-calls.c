// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Calls whose entries and exits do not come in plain pairs.
 *
 *   odd-calls refused N     getpriority() N times, which seccomp refuses, and N more in a child
 *   odd-calls execveat      runs itself again through a descriptor
 *   odd-calls descend N     descend() within itself, N deep
 *   odd-calls jump N        N times: descend() 3 deep, and a longjmp from there to the outermost
 *   odd-calls numbers N...  the system calls of these numbers, with arguments that none accepts
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static jmp_buf landing;
static bool jumps;

void descend(long left, bool is_outermost);

/* A call through this cannot be inlined, cloned or made into a loop. */
static void (*volatile descend_again)(long, bool) = descend;

void descend(long left, bool is_outermost)
{
	if (is_outermost && setjmp(landing))
		return;
	if (left > 1)
		descend_again(left - 1, false);
	else if (jumps)
		longjmp(landing, 1);
}

static int be_refused(long count)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getpriority, 0, 1),
		BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof(code) / sizeof(*code), code };
	pid_t child;

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		return 1;
	child = fork();
	while (count--)
		syscall(SYS_getpriority, 0, 0);
	return child && waitpid(child, NULL, 0) != child;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;

	jumps = !strcmp(mode, "jump");
	if (!strcmp(mode, "refused"))
		return be_refused(count);
	if (!strcmp(mode, "execveat"))
		return (int)syscall(SYS_execveat, open(argv[0], O_RDONLY), "",
				    (char *[]){ argv[0], NULL }, environ, AT_EMPTY_PATH);
	if (!strcmp(mode, "descend"))
		descend_again(count, true);
	while (jumps && count--)
		descend_again(3, true);
	for (int i = 2; !strcmp(mode, "numbers") && i < argc; i++)
		syscall(strtol(argv[i], NULL, 10), -1L, -1L, -1L, -1L, -1L, -1L);
	return 0;
}
