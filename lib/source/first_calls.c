// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/first_calls.h"

#include "base/parse.h"
#include "decode/format/field_display.h"
#include "source/kernel/architecture.h"
#include "source/types.h"

const struct field *syscall_number_field(const struct event_type *type)
{
	const struct field *field;

	if (!strcmp(type->system, "raw_syscalls"))
		field = event_type_field(type, "id");
	else
		field = event_type_field(type, "__syscall_nr") ?: event_type_field(type, "nr");
	return field && field_is_number(field) ? field : NULL;
}

/* A newer kernel records the text that some arguments point to, which /proc does not have. */
static bool has_only_registers(const struct event_type *type)
{
	for (size_t i = 0; i < type->field_count; i++)
		if (!field_is_number(&type->fields[i]))
			return false;
	return true;
}

bool task_calls_natively(struct source *source, struct task_store *store, int32_t pid,
			 uint64_t time)
{
	enum task_abi abi = task_store_abi(store, pid, time, NULL);

	return abi <= ABI_NATIVE || (abi == ABI_I386 && !source_is_x86(source));
}

const struct event_type *first_call_type(struct source *source, const struct type_list *types,
					 int64_t call, bool is_native)
{
	const char *name = is_native ? syscall_name(source_architecture(source), call) : NULL;
	const struct event_type *raw = NULL;

	array_for_each(type, types) {
		const char *entered = skip_prefix((*type)->name, "sys_enter_");

		if (event_type_is(*type, "raw_syscalls", "sys_enter"))
			raw = *type;
		else if (name && entered && !strcmp(entered, name) &&
			 !strcmp((*type)->system, "syscalls") && syscall_number_field(*type) &&
			 has_only_registers(*type))
			return *type;
	}
	return raw && syscall_number_field(raw) ? raw : NULL;
}

static void put_number(struct abi abi, uint8_t *record, size_t record_size, size_t offset,
		       size_t size, uint64_t value)
{
	uint8_t bytes[sizeof(value)];

	if (size > sizeof(value) || offset + size > record_size)
		return;
	store_u64(abi, bytes, value);
	memcpy(record + offset, bytes + (abi.big_endian ? sizeof(value) - size : 0), size);
}

void first_call_write(const struct first_state *state, const struct event_type *type,
		      uint8_t *record, size_t size)
{
	const struct field *field = syscall_number_field(type),
			   *end = type->fields + type->field_count;
	const struct field *array = event_type_field(type, "args");

	put_number(type->abi, record, size, field->offset, field->size, state->call);
	for (size_t i = 0; i < SYSCALL_MAX_ARGUMENTS; i++) {
		if (array && array->kind == FIELD_ARRAY)
			put_number(type->abi, record, size, array->offset + i * array->element_size,
				   array->element_size, state->arguments[i]);
		else if (++field < end)
			put_number(type->abi, record, size, field->offset, field->size,
				   state->arguments[i]);
	}
}

static bool add_once(struct type_list *list, const struct event_type *type)
{
	array_for_each(listed, list)
		if (*listed == type)
			return true;
	return !type || array_add(list, type);
}

int first_states_list_types(struct instance *instance, struct task_store *store,
			    const struct coverage *coverage, struct type_list *list,
			    struct error *error)
{
	auto_array struct type_list types = { 0 };
	bool has_states = false, has_calls = false;
	int err = 0;

	array_for_each(state, &coverage->states) {
		has_states |= !!state->state;
		has_calls |= state->is_in_call;
	}
	if (has_states)
		err = instance_find_types(instance, "sched:sched_switch", list, error);
	if (!err && has_calls)
		err = instance_list_types(instance, &types, error);
	if (err)
		return err;
	array_for_each(state, &coverage->states) {
		bool is_native =
			task_calls_natively(instance->source, store, state->pid, coverage->begin);

		if (state->is_in_call && !add_once(list, first_call_type(instance->source, &types,
									 state->call, is_native)))
			return fail_no_memory(error);
	}
	return 0;
}
