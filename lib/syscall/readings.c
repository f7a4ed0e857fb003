// SPDX-License-Identifier: LGPL-2.1-or-later
#include "syscall/readings.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>

#include "base/parse.h"
#include "syscall/reading_fields.h"

/* Far more than one call has. Only a damaged trace gets there. */
#define MAX_KEPT_SIZE (256 * KIB)

/* A copy of a record. Its data follows, and then RECORD_SLACK bytes. */
struct reading {
	const struct event_type *type;
	uint64_t time;
	uint64_t pointer;
	uint32_t size;
	bool is_late;
};

int pointee_argument(const struct signature *signature, enum pointee pointee)
{
	switch (pointee) {
	case POINTEE_PATH:
		return signature_find(signature, ARG_PATH, 0);
	case POINTEE_PATH2:
		return signature_find(signature, ARG_PATH, 1);
	case POINTEE_ADDRESS:
		return MAX(signature_find(signature, ARG_ADDRESS, 0),
			   signature_find(signature, ARG_NEW_ADDRESS, 0));
	case POINTEE_ARGV:
		return signature_find(signature, ARG_ARGV, 0);
	default:
		return signature_find(signature, ARG_NEW_DESCRIPTORS, 0);
	}
}

/* Types. */

static const char *const name_prefixes[POINTEE_COUNT] = {
	[POINTEE_PATH] = "path_",
	[POINTEE_PATH2] = "path_",
	[POINTEE_ADDRESS] = "address_",
	[POINTEE_ARGV] = "argv",
	[POINTEE_DESCRIPTORS] = "descriptors_",
};

/* Whether @type reads @pointee from argument @index, or from any if that is -1. */
static bool reads(const struct event_type *type, enum pointee pointee, int index)
{
	const char *rest = skip_prefix(type->name, name_prefixes[pointee]);

	return rest && (!*rest || index < 0 || *rest == '0' + index);
}

/* From Linux 6.19, an entry has the start of a string argument NAME in the field __NAME_val. */
static const struct field *own_string(const struct event_type *type, int index)
{
	const struct field *number = event_type_field(type, "__syscall_nr"), *string;
	char name[NAME_MAX];

	if (!number || (size_t)(number - type->fields) + 1 + index >= type->field_count)
		return NULL;
	snprintf(name, sizeof(name), "__%s_val", number[1 + index].name);
	string = event_type_field(type, name);
	return string && string->kind == FIELD_STRING ? string : NULL;
}

static bool is_path(enum pointee pointee)
{
	return pointee == POINTEE_PATH || pointee == POINTEE_PATH2;
}

pointee_set pointees_in_type(const struct event_type *type, const struct signature *signature)
{
	const char *call = skip_prefix(type->name, "sys_enter_");
	pointee_set set = 0;

	if (!is_reading(type) && !call)
		return 0;
	if (call && !signature && !(signature = signature_named(call)))
		return 0;
	for (enum pointee pointee = 0; pointee < POINTEE_COUNT; pointee++) {
		int index = signature ? pointee_argument(signature, pointee) : -1;

		if (signature && index < 0)
			continue;
		if (call ? is_path(pointee) && own_string(type, index) :
			   reads(type, pointee, index))
			set |= 1U << pointee;
	}
	return set;
}

/* Keeping records. */

void readings_deinit(struct readings *readings)
{
	buf_deinit(&readings->records);
	buf_deinit(&readings->argv);
}

void readings_clear(struct readings *readings)
{
	buf_clear(&readings->records);
	readings->has_late = false;
}

static size_t room_for(uint32_t size)
{
	return sizeof(struct reading) + ((size_t)size + RECORD_SLACK + 7) / 8 * 8;
}

int readings_add(struct readings *readings, const struct record *record, uint64_t time)
{
	struct reading reading = { record->type, time, .size = record->size };
	size_t room = room_for(record->size);
	uint64_t is_late;
	char *end;

	if (!reading_number(record, "is_late", &is_late) ||
	    !reading_number(record, "pointer", &reading.pointer))
		return 0;
	reading.is_late = is_late;
	/* Another call has begun, so the trace lacks the last one's exit. */
	if ((readings->has_late && !is_late) || readings->records.len > MAX_KEPT_SIZE)
		readings_clear(readings);
	readings->has_late = is_late;
	end = buf_reserve(&readings->records, room);
	if (!end)
		return -ENOMEM;
	memcpy(end, &reading, sizeof(reading));
	memcpy(end + sizeof(reading), record->data, record->size);
	readings->records.len += room;
	return 0;
}

