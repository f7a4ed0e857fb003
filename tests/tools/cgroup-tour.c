// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * usage: cgroup-tour ROUNDS HOME CGROUP...
 * Takes tasks from the directory HOME into each CGROUP and back, in every way that the kernel has.
 * A threaded CGROUP must lie in HOME. At each step a task leaves a mark: it calls dup(N), and
 * prints N and its cgroup as the kernel has it. The last marks are one in each CGROUP.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* No other program has such a descriptor. */
#define FIRST_MARK 5000000

static struct {
	atomic_int marks;
	sem_t go[2], done;
} * shared;

static int home;

static void mark_as(int number)
{
	int fd = open("/proc/thread-self/cgroup", O_RDONLY | O_CLOEXEC);
	char text[8192] = "";

	if (read(fd, text, sizeof(text) - 1) < 0 || !strstr(text, "0::/"))
		err(1, "cannot read the cgroup");
	close(fd);
	syscall(SYS_dup, number);
	dprintf(STDOUT_FILENO, "%d %s", number, strstr(text, "0::/") + strlen("0::"));
}

static void mark(void)
{
	mark_as(FIRST_MARK + shared->marks++);
}

static void move(int cgroup, const char *file, pid_t pid)
{
	int fd = openat(cgroup, file, O_WRONLY | O_CLOEXEC);

	if (dprintf(fd, "%d", pid) < 0)
		err(1, "cannot write %s", file);
	close(fd);
}

static void reap(pid_t pid)
{
	int status;

	if (pid < 0 || waitpid(pid, &status, 0) < 0 || status)
		errx(1, "a child failed");
}

static pid_t fork_into(int cgroup)
{
	struct clone_args arguments = { CLONE_INTO_CGROUP, .exit_signal = SIGCHLD,
					.cgroup = cgroup };

	return (pid_t)syscall(SYS_clone3, &arguments, sizeof(arguments));
}

/* The child leaves a mark and ends, before anybody can look it up. */
static void mark_in_child(pid_t pid)
{
	if (!pid) {
		mark();
		_exit(0);
	}
	reap(pid);
}

static void *mark_after_exec(void *unused)
{
	char number[16];

	snprintf(number, sizeof(number), "%d", FIRST_MARK + shared->marks++);
	execl("/proc/self/exe", "cgroup-tour", number, NULL);
	err(1, "cannot exec");
}

/* As `docker exec` does. Its children are inside too, but for one that is born outside. */
static void enter_by_itself(int cgroup)
{
	pid_t pid = fork();
	pthread_t thread;

	if (pid) {
		reap(pid);
		return;
	}
	mark();
	move(cgroup, "cgroup.procs", 0);
	mark();
	mark_in_child(fork());
	mark_in_child(fork_into(home));
	pthread_create(&thread, NULL, mark_after_exec, NULL);
	pause();
}

/* As systemd does. The second child has a child of its own, and then leaves. */
static void be_born_inside(int cgroup)
{
	pid_t pid;

	mark_in_child(fork_into(cgroup));
	pid = fork_into(cgroup);
	if (pid) {
		reap(pid);
		return;
	}
	mark();
	mark_in_child(fork());
	move(home, "cgroup.procs", 0);
	mark_after_exec(NULL);
}

static void *mark_when_told(void *go)
{
	for (;;) {
		sem_wait(go);
		mark();
		mark_in_child(fork());
		sem_post(&shared->done);
	}
	return NULL;
}

static void have_both_threads_mark(void)
{
	for (int i = 0; i < 2; i++) {
		sem_post(&shared->go[i]);
		sem_wait(&shared->done);
	}
}

/* Another task moves a process of two threads: with cgroup.threads, only its leader. */
static void be_moved(int cgroup, const char *file)
{
	pid_t pid = fork();
	pthread_t thread;

	if (!pid) {
		pthread_create(&thread, NULL, mark_when_told, &shared->go[1]);
		mark_when_told(&shared->go[0]);
	}
	have_both_threads_mark();
	move(cgroup, file, pid);
	have_both_threads_mark();
	move(home, "cgroup.procs", pid);
	have_both_threads_mark();
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
}

static int open_cgroup(const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		err(1, "%s", path);
	return fd;
}

static bool is_threaded(int cgroup)
{
	int fd = openat(cgroup, "cgroup.type", O_RDONLY | O_CLOEXEC);
	char first = 0;
	bool has_type = read(fd, &first, 1) == 1;

	close(fd);
	return has_type && first == 't';
}

static void visit(int cgroup)
{
	enter_by_itself(cgroup);
	be_born_inside(cgroup);
	be_moved(cgroup, "cgroup.procs");
	if (is_threaded(cgroup))
		be_moved(cgroup, "cgroup.threads");
}

int main(int argc, char **argv)
{
	if (argc == 2) {
		mark_as((int)strtol(argv[1], NULL, 10));
		return 0;
	}
	if (argc < 4)
		errx(2, "usage: cgroup-tour ROUNDS HOME CGROUP...");
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	sem_init(&shared->go[0], 1, 0);
	sem_init(&shared->go[1], 1, 0);
	sem_init(&shared->done, 1, 0);
	home = open_cgroup(argv[2]);
	move(home, "cgroup.procs", 0);
	for (long rounds = strtol(argv[1], NULL, 10); rounds >= 0; rounds--) {
		for (int i = 3; i < argc; i++) {
			int cgroup = open_cgroup(argv[i]);

			if (rounds)
				visit(cgroup);
			else
				mark_in_child(fork_into(cgroup));
			close(cgroup);
		}
	}
	return 0;
}
