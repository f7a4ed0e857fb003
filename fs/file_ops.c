// SPDX-License-Identifier: LGPL-2.1-or-later
#include "file_ops.h"

#include <fcntl.h>
#include <poll.h>

#include "attributes.h"
#include "base/process.h"
#include "open_file.h"

/* The kernel follows a full answer to its largest READ with another, which could wait. */
#define LARGEST_READ (MIB - 4 * KIB)

/*
 * less reads this much first. If the size is then 0, it takes the file for a pipe, and asks no
 * more.
 */
#define PEEK_OF_LESS 256

/* A stream's size is the next multiple of this after what has been read. */
#define STREAM_SIZE_STEP (4 * KIB)

struct fuse_request {
	struct request request;
	struct open_file *file;
	fuse_req_t req;
};

static struct open_file *file_from(const struct fuse_file_info *info)
{
	return (struct open_file *)(uintptr_t)info->fh; /* NOLINT(performance-no-int-to-ptr) */
}

static uint64_t true_size(const struct open_file *file)
{
	return file->is_stream ? UINT64_MAX : file->size;
}

static void answer_open(struct open_file *file, fuse_req_t req, int err)
{
	/* With no flush, a close never waits for us. A shared mapping needs the page cache. */
	struct fuse_file_info info = { .fh = (uintptr_t)file,
				       .direct_io = !file->type->is_mapped,
				       .noflush = !belief_is_too_small(&file->node->belief,
								       true_size(file)) };

	/* The file is released before the reply, after which the kernel may forget the node. */
	if (err) {
		open_file_put(file);
		fuse_reply_err(req, -err);
		return;
	}
	if (!file->is_stream) {
		if (file->type->is_immediate && file->node->size == file->size)
			file->node->kernel_has_size = true;
		file->node->size = file->size;
		file->node->has_true_size = true;
	}
	/* It fails only if the connection has gone, and then everything is closed. */
	fuse_reply_open(req, &info);
}

static void answer_size(struct open_file *file, fuse_req_t req, uint64_t size, int err)
{
	struct stat attributes = node_attributes(file->daemon, file->node, size);

	open_file_put(file);
	if (err)
		fuse_reply_err(req, -err);
	else
		fuse_reply_attr(req, &attributes, 0);
}

static void answer(struct pipeline *pipeline, struct request *request, ssize_t result,
		   const struct iovec *vectors, int count)
{
	auto_free struct fuse_request *waiting =
		container_of(request, struct fuse_request, request);
	struct open_file *file = open_file_of(pipeline);

	if (request->kind == REQUEST_OPEN) {
		answer_open(file, waiting->req, (int)result);
	} else if (request->kind == REQUEST_END || request->kind == REQUEST_SIZE) {
		answer_size(file, waiting->req, request->offset, (int)MIN(result, 0));
	} else if (result < 0) {
		fuse_reply_err(waiting->req, (int)-result);
	} else if (request->kind == REQUEST_POLL) {
		fuse_reply_poll(waiting->req, result ? POLLIN | POLLRDNORM : 0);
	} else {
		/* A size behind the position would look like a truncation. */
		if (file->is_stream && !request->offset && request->size == PEEK_OF_LESS)
			file->node->size = 0;
		else if (file->is_stream)
			file->node->size =
				MAX(file->node->size,
				    ROUND_UP(request->offset + result + 1, STREAM_SIZE_STEP));
		belief_note_read(&file->node->belief, request->offset + result);
		fuse_reply_iov(waiting->req, vectors, count);
	}
}

/* The kernel polls again when it is told, and gives a new handle then. */
static void notify(struct pipeline *pipeline)
{
	struct fuse_pollhandle *poller = atomic_exchange(&open_file_of(pipeline)->poller, NULL);

	if (poller)
		fuse_lowlevel_notify_poll(poller);
	fuse_pollhandle_destroy(poller);
}

/* libfuse holds the request's lock here, so the answer must come later. */
static void note_interrupt(fuse_req_t req, void *context)
{
	((struct daemon *)context)->has_interrupt = true;
}

static void submit(struct open_file *file, fuse_req_t req, struct request request)
{
	struct fuse_request *waiting = malloc(sizeof(*waiting));

	if (!waiting) {
		if (request.kind != REQUEST_READ && request.kind != REQUEST_POLL)
			open_file_put(file);
		fuse_reply_err(req, ENOMEM);
		return;
	}
	*waiting = (struct fuse_request){ request, file, req };
	if (request.kind != REQUEST_SIZE)
		file->pid = fuse_req_ctx(req)->pid;
	fuse_req_interrupt_func(req, note_interrupt, file->daemon);
	pipeline_submit(&file->pipeline, &waiting->request);
}

static void note_open(struct daemon *daemon, struct open_file *file, pid_t pid)
{
	struct node *node = file->node;

	if (node->has_been_opened)
		return;
	node->has_been_opened = true;
	node->belief.is_cached = node->type->is_mapped;
	node->belief.has_placeholder = recent_stats_take(
		&daemon->recent_stats, (struct recent_stat){ pid, node->inode, node->id });
	if (file->is_stream)
		node->size = STREAM_SIZE_STEP;
}

void op_open(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
	static const struct pipeline_ops ops = { { open_file_open, open_file_accept,
						   open_file_explain },
						 answer,
						 notify,
						 open_file_destroy };
	struct daemon *daemon = fuse_req_userdata(req);
	struct node *node = node_of(&daemon->nodes, ino);
	struct open_file *file;
	int err;

	if ((info->flags & O_ACCMODE) != O_RDONLY)
		err = -EROFS;
	else if (file_starts_trace(node->type, &node->place) && !is_from_owner(req))
		err = -EACCES;
	else
		err = open_file_get(daemon, node, fuse_req_ctx(req)->pid, is_from_owner(req), &ops,
				    &file);
	if (err) {
		fuse_reply_err(req, -err);
		return;
	}
	note_open(daemon, file, fuse_req_ctx(req)->pid);
	submit(file, req, (struct request){ .kind = REQUEST_OPEN });
}