/* Finding a call's. */

struct search {
	struct readings *readings;
	const struct call *call;
	enum pointee pointee;
	int index; /* of the argument */
};

/* A late reading from before the entry shows that all up to it are an earlier call's. */
static bool find(const struct search *search, uint64_t pointer, bool is_late, struct record *ret)
{
	const struct buf *records = &search->readings->records;
	struct reading reading;
	bool is_found = false;

	for (size_t at = 0; at < records->len; at += room_for(reading.size)) {
		memcpy(&reading, records->data + at, sizeof(reading));
		if (reading.is_late && reading.time < search->call->entered_at) {
			is_found = false;
		} else if (reading.is_late == is_late && reading.pointer == pointer &&
			   reads(reading.type, search->pointee, search->index)) {
			*ret = (struct record){ reading.type,
						(uint8_t *)records->data + at + sizeof(reading),
						reading.size };
			is_found = true;
		}
	}
	return is_found;
}

static uint64_t pointer_of(const struct search *search)
{
	return search->call->arguments[search->index];
}

static struct pointee_value known(const void *data, size_t len, bool is_cut)
{
	return (struct pointee_value){ { data, len }, true, is_cut };
}

static const struct pointee_value unknown;

/* A probe makes room for no more than PATH_MAX bytes of a string. */
static bool may_be_cut(struct bytes text)
{
	return text.len >= PATH_MAX - 1;
}

/* The first @len bytes of its words. NULL if it lacks any. */
static const uint8_t *read_words(const struct record *record, uint64_t pointer, size_t len)
{
	const struct field *word = event_type_field(record->type, "word0");

	if (!word || word->offset > record->size || len > record->size - word->offset ||
	    !reading_covers(record, pointer, len))
		return NULL;
	return record->data + word->offset;
}

/* Paths. */

/* As readlink(path, path, size) does. The largest structure that such a call fills is statx. */
static bool may_be_overwritten(const struct search *search, size_t len)
{
	const struct call *call = search->call;
	uint64_t path = pointer_of(search), written = MAX(call->result, 256);

	for (int i = 0; call->has_result && call->result >= 0 && i < CALL_MAX_ARGUMENTS; i++) {
		uint64_t other = call->arguments[i];

		if (call->signature->arguments[i].kind == ARG_POINTER &&
		    (other - path <= len || path - other < written))
			return true;
	}
	return false;
}

/*
 * The kernel writes a dot for each byte that it cannot print, and three where it cuts the text. So
 * only what comes before the first dot is certain.
 */
static struct pointee_value own_path(const struct record *entry, int index)
{
	const struct field *field = entry && entry->type ? own_string(entry->type, index) : NULL;
	const uint8_t *dot;
	struct bytes text;

	if (!field || !reading_string(entry, field->name, &text))
		return unknown;
	dot = memchr(text.data, '.', text.len);
	if (dot == text.data)
		return unknown;
	return known(text.data, dot ? (size_t)(dot - text.data) : text.len, dot);
}

static struct pointee_value find_path(const struct search *search, const struct record *entry)
{
	struct record record;
	struct bytes text;

	for (int is_late = 0; is_late < 2; is_late++)
		if (find(search, pointer_of(search), is_late, &record) &&
		    reading_string(&record, "text", &text) &&
		    !(is_late && may_be_overwritten(search, text.len)))
			return known(text.data, text.len, may_be_cut(text));
	return own_path(entry, search->index);
}

/* Addresses and descriptors. */

static struct pointee_value read_address(const struct search *search, bool is_late, uint32_t len)
{
	const uint8_t *bytes;
	struct record record;

	if (len > ADDRESS_WORDS * 8 || !find(search, pointer_of(search), is_late, &record))
		return unknown;
	bytes = read_words(&record, pointer_of(search), len);
	return bytes ? known(bytes, len, false) : unknown;
}

