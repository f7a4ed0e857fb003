// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/span/call_fields.h"

#include <stdio.h>

#include "base/parse.h"
#include "decode/format/builtin_formats.h"
#include "source/types.h"
#include "stage/span/span.h"
#include "syscall/readings.h"

int calls_available(struct instance *instance, struct call_needs *ret, struct error *error)
{
	int err = 0;

	*ret = (struct call_needs){ .pointees = EVERY_POINTEE };
	if (!instance->is_template && !instance_is_started(instance))
		err = instance_find_pointees(instance, &ret->pointees, error);
	/* Nothing else has a trace read what pipe() returns. */
	ret->descriptors = ret->pointees & 1U << POINTEE_DESCRIPTORS;
	return err;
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

unsigned int descriptor_arguments(const struct signature *signature)
{
	unsigned int found = 0;

	for (int i = 0; i < CALL_MAX_ARGUMENTS; i++)
		if (signature->arguments[i].kind == ARG_DESCRIPTOR ||
		    signature->arguments[i].kind == ARG_DIRECTORY)
			found |= 1U << i;
	return found;
}

/* The kernel's name for the second descriptor of epoll_ctl is fd, which must not mean another. */
static int main_descriptor(const struct signature *signature)
{
	unsigned int all = descriptor_arguments(signature);

	return __builtin_ctz(!strcmp(signature->name, "epoll_ctl") ? all & (all - 1) : all);
}

void call_list_targets(const struct signature *signature, const struct event_type *entry,
		       unsigned int arguments, struct added_fields *fields)
{
	for (int i = 0; i < CALL_MAX_ARGUMENTS; i++) {
		struct added_field target = { ADDED_TARGET, .argument = i };
		const struct field *argument;
		char name[ADDED_NAME_SIZE];

		if (!(arguments & 1U << i))
			continue;
		if (i == main_descriptor(signature))
			added_fields_put(fields, DESCRIPTOR_FIELD, target);
		argument = entry && !strcmp(entry->system, "syscalls") ?
				   syscall_argument_at(entry, i) :
				   NULL;
		if (argument && (size_t)snprintf(name, sizeof(name), "%s" DESCRIPTOR_SUFFIX,
						 argument->name) < sizeof(name))
			added_fields_put(fields, name, target);
	}
}

void call_list_possible_fields(const struct event_type *entry, struct call_needs needs,
			       struct added_fields *ret)
{
	const char *name = entry ? skip_prefix(entry->name, "sys_enter_") : NULL;

	if (name) {
		const struct signature *signature = signature_named(name);

		call_list_fields(signature, entry, needs, ret);
		if (signature && needs.descriptors)
			call_list_targets(signature, entry, descriptor_arguments(signature), ret);
		return;
	}
	if (needs.descriptors)
		added_fields_put(ret, DESCRIPTOR_FIELD,
				 (struct added_field){ ADDED_TARGET, .argument = NO_ARGUMENT });
	array_for_each(field, &call_fields)
		if (needs.pointees & 1U << field->pointee)
			add_pointee(field, NO_ARGUMENT, true, ret);
}
