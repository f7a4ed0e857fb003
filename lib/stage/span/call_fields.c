// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/span/call_fields.h"

#include "base/parse.h"
#include "source/types.h"
#include "stage/span/span.h"
#include "syscall/readings.h"

int calls_available(struct instance *instance, struct call_needs *ret, struct error *error)
{
	*ret = (struct call_needs){ 0 };
	if (!instance->is_template && !instance_is_started(instance))
		return instance_find_pointees(instance, &ret->pointees, error);
	ret->pointees = EVERY_POINTEE;
	return 0;
}

static void add_pointee(const struct call_field *field, int argument, bool has_entry,
			struct added_fields *fields)
{
	added_fields_put(
		fields, field->name,
		(struct added_field){ ADDED_POINTEE, argument, .pointee = field->pointee });
	if (has_entry)
		added_fields_put(fields, field->raw_name,
				 (struct added_field){ ADDED_POINTER, .argument = argument });
}

void call_list_fields(const struct signature *signature, const struct event_type *entry,
		      struct call_needs needs, struct added_fields *ret)
{
	if (needs.words) {
		added_fields_put(ret, STRACE_RESULT_FIELD,
				 (struct added_field){ ADDED_RESULT, .argument = NO_ARGUMENT });
		added_fields_put(ret, STRACE_WORDS_FIELD,
				 (struct added_field){ ADDED_WORDS, .argument = NO_ARGUMENT });
	}
	array_for_each(field, &call_fields) {
		int argument = signature ? pointee_argument(signature, field->pointee) : -1;

		if (needs.pointees & 1U << field->pointee && argument >= 0)
			add_pointee(field, argument, entry, ret);
	}
}

void call_list_possible_fields(const struct event_type *entry, struct call_needs needs,
			       struct added_fields *ret)
{
	const char *name = entry ? skip_prefix(entry->name, "sys_enter_") : NULL;

	if (name) {
		call_list_fields(signature_named(name), entry, needs, ret);
		return;
	}
	array_for_each(field, &call_fields)
		if (needs.pointees & 1U << field->pointee)
			add_pointee(field, NO_ARGUMENT, true, ret);
}
