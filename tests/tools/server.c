// SPDX-License-Identifier: LGPL-2.1-or-later
/* server REQUESTS: four threads each answer that many requests of a thread of their own. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define CONNECTIONS 4
#define STEPS_PER_REQUEST 200000

static int requests;

static void *serve(void *connection)
{
	int fd = *(int *)connection;
	uint64_t number;

	while (read(fd, &number, sizeof(number)) == sizeof(number)) {
		volatile uint64_t hash = number;

		for (int i = 0; i < STEPS_PER_REQUEST; i++)
			hash = hash * 31 + i;
		number = hash;
		if (write(fd, &number, sizeof(number)) != sizeof(number))
			exit(1);
	}
	return NULL;
}

static void *ask(void *connection)
{
	int fd = *(int *)connection;
	uint64_t number = 1;

	for (int i = 0; i < requests; i++)
		if (write(fd, &number, sizeof(number)) != sizeof(number) ||
		    read(fd, &number, sizeof(number)) != sizeof(number))
			exit(1);
	close(fd);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[CONNECTIONS][2];
	int fds[CONNECTIONS][2];

	requests = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;
	for (int i = 0; i < CONNECTIONS; i++)
		if (socketpair(AF_UNIX, SOCK_STREAM, 0, fds[i]) ||
		    pthread_create(&threads[i][0], NULL, serve, &fds[i][0]) ||
		    pthread_create(&threads[i][1], NULL, ask, &fds[i][1]))
			return 1;
	for (int i = 0; i < CONNECTIONS; i++)
		if (pthread_join(threads[i][0], NULL) || pthread_join(threads[i][1], NULL))
			return 1;
	return 0;
}
