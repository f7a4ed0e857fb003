// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * sink FILE [LINES]: reads FILE as cat would, until it ends or, once LINES have come, has no more.
 * Prints its bytes, its lines, and the seconds from open to the last of them.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define PATIENCE_MS 5000
#define STRIDE 224

static char buffer[1 << 20] __attribute__((aligned(4096)));

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* The compiler turns each stride into vector instructions. A memchr() for each line costs 25 ns. */
static size_t count_lines(const char *text, size_t len)
{
	size_t count = 0, at = 0;

	for (; at + STRIDE <= len; at += STRIDE) {
		unsigned char some = 0;

		for (size_t i = 0; i < STRIDE; i++)
			some += text[at + i] == '\n';
		count += some;
	}
	for (; at < len; at++)
		count += text[at] == '\n';
	return count;
}

int main(int argc, char **argv)
{
	unsigned long long wanted = argc > 2 ? strtoull(argv[2], NULL, 10) : 0, bytes = 0,
			   lines = 0;
	double start = now(), end = start;
	struct pollfd file = { argc > 1 ? open(argv[1], O_RDONLY | O_NONBLOCK) : -1, POLLIN, 0 };
	ssize_t got;

	while ((got = read(file.fd, buffer, sizeof(buffer)))) {
		if (got < 0 && errno != EAGAIN) {
			perror("sink");
			return 1;
		}
		if (got < 0 && (lines >= wanted || poll(&file, 1, PATIENCE_MS) != 1))
			break;
		if (got < 0)
			continue;
		bytes += got;
		lines += wanted ? count_lines(buffer, got) : 0;
		end = now();
	}
	printf("%llu %llu %f\n", bytes, lines, end - start);
	return 0;
}
