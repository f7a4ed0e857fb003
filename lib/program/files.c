// SPDX-License-Identifier: LGPL-2.1-or-later
#include "program/files.h"

#include <fcntl.h>

#include "program/elf_object.h"

struct known_file {
	struct hash_link link;
	struct object *object;
};

struct program_files {
	struct objects *objects;
	struct hash_map by_path;
};

struct program_files *program_files_create(struct objects *objects,
					   const struct file_search *search, struct error_log *log)
{
	struct program_files *files = calloc(1, sizeof(*files));

	if (files)
		files->objects = objects_ref(objects);
	return files;
}

void program_files_destroy(struct program_files *files)
{
	if (!files)
		return;
	hash_map_clear(&files->by_path, free);
	objects_unref(files->objects);
	free(files);
}

bool is_anonymous_memory(const char *path)
{
	return !*path || !strcmp(path, "//anon");
}

struct object *program_files_find(struct program_files *files, const struct mapped_file *file)
{
	struct known_file *known = hash_map_find(&files->by_path, file->path, strlen(file->path));
	struct object *object;

	if (known)
		return known->object;
	object = elf_object_create(file->path, open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
	if (!object || objects_add(files->objects, object))
		return NULL;
	known = calloc(1, sizeof(*known));
	if (known && !hash_map_add(&files->by_path, &known->link, object->path, strlen(file->path)))
		known->object = object;
	else
		free(known);
	return object;
}
