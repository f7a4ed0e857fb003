// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * pointees paths|sockets|execs|threads COUNT|collide: makes system calls whose memory is hard to
 * read. Those of interest come after an access() of "begin". Most are meant to fail.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096
#define SELF "/proc/self/exe"

/* The kernel maps in this much around a fault, so a constant that has it all stays unmapped. */
#define FAULT_AROUND 65536

static const char constant[FAULT_AROUND] __attribute__((aligned(FAULT_AROUND))) = "/a/constant";

/* A copy of @bytes that ends where an unreadable page begins. */
static void *at_edge(const void *bytes, size_t len)
{
	char *pages =
		mmap(NULL, 2UL * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	mprotect(pages + PAGE, PAGE, PROT_NONE);
	return memcpy(pages + PAGE - len, bytes, len);
}

/* A copy of @bytes, of which the first @mapped are in a page that is mapped in, and no more. */
static void *unmapped(const void *bytes, size_t len, size_t mapped)
{
	int fd = memfd_create("pages", 0);
	char *pages;

	if (pwrite(fd, bytes, len, (off_t)(PAGE - mapped)) < 0)
		abort();
	pages = mmap(NULL, 2UL * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
	madvise(pages + PAGE, PAGE, MADV_DONTNEED);
	close(fd);
	return pages + PAGE - mapped;
}

static char *unmapped_string(const char *text, size_t mapped)
{
	return unmapped(text, strlen(text) + 1, mapped);
}

static char *long_path(char letter, size_t len)
{
	char *path = calloc(1, len + 1);

	for (size_t i = 0; i < len; i++)
		path[i] = (char)(i % 100 ? letter : '/');
	return path;
}

static bool is_child(void)
{
	pid_t pid = fork();

	if (pid)
		waitpid(pid, NULL, 0);
	return !pid;
}

static void spin_for_50_ms(void)
{
	struct timespec start, now;

	clock_gettime(CLOCK_MONOTONIC, &start);
	do
		clock_gettime(CLOCK_MONOTONIC, &now);
	while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < 50);
}

static void paths(void)
{
	char link[64] = "/proc/self/root", *hidden_link = unmapped_string(link, 0);

	syscall(SYS_openat, AT_FDCWD, long_path('a', 4000), O_RDONLY);
	syscall(SYS_renameat2, AT_FDCWD, long_path('b', 4000), AT_FDCWD,
		unmapped_string(long_path('c', 4000), 0), 0);
	if (is_child())
		_exit(syscall(SYS_openat, AT_FDCWD, constant, O_RDONLY) < 0);
	syscall(SYS_chdir, unmapped_string("/half/mapped", 5));
	syscall(SYS_symlinkat, at_edge("at the edge", 12), AT_FDCWD, "/no/\xc3\x84\n\"");
	syscall(SYS_chdir, "");
	syscall(SYS_chdir, at_edge("no end", 6));
	syscall(SYS_chdir, -PAGE);
	syscall(SYS_chdir, long_path('d', 5000));
	syscall(SYS_readlinkat, AT_FDCWD, link, link, sizeof(link));
	spin_for_50_ms();
	syscall(SYS_readlinkat, AT_FDCWD, hidden_link, hidden_link, sizeof(link));
}

static struct sockaddr_in loopback(int port)
{
	return (struct sockaddr_in){ AF_INET, htons(port), .sin_addr = { htonl(INADDR_LOOPBACK) } };
}

static int bound_socket(int port)
{
	struct sockaddr_in address = loopback(port);
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	syscall(SYS_bind, fd, at_edge(&address, sizeof(address)), sizeof(address));
	return fd;
}

static void connect_ports(int from, int to)
{
	struct sockaddr_in address = loopback(to);
	int fd = bound_socket(from);

	/* No TIME_WAIT is to keep the ports from the next run. */
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 }, sizeof(struct linger));
	syscall(SYS_connect, fd, unmapped(&address, sizeof(address), 4), sizeof(address));
}

static void accept_one(int server)
{
	struct sockaddr_storage address;

	syscall(SYS_accept4, server, &address, &(socklen_t){ sizeof(address) }, 0);
}

