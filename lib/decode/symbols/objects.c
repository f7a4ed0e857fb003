// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/symbols/objects.h"

#include <errno.h>

struct known_text {
	struct hash_link link;
	uint64_t offset;
	const char *text; /* empty if there is none; it may be another's */
	char own_text[];
};

struct listed_object {
	struct hash_link link;
	struct object *object; /* a reference; its id is the key */
};

struct objects {
	atomic_uint refs;
	pthread_mutex_t lock;
	struct hash_map by_id;
	uint32_t last_id;
	struct objects *origin; /* of a snapshot: a reference */
	struct symtab *symtab;
};

int object_init(struct object *object, const struct object_ops *ops, const char *path)
{
	const char *slash;

	object->ops = ops;
	object->path = strdup(path);
	if (!object->path)
		return -ENOMEM;
	slash = strrchr(object->path, '/');
	object->name = slash && slash[1] ? slash + 1 : object->path;
	pthread_mutex_init(&object->lock, NULL);
	object->refs = 1;
	return 0;
}

static void empty_object(struct object *object)
{
	const struct object_ops *ops = take_ptr(object->ops);

	if (ops && ops->deinit)
		ops->deinit(object);
	for (size_t i = 0; i < OBJECT_TEXT_COUNT; i++)
		hash_map_clear(&object->texts[i], free);
	free((char *)take_ptr(object->path));
}

struct object *object_ref(struct object *object)
{
	if (object)
		object->refs++;
	return object;
}

void object_unref(struct object *object)
{
	if (!object || --object->refs)
		return;
	empty_object(object);
	free(object);
}

/* NULL if out of memory. */
static struct known_text *remember(struct object *object, enum object_text text, uint64_t offset,
				   struct bytes answer)
{
	size_t len = MIN(answer.len, OBJECT_TEXT_MAX_SIZE);
	auto_free struct known_text *known = calloc(1, sizeof(*known) + len + 1);

	if (!known)
		return NULL;
	known->offset = offset;
	known->text = known->own_text;
	if (len)
		memcpy(known->own_text, answer.data, len);
	if (hash_map_add(&object->texts[text], &known->link, &known->offset, sizeof(offset)))
		return NULL;
	object->texts_size += sizeof(*known) + len;
	return take_ptr(known);
}

const char *object_text(struct object *object, enum object_text text, uint64_t offset)
{
	auto_buf struct buf answer = { 0 };
	struct known_text *known;

	guard(&object->lock);
	known = hash_map_find(&object->texts[text], &offset, sizeof(offset));
	if (!known && object->ops) {
		object->ops->look_up(object, text, offset, &answer);
		if (!answer.failed)
			known = remember(object, text, offset,
					 (struct bytes){ (uint8_t *)answer.data, answer.len });
	}
	return known && *known->text ? known->text : NULL;
}

int object_tell_text(struct object *object, enum object_text text, struct bytes answer,
		     const uint64_t *offsets, size_t count)
{
	struct hash_map *texts = &object->texts[text];
	const char *shared = NULL;

	guard(&object->lock);
	for (size_t i = 0; i < count; i++) {
		struct known_text *known;

		if (hash_map_find(texts, &offsets[i], sizeof(offsets[i])))
			continue;
		known = remember(object, text, offsets[i], shared ? (struct bytes){ 0 } : answer);
		if (!known)
			return -ENOMEM;
		known->text = shared = shared ?: known->text;
	}
	return 0;
}

struct objects *objects_create(void)
{
	auto_free struct objects *objects = calloc(1, sizeof(*objects));

	if (!objects)
		return NULL;
	objects->symtab = symtab_create_for(objects);
	if (!objects->symtab)
		return NULL;
	objects->refs = 1;
	pthread_mutex_init(&objects->lock, NULL);
	return take_ptr(objects);
}

struct objects *objects_ref(struct objects *objects)
{
	if (objects)
		objects->refs++;
	return objects;
}

static void unlist(struct objects *objects, struct listed_object *listed)
{
	hash_map_remove(&objects->by_id, &listed->link);
	free(listed);
}

void objects_unref(struct objects *objects)
{
	while (objects && !--objects->refs) {
		struct objects *origin = objects->origin;

		hash_map_for_each(struct listed_object, listed, &objects->by_id) {
			struct object *object = listed->object;

			unlist(objects, listed);
			if (!origin)
				empty_object(object);
			object_unref(object);
		}
		symtab_unref(objects->symtab);
		free(objects);
		objects = origin;
	}
}

static struct listed_object *find_listed(const struct objects *objects, uint32_t id)
{
	return hash_map_find(&objects->by_id, &id, sizeof(id));
}

static int list(struct objects *objects, struct object *object)
{
	struct listed_object *listed = malloc(sizeof(*listed));

	if (!listed ||
	    hash_map_add(&objects->by_id, &listed->link, &object->id, sizeof(object->id))) {
		free(listed);
		return -ENOMEM;
	}
	listed->object = object;
	objects->last_id = MAX(objects->last_id, object->id);
	return 0;
}

static int put_object(struct objects *objects, uint32_t id, struct object *object)
{
	if (!id || hash_map_count(&objects->by_id) == OBJECTS_MAX)
		return -E2BIG;
	if (find_listed(objects, id))
		return -EEXIST;
	object->id = id;
	return list(objects, object);
}

int objects_add(struct objects *objects, struct object *object)
{
	guard(&objects->lock);
	return put_object(objects, objects->last_id + 1, object);
}

int objects_add_saved(struct objects *objects, uint32_t id, const char *path, struct object **ret)
{
	auto_free struct object *object = calloc(1, sizeof(*object));
	int err;

	if (!object || object_init(object, NULL, path))
		return -ENOMEM;
	guard(&objects->lock);
	err = put_object(objects, id, object);
	if (err)
		empty_object(object);
	else
		*ret = take_ptr(object);
	return err;
}

void objects_drop(struct objects *objects, struct object *object)
{
	pthread_mutex_lock(&objects->lock);
	unlist(objects, find_listed(objects, object->id));
	pthread_mutex_unlock(&objects->lock);
	object_unref(object);
}

static int copy_list(struct objects *to, struct objects *from)
{
	guard(&from->lock);
	hash_map_for_each(struct listed_object, listed, &from->by_id) {
		if (list(to, listed->object))
			return -ENOMEM;
		object_ref(listed->object);
	}
	return 0;
}

struct objects *objects_snapshot(struct objects *objects)
{
	struct objects *snapshot = objects_create();

	if (!snapshot)
		return NULL;
	snapshot->origin = objects_ref(objects);
	if (copy_list(snapshot, objects))
		objects_unref(take_ptr(snapshot));
	return snapshot;
}

struct object *objects_get(struct objects *objects, uint32_t id)
{
	struct listed_object *listed;

	if (!objects)
		return NULL;
	if (objects->origin && id > objects->last_id)
		objects = objects->origin;
	guard(&objects->lock);
	listed = find_listed(objects, id);
	return listed ? object_ref(listed->object) : NULL;
}

struct object *objects_find(struct objects *objects, uint32_t id)
{
	struct object *object = objects_get(objects, id);

	if (object)
		object->refs--;
	return object;
}

struct symtab *objects_symtab(struct objects *objects, struct symtab *kernel)
{
	if (!objects)
		return symtab_ref(kernel);
	guard(&objects->lock);
	symtab_follow(&objects->symtab, kernel);
	return symtab_ref(objects->symtab);
}
