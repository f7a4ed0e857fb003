// SPDX-License-Identifier: LGPL-2.1-or-later
#include "attributes.h"

/* cat and others take their read size from it. */
#define PREFERRED_READ_SIZE MIB

static mode_t mode_of(const struct daemon *daemon, const struct node *node)
{
	/* The mount is read-only, but a copy gets these modes, and should be its owner's to change.
	 */
	mode_t allowed = daemon->options->allows_group ? 0750 : 0700;

	if (node->is_link)
		return S_IFLNK | 0777;
	if (node->type && file_starts_trace(node->type, &node->place))
		allowed = 0700;
	return node->type ? S_IFREG | (allowed & 0666) : S_IFDIR | allowed;
}

bool node_has_placeholder(const struct node *node)
{
	return node->type && !node->has_been_opened && node->size == PLACEHOLDER_SIZE;
}

struct stat node_attributes(const struct daemon *daemon, const struct node *node, uint64_t size)
{
	return (struct stat){
		.st_ino = node->inode,
		.st_mode = mode_of(daemon, node),
		.st_nlink = 1,
		.st_uid = getuid(),
		.st_gid = daemon->options->gid,
		.st_size = (off_t)size,
		.st_blksize = node_has_placeholder(node) ? PLACEHOLDER_SIZE : PREFERRED_READ_SIZE,
		/* With fewer, cp and tar take the file to be sparse. */
		.st_blocks = (blkcnt_t)((size + 511) / 512),
		.st_atim = daemon->mounted_at,
		.st_mtim = daemon->mounted_at,
		.st_ctim = daemon->mounted_at,
	};
}
