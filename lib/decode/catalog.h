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

#include "base/error.h"
#include "base/error_log.h"
#include "decode/record.h"

#define CATALOG_MAX_TYPES 262144

struct catalog;

struct catalog *catalog_create(struct abi abi, struct error_log *log);
void catalog_destroy(struct catalog *catalog);

struct abi catalog_abi(const struct catalog *catalog);
struct error_log *catalog_log(const struct catalog *catalog);

/*
 * Where enum values come from, if a format needs them: a BTF file, or a directory like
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

/* Notes that @id has no format now, so that a later one is not applied to its records. */
int catalog_add_unknown(struct catalog *catalog, uint16_t id);

uint32_t catalog_generation(const struct catalog *catalog);

/* Takes no lock. NULL if unknown. */
const struct event_type *catalog_find(const struct catalog *catalog, uint16_t id,
				      uint32_t generation);

/* Every type ever added, by its index; NULL past the last. */
const struct event_type *catalog_type_at(struct catalog *catalog, uint32_t index);

/* Compiles @type's print format, once. NULL if memory runs out. */
struct program *catalog_program(struct catalog *catalog, const struct event_type *type);

/* Appends @type's format, under @id, with enum names replaced by their values, so that it needs no
 * BTF. */
void catalog_portable_format(struct catalog *catalog, const struct event_type *type, uint16_t id,
			     struct buf *out);