static void sockets(void)
{
	struct {
		struct sockaddr_in address;
		char after[64];
	} target = { .address = loopback(7003) };
	struct sockaddr_un named = { .sun_family = AF_UNIX };
	int server = bound_socket(7001), ends[2];

	listen(server, 1);
	connect_ports(7002, 7001);
	accept_one(server);
	syscall(SYS_getsockname, server, &target.address, &(socklen_t){ 4 });
	syscall(SYS_getpeername, server, &target.address, &(socklen_t){ 16 });
	target.address = loopback(7003);
	snprintf(target.after, sizeof(target.after), "%s", getenv("SECRET"));
	syscall(SYS_sendto, socket(AF_INET, SOCK_DGRAM, 0), "", 0, 0, &target,
		sizeof(target.address));
	/* These fail, and leave their buffer as it was. */
	syscall(SYS_accept4, -1, target.after, &(socklen_t){ sizeof(target.after) }, 0);
	syscall(SYS_pipe2, target.after, -1);
	memcpy(named.sun_path, long_path('e', 107), 107);
	syscall(SYS_connect, socket(AF_UNIX, SOCK_STREAM, 0), &named, sizeof(named));
	syscall(SYS_connect, server, at_edge(&target, 4), sizeof(target.address));
	syscall(SYS_connect, server, -PAGE, sizeof(target.address));
	/* The first byte that pipe2() writes is then a NUL. */
	close(0);
	syscall(SYS_pipe2, ends, 0);
	syscall(SYS_fsync, ends[0]);
	syscall(SYS_socketpair, AF_UNIX, SOCK_STREAM, 0, ends);
	syscall(SYS_fsync, ends[1]);
}

/* The list is followed by many pointers to the secret, as it may be by the environment. */
static char **numbers(size_t count)
{
	char **list = calloc(count + 200, sizeof(*list));

	for (size_t i = 0; i < count + 200; i++)
		if (i > count)
			list[i] = getenv("SECRET");
		else if (i < count && asprintf(&list[i], "%zu", i) < 0)
			abort();
	return list;
}

static void run(const char *path, char *const *list)
{
	if (is_child())
		_exit((int)syscall(SYS_execve, path, list, NULL));
}

static void *run_in_thread(void *list)
{
	syscall(SYS_execve, SELF, list, NULL);
	return NULL;
}

static void execs(void)
{
	static const size_t counts[] = { 1, 16, 127, 200 };
	/* A constant's page may not be mapped in after a fork, and the stack's always is. */
	char zero[] __attribute__((aligned(256))) = "zero";
	/* Its first byte is a NUL, so the list itself reads as an empty string. */
	char *few[20] = { zero, "", "two words" };
	pthread_t thread;

	for (size_t i = 0; i < sizeof(counts) / sizeof(*counts); i++)
		run(SELF, numbers(counts[i]));
	run(unmapped_string(SELF, 0), (char *[]){ "zero", (char *)constant, NULL });
	run(SELF, at_edge((char *[]){ few[0], few[2], NULL }, 3 * sizeof(*few)));
	run(unmapped_string("/no/program", 0), numbers(2));
	run(SELF, at_edge(few, sizeof(*few)));
	if (is_child())
		_exit((int)syscall(SYS_execveat, AT_FDCWD, SELF, few, NULL, 0));
	if (is_child() && !pthread_create(&thread, NULL, run_in_thread, few))
		pause();
}

static void *enter_unmapped(void *path)
{
	madvise(path, PAGE, MADV_DONTNEED);
	syscall(SYS_chdir, path);
	return NULL;
}

static void threads(long count)
{
	char *path = unmapped_string("/a/thread's", 0);
	pthread_t thread;

	while (count-- && !pthread_create(&thread, NULL, enter_unmapped, path))
		pthread_join(thread, NULL);
}

/* While we are in accept4(), a task whose pid differs by a power of two makes calls of its own. */
static void collide(void)
{
	int server = bound_socket(7001);
	FILE *file = fopen("/proc/sys/kernel/ns_last_pid", "w");
	char path[64];
	long number = -1;

	listen(server, 1);
	fprintf(file, "%d", (getpid() ^ 16384) - 1);
	fclose(file);
	snprintf(path, sizeof(path), "/proc/%d/syscall", getpid());
	if (fork()) {
		accept_one(server);
		return;
	}
	while (number != SYS_accept4 && (file = fopen(path, "r"))) {
		char line[32] = "";

		number = fgets(line, sizeof(line), file) ? strtol(line, NULL, 10) : -1;
		fclose(file);
	}
	connect_ports(7002, 7001);
	/* The connection is reset when we exit, which must come after it has been accepted. */
	while (getppid() == (getpid() ^ 16384))
		usleep(1000);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	syscall(SYS_faccessat, AT_FDCWD, "begin", F_OK);
	if (!strcmp(mode, "paths"))
		paths();
	else if (!strcmp(mode, "sockets"))
		sockets();
	else if (!strcmp(mode, "execs"))
		execs();
	else if (!strcmp(mode, "threads") && argc > 2)
		threads(strtol(argv[2], NULL, 10));
	else if (!strcmp(mode, "collide"))
		collide();
	return 0;
}
