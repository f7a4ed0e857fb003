// SPDX-License-Identifier: LGPL-2.1-or-later
/* span=syscall. With both families of events on, each entry and each exit comes twice. */
#include "base/digits.h"
#include "source/architecture.h"
#include "stage/span/matcher.h"

#define MAX_ERRNO 4095

enum {
	NUMBER,
	RESULT
};

#define SHAPE(result_text, result_arguments)                                                     \
	{                                                                                        \
		{ "__data_loc char[] name", "long ret", "__data_loc char[] errno" },             \
			"%s(@) = " result_text, ", __get_str(name)@, REC->ret" result_arguments, \
			INHERITS_ARGUMENTS                                                       \
	}

static const struct span_shape gives_number = SHAPE("%ld", "");
static const struct span_shape gives_address = SHAPE("0x%lx", "");
static const struct span_shape gives_error = SHAPE("%ld %s", ", __get_str(errno)");

static bool is_raw(const struct edge *edge)
{
	return edge->record.type->system[0] == 'r';
}

/* NULL if only its number is known. */
static const char *name_of(const struct matcher *matcher, const struct edge *entry)
{
	return syscall_name(matcher->architecture, (int64_t)entry->tag) ?:
		       is_raw(entry)					? NULL :
				       entry->record.type->name + strlen("sys_enter_");
}

static bool never_returns(const char *name)
{
	return name && *name == 'e' && (!strcmp(name, "exit") || !strcmp(name, "exit_group"));
}

static bool returns_address(const char *name)
{
	return (*name == 'm' || *name == 'b' || *name == 's') &&
	       (!strcmp(name, "mmap") || !strcmp(name, "mmap2") || !strcmp(name, "mremap") ||
		!strcmp(name, "brk") || !strcmp(name, "shmat"));
}

/* Of twins it keeps the named one, with the later time: that is the same if the first is lost. */
static void enter(struct matcher *matcher, struct edge *edge)
{
	struct slot *slot = slot_get(matcher, KEY(edge->task.pid));
	struct opening *open = slot ? slot->innermost : NULL;
	bool is_twin;

	edge->tag = edge_number(edge, NUMBER);
	is_twin = open && !open->note && open->edge.tag == edge->tag &&
		  is_raw(&open->edge) != is_raw(edge);
	if (is_twin && is_raw(edge)) {
		open->edge.time = edge->time;
		open->note = true;
		return;
	}
	if (open)
		(is_twin ? pairing_close : pairing_give_up)(&matcher->pairing, slot);
	if (slot && !never_returns(name_of(matcher, edge)) &&
	    (open = span_begin(matcher, slot, edge)))
		open->note = is_twin;
}

static void leave(struct matcher *matcher, struct edge *edge)
{
	struct slot *slot = slot_find(matcher, KEY(edge->task.pid));
	int64_t number = (int64_t)edge_number(edge, NUMBER),
		ret = (int64_t)edge_number(edge, RESULT);
	const char *name, *error;
	char digits[2 * DIGITS_ROOM];
	struct span *span;

	if (!slot || !slot->innermost)
		return;
	/* sigreturn leaves with the number -1. */
	if (number != -1 && (uint64_t)number != slot->innermost->edge.tag) {
		pairing_give_up(&matcher->pairing, slot);
		return;
	}
	span = span_to(matcher, slot, edge);
	name = name_of(matcher, &span->beginning->edge);
	if (!name) {
		*put_signed(digits, (int64_t)span->beginning->edge.tag) = '\0';
		name = digits;
	}
	error = ret < 0 && ret >= -MAX_ERRNO ? errno_name(matcher->architecture, -ret) : NULL;
	span->shape = error			       ? &gives_error :
		      ret > 0 && returns_address(name) ? &gives_address :
							 &gives_number;
	span->task = &edge->task;
	span->values[0].text = bytes_of(name);
	span->values[1].number = ret;
	span->values[2].text = bytes_of(error ?: "");
	span_end(matcher, slot, span);
}

const struct kind syscall_kind = {
	&gives_number,
	{ "raw_syscalls:sys_enter or syscalls:sys_enter_*",
	  "raw_syscalls:sys_exit or syscalls:sys_exit_*" },
	.rules = {
		{ "raw_syscalls:sys_enter", BEGINS, enter, .fields = { "id" } },
		{ "raw_syscalls:sys_exit", ENDS, leave, .fields = { "id", "ret" } },
		{ "syscalls:sys_enter_*", BEGINS, enter, .fields = { "__syscall_nr|nr" }, NEEDED_FOR_FIELDS },
		{ "syscalls:sys_exit_*", ENDS, leave, .fields = { "__syscall_nr|nr", "ret" }, NOT_NEEDED },
	},
};
