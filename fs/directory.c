// SPDX-License-Identifier: LGPL-2.1-or-later
#include "directory.h"

#include <limits.h>
#include <sys/stat.h>

#include "attributes.h"
#include "file_ops.h"

/* A link's view is beside the directory that it is in. */
#define LINK_PREFIX "../"

struct listing {
	struct job job;
	fuse_req_t req;
	struct place place;
	uint64_t inode;
	off_t skip;
	size_t room;
	off_t count;
	struct buf entries;
};

/* A link's path is one view, and the slash after that is no part of its target. */
static int link_view_len(const struct node *node)
{
	return (int)strlen(node->place.query->path) - 1;
}

static uint64_t size_of(const struct node *node)
{
	if (node->is_link)
		return strlen(LINK_PREFIX) + link_view_len(node);
	return node->type ? node->size : 0;
}

void op_lookup(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	struct daemon *daemon = fuse_req_userdata(req);
	struct error error;
	struct node *node;
	int err =
		node_look_up(&daemon->nodes, node_of(&daemon->nodes, parent), name, &node, &error);

	if (err) {
		if (err != -ENOENT || strchr(name, '='))
			error_log_add(daemon->log, "%s", error.message);
		fuse_reply_err(req, -err);
		return;
	}
	if (fuse_reply_entry(
		    req, &(struct fuse_entry_param){
				 node->id, .attr = node_attributes(daemon, node, size_of(node)) }))
		node_forget(&daemon->nodes, node, 1);
	if (!daemon->is_stopping)
		evictor_run(&daemon->evictor, &daemon->nodes, daemon->session);
}

void op_forget(fuse_req_t req, fuse_ino_t ino, uint64_t count)
{
	struct daemon *daemon = fuse_req_userdata(req);

	node_forget(&daemon->nodes, node_of(&daemon->nodes, ino), count);
	fuse_reply_none(req);
}

void op_getattr(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
	struct daemon *daemon = fuse_req_userdata(req);
	struct node *node = node_of(&daemon->nodes, ino);
	bool has_true_size = node->has_true_size;
	struct stat attributes = node_attributes(daemon, node, size_of(node));

	if (node_has_placeholder(node))
		recent_stats_add(
			&daemon->recent_stats,
			(struct recent_stat){ fuse_req_ctx(req)->pid, node->inode, node->id });
	/* The page cache asks by itself, and names the open file, which fstat does not. */
	else if (!info || !node->belief.is_cached)
		node->belief.has_asked_again = true;
	if (node->type && stream_answers_getattr(req, node, info))
		return;
	node->kernel_has_size = has_true_size;
	fuse_reply_attr(req, &attributes, 0);
}

/* For df: keep=, and what is used of it. A saved trace keeps nothing, and has frozen_max= there. */
void op_statfs(fuse_req_t req, fuse_ino_t ino)
{
	struct source *source = ((struct daemon *)fuse_req_userdata(req))->source;
	struct store_usage usage = store_usage(&source->store);
	uint64_t size = source->is_live ? usage.keep : usage.frozen_max,
		 room = size - MIN(size, source->is_live ? usage.kept : usage.captured);

	fuse_reply_statfs(req, &(struct statvfs){ .f_bsize = KIB,
						  .f_frsize = KIB,
						  .f_blocks = size / KIB,
						  .f_bfree = room / KIB,
						  .f_bavail = room / KIB,
						  .f_namemax = NAME_MAX });
}

void op_readlink(fuse_req_t req, fuse_ino_t ino)
{
	struct daemon *daemon = fuse_req_userdata(req);
	const struct node *node = node_of(&daemon->nodes, ino);
	auto_buf struct buf target = { 0 };

	buf_printf(&target, LINK_PREFIX "%.*s", link_view_len(node), node->place.query->path);
	if (buf_string(&target))
		fuse_reply_readlink(req, target.data);
	else
		fuse_reply_err(req, ENOMEM);
}

static void add_entry(struct listing *listing, const char *name, uint64_t inode, mode_t type)
{
	size_t size = fuse_add_direntry(listing->req, NULL, 0, name, NULL, 0);
	struct stat attributes = { .st_ino = inode, .st_mode = type };
	char *end;

	if (listing->count++ < listing->skip)
		return;
	end = size <= listing->room ? buf_reserve(&listing->entries, size) : NULL;
	listing->room = end ? listing->room - size : 0;
	if (end)
		listing->entries.len += fuse_add_direntry(listing->req, end, size, name,
							  &attributes, listing->count);
}

static void add_child(struct listing *listing, const char *name, mode_t type)
{
	add_entry(listing, name, node_child_inode(listing->inode, name), type);
}

static int add_directory(void *context, const char *name)
{
	add_child(context, name, S_IFDIR);
	return 0;
}

static int add_link(void *context, const char *name)
{
	add_child(context, name, S_IFLNK);
	return 0;
}

static int fill(struct listing *listing)
{
	const struct place *place = &listing->place;

	add_entry(listing, ".", listing->inode, S_IFDIR);
	add_entry(listing, "..", FUSE_ROOT_ID, S_IFDIR);
	if (place->kind == PLACE_LINKS)
		return place_each_link(place, add_link, listing);
	for (const struct file_type *type = file_types; type->name; type++)
		if (file_is_listed(type, place))
			add_child(listing, type->name, S_IFREG);
	return place_each_directory(place, add_directory, listing);
}

/* Frees @listing. */
static void answer(struct listing *listing, int err)
{
	auto_buf struct buf entries = listing->entries;
	fuse_req_t req = listing->req;

	place_deinit(&listing->place);
	free(listing);
	if (err || entries.failed)
		fuse_reply_err(req, err ? -err : ENOMEM);
	else
		fuse_reply_buf(req, entries.data, entries.len);
}

static void run_listing(struct job *job, struct worker *worker)
{
	struct listing *listing = container_of(job, struct listing, job);

	answer(listing, worker ? fill(listing) : -ENOTCONN);
}

/* The listing is made afresh for each call, so that an open directory costs nothing. */
void op_readdir(fuse_req_t req, fuse_ino_t ino, size_t size, off_t offset,
		struct fuse_file_info *info)
{
	struct daemon *daemon = fuse_req_userdata(req);
	const struct node *node = node_of(&daemon->nodes, ino);
	struct listing *listing = malloc(sizeof(*listing));

	if (!listing) {
		fuse_reply_err(req, ENOMEM);
		return;
	}
	*listing = (struct listing){ .job = { .run = run_listing, .kind = JOB_BLOCKING },
				     .req = req,
				     .place = place_copy(&node->place),
				     .inode = node->inode,
				     .skip = offset,
				     .room = size };
	/* The kernel does not say which events are enabled while somebody is enabling more. */
	if (node->place.kind == PLACE_LINKS)
		executor_add(&daemon->exec.executor, &listing->job);
	else
		answer(listing, fill(listing));
}
