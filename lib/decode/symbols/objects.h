/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * An object is what some code is part of: the kernel, a program's file, or a JIT's output. A trace
 * has a table of them, and its user stacks refer to them by id. Any thread may call anything here.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/buf.h"
#include "base/hash_map.h"
#include "decode/record.h"
#include "decode/symbols/symtab.h"

/* In a table at once. No id is ever used again. */
#define OBJECTS_MAX (1U << 20)
#define BUILD_ID_MAX_SIZE 32

/* A longer name of a function or a line is cut. */
#define OBJECT_TEXT_MAX_SIZE (4 * KIB)

/* What an object can say about an offset in it. */
enum object_text {
	OBJECT_FUNCTION, /* demangled */
	OBJECT_LINE,	 /* FILE:LINE */
	OBJECT_TEXT_COUNT,
};

struct object;

struct object_ops {
	/* Appends the text, or nothing if it has none. The object's lock is held. */
	void (*look_up)(struct object *object, enum object_text text, uint64_t offset,
			struct buf *out);
	/* Optional: lets go of all that the implementation holds. */
	void (*deinit)(struct object *object);
};

struct object {
	const char *name; /* the last part of @path */
	bool is_kernel;
	uint32_t id; /* not 0, once it is in a table */
	const char *path;
	uint8_t build_id[BUILD_ID_MAX_SIZE];
	uint8_t build_id_size;

	const struct object_ops *ops; /* NULL if it has only the texts that it was told */
	pthread_mutex_t lock;
	struct hash_map texts[OBJECT_TEXT_COUNT];
	atomic_size_t texts_size;
	atomic_uint refs;
	uint64_t last_use; /* for whoever made it */
};

/*
 * For an implementation, which begins with @object and is from calloc(). It copies @path, and
 * gives the object one reference.
 */
int object_init(struct object *object, const struct object_ops *ops, const char *path);

/*
 * A reference keeps an object that its table has dropped. Once the table itself has gone, one is
 * good only for object_unref(), so that an idle holder keeps no file open. Both accept NULL.
 */
struct object *object_ref(struct object *object);
void object_unref(struct object *object);

/*
 * NULL if it has none, or memory runs out. A file is measured before it is read, so the first
 * answer stands for as long as the object does.
 */
const char *object_text(struct object *object, enum object_text text, uint64_t offset);

/* Gives the answer for some offsets in advance, as a saved trace does. An earlier one stands. */
int object_tell_text(struct object *object, enum object_text text, struct bytes answer,
		     const uint64_t *offsets, size_t count);

struct objects;

/* It has one reference. NULL if out of memory. */
struct objects *objects_create(void);
/* Both accept NULL. */
struct objects *objects_ref(struct objects *objects);
void objects_unref(struct objects *objects);

/* Takes the reference to @object, and gives it the next id. After a failure, it is still the
 * caller's. */
int objects_add(struct objects *objects, struct object *object);

/* Adds an object with no ops under @id, which a saved trace chose. -EEXIST if that is taken. */
int objects_add_saved(struct objects *objects, uint32_t id, const char *path, struct object **ret);

/* Takes @object out of its table, but not out of the snapshots. */
void objects_drop(struct objects *objects, struct object *object);

/* A table that keeps all that @objects has now, and sees what that gets. NULL if out of memory. */
struct objects *objects_snapshot(struct objects *objects);

/* A reference. NULL if there is none, as with a NULL table. */
struct object *objects_get(struct objects *objects, uint32_t id);
/* The same with no reference, for a table that drops nothing. */
struct object *objects_find(struct objects *objects, uint32_t id);

/* A reference to a symtab that has the tables of @kernel, and @objects, which may be NULL. */
struct symtab *objects_symtab(struct objects *objects, struct symtab *kernel);