static void refuse_truncation(fuse_req_t req, const struct open_file *file)
{
	error_log_add(
		file->daemon->log,
		"%s: its reader may have stopped at 16 MiB, which is only its size until it is opened: give that program a copy",
		file->type->name);
	fuse_reply_err(req, EIO);
}

/* Whether it is a stream that will end at a known time. grep -r opens with O_NONBLOCK. */
static bool has_end(const struct open_file *file)
{
	return file->place.query->until || file->place.query->duration;
}

void op_read(fuse_req_t req, fuse_ino_t ino, size_t size, off_t offset, struct fuse_file_info *info)
{
	struct open_file *file = file_from(info);
	bool is_for_page_cache = !info->lock_owner;

	/*
	 * sendfile, splice and mmap stop at the size that the kernel has. If they are refused,
	 * tools fall back on read().
	 */
	if (is_for_page_cache && !file->node->kernel_has_size) {
		fuse_reply_err(req, EINVAL);
		return;
	}
	/* A shell may open the file, and leave the reading to a child. */
	if (file->left_out && fuse_req_ctx(req)->pid)
		pid_set_put(file->left_out, pid_to_root(fuse_req_ctx(req)->pid), true);
	if (file->is_stream && size > LARGEST_READ)
		size = LARGEST_READ;
	if (is_for_page_cache == file->type->is_mapped &&
	    !belief_allows_read(&file->node->belief, true_size(file), offset, &size)) {
		refuse_truncation(req, file);
		return;
	}
	submit(file, req,
	       (struct request){ .kind = REQUEST_READ,
				 .offset = offset,
				 .size = size,
				 .may_wait = !(info->flags & O_NONBLOCK) || has_end(file),
				 .must_fill = is_for_page_cache });
}

bool stream_answers_getattr(fuse_req_t req, struct node *node, const struct fuse_file_info *info)
{
	/* Only a seek from the end comes with a file. */
	struct open_file *file = info ? file_from(info) : NULL;

	if (file && !file->is_stream)
		return false;
	/*
	 * If its seek is refused, tail reads on to the end. A raw file must refuse, since what it
	 * skipped would be lost to its next reader.
	 */
	if (file && (has_end(file) || file->type->mode == READ_RAW)) {
		fuse_reply_err(req, ESPIPE);
		return true;
	}
	file = open_file_hold_log(fuse_req_userdata(req), node, file);
	if (file)
		submit(file, req,
		       (struct request){ .kind = file->pipeline.is_log ? REQUEST_SIZE :
									 REQUEST_END });
	return file;
}

/*
 * Without lseek, the kernel would answer SEEK_HOLE by asking for the size, which looks like a seek
 * from the end.
 */
void op_lseek(fuse_req_t req, fuse_ino_t ino, off_t offset, int whence, struct fuse_file_info *info)
{
	const struct open_file *file = file_from(info);

	if (file->is_stream)
		fuse_reply_err(req, ESPIPE);
	else if ((uint64_t)offset >= file->size)
		fuse_reply_err(req, ENXIO);
	else
		fuse_reply_lseek(req, whence == SEEK_HOLE ? (off_t)file->size : offset);
}

void op_poll(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info,
	     struct fuse_pollhandle *handle)
{
	struct open_file *file = file_from(info);

	if (handle)
		fuse_pollhandle_destroy(atomic_exchange(&file->poller, handle));
	submit(file, req, (struct request){ .kind = REQUEST_POLL, .size = 1, .may_wait = handle });
}

void op_flush(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
	const struct open_file *file = file_from(info);

	if (belief_allows_close(&file->node->belief, true_size(file)))
		fuse_reply_err(req, 0);
	else
		refuse_truncation(req, file);
}

void op_release(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
	open_file_put(file_from(info));
	fuse_reply_err(req, 0);
}

/* Few programs retry an open, so Ctrl-Z or a timer must not fail one. */
static bool is_interrupted(struct request *request, void *has_spared)
{
	fuse_req_t req = container_of(request, struct fuse_request, request)->req;

	if (!fuse_req_interrupted(req))
		return false;
	if (request->kind != REQUEST_OPEN ||
	    process_is_told_to_end(pid_to_root(fuse_req_ctx(req)->pid)))
		return true;
	*(bool *)has_spared = true;
	return false;
}

static bool is_any(struct request *request, void *has_spared)
{
	return true;
}

bool requests_cancel(struct daemon *daemon, bool all)
{
	struct request_list cancelled = TAILQ_HEAD_INITIALIZER(cancelled);
	struct request *request, *next;
	struct open_file *file;
	bool has_spared = false;

	pthread_mutex_lock(&daemon->lock);
	LIST_FOREACH(file, &daemon->files, link)
		pipeline_cancel(&file->pipeline, all ? is_any : is_interrupted, &has_spared,
				&cancelled);
	pthread_mutex_unlock(&daemon->lock);

	for (request = TAILQ_FIRST(&cancelled); request; request = next) {
		next = TAILQ_NEXT(request, link);
		answer(&container_of(request, struct fuse_request, request)->file->pipeline,
		       request, all ? -ENOTCONN : -EINTR, NULL, 0);
	}
	return has_spared;
}
