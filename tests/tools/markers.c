// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * markers FILE FIRST COUNT [PAUSE_US]: writes "m N ~N" for each number, the second in hex, so that
 * a torn one shows. A COUNT of 0 goes on until SIGTERM. Prints the number that would have come
 * next.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static volatile sig_atomic_t should_stop;

static void stop(int number)
{
	should_stop = 1;
}

int main(int argc, char **argv)
{
	int fd = argc > 3 ? open(argv[1], O_WRONLY) : -1;
	unsigned long number, end, pause;

	if (fd < 0) {
		perror("usage: markers FILE FIRST COUNT [PAUSE_US]");
		return 2;
	}
	number = strtoul(argv[2], NULL, 10);
	end = strtoul(argv[3], NULL, 10);
	end += end ? number : 0;
	pause = argc > 4 ? strtoul(argv[4], NULL, 10) : 0;
	signal(SIGTERM, stop);

	for (; !should_stop && (!end || number < end); number++) {
		char text[64];
		int len = snprintf(text, sizeof(text), "m %lu %08x\n", number, ~(uint32_t)number);

		/*
		 * A full ring refuses with EBADF when overwrite is off, and counts it as
		 * dropped.
		 */
		if (write(fd, text, len) != len && errno != EBADF) {
			perror(argv[1]);
			return 1;
		}
		if (pause)
			usleep(pause);
	}
	printf("%lu\n", number);
	return 0;
}
