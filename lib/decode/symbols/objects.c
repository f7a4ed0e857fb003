// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/symbols/objects.h"

#include <errno.h>
#include <stdatomic.h>

struct known_text {
	struct hash_link link;
	uint64_t offset;
	const char *text; /* empty if there is none; it may be another's */
	char own_text[];
};

struct objects {
	atomic_uint refs;
	pthread_mutex_t lock;
	ARRAY(struct object *) by_id; /* NULL for an id that has none, as 0 has */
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
	return 0;
}

void object_deinit(struct object *object)
{
	for (size_t i = 0; i < OBJECT_TEXT_COUNT; i++)
		hash_map_clear(&object->texts[i], free);
	free((char *)take_ptr(object->path));
}

/* NULL if out of memory. */
static struct known_text *remember(struct hash_map *texts, uint64_t offset, struct bytes answer)
{
	size_t len = MIN(answer.len, OBJECT_TEXT_MAX_SIZE);
	auto_free struct known_text *known = calloc(1, sizeof(*known) + len + 1);

	if (!known)
		return NULL;
	known->offset = offset;
	known->text = known->own_text;
	if (len)
		memcpy(known->own_text, answer.data, len);
	if (hash_map_add(texts, &known->link, &known->offset, sizeof(offset)))
		return NULL;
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
			known = remember(&object->texts[text], offset,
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
		known = remember(texts, offsets[i], shared ? (struct bytes){ 0 } : answer);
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

void object_destroy(struct object *object)
{
	object_deinit(object);
	if (object->ops)
		object->ops->destroy(object);
	else
		free(object);
}

void objects_unref(struct objects *objects)
{
	if (!objects || --objects->refs)
		return;
	array_for_each(object, &objects->by_id)
		if (*object)
			object_destroy(*object);
	array_deinit(&objects->by_id);
	symtab_unref(objects->symtab);
	free(objects);
}

static int put_object(struct objects *objects, uint32_t id, struct object *object)
{
	if (!id || id >= OBJECTS_MAX)
		return -E2BIG;
	while (objects->by_id.count <= id)
		if (!array_add(&objects->by_id, NULL))
			return -ENOMEM;
	if (objects->by_id.items[id])
		return -EEXIST;
	object->id = id;
	objects->by_id.items[id] = object;
	return 0;
}

int objects_add(struct objects *objects, struct object *object)
{
	guard(&objects->lock);
	return put_object(objects, MAX(objects->by_id.count, 1), object);
}

int objects_add_saved(struct objects *objects, uint32_t id, const char *path, struct object **ret)
{
	struct object *object = calloc(1, sizeof(*object));
	int err;

	if (!object)
		return -ENOMEM;
	guard(&objects->lock);
	err = object_init(object, NULL, path) ?: put_object(objects, id, object);
	if (err)
		object_destroy(object);
	else
		*ret = object;
	return err;
}

struct object *objects_find(struct objects *objects, uint32_t id)
{
	if (!objects)
		return NULL;
	guard(&objects->lock);
	return id < objects->by_id.count ? objects->by_id.items[id] : NULL;
}

struct symtab *objects_symtab(struct objects *objects, struct symtab *kernel)
{
	if (!objects)
		return symtab_ref(kernel);
	guard(&objects->lock);
	symtab_follow(&objects->symtab, kernel);
	return symtab_ref(objects->symtab);
}
