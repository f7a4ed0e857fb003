/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An event's format file, parsed: its name, id and fields. Immutable, and owned by a catalog. */
#pragma once

#include "base/abi.h"
#include "base/buf.h"

#define FORMAT_MAX_SIZE MIB
#define TASK_NAME_SIZE 16

enum field_kind {
	FIELD_INTEGER,
	FIELD_POINTER,
	FIELD_STRING,
	FIELD_ARRAY, /* of integers, each element_size bytes */
};

enum field_place {
	FIELD_FIXED,
	FIELD_DATA_LOC,
	FIELD_REL_LOC,
	FIELD_TAIL, /* from its offset to the end of the record */
};

struct field {
	const char *name;
	const char *type; /* as declared */
	enum field_kind kind;
	enum field_place place;
	uint32_t offset;
	uint32_t size;
	uint32_t element_size;
	bool is_signed;
	bool is_common;
};

struct event_type {
	const char *system;
	const char *name;
	const char *format; /* the whole file */
	size_t format_len;
	uint16_t id;
	uint32_t index; /* counts from 0 within the catalog, for tables by type */
	struct abi abi;
	uint32_t pid_offset; /* of common_pid, 4 bytes */
	size_t field_count;
	const struct field *fields;
};

/* An event's payload, which may be shorter than its type says. */
struct record {
	const struct event_type *type; /* NULL if no format has its id */
	const uint8_t *data;
	uint32_t size;
};

struct bytes {
	const uint8_t *data;
	size_t len;
};

const struct field *event_type_field(const struct event_type *type, const char *name);

/* These two return false if the field is not within the record. */

/* An integer or pointer as its declared type, sign-extended if that is signed. */
bool record_integer(const struct record *record, const struct field *field, uint64_t *ret);
/* A field's content. A string ends before its NUL. */
bool record_bytes(const struct record *record, const struct field *field, struct bytes *ret);

/* Whether the record's own fields (as prev_pid and prev_comm) name task @pid. */
bool record_names_task(const struct record *record, int32_t pid, char name[TASK_NAME_SIZE]);
