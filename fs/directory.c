// SPDX-License-Identifier: LGPL-2.1-or-later
/* Names and attributes. None of this touches a buffer. */
#include <sys/stat.h>

#include "daemon.h"

/* cat and others take their read size from it. */
#define PREFERRED_READ_SIZE MIB

struct listing {
	fuse_req_t req;
	const struct node *node;
	off_t skip;
	size_t room;
	off_t count;
	struct buf entries;
};

static struct stat attributes_of(const struct daemon *daemon, const struct node *node)
{
	mode_t readers = daemon->options->allows_group ? 0770 : 0700;
	uint64_t size = node->type ? node->size : 0;

	return (struct stat){
		.st_ino = node->inode,
		.st_mode = node->type ? S_IFREG | (0444 & readers) : S_IFDIR | (0555 & readers),
		.st_nlink = 1,
		.st_uid = getuid(),
		.st_gid = daemon->options->gid,
		.st_size = (off_t)size,
		.st_blksize = PREFERRED_READ_SIZE,
		/* With fewer, cp and tar take the file to be sparse. */
		.st_blocks = (blkcnt_t)((size + 511) / 512),
		.st_atim = daemon->mounted_at,
		.st_mtim = daemon->mounted_at,
		.st_ctim = daemon->mounted_at,
	};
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
	if (fuse_reply_entry(req, &(struct fuse_entry_param){
					  node->id, .attr = attributes_of(daemon, node) }))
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
	struct stat attributes = attributes_of(daemon, node);

	/* Only a seek from the end comes with a file. Refused, tail reads on to the end. */
	if (info && node->type && file_is_stream(node->type, &node->place)) {
		fuse_reply_err(req, ESPIPE);
		return;
	}
	node->kernel_has_size = has_true_size;
	fuse_reply_attr(req, &attributes, 0);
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

static int add_directory(void *context, const char *name)
{
	struct listing *listing = context;

	add_entry(listing, name, node_child_inode(listing->node, name), S_IFDIR);
	return 0;
}

/* The listing is made afresh for each call, so that an open directory costs nothing. */
void op_readdir(fuse_req_t req, fuse_ino_t ino, size_t size, off_t offset,
		struct fuse_file_info *info)
{
	struct daemon *daemon = fuse_req_userdata(req);
	const struct node *node = node_of(&daemon->nodes, ino);
	struct listing listing = { req, node, offset, size, 0, { 0 } };
	int err;

	add_entry(&listing, ".", node->inode, S_IFDIR);
	add_entry(&listing, "..", FUSE_ROOT_ID, S_IFDIR);
	for (const struct file_type *type = file_types; type->name; type++)
		if (file_is_listed(type, &node->place))
			add_entry(&listing, type->name, node_child_inode(node, type->name),
				  S_IFREG);
	err = place_each_directory(&node->place, add_directory, &listing);
	if (err || listing.entries.failed)
		fuse_reply_err(req, err ? -err : ENOMEM);
	else
		fuse_reply_buf(req, listing.entries.data, listing.entries.len);
	buf_deinit(&listing.entries);
}
