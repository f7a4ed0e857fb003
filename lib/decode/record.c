// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/record.h"

bool record_bytes(const struct record *record, const struct field *field, struct bytes *ret)
{
	uint32_t offset = field->offset, len = field->size, locator;

	if (offset > record->size)
		return false;
	if (field->place == FIELD_TAIL) {
		len = record->size - offset;
	} else if (field->place != FIELD_FIXED) {
		if (record->size - offset < sizeof(locator))
			return false;
		locator = load_u32(record->type->abi, record->data + offset);
		offset = (field->place == FIELD_REL_LOC ? offset + sizeof(locator) : 0);
		offset += locator & 0xffff;
		len = locator >> 16;
		if (!len)
			offset = MIN(offset, record->size);
	}
	if (offset + len > record->size)
		return false;
	*ret = (struct bytes){ record->data + offset, len };
	return true;
}

bool record_string(const struct record *record, const struct field *field, struct bytes *ret)
{
	if (!record_bytes(record, field, ret))
		return false;
	ret->len = strnlen((const char *)ret->data, ret->len);
	return true;
}

bool record_names_task(const struct record *record, int32_t pid, char name[TASK_NAME_SIZE])
{
	for (size_t i = 0; record->type && i < record->type->task_count; i++) {
		const struct task_fields *task = &record->type->tasks[i];
		struct bytes text;
		uint64_t value;

		if (record_integer(record, task->pid, &value) && (int32_t)value == pid &&
		    record_string(record, task->name, &text) && text.len) {
			memset(name, 0, TASK_NAME_SIZE);
			memcpy(name, text.data, MIN(text.len, TASK_NAME_SIZE - 1));
			return true;
		}
	}
	return false;
}

struct bytes record_rest(const struct record *record)
{
	const struct event_type *type = record->type;
	size_t end = type ? sizeof(type->id) : RECORD_HEADER_SIZE;
	/* A program's bytes are only rounded up, but the kernel pads a struct, and perf pads again.
	 */
	size_t padding = !type ? 0 : type->is_user_event ? 3 : 15;

	/* The last field has the greatest offset, which settles it for most records. */
	if (type && type->field_count &&
	    type->fields[type->field_count - 1].offset + type->fields[type->field_count - 1].size +
			    padding >=
		    record->size)
		return (struct bytes){ 0 };
	for (size_t i = 0; type && i < type->field_count; i++) {
		const struct field *field = &type->fields[i];
		struct bytes data;

		if (field->kind == FIELD_STRING_ARRAY || !record_bytes(record, field, &data))
			return (struct bytes){ 0 };
		end = MAX(end, MAX(field->offset + field->size,
				   (size_t)(data.data + data.len - record->data)));
	}
	return end + padding < record->size ?
		       (struct bytes){ record->data + end, record->size - end } :
		       (struct bytes){ 0 };
}

/* Older kernels leave stale bytes after a short stack, and others end it with a mark. */
struct bytes stack_addresses(const struct record *record)
{
	const struct field *callers = event_type_field(record->type, "caller");
	const struct field *size = event_type_field(record->type, "size");
	struct abi abi = record->type->abi;
	struct bytes frames = { 0 };
	uint64_t depth = 0;
	size_t count = 0;

	if (!callers || !record_bytes(record, callers, &frames))
		return (struct bytes){ 0 };
	if (size && size->kind == FIELD_INTEGER)
		record_integer(record, size, &depth);
	for (; count < frames.len / abi.long_size && (!depth || count < depth); count++) {
		uint64_t address =
			load_uint(abi, frames.data + count * abi.long_size, abi.long_size);

		if (address == c_narrow(UINT64_MAX, abi.long_size, false) ||
		    (!address && record->type->stack == STACK_USER))
			break;
	}
	return (struct bytes){ frames.data, count * abi.long_size };
}
