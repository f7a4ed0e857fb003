// SPDX-License-Identifier: LGPL-2.1-or-later
#include "block/tgids.h"

#include <sched.h>

#include "base/parse.h"

int tgids_parse(struct task_table *table, const char *text, const char *prefix)
{
	int err = 0;

	for (const char *end; !err && *text; text = end + !!*end) {
		const char *at = skip_prefix(text, prefix);
		uint64_t pid, tgid;

		end = strchrnul(text, '\n');
		if (at && parse_digits(&at, 10, &pid) && *at++ == ' ' &&
		    parse_digits(&at, 10, &tgid) && MAX(pid, tgid) <= INT32_MAX)
			err = task_table_set(table,
					     &(struct task){ (int32_t)pid, .tgid = (int32_t)tgid });
	}
	return err;
}

bool type_tells_of_births(const struct event_type *type)
{
	return event_type_is(type, "task", "task_newtask") ||
	       event_type_is(type, "sched", "sched_process_exec");
}

static bool read_field(const struct record *record, const char *name, uint64_t *ret)
{
	const struct field *field = event_type_field(record->type, name);

	return field && field->kind == FIELD_INTEGER && record_integer(record, field, ret);
}

bool birth_of(struct item item, struct birth *ret)
{
	struct record record = item_gap(item) ? (struct record){ 0 } : item_record(item);
	uint64_t pid, flags;

	if (!record.type || !type_tells_of_births(record.type) || !read_field(&record, "pid", &pid))
		return false;
	*ret = (struct birth){ item.entry->time, (int32_t)pid, (int32_t)pid,
			       .is_exec = !strcmp(record.type->system, "sched") };
	if (!ret->is_exec && !read_field(&record, "clone_flags", &flags))
		return false;
	if (!ret->is_exec && flags & CLONE_THREAD) {
		ret->sibling = item_task(item)->pid;
		ret->is_worker = flags & CLONE_UNTRACED;
	}
	return ret->pid > 0;
}
