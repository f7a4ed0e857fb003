// SPDX-License-Identifier: LGPL-2.1-or-later
/* Makes common system calls in an empty directory, after a getppid() that marks their start. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

/* The tracers compare the results. NOLINTBEGIN(bugprone-unused-return-value) */
#pragma GCC diagnostic ignored "-Wunused-result"

static char buffer[4096];

static void use_files(void)
{
	static const char odd_name[] = "a \"b\"\\<c>\n\t\0011\303\251";
	int file = open("file", O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0640), directory;
	struct statx details;
	struct stat status;

	umask(022);
	umask(077);
	write(file, "hello", 5);
	pwrite(file, "!", 1, 5000000000);
	ftruncate(file, 4096);
	lseek(file, -2, SEEK_END);
	pread(file, buffer, 3, 1);
	fstat(file, &status);
	fchmod(file, 04755);
	fchown(file, -1, 0);
	flock(file, LOCK_EX | LOCK_NB);
	posix_fadvise(file, 0, 0, POSIX_FADV_SEQUENTIAL);
	fallocate(file, FALLOC_FL_KEEP_SIZE, 0, 100);
	fsync(file);
	fcntl(file, F_GETFD);
	fcntl(file, F_SETFD, 0);
	fcntl(file, F_SETFL, O_NONBLOCK | O_APPEND);
	fcntl(file, F_GETFL);
	close(fcntl(file, F_DUPFD_CLOEXEC, 20));
	close(dup3(file, 30, O_CLOEXEC));
	ioctl(file, FIOCLEX);
	isatty(file);
	munmap(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0), 4096);
	close(file);
	close(file);

	mkdir("directory", 0755);
	directory = open("directory", O_RDONLY | O_DIRECTORY | O_NONBLOCK);
	close(openat(directory, odd_name, O_WRONLY | O_CREAT | O_TRUNC | O_SYNC, 0));
	renameat2(directory, odd_name, AT_FDCWD, "renamed", RENAME_NOREPLACE);
	symlink("file", "link");
	readlink("link", buffer, sizeof(buffer));
	linkat(AT_FDCWD, "link", directory, "hard", AT_SYMLINK_FOLLOW);
	statx(AT_FDCWD, "link", AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &details);
	access("missing", R_OK | X_OK);
	access("file", F_OK);
	mkfifo("fifo", 0600);
	utimensat(AT_FDCWD, "file", NULL, 0);
	getxattr("file", "user.none", buffer, 10);
	unlinkat(AT_FDCWD, "directory", AT_REMOVEDIR);
	unlinkat(directory, "hard", 0);
	close(directory);
}

static void use_memory_and_events(void)
{
	char *pages =
		mmap(NULL, 8192, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	int poller = epoll_create1(EPOLL_CLOEXEC), counter = eventfd(1, EFD_NONBLOCK), word = 0;
	struct epoll_event event = { .events = EPOLLIN };
	struct rlimit limit;

	mprotect(pages, 4096, PROT_READ | PROT_EXEC);
	madvise(pages, 4096, MADV_DONTNEED);
	msync(pages, 4096, MS_ASYNC);
	munmap(mremap(pages, 4096, 1 << 20, MREMAP_MAYMOVE), 1 << 20);
	epoll_ctl(poller, EPOLL_CTL_ADD, counter, &event);
	epoll_wait(poller, &event, 1, -1);
	close(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
	inotify_add_watch(inotify_init1(IN_NONBLOCK), "file", IN_MODIFY | IN_CLOSE_WRITE);
	syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
	syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME, 1, NULL, NULL,
		FUTEX_BITSET_MATCH_ANY);
	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){ 0 }, NULL);
	getrandom(buffer, 8, GRND_NONBLOCK);
	getrlimit(RLIMIT_NOFILE, &limit);
	setpriority(PRIO_PROCESS, 0, 19);
	sched_getscheduler(-5);
	unshare(CLONE_FS | CLONE_FILES);
	syscall(SYS_close_range, 3, ~0U, 0);
}

static void use_sockets(void)
{
	struct sockaddr_in ipv4 = { .sin_family = AF_INET,
				    .sin_port = htons(4321),
				    .sin_addr = { htonl(INADDR_LOOPBACK) } };
	struct sockaddr_in6 ipv6 = { .sin6_family = AF_INET6,
				     .sin6_port = htons(53),
				     .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	struct sockaddr_un named = { AF_UNIX, "socket" }, abstract = { AF_UNIX, "\0hidden" };
	int server = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, IPPROTO_TCP), one = 1, pair[2];

	setsockopt(server, SOL_SOCKET, SO_REUSEADDR, &one, sizeof(one));
	setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &one, sizeof(one));
	bind(server, &ipv4, sizeof(ipv4));
	listen(server, 5);
	getsockname(server, &ipv4, &(socklen_t){ sizeof(ipv4) });
	accept4(server, NULL, NULL, SOCK_CLOEXEC);
	sendto(socket(AF_INET6, SOCK_DGRAM, 0), "x", 1, MSG_DONTWAIT, &ipv6, sizeof(ipv6));
	connect(socket(AF_UNIX, SOCK_STREAM, 0), &named, sizeof(named));
	bind(socket(AF_UNIX, SOCK_DGRAM, 0), &abstract, sizeof(sa_family_t) + sizeof("hidden"));
	socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair);
	recv(pair[0], buffer, 10, MSG_PEEK | MSG_DONTWAIT);
	shutdown(pair[0], SHUT_WR);
	pipe2(pair, O_CLOEXEC | O_NONBLOCK);
	read(pair[0], buffer, 1);
}

static void do_nothing(int number)
{
}

/* Each signal is pending before it is let in, so the order is the same every time. */
static void use_processes(void)
{
	sigset_t blocked, none;

	sigemptyset(&none);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGCHLD);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	signal(SIGCHLD, do_nothing);
	signal(SIGUSR1, do_nothing);
	raise(SIGUSR1);
	if (!fork()) {
		execl("/missing", "missing", "two words", "", NULL);
		_exit(127);
	}
	wait(NULL);
	sigsuspend(&none);
	if (!fork())
		kill(getpid(), SIGKILL);
	waitid(P_ALL, 0, NULL, WEXITED);
}

/* NOLINTEND(bugprone-unused-return-value) */

int main(void)
{
	getppid();
	use_files();
	use_memory_and_events();
	use_sockets();
	use_processes();
	return 3;
}
