// SPDX-License-Identifier: LGPL-2.1-or-later
/* Open files: FUSE's requests on one side, a feed on the other. */
#include <fcntl.h>
#include <poll.h>

#include "base/escape.h"
#include "base/process.h"
#include "daemon.h"

/* For files that are held whole, such as metadata. Small ones must open even past that. */
#define MAX_FILE_BYTES (256 * MIB)
#define SMALL_FILE_SIZE (64 * KIB)

#define MAX_NAMED_HOLDERS 32

/* The kernel follows a full answer to its largest READ with another, which could wait. */
#define LARGEST_READ (MIB - 4 * KIB)

struct open_file {
	struct feed feed;
	struct daemon *daemon;
	const struct file_type *type;
	struct place place;
	bool is_stream;
	uint64_t size;

	/* Under the daemon's lock. The node lasts as long as an open does. */
	LIST_ENTRY(open_file) link;
	struct node *node;
	unsigned int opens;
	size_t bytes;
	struct fuse_pollhandle *poller;
	_Atomic pid_t pid; /* of its latest user */
};

struct fuse_request {
	struct request request;
	struct open_file *file;
	fuse_req_t req;
};

static struct open_file *file_of(struct feed *feed)
{
	return container_of(feed, struct open_file, feed);
}

static struct open_file *file_from(const struct fuse_file_info *info)
{
	return (struct open_file *)(uintptr_t)info->fh; /* NOLINT(performance-no-int-to-ptr) */
}

static bool shares_ring(const struct open_file *file, const struct place *place,
			const struct cpu_set *wanted)
{
	struct cpu_set cpus;

	place_cpus(&file->place, &cpus);
	cpu_set_intersect(&cpus, wanted);
	return file->place.instance == place->instance && cpu_set_count(&cpus);
}

static void add_holder(struct buf *out, pid_t pid)
{
	char name[PROCESS_NAME_SIZE] = "<...>";
	size_t start = out->len;

	process_name(pid, name);
	buf_printf(out, " %s-%d", name, pid);
	escape_controls(out, start);
}

/* What only the daemon knows. */
static void add_status(struct daemon *daemon, const struct place *place, struct buf *out)
{
	bool is_recorded = daemon->recorder && place->instance == daemon->root;
	bool recorder_holds = is_recorded && recorder_holds_rings(daemon->recorder);
	auto_buf struct buf pids = { 0 };
	const struct open_file *file;
	size_t readers = 0;
	struct cpu_set cpus;

	place_cpus(place, &cpus);
	pthread_mutex_lock(&daemon->lock);
	LIST_FOREACH(file, &daemon->files, link) {
		if (file->type->print || !shares_ring(file, place, &cpus))
			continue;
		readers++;
		if (file->is_stream)
			buf_add(&pids, &(pid_t){ file->pid }, sizeof(pid_t));
	}
	pthread_mutex_unlock(&daemon->lock);

	buf_printf(out, "daemon: %d\nreaders: %zu\nholders:", getpid(), readers);
	if (recorder_holds)
		add_holder(out, getpid());
	for (size_t i = 0; i < MIN(pids.len / sizeof(pid_t), MAX_NAMED_HOLDERS); i++)
		add_holder(out, ((pid_t *)(void *)pids.data)[i]);
	buf_add_str(out, pids.len > MAX_NAMED_HOLDERS * sizeof(pid_t) ? " ...\n" :
			 pids.len || recorder_holds		      ? "\n" :
									" none\n");
	if (is_recorded)
		recorder_print_status(daemon->recorder, out);
}

static int log_failure(const struct open_file *file, int err, const struct error *error)
{
	if (err)
		error_log_add(file->daemon->log, "%s: %s", file->type->name, error->message);
	return err;
}

static int charge(struct open_file *file, size_t bytes, struct error *error)
{
	struct daemon *daemon = file->daemon;

	guard(&daemon->lock);
	if (bytes > SMALL_FILE_SIZE && daemon->file_bytes &&
	    daemon->file_bytes + bytes > MAX_FILE_BYTES)
		return fail(error, -ENOMEM,
			    "open files hold 256 MiB of metadata already: close some");
	daemon->file_bytes += bytes - file->bytes;
	file->bytes = bytes;
	return 0;
}

