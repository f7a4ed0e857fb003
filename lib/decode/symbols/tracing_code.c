// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/symbols/tracing_code.h"

#include "base/array.h"
#include "base/parse.h"

/* These are prefixes, since a compiler may add a suffix such as .isra.0. */
static const char *const prefixes[] = {
	/* Tracepoints, and their triggers. */
	"trace_event_raw_event_",
	"do_trace_event_raw_event_",
	"ftrace_raw_event_",
	"__traceiter_",
	"perf_trace_",
	"do_perf_trace_",
	"ftrace_syscall_e",
	"perf_syscall_e",
	"trace_event_buffer_commit",
	"trace_buffer_unlock_commit",
	"__ftrace_trace_stack",
	"ftrace_trace_stack",
	"__trace_stack",
	"event_triggers_",
	"stacktrace_trigger",
	"stacktrace_count_trigger",

	/* Probes. */
	"kprobe_trace_func",
	"kprobe_perf_func",
	"kprobe_dispatcher",
	"kprobe_ftrace_handler",
	"kprobe_int3_handler",
	"kprobe_breakpoint_handler",
	"kprobe_brk_handler",
	"aggr_pre_handler",
	"opt_pre_handler",
	"optimized_callback",
	"kretprobe_",
	"__kretprobe_",
	"rethook_trampoline_handler",
	"arch_rethook_trampoline",
	"fentry_trace_func",
	"fentry_dispatcher",
	"fexit_trace_func",
	"fexit_dispatcher",
	"fprobe_",

	/* The function tracer. */
	"function_stack_",
	"function_trace_probe_call",
	"ftrace_stacktrace",
	"ftrace_ops_assist_func",
	"ftrace_ops_list_func",
	"arch_ftrace_ops_list_func",
	"ftrace_call",
	"ftrace_regs_call",
	"ftrace_trampoline",
	"[FTRACE TRAMPOLINE]",
};

bool is_tracing_code(const char *function)
{
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (skip_prefix(function, prefixes[i]))
			return true;
	return false;
}
