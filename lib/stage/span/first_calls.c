// SPDX-License-Identifier: LGPL-2.1-or-later
/* Begins a cut span for each system call that a task was in as the trace began. */
#include "source/first_calls.h"

#include "stage/span/syscalls.h"

/* For a saved trace that describes no entry to a call. */
static const struct event_type *make_raw_type(struct matcher *matcher)
{
	struct catalog *catalog = matcher->instance->source->catalog;
	uint32_t word = catalog->abi.long_size;
	auto_type_builder struct type_builder builder;
	const struct event_type *type = NULL;

	type_builder_init(&builder, catalog->abi, "raw_syscalls", "sys_enter");
	type_builder_add(&builder, "long", "id", RECORD_HEADER_SIZE, word);
	type_builder_add_array(&builder, "unsigned long", "args", RECORD_HEADER_SIZE + word,
			       SYSCALL_MAX_ARGUMENTS);
	buf_add_str(&builder.print_format, "\"\"");
	matcher_fail(matcher, catalog_derive(catalog, &builder, &type, NULL));
	return type;
}

/* NULL if the trace could not show the call's exit. */
static const struct event_type *find_type(struct matcher *matcher, const struct first_state *state)
{
	struct source *source = matcher->instance->source;
	bool is_native = task_calls_natively(source, reader_streams(matcher->reader)->tasks,
					     state->pid, matcher->coverage.begin);
	const struct event_type *type =
		first_call_type(source, &matcher->types, state->call, is_native);

	return type || !is_native ? type : make_raw_type(matcher);
}

static void begin_call(struct matcher *matcher, const struct first_state *state,
		       const struct event_type *type, struct buf *bytes)
{
	struct edge edge = { matcher_bind(matcher, type), .time = matcher->coverage.begin,
			     .tag = state->call, .cpu = state->cpu,
			     .task = matcher_first_task(matcher, state->pid) };
	struct record stacks[2] = { 0 };
	struct open_span *call;
	struct slot *slot;

	if (!edge.rule || edge.rule->min_size > UINT16_MAX)
		return;
	buf_clear(bytes);
	buf_fill(bytes, 0, edge.rule->min_size);
	if (bytes->failed) {
		matcher_fail(matcher, -ENOMEM);
		return;
	}
	first_call_write(state, type, (uint8_t *)bytes->data, bytes->len);
	edge.record = (struct record){ type, (uint8_t *)bytes->data, bytes->len };
	if (syscall_never_returns(matcher, &edge))
		return;
	matcher_first_stack(matcher, state, &stacks[0]);
	matcher_move_to(matcher, state->cpu);
	slot = slot_get(matcher, KEY(state->pid));
	call = slot ? span_begin_with_records(matcher, slot, &edge, stacks) : NULL;
	if (call)
		call->is_cut = true;
}

void syscalls_start(struct matcher *matcher)
{
	auto_buf struct buf bytes = { 0 };

	array_for_each(state, &matcher->coverage.states) {
		const struct event_type *type;

		if (!state->is_in_call)
			continue;
		type = find_type(matcher, state);
		if (type)
			begin_call(matcher, state, type, &bytes);
	}
}
