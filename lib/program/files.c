// SPDX-License-Identifier: LGPL-2.1-or-later
#include "program/files.h"

#include "base/parse.h"
#include "program/cache.h"
#include "program/elf_object.h"
#include "program/jit_object.h"

#define DELETED " (deleted)"

/* What an object takes with no names or tables, and how often its path is kept. */
#define EMPTY_OBJECT_SIZE (2 * KIB)
#define PATH_COPIES 3

/* Pruning looks at every mapping, so it waits for this many new objects. */
#define PRUNE_MIN_GROWTH 64
#define PRUNE_GROWTH_SHARE 16

/* What tells one file, or one JIT, from another. The path and the build-id follow it. */
struct file_key {
	uint64_t inode, generation;
	uint32_t major, minor;
	int32_t pid;
	uint32_t is_high_vdso;
};

struct known_file {
	struct hash_link link;
	struct object *object; /* the latest with this key, or NULL */
	char key[];
};

struct program_files {
	struct objects *objects;
	struct file_search search;
	struct error_log *log;
	struct hash_map known;
	ARRAY(struct object *) made;
	size_t prune_at; /* a count of those */
	uint64_t uses;
	struct buf key, path; /* scratch space */
};

struct program_files *program_files_create(struct objects *objects,
					   const struct file_search *search, struct error_log *log)
{
	auto_free struct program_files *files = calloc(1, sizeof(*files));

	if (!files)
		return NULL;
	files->search = *search;
	files->search.symfs = search->symfs ? strdup(search->symfs) : NULL;
	if (search->symfs && !files->search.symfs)
		return NULL;
	files->objects = objects_ref(objects);
	files->log = log;
	return take_ptr(files);
}

void program_files_destroy(struct program_files *files)
{
	if (!files)
		return;
	hash_map_clear(&files->known, free);
	array_deinit(&files->made);
	objects_unref(files->objects);
	buf_deinit(&files->key);
	buf_deinit(&files->path);
	free((char *)files->search.symfs);
	free(files);
}

bool is_anonymous_memory(const char *path)
{
	/* The last two are where .NET and Android keep their JITs' code. */
	static const char *const prefixes[] = { "//anon",	  "[anon",
						"[heap]",	  "[stack",
						"/dev/zero",	  "/SYSV",
						"/anon_hugepage", "/memfd:doublemapper",
						"/memfd:jit-" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (skip_prefix(path, prefixes[i]))
			return true;
	return !*path;
}

static void make_key(struct program_files *files, const struct mapped_file *file)
{
	/* /proc gives no generation. A live object checks for itself that its file is the same. */
	struct file_key key = { file->inode, files->search.is_live ? 0 : file->generation,
				file->major, file->minor,
				.is_high_vdso = *file->path == '[' && file->end > UINT32_MAX };

	buf_clear(&files->key);
	if (is_anonymous_memory(file->path)) {
		buf_add(&files->key, &(struct file_key){ .pid = file->pid }, sizeof(key));
		return;
	}
	buf_add(&files->key, &key, sizeof(key));
	buf_add(&files->key, file->path, strlen(file->path) + 1);
	buf_add(&files->key, file->build_id.data, file->build_id.len);
}

static struct known_file *find_known(struct program_files *files, const struct mapped_file *file)
{
	auto_free struct known_file *added = NULL;
	struct known_file *known;

	make_key(files, file);
	if (files->key.failed)
		return NULL;
	known = hash_map_find(&files->known, files->key.data, files->key.len);
	if (known)
		return known;
	added = calloc(1, sizeof(*added) + files->key.len);
	if (!added)
		return NULL;
	memcpy(added->key, files->key.data, files->key.len);
	if (hash_map_add(&files->known, &added->link, added->key, files->key.len))
		return NULL;
	return take_ptr(added);
}

/* NULL if out of memory. */
static const char *without_deleted(struct program_files *files, const char *path)
{
	size_t len = strlen(path);

	if (len <= strlen(DELETED) || strcmp(path + len - strlen(DELETED), DELETED) != 0)
		return path;
	buf_clear(&files->path);
	buf_add(&files->path, path, len - strlen(DELETED));
	return buf_string(&files->path);
}

static struct object *object_for(struct program_files *files, const struct mapped_file *file,
				 struct object *latest)
{
	if (!is_anonymous_memory(file->path))
		return elf_object_for(file, latest, &files->search, files->log);
	if (latest && jit_object_takes(latest, file))
		return latest;
	return jit_object_create(file, &files->search, files->log);
}

static void note_use(void *context, struct object *object)
{
	object->last_use = ++((struct program_files *)context)->uses;
}

struct object *program_files_find(struct program_files *files, const struct mapped_file *file)
{
	struct mapped_file tidy = *file;
	struct known_file *known;
	struct object *object;
	int err;

	tidy.path = without_deleted(files, file->path);
	known = tidy.path ? find_known(files, &tidy) : NULL;
	object = known ? object_for(files, &tidy, known->object) : NULL;
	if (files->search.is_live)
		cache_expire(CACHE_DESCRIPTORS);
	if (object)
		note_use(files, object);
	if (!object || object == known->object)
		return object;
	err = array_reserve(&files->made, 1) ? objects_add(files->objects, object) : -ENOMEM;
	if (err == -E2BIG)
		error_log_add(
			files->log,
			"the trace has too many programs and JITs, so the code of any more has no names");
	if (err) {
		object_unref(object);
		return NULL;
	}
	array_put(&files->made, object);
	known->object = object;
	return object;
}

static int compare_latest_first(const void *left, const void *right)
{
	const struct object *a = *(struct object *const *)left, *b = *(struct object *const *)right;

	return (a->last_use < b->last_use) - (a->last_use > b->last_use);
}

/* Sorts the objects, and returns how many stay. Those used after @mapped_since are mapped. */
static size_t choose_kept(struct program_files *files, uint64_t mapped_since)
{
	size_t count = 0;

	qsort(files->made.items, files->made.count, sizeof(struct object *), compare_latest_first);
	for (size_t size = 0; count < files->made.count && size < UNMAPPED_OBJECTS_MAX_SIZE;) {
		const struct object *object = files->made.items[count++];

		if (object->last_use <= mapped_since)
			size += EMPTY_OBJECT_SIZE + PATH_COPIES * strlen(object->path) +
				object->texts_size;
	}
	return count;
}

static void forget_older(struct program_files *files, uint64_t last_use)
{
	hash_map_for_each(struct known_file, known, &files->known) {
		if (known->object && known->object->last_use >= last_use)
			continue;
		hash_map_remove(&files->known, &known->link);
		free(known);
	}
}

void program_files_prune(struct program_files *files, struct address_spaces *spaces)
{
	uint64_t before = files->uses;
	size_t kept;

	if (files->made.count <= files->prune_at)
		return;
	address_spaces_each_object(spaces, note_use, files);
	kept = choose_kept(files, before);
	forget_older(files, files->made.items[kept - 1]->last_use);
	while (files->made.count > kept)
		objects_drop(files->objects, files->made.items[--files->made.count]);
	files->prune_at = kept + MAX(kept / PRUNE_GROWTH_SHARE, PRUNE_MIN_GROWTH);
}
