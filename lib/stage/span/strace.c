// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/span/strace.h"

#include <inttypes.h>
#include <signal.h>

#include "base/digits.h"
#include "stage/span/calls.h"
#include "stage/span/exit_watch.h"
#include "syscall/notation.h"
#include "task/descriptors.h"

/* A record has 64 KiB. These have room for two paths and their directories, or for one target. */
#define MAX_CALL_LEN (40 * KIB)
#define MAX_RESULT_LEN (18 * KIB)

_Static_assert((int)NOTED_RESULT == DESCRIPTOR_OF_RESULT && (int)NOTED_PAIR == DESCRIPTOR_OF_PAIR,
	       "");

struct strace {
	struct exit_watch watch;
	struct buf scratch;
};

static const struct span_shape notice = { { "__data_loc char[] " STRACE_WORDS_FIELD },
					  "%s",
					  .arguments = ", __get_str(" STRACE_WORDS_FIELD ")" };

struct strace *strace_create(void)
{
	return calloc(1, sizeof(struct strace));
}

void strace_destroy(struct strace *strace)
{
	if (!strace)
		return;
	exits_forget(&strace->watch.exits);
	buf_deinit(&strace->scratch);
	free(strace);
}

/* Calls. */

static bool print_target(void *matcher, const struct call *call, int which, struct buf *out)
{
	return calls_print_descriptor(matcher, call, which, out);
}

static struct notation notation_of(struct matcher *matcher, const struct call *call)
{
	return (struct notation){ call, .abi = matcher->instance->source->abi,
				  .print_target = print_target, .context = matcher,
				  .scratch = &matcher->strace->scratch };
}

static void cut_at(struct buf *out, size_t end, const char *ending)
{
	if (out->len <= end)
		return;
	out->len = end;
	buf_add_str(out, ending);
}

void strace_print_call(struct matcher *matcher, const struct call *call, struct buf *out)
{
	struct call shown = *call;
	struct notation notation = notation_of(matcher, &shown);
	size_t start = out->len;

	if (!reader_is_for_owner(matcher->reader))
		shown.pointees[POINTEE_ARGV].is_known = false;
	notation_print_call(&notation, out);
	cut_at(out, start + MAX_CALL_LEN, "...)");
}

static void add_duration(struct trace_clock clock, uint64_t duration, struct buf *out)
{
	char *to = buf_reserve(out, 4 * DIGITS_ROOM);

	if (!to)
		return;
	to = put_literal(to, " <");
	to = clock.in_nanoseconds ? notation_put_seconds(to, duration) : put_decimal(to, duration);
	out->len = put_literal(to, ">") - out->data;
}

void strace_print_result(struct matcher *matcher, const struct call *call, struct buf *out)
{
	struct notation notation = notation_of(matcher, call);
	size_t start = out->len;

	if (!call->has_result) {
		buf_add_char(out, '?');
		return;
	}
	if (call->result < 0)
		notation.error =
			errno_name(matcher->architecture, (int64_t) - (uint64_t)call->result);
	notation_print_result(&notation, out);
	cut_at(out, start + MAX_RESULT_LEN, "...>");
	if (call->has_arguments)
		add_duration(matcher->item->block->origin.clock, call->left_at - call->entered_at,
			     out);
}

/* Signals and exits. */

static struct exits *exits_of(struct matcher *matcher)
{
	return exit_watch_update(&matcher->strace->watch, matcher);
}

void strace_see_last_call(struct matcher *matcher, const struct call *call)
{
	matcher_fail(matcher, exits_see_call(exits_of(matcher), *matcher->item, call->name,
					     call->arguments[0]));
}

/* Gives out the matcher's text as a line of its own. */
static void give_notice(struct matcher *matcher, const struct edge *event)
{
	static const struct record no_stacks[2];
	struct span span = { .end = event,
			     .start = event->time,
			     .task = &event->task,
			     .stacks = no_stacks,
			     .values = { { .text = matcher_text(matcher) } },
			     .shape = &notice };

	if (matcher_wants_span(matcher, span.task, event))
		span_give(matcher, &span, SPAN_WHOLE);
}

/* The kernel also delivers SIGKILL to each thread of a process that ends in any other way. */
static void give_signal(struct matcher *matcher, const struct edge *event)
{
	const struct record *record = &event->record;
	int number = (int)record_number(record, "sig");

	if (number == SIGKILL)
		return;
	matcher->text.len = 0;
	buf_add_str(&matcher->text, "--- ");
	notation_print_signal(number, (int)record_number(record, "code"),
			      (int)record_number(record, "errno"),
			      architecture_dialect(matcher->architecture), &matcher->text);
	buf_add_str(&matcher->text, " ---");
	give_notice(matcher, event);
}

static void give_exit(struct matcher *matcher, const struct edge *event, struct exit_status status)
{
	bool was_killed = status.kind == EXIT_BY_SIGNAL || status.kind == EXIT_BY_SOME_SIGNAL;
	struct buf *text = &matcher->text;

	text->len = 0;
	buf_add_str(text, was_killed ? "+++ killed by " : "+++ exited with ");
	if (status.kind == EXIT_BY_SIGNAL)
		signal_print(status.number, architecture_dialect(matcher->architecture), text);
	else if (status.kind == EXIT_WITH_CODE)
		buf_printf(text, "%d", status.number);
	else
		buf_add_char(text, '?');
	buf_add_str(text, " +++");
	give_notice(matcher, event);
}

void strace_see_event(struct matcher *matcher, const struct edge *event, bool has_calls)
{
	struct task_exit exit;
	int has_exited = exits_see(exits_of(matcher), *matcher->item, &exit);

	if (has_exited < 0)
		matcher_fail(matcher, has_exited);
	else if (has_exited && (has_calls || exit.status.kind != EXIT_UNKNOWN))
		give_exit(matcher, event, exit.status);
	else if (event_type_is(event->record.type, "signal", "signal_deliver"))
		give_signal(matcher, event);
}