static int open_document(struct feed *feed, struct document **ret)
{
	struct open_file *file = file_of(feed);
	struct error error;
	int err = file_open(file->type, &file->place, ret, &error);

	if (!err && !strcmp(file->type->name, "status"))
		add_status(file->daemon, &file->place, document_bytes(*ret, 0));
	return log_failure(file, err ?: charge(file, document_footprint(*ret), &error), &error);
}

static int finish_document(struct feed *feed, struct document *document)
{
	struct open_file *file = file_of(feed);
	struct error error;
	int err = document_finish(document, &error);

	file->size = document_size(document);
	if (!err && document_footprint(document) != file->bytes)
		err = charge(file, document_footprint(document), &error);
	return log_failure(file, err, &error);
}

static void close_once(struct open_file *file)
{
	struct daemon *daemon = file->daemon;
	bool is_last;

	pthread_mutex_lock(&daemon->lock);
	daemon->file_count--;
	is_last = !--file->opens;
	if (is_last) {
		LIST_REMOVE(file, link);
		if (file->node->file == file)
			file->node->file = NULL;
	}
	pthread_mutex_unlock(&daemon->lock);
	if (is_last)
		feed_close(&file->feed);
}

static void answer_open(struct open_file *file, fuse_req_t req, int err)
{
	/* With no flush, a close never waits for us. */
	struct fuse_file_info info = { .fh = (uintptr_t)file, .direct_io = true, .noflush = true };

	/* Before the answer: after it, the kernel may forget the node. */
	if (err) {
		close_once(file);
		fuse_reply_err(req, -err);
		return;
	}
	if (!file->is_stream) {
		file->node->size = file->size;
		file->node->has_true_size = true;
	}
	/* It fails only if the connection has gone, and then everything is closed. */
	fuse_reply_open(req, &info);
}

static void answer(struct feed *feed, struct request *request, ssize_t result,
		   const struct iovec *vectors, int count)
{
	auto_free struct fuse_request *waiting =
		container_of(request, struct fuse_request, request);
	struct open_file *file = file_of(feed);
	struct error error;

	if (request->kind == REQUEST_READ && (result == -EIO || result == -ENOMEM))
		log_failure(file, fail_errno(&error, (int)result, "cannot read the trace"), &error);
	if (request->kind == REQUEST_OPEN) {
		answer_open(file, waiting->req, (int)result);
	} else if (result < 0) {
		fuse_reply_err(waiting->req, (int)-result);
	} else if (request->kind == REQUEST_POLL) {
		fuse_reply_poll(waiting->req, result ? POLLIN | POLLRDNORM : 0);
	} else {
		/* A size behind the position would look like a truncation. */
		if (file->is_stream)
			file->node->size =
				MAX(file->node->size,
				    ROUND_UP(request->offset + result + 1, UNOPENED_SIZE));
		fuse_reply_iov(waiting->req, vectors, count);
	}
}

static struct fuse_pollhandle *swap_poller(struct open_file *file, struct fuse_pollhandle *poller)
{
	struct fuse_pollhandle *before;

	guard(&file->daemon->lock);
	before = file->poller;
	file->poller = poller;
	return before;
}

static void notify(struct feed *feed)
{
	struct open_file *file = file_of(feed);

	guard(&file->daemon->lock);
	if (file->poller)
		fuse_lowlevel_notify_poll(file->poller);
}

static void destroy(struct feed *feed)
{
	struct open_file *file = file_of(feed);

	fuse_pollhandle_destroy(file->poller);
	charge(file, 0, NULL);
	place_deinit(&file->place);
	free(file);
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
		if (request.kind == REQUEST_OPEN)
			close_once(file);
		fuse_reply_err(req, ENOMEM);
		return;
	}
	*waiting = (struct fuse_request){ request, file, req };
	file->pid = fuse_req_ctx(req)->pid;
	fuse_req_interrupt_func(req, note_interrupt, file->daemon);
	feed_submit(&file->feed, &waiting->request);
}

