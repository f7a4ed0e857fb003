// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Syncs descriptors of many kinds, and prints what each really is.
 *
 *	descriptors tour	makes them, and ends
 *	descriptors serve	makes them, and then acts on each byte of its input
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	FILE_FD,
	PIPE_FD,
	EVENT_FD,
	LISTENER,
	CLIENT,
	SERVER,
	DATAGRAM,
	LOCAL,
	COUNT
};

static int fds[COUNT];

static int check(long result)
{
	if (result < 0)
		err(1, "a call failed");
	return (int)result;
}

static void print_end(int fd, int (*get)(int, struct sockaddr *, socklen_t *), const char *before)
{
	struct sockaddr_in end = { 0 };

	if (!get(fd, (struct sockaddr *)&end, &(socklen_t){ sizeof(end) }))
		printf("%s%s:%d", before, inet_ntoa(end.sin_addr), ntohs(end.sin_port));
}

/* With no _GNU_SOURCE, these two would have this type themselves. */
static int get_local(int fd, struct sockaddr *address, socklen_t *len)
{
	return getsockname(fd, address, len);
}

static int get_peer(int fd, struct sockaddr *address, socklen_t *len)
{
	return getpeername(fd, address, len);
}

static void print_name(int fd)
{
	char path[64], name[PATH_MAX] = "";
	struct stat status;

	if (fd == fds[LOCAL]) {
		check(fstat(fd, &status));
		printf("UNIX-STREAM:[%ju,\"socket\"]\n", (uintmax_t)status.st_ino);
	} else if (fd >= fds[LISTENER] && fd <= fds[DATAGRAM]) {
		print_end(fd, get_local, fd == fds[DATAGRAM] ? "UDP:[" : "TCP:[");
		print_end(fd, get_peer, "->");
		puts("]");
	} else {
		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
		check(readlink(path, name, sizeof(name) - 1));
		puts(name);
	}
	fflush(stdout);
}

/* Its name is printed afterwards, since asking for it tells the trace too. */
static void show(int fd)
{
	fsync(fd);
	print_name(fd);
}

static void show_all(void)
{
	for (int i = 0; i < COUNT; i++)
		show(fds[i]);
}

static void make_all(void)
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } }, peer;
	struct sockaddr_un local = { AF_UNIX, "socket" };
	int ends[2];

	fds[FILE_FD] = check(open("file", O_RDWR | O_CREAT, 0600));
	check(pipe(ends));
	fds[PIPE_FD] = ends[1];
	fds[EVENT_FD] = check(eventfd(0, 0));
	fds[LISTENER] = check(socket(AF_INET, SOCK_STREAM, 0));
	check(bind(fds[LISTENER], &address, sizeof(address)));
	check(listen(fds[LISTENER], 1));
	check(getsockname(fds[LISTENER], &address, &(socklen_t){ sizeof(address) }));
	fds[CLIENT] = check(socket(AF_INET, SOCK_STREAM, 0));
	check(connect(fds[CLIENT], &address, sizeof(address)));
	fds[SERVER] = check(accept(fds[LISTENER], &peer, &(socklen_t){ sizeof(peer) }));
	fds[DATAGRAM] = check(socket(AF_INET, SOCK_DGRAM, 0));
	check(connect(fds[DATAGRAM], &address, sizeof(address)));
	check(getsockname(fds[DATAGRAM], &peer, &(socklen_t){ sizeof(peer) }));
	fds[LOCAL] = check(socket(AF_UNIX, SOCK_STREAM, 0));
	check(bind(fds[LOCAL], &local, sizeof(local)));
}

static void *replace_file(void *name)
{
	int fd = check(open(name, O_RDWR | O_CREAT, 0600));

	check(dup2(fd, fds[FILE_FD]));
	close(fd);
	return NULL;
}

static void replace_in_thread(char *name)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, replace_file, name))
		errx(1, "cannot start a thread");
	pthread_join(thread, NULL);
}

/* The new descriptor has the number of one that was just closed. */
static int pass_over_socket(void)
{
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof(int))];
	} control = { { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof(control) };
	int ends[2], fd;

	check(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
	memcpy(CMSG_DATA(&control.header), &fds[FILE_FD], sizeof(fd));
	check(sendmsg(ends[0], &message, 0));
	close(check(open("/dev/null", O_RDONLY)));
	check(recvmsg(ends[1], &message, 0));
	memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	return fd;
}

static void tour(void)
{
	show_all();
	check(mkdir("below", 0700));
	check(chdir("below"));
	replace_in_thread("other");
	if (!check(fork())) {
		show(fds[FILE_FD]);
		_exit(0);
	}
	wait(NULL);
}

static void flood(void)
{
	for (int i = 0; i < 10000; i++) {
		if (i == 5000)
			replace_file("in the flood");
		getppid();
	}
}

static void serve(void)
{
	int passed = -1;

	puts("ready");
	fflush(stdout);
	for (int command; (command = getchar()) != EOF;) {
		if (command == 'a')
			show_all();
		else if (command == 't')
			replace_in_thread("by a thread");
		else if (command == 'g')
			flood();
		else if (command == 'p')
			show(passed = passed < 0 ? pass_over_socket() : passed);
		else if (command == 'f')
			show(fds[FILE_FD]);
	}
}

int main(int argc, char **argv)
{
	make_all();
	(argc > 1 && !strcmp(argv[1], "serve") ? serve : tour)();
	return 0;
}
