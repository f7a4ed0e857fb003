// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/event_set.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"

#define LIST_MAX_SIZE (16 * MIB)

struct hasher {
	int dir;
	uint64_t hash;
	int err;
};

static void add_number(struct hasher *hasher, uint64_t number)
{
	hasher->hash = ((hasher->hash ^ hasher->hash >> 32) + number) * HASH_MULTIPLIER;
}

static void add_text(struct hasher *hasher, const char *text)
{
	for (; *text; text++)
		add_number(hasher, (uint8_t)*text);
}

static void note_result(struct hasher *hasher, int err)
{
	if (is_shortage(err))
		hasher->err = err;
}

static void add_file(struct hasher *hasher, const char *path)
{
	auto_buf struct buf text = { 0 };
	int err = file_read(hasher->dir, path, LIST_MAX_SIZE, &text);

	note_result(hasher, err);
	add_text(hasher, err ? "" : text.data);
}

/* A probe that is removed and made again has the same line, but may have another id. */
static void add_dynamic_ids(struct hasher *hasher, const char *line)
{
	for (const char *end; *line; line = end + !!*end) {
		const char *name = line + strcspn(line, ":\n");
		char path[PATH_MAX];

		end = strchrnul(line, '\n');
		if (*name++ != ':')
			continue;
		/* A line starts as "p:kprobes/name ", but that of a user event has no system. */
		snprintf(path, sizeof(path), "events/%s%.*s/id", *line == 'u' ? "user_events/" : "",
			 (int)strcspn(name, " \n"), name);
		add_file(hasher, path);
	}
}

/* A module that is loaded again may have other ids too. Its directory then has a new inode. */
static int add_module(void *context, const char *name)
{
	struct hasher *hasher = context;
	struct stat info;

	if (!fstatat(hasher->dir, name, &info, 0))
		add_number(hasher, info.st_ino);
	return 0;
}

int event_set_hash(int tracefs, const char *dynamic_events, uint64_t *ret)
{
	auto_close int modules = open("/sys/module", O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct hasher hasher = { .dir = modules };

	note_result(&hasher, modules < 0 ? last_errno() :
					   file_each_subdir(modules, ".", add_module, &hasher));
	hasher.dir = tracefs;
	add_file(&hasher, "available_events");
	add_text(&hasher, dynamic_events);
	add_dynamic_ids(&hasher, dynamic_events);
	*ret = hasher.hash;
	return hasher.err;
}
