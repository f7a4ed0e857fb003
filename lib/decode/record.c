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