static bool read_length(const struct search *search, bool is_late, uint64_t *ret)
{
	struct record record;

	return find(search, pointer_of(search), is_late, &record) &&
	       reading_length(&record, search->call->arguments[search->index + 1], ret);
}

static bool has_succeeded(const struct call *call)
{
	return call->has_result && call->result >= 0;
}

/* The call says how long the whole address is, and writes only as much as it was given room for. */
static struct pointee_value find_new_address(const struct search *search)
{
	struct pointee_value value;
	uint64_t room, len;

	if (!has_succeeded(search->call) || !read_length(search, false, &room) ||
	    !read_length(search, true, &len))
		return unknown;
	value = read_address(search, true, MIN(len, room));
	value.is_cut = value.is_known && len > room;
	return value;
}

static struct pointee_value find_address(const struct search *search)
{
	const struct call *call = search->call;
	struct pointee_value value;

	if (search->index + 1 == CALL_MAX_ARGUMENTS)
		return unknown;
	if (call->signature->arguments[search->index].kind == ARG_NEW_ADDRESS)
		return find_new_address(search);
	value = read_address(search, false, call->arguments[search->index + 1]);
	return value.is_known ? value :
				read_address(search, true, call->arguments[search->index + 1]);
}

static struct pointee_value find_descriptors(const struct search *search)
{
	int32_t *descriptors = search->readings->descriptors;
	const uint8_t *bytes;
	struct record record;

	if (!has_succeeded(search->call) || !find(search, pointer_of(search), true, &record))
		return unknown;
	bytes = read_words(&record, pointer_of(search), 2 * sizeof(*descriptors));
	if (!bytes)
		return unknown;
	for (size_t i = 0; i < 2; i++)
		descriptors[i] = (int32_t)load_uint(record.type->abi, bytes + 4 * i, 4);
	return known(descriptors, 2 * sizeof(*descriptors), false);
}

/* Lists of strings. */

static enum argv_slot read_slot(const struct search *search, size_t number, struct bytes *ret)
{
	size_t index = number % ARGV_PART_SLOTS;
	uint64_t part = pointer_of(search) + 8 * (number - index);
	struct record record;

	for (int is_late = 0; is_late < 2; is_late++) {
		enum argv_slot slot = find(search, part, is_late, &record) ?
					      reading_slot(&record, part, index, ret) :
					      ARGV_UNREADABLE;

		if (slot == ARGV_STRING && may_be_cut(*ret))
			break;
		if (slot == ARGV_STRING || slot == ARGV_END)
			return slot;
	}
	return ARGV_UNREADABLE;
}

/* The list is cut at the first string that is not known. */
static struct pointee_value find_argv(const struct search *search)
{
	struct buf *argv = &search->readings->argv;
	enum argv_slot slot = ARGV_STRING;
	struct bytes text;

	buf_clear(argv);
	for (size_t number = 0; slot == ARGV_STRING; number++) {
		slot = read_slot(search, number, &text);
		if (slot == ARGV_STRING)
			buf_add(argv, text.data, text.len + 1);
	}
	if (!buf_string(argv) || (slot == ARGV_UNREADABLE && !argv->len))
		return unknown;
	return known(argv->data, argv->len, slot == ARGV_UNREADABLE);
}

int readings_find_pointees(struct readings *readings, const struct record *entry, struct call *call)
{
	memset(call->pointees, 0, sizeof(call->pointees));
	if (!call->signature || !call->has_arguments)
		return 0;
	for (enum pointee pointee = 0; pointee < POINTEE_COUNT; pointee++) {
		struct search search = { readings, call, pointee,
					 pointee_argument(call->signature, pointee) };

		if (search.index < 0)
			continue;
		if (is_path(pointee))
			call->pointees[pointee] = find_path(&search, entry);
		else if (pointee == POINTEE_ADDRESS)
			call->pointees[pointee] = find_address(&search);
		else if (pointee == POINTEE_ARGV)
			call->pointees[pointee] = find_argv(&search);
		else
			call->pointees[pointee] = find_descriptors(&search);
	}
	return readings->argv.failed ? -ENOMEM : 0;
}