/* A second open of one node, as through /dev/stdin, must agree with the first on its size. */
static int find_or_create(struct daemon *daemon, struct node *node, struct open_file **ret)
{
	static const struct feed_ops ops = { open_document, finish_document, answer, notify,
					     destroy };
	struct open_file *file;

	guard(&daemon->lock);
	if (daemon->file_count >= MAX_OPEN_FILES) {
		error_log_add(daemon->log, "%d files are open already: close some", MAX_OPEN_FILES);
		return -EMFILE;
	}
	file = node->file;
	if (!file) {
		file = calloc(1, sizeof(*file));
		if (!file)
			return -ENOMEM;
		feed_init(&file->feed, &ops, &daemon->workers, &daemon->stockroom);
		file->daemon = daemon;
		file->type = node->type;
		file->place = place_copy(&node->place);
		file->is_stream = file_is_stream(node->type, &node->place);
		file->node = node;
		node->file = file->is_stream ? NULL : file;
		node->has_true_size = node->kernel_has_size = false;
		LIST_INSERT_HEAD(&daemon->files, file, link);
	}
	file->opens++;
	daemon->file_count++;
	*ret = file;
	return 0;
}

void op_open(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
	struct daemon *daemon = fuse_req_userdata(req);
	struct open_file *file;
	int err = -EROFS;

	if ((info->flags & O_ACCMODE) == O_RDONLY)
		err = find_or_create(daemon, node_of(&daemon->nodes, ino), &file);
	if (err)
		fuse_reply_err(req, -err);
	else
		submit(file, req, (struct request){ .kind = REQUEST_OPEN });
}

void op_read(fuse_req_t req, fuse_ino_t ino, size_t size, off_t offset, struct fuse_file_info *info)
{
	struct open_file *file = file_from(info);
	bool is_for_page_cache = !info->lock_owner;

	/*
	 * sendfile, splice and mmap stop at the size that the kernel has. Refused, tools use
	 * read().
	 */
	if (is_for_page_cache && !file->node->kernel_has_size) {
		fuse_reply_err(req, EINVAL);
		return;
	}
	if (file->is_stream && size > LARGEST_READ)
		size = LARGEST_READ;
	submit(file, req,
	       (struct request){ .kind = REQUEST_READ,
				 .offset = offset,
				 .size = size,
				 .may_wait = !(info->flags & O_NONBLOCK),
				 .must_fill = is_for_page_cache });
}

void op_poll(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info,
	     struct fuse_pollhandle *handle)
{
	struct open_file *file = file_from(info);

	if (handle)
		fuse_pollhandle_destroy(swap_poller(file, handle));
	submit(file, req, (struct request){ .kind = REQUEST_POLL, .size = 1, .may_wait = handle });
}

void op_release(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
	close_once(file_from(info));
	fuse_reply_err(req, 0);
}

/* Few programs retry an open, so Ctrl-Z or a timer must not fail one. */
static bool is_interrupted(struct request *request)
{
	fuse_req_t req = container_of(request, struct fuse_request, request)->req;

	return fuse_req_interrupted(req) &&
	       (request->kind != REQUEST_OPEN || process_is_told_to_end(fuse_req_ctx(req)->pid));
}

static bool is_any(struct request *request)
{
	return true;
}

void open_files_cancel(struct daemon *daemon, bool all)
{
	struct request_list cancelled = TAILQ_HEAD_INITIALIZER(cancelled);
	struct request *request, *next;
	struct open_file *file;

	pthread_mutex_lock(&daemon->lock);
	LIST_FOREACH(file, &daemon->files, link)
		feed_cancel(&file->feed, all ? is_any : is_interrupted, &cancelled);
	pthread_mutex_unlock(&daemon->lock);

	for (request = TAILQ_FIRST(&cancelled); request; request = next) {
		next = TAILQ_NEXT(request, link);
		answer(&container_of(request, struct fuse_request, request)->file->feed, request,
		       all ? -ENOTCONN : -EINTR, NULL, 0);
	}
}

void open_files_close_all(struct daemon *daemon)
{
	while (!LIST_EMPTY(&daemon->files))
		close_once(LIST_FIRST(&daemon->files));
}
