// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * load ROUNDS: the reference workload. Two processes exchange a byte, with an open and a page fault
 * now and then. On one CPU, with the benchmark's events, 100000 rounds give 1.86 million events.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static int touch_page(void)
{
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		return -1;
	*page = 1;
	return munmap(page, 4096);
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 100000;
	int ping[2], pong[2];
	char byte = 0;

	if (pipe(ping) || pipe(pong))
		return 1;
	if (!fork()) {
		close(ping[1]);
		for (long i = 0; i < rounds; i++)
			if (read(ping[0], &byte, 1) != 1 || write(pong[1], &byte, 1) != 1)
				_exit(1);
		_exit(0);
	}
	for (long i = 0; i < rounds; i++) {
		if (write(ping[1], &byte, 1) != 1 || read(pong[0], &byte, 1) != 1)
			return 1;
		if (i % 2 == 0)
			close(open("/etc/passwd", O_RDONLY));
		if (i % 8 == 0 && touch_page())
			return 1;
	}
	return wait(NULL) < 0;
}
