// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * uring-writes FILE COUNT: has io_uring's workers write COUNT pages to FILE, one at a time. With a
 * COUNT of 0, it goes on until it is killed.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE 4096

static void *map(int ring, off_t offset)
{
	void *memory = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring, offset);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	return memory;
}

int main(int argc, char **argv)
{
	static char page[PAGE];
	struct io_uring_params params = { 0 };
	struct io_uring_sqe *request;
	unsigned int count;
	int ring, file;
	char *queues;

	if (argc != 3)
		errx(2, "expected a file and a count");
	count = strtoul(argv[2], NULL, 10);
	file = open(argv[1], O_WRONLY | O_CREAT, 0600);
	ring = (int)syscall(SYS_io_uring_setup, 1, &params);
	if (file < 0 || ring < 0)
		err(1, "cannot start");
	queues = map(ring, IORING_OFF_SQ_RING);
	request = map(ring, IORING_OFF_SQES);
	for (unsigned int done = 1; !count || done <= count; done++) {
		*request = (struct io_uring_sqe){ .opcode = IORING_OP_WRITE,
						  .flags = IOSQE_ASYNC,
						  .fd = file,
						  .addr = (unsigned long)page,
						  .len = PAGE };
		__atomic_store_n((unsigned int *)(queues + params.sq_off.tail), done,
				 __ATOMIC_RELEASE);
		if (syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) != 1)
			err(1, "io_uring_enter");
		__atomic_store_n((unsigned int *)(queues + params.cq_off.head), done,
				 __ATOMIC_RELEASE);
	}
	return 0;
}
