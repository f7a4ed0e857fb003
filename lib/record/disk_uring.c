// SPDX-License-Identifier: LGPL-2.1-or-later
#include <errno.h>
#include <liburing.h>

#include "record/disk.h"

static bool can_write(struct io_uring *ring)
{
	struct io_uring_probe *probe = io_uring_get_probe_ring(ring);
	bool is_supported = probe && io_uring_opcode_supported(probe, IORING_OP_WRITE);

	io_uring_free_probe(probe);
	return is_supported;
}

/*
 * The kernel starts workers as it needs them, too late for a list of the daemon's threads. It keeps
 * the last one however long it is idle, so we allow only one, and have it started now. Buffered
 * writes to one file take turns anyway.
 */
static int start_only_worker(struct io_uring *ring)
{
	unsigned int limits[] = { 1, 1 };
	struct io_uring_cqe *completion;
	struct io_uring_sqe *request;
	int err = io_uring_register_iowq_max_workers(ring, limits);

	if (err)
		return err;
	request = io_uring_get_sqe(ring);
	io_uring_prep_nop(request);
	io_uring_sqe_set_flags(request, IOSQE_ASYNC);
	err = io_uring_submit(ring);
	if (err < 0)
		return err;
	do
		err = io_uring_wait_cqe(ring, &completion);
	while (err == -EINTR);
	if (err)
		return err;
	err = completion->res;
	io_uring_cqe_seen(ring, completion);
	return err;
}

static int start(void **ret)
{
	auto_free struct io_uring *ring = malloc(sizeof(*ring));
	int err = ring ? io_uring_queue_init(DISK_DEPTH, ring, 0) : -ENOMEM;

	if (err)
		return err;
	err = can_write(ring) ? start_only_worker(ring) : -ENOSYS;
	if (err) {
		io_uring_queue_exit(ring);
		return err;
	}
	*ret = take_ptr(ring);
	return 0;
}

static int submit(void *context, struct disk_write *write)
{
	struct io_uring_sqe *request = io_uring_get_sqe(context);
	int submitted;

	if (!request)
		return -EBUSY;
	io_uring_prep_write(request, write->fd, write->data.data + write->done,
			    write->data.len - write->done, write->offset + write->done);
	io_uring_sqe_set_data(request, write);
	do
		submitted = io_uring_submit(context);
	while (disk_should_retry(write, submitted));
	if (submitted > 0)
		return 0;
	/*
	 * The request stays in the queue. It becomes a no-op, so that a later submit does not write
	 * from the buffer.
	 */
	io_uring_prep_nop(request);
	io_uring_sqe_set_data(request, NULL);
	return submitted ?: -EIO;
}

static struct disk_write *reap(void *context, bool waits, ssize_t *result)
{
	struct io_uring_cqe *completion;
	struct disk_write *write;

	if ((waits ? io_uring_wait_cqe : io_uring_peek_cqe)(context, &completion))
		return NULL;
	write = io_uring_cqe_get_data(completion);
	*result = completion->res;
	io_uring_cqe_seen(context, completion);
	return write;
}

static void stop(void *context)
{
	io_uring_queue_exit(context);
	free(context);
}

const struct disk_engine disk_uring = { "io_uring", start, submit, reap, stop };
