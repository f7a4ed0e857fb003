/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The event types of one kernel, by id.
 *
 * The kernel reuses the id of a removed probe or module. Giving an id a different format therefore
 * starts a new generation, and a record is looked up under the generation in which it was taken.
 * An id's first format holds for all earlier generations too.
 *
 * Any thread may call anything here. Types live as long as the catalog.
 */
#pragma once

#include <stdatomic.h>

#include "base/array.h"
#include "base/error.h"
#include "base/error_log.h"
#include "decode/btf/prototypes.h"
#include "decode/record.h"
#include "decode/type_builder.h"

#define CATALOG_MAX_TYPES 262144

/* What an id means from some generation on. */
struct id_binding {
	struct event_type type; /* has no name if the id had no format */
	uint32_t since;
	const struct id_binding *older;
	_Atomic(struct program *) program;
};

/* The struct is public only so that the lookups, made for every event, can be inline. */
struct catalog {
	struct abi abi;
	struct error_log *log;
	atomic_uint generation;
	atomic_bool has_readings; /* some type is of POINTEE_SYSTEM */
	atomic_bool has_parts;	  /* some type is_part */

	pthread_mutex_t lock;
	struct arena arena;
	ARRAY(const struct event_type *) types; /* by index */
	size_t listed_count;			/* SIZE_MAX until catalog_end_listing() */
	struct catalog *derived;

	/*
	 * Compiling has a lock of its own, so that loading BTF does not hold up the draining of a
	 * ring.
	 */
	pthread_mutex_t compile_lock;
	struct arena programs;
	struct enums *enums;

	struct prototypes *prototypes; /* set before anything is printed */

	_Atomic(const struct id_binding *) by_id[UINT16_MAX + 1];
};

struct catalog *catalog_create(struct abi abi, struct error_log *log);
void catalog_destroy(struct catalog *catalog);

/*
 * Where enum values and prototypes come from, if they are needed: a BTF file, or a directory like
 * /sys/kernel/btf. The catalog takes @fd.
 */
void catalog_use_btf(struct catalog *catalog, int fd);

/*
 * Binds the id in @format to it; the same text again changes nothing. Whatever has a usable ID line
 * is accepted: other damage, or a length over FORMAT_MAX_SIZE, costs detail and is logged when
 * the type is first printed. @ret may be NULL.
 */
int catalog_add(struct catalog *catalog, const char *system, const char *format, size_t len,
		const struct event_type **ret, struct error *error);

/* Binds @id to a type that a source needs and the kernel does not describe. @ret may be NULL. */
int catalog_add_built(struct catalog *catalog, const struct type_builder *builder, uint16_t id,
		      const struct event_type **ret, struct error *error);

/*
 * Finds or adds the type of events that are made while a trace is read, as spans are. Such types
 * have a catalog of their own, so that they take no id from the kernel and are in no export.
 */
int catalog_derive(struct catalog *catalog, const struct type_builder *builder,
		   const struct event_type **ret, struct error *error);

/* The types that are added from now on are found by their ids, but not by catalog_type_at(). */
void catalog_end_listing(struct catalog *catalog);

/* Notes that @id has no format now, so that a later one is not applied to its records. */
int catalog_add_unknown(struct catalog *catalog, uint16_t id);

uint32_t catalog_generation(const struct catalog *catalog);

/* Takes no lock. NULL if unknown. */
static inline const struct event_type *catalog_find(const struct catalog *catalog, uint16_t id,
						    uint32_t generation)
{
	const struct id_binding *binding = catalog->by_id[id];

	while (binding && unlikely(binding->since > generation))
		binding = binding->older;
	return binding && binding->type.name ? &binding->type : NULL;
}

/* Every type ever added, by its index; NULL past the last. */
const struct event_type *catalog_type_at(struct catalog *catalog, uint32_t index);

struct program *catalog_compile(struct catalog *catalog, struct id_binding *binding);

/* Compiles @type's print format, once. NULL if memory runs out. */
static inline struct program *catalog_program(struct catalog *catalog,
					      const struct event_type *type)
{
	struct id_binding *binding = container_of(type, struct id_binding, type);
	struct program *program = binding->program;

	return likely(program) ? program : catalog_compile(catalog, binding);
}

/*
 * Appends @type's format, under @id, with enum names replaced by their values, so that it
 * needs no BTF.
 */
void catalog_portable_format(struct catalog *catalog, const struct event_type *type, uint16_t id,
			     struct buf *out);
