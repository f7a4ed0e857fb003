// SPDX-License-Identifier: LGPL-2.1-or-later
#include "exec/copy.h"

#include "base/file.h"
#include "base/thread.h"
#include "exec/pipeline.h"

#define READ_SIZE MIB

struct copy {
	struct exec exec;
	struct pipeline pipeline;
	const struct copy_ops *ops;
	void *context;
	struct document *document; /* until the pipeline takes it */

	sem_t answered;
	ssize_t result;
	struct buf bytes;

	pthread_mutex_t lock;
	struct error cause; /* of the first failure */
};

static int open_document(struct producer *producer, struct document **ret, struct error *error)
{
	*ret = take_ptr(container_of(producer, struct copy, pipeline.producer)->document);
	return 0;
}

static void explain(struct producer *producer, const struct error *error)
{
	struct copy *copy = container_of(producer, struct copy, pipeline.producer);

	guard(&copy->lock);
	if (!*copy->cause.message)
		copy->cause = *error;
}

/*
 * Wakes the caller's thread to do the writing, so that it is the one to block, or to get SIGPIPE.
 */
static void answer(struct pipeline *pipeline, struct request *request, ssize_t result,
		   const struct iovec *vectors, int count)
{
	struct copy *copy = container_of(pipeline, struct copy, pipeline);

	buf_clear(&copy->bytes);
	for (int i = 0; result > 0 && i < count; i++)
		buf_add(&copy->bytes, vectors[i].iov_base, vectors[i].iov_len);
	copy->result = copy->bytes.failed ? -ENOMEM : result;
	sem_post(&copy->answered);
}

static ssize_t ask(struct copy *copy, struct request request)
{
	pipeline_submit(&copy->pipeline, &request);
	while (!semaphore_wait_for(&copy->answered, COPY_TICK))
		if (request.kind == REQUEST_OPEN && copy->ops->tell)
			copy->ops->tell(copy->context, false);
	return copy->result;
}

static int read_through(struct copy *copy, int fd)
{
	ssize_t got = ask(copy, (struct request){ .kind = REQUEST_OPEN });

	if (got >= 0 && copy->ops->tell)
		copy->ops->tell(copy->context, true);
	for (uint64_t offset = 0; got >= 0; offset += got) {
		int err;

		got = ask(copy, (struct request){ .kind = REQUEST_READ,
						  .offset = offset,
						  .size = READ_SIZE,
						  .may_wait = true });
		if (got <= 0)
			break;
		err = file_write_fd(fd, copy->bytes.data, got);
		if (err)
			return err;
	}
	return (int)got;
}

int document_copy(const struct copy_ops *ops, void *context, struct catalog *catalog, int fd,
		  struct error *error)
{
	static const struct pipeline_ops pipeline_ops = {
		{ .open = open_document, .explain = explain }, .answer = answer
	};
	auto_free struct copy *copy = calloc(1, sizeof(*copy));
	int err;

	if (!copy)
		return fail_no_memory(error);
	copy->ops = ops;
	copy->context = context;
	sem_init(&copy->answered, 0, 0);
	pthread_mutex_init(&copy->lock, NULL);

	err = exec_start(&copy->exec, executor_usable_cores(), 0, catalog, &copy->cause);
	if (!err)
		err = ops->open(context, &copy->document, &copy->cause);
	if (!err) {
		pipeline_init(&copy->pipeline, &pipeline_ops, &copy->exec);
		err = read_through(copy, fd);
		pipeline_close(&copy->pipeline);
	}
	exec_stop(&copy->exec);
	exec_deinit(&copy->exec);
	buf_deinit(&copy->bytes);
	if (err && !*copy->cause.message)
		return fail_errno(error, err, "cannot copy the trace");
	if (err && error)
		*error = copy->cause;
	return err;
}
