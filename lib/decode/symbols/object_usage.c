// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/symbols/object_usage.h"

#include <errno.h>
#include <inttypes.h>

#include "base/escape.h"
#include "decode/symbols/object_notes.h"
#include "decode/symbols/stack_record.h"

#define OFFSETS_PER_LINE 256

/* A use is of an enum object_text, or of this, which sorts before them. */
#define THE_OBJECT (-1)

struct use_key {
	int32_t kind;
	uint32_t id;
	uint64_t offset;
};

struct object_use {
	struct hash_link link;
	struct use_key key;
	struct object *object; /* a reference */
	const char *text;      /* the object's own; NULL if there is nothing to write */
	uint64_t period;
};

static void destroy_use(void *item)
{
	struct object_use *use = item;

	object_unref(use->object);
	free(use);
}

void object_usage_deinit(struct object_usage *usage)
{
	hash_map_clear(&usage->uses, destroy_use);
	array_deinit(&usage->unwritten);
}

static bool renew(struct object_usage *usage, struct use_key key)
{
	struct object_use *known = hash_map_find(&usage->uses, &key, sizeof(key));

	if (known)
		known->period = usage->period;
	return known;
}

static int insert(struct object_usage *usage, struct use_key key, struct object *object,
		  const char *text)
{
	auto_free struct object_use *use = malloc(sizeof(*use));

	if (!use || !array_reserve(&usage->unwritten, 1))
		return -ENOMEM;
	*use = (struct object_use){ .key = key, object, text, usage->period };
	if (hash_map_add(&usage->uses, &use->link, &use->key, sizeof(key)))
		return -ENOMEM;
	object_ref(object);
	array_put(&usage->unwritten, take_ptr(use));
	return 0;
}

static int add_use(struct object_usage *usage, struct objects *objects, struct use_key key)
{
	struct object *object;
	int err;

	if (likely(renew(usage, key)))
		return 0;
	object = objects_get(objects, key.id);
	if (!object)
		return 0;
	err = insert(usage, key, object,
		     key.kind == THE_OBJECT ? object->path :
					      object_text(object, key.kind, key.offset));
	object_unref(object);
	return err;
}

int object_usage_add(struct object_usage *usage, struct objects *objects,
		     const struct record *stack)
{
	struct stack_layout layout = stack_layout_of(stack);
	struct bytes addresses = stack_addresses(stack);
	struct abi abi = stack->type->abi;
	uint32_t last_id = 0;
	int err = 0;

	for (size_t at = 0; !err && at < addresses.len; at += abi.long_size) {
		uint64_t code = load_uint(abi, addresses.data + at, abi.long_size) - (at > 0);
		struct stack_mapping mapping;
		uint64_t offset;

		if (!stack_layout_find(&layout, abi, code, &mapping))
			continue;
		offset = code - mapping.start + mapping.offset;
		err = add_use(usage, objects,
			      (struct use_key){ OBJECT_FUNCTION, mapping.object, offset });
		if (!err && !at)
			err = add_use(usage, objects,
				      (struct use_key){ OBJECT_LINE, mapping.object, offset });
		if (!err && mapping.object != last_id)
			err = add_use(usage, objects,
				      (struct use_key){ THE_OBJECT, mapping.object, 0 });
		last_id = mapping.object;
	}
	return err;
}

int object_usage_merge(struct object_usage *usage, const struct object_usage *other)
{
	hash_map_for_each(const struct object_use, use, &other->uses)
		if (!renew(usage, use->key) && insert(usage, use->key, use->object, use->text))
			return -ENOMEM;
	return 0;
}

static int compare_uses(const void *left, const void *right)
{
	const struct use_key *a = &(*(struct object_use *const *)left)->key;
	const struct use_key *b = &(*(struct object_use *const *)right)->key;

	if (a->kind != b->kind)
		return a->kind < b->kind ? -1 : 1;
	if (a->id != b->id)
		return a->id < b->id ? -1 : 1;
	return (a->offset > b->offset) - (a->offset < b->offset);
}

static bool can_share_line(const struct object_use *a, const struct object_use *b)
{
	return a->key.kind == b->key.kind && a->object == b->object && b->text &&
	       !strcmp(a->text, b->text);
}

static void write_build_id(const struct object *object, struct buf *out)
{
	buf_add_str(out, object->build_id_size ? " " : " -");
	for (size_t i = 0; i < object->build_id_size; i++)
		buf_printf(out, "%02x", object->build_id[i]);
}

/* Writes a line for the first of @uses, and returns how many it has. */
static size_t write_line(struct object_use *const *uses, size_t left, const char *prefix,
			 struct buf *out)
{
	const struct object_use *first = *uses;
	size_t count = 0;

	if (!first->text)
		return 1;
	buf_printf(out, "%s%s %" PRIu32 " ", prefix,
		   first->key.kind == THE_OBJECT ? "object" : object_text_words[first->key.kind],
		   first->key.id);
	escape_word(out, first->text, strlen(first->text));
	do {
		if (first->key.kind == THE_OBJECT)
			write_build_id(first->object, out);
		else
			buf_printf(out, " %" PRIx64, uses[count]->key.offset);
	} while (++count < MIN(left, OFFSETS_PER_LINE) && can_share_line(first, uses[count]));
	buf_add_char(out, '\n');
	return count;
}

bool object_usage_write(struct object_usage *usage, const char *prefix, size_t max_size,
			struct buf *out)
{
	struct object_use **uses = usage->unwritten.items;
	size_t count = usage->unwritten.count, start = out->len;

	usage->unwritten.count = 0;
	if (count)
		qsort(uses, count, sizeof(struct object_use *), compare_uses);
	for (size_t done = 0; done < count;) {
		size_t line = out->len;

		done += write_line(uses + done, count - done, prefix, out);
		if (out->len - start > max_size) {
			out->len = line;
			return false;
		}
	}
	return true;
}

int object_usage_start_over(struct object_usage *usage, uint64_t period)
{
	if (!array_reserve(&usage->unwritten, hash_map_count(&usage->uses)))
		return -ENOMEM;
	usage->unwritten.count = 0;
	hash_map_for_each(struct object_use, use, &usage->uses) {
		if (use->period >= period) {
			array_put(&usage->unwritten, use);
			continue;
		}
		hash_map_remove(&usage->uses, &use->link);
		destroy_use(use);
	}
	return 0;
}
