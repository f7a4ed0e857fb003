/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Describes an event type that the kernel has no format for, such as a span's. A catalog then makes
 * the type: see catalog_add_built() and catalog_derive(). That is also where a failed allocation is
 * reported, so the calls here return nothing. One thread uses a builder at a time.
 */
#pragma once

#include "base/buf.h"
#include "decode/event_type.h"

struct type_builder {
	struct abi abi;
	const char *system, *name; /* borrowed */
	const char *call;	   /* as in an event_type, and it must last as long; or NULL */
	struct field_array fields;
	struct buf print_format; /* the caller writes it: a C string literal and its arguments */
	struct arena arena;
	bool has_failed;
};

/* The new type starts with the common fields, which take RECORD_HEADER_SIZE bytes. */
void type_builder_init(struct type_builder *builder, struct abi abi, const char *system,
		       const char *name);
/* The new type has the name, the fields and the print format of @original. */
void type_builder_init_from(struct type_builder *builder, const struct event_type *original);
void type_builder_deinit(struct type_builder *builder);
#define auto_type_builder __attribute__((cleanup(type_builder_deinit)))

/* These copy their strings. A field whose name is taken is left out, as in a format file. */

/*
 * Adds a number or a pointer in a slot of @size bytes, which may be wider than @c_type. For a
 * string or an array that lies after the fields, @c_type is like "__data_loc char[]", and @size
 * is 4.
 */
void type_builder_add(struct type_builder *builder, const char *c_type, const char *name,
		      uint32_t offset, uint32_t size);

/* Adds an array of @count elements. With a @count of 0, it goes on to the end of the record. */
void type_builder_add_array(struct type_builder *builder, const char *element_type,
			    const char *name, uint32_t offset, uint32_t count);

/* Adds a field that is described in full, such as a changed copy of another type's. */
void type_builder_add_field(struct type_builder *builder, const struct field *field);

/* For the catalog. */

/* Appends the type's format file, from the line after its ID on. */
void type_builder_print(const struct type_builder *builder, struct buf *out);

/* Fills in @ret, with memory from @arena. */
int type_builder_finish(const struct type_builder *builder, uint16_t id, struct arena *arena,
			struct event_type *ret, struct error *error);
