/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The kernel's commands that make a setup's readings (syscall/readings.h), as text. They are the
 * same few however many calls are wanted: see "Reading a call's memory" in docs/architecture.md.
 */
#pragma once

#include "control/setup.h"
#include "source/kernel/architecture.h"

/* A tracepoint, or else a function to probe, between an exec's reading its strings and losing them.
 */
#define EXEC_TRACEPOINT "sched_prepare_exec"
#define EXEC_FUNCTION "begin_new_exec"
#define EXEC_PROBE "exec"

struct pointee_command {
	/* The event whose trigger it is. Both are NULL for a line of dynamic_events. */
	const char *system;
	const char *event;
	const char *text;
	const char *defined; /* the name of the event that it defines, to be enabled; or NULL */
	bool is_synthetic;   /* that is no probe */
	bool is_optional;    /* it serves only an exec's strings that are not mapped in */
};

/* All zeroes is empty. */
struct pointee_plan {
	ARRAY(struct pointee_command) commands; /* in the order to give them in */
	size_t probe_count;
	struct arena strings;
};

/* What the commands depend on, besides the setup. */
struct pointee_kernel {
	const struct architecture *architecture;
	const char *group; /* of the probes. The synthetic events' names start with it. */
	bool has_exec_tracepoint;
};

/* Fails only for want of memory. Call pointee_plan_deinit() even then. */
int pointee_plan_make(const struct setup *setup, const struct pointee_kernel *kernel,
		      struct pointee_plan *plan);
void pointee_plan_deinit(struct pointee_plan *plan);

/* About how much of the kernel's memory its tables take. */
uint64_t pointee_tables_size(const struct setup *setup);
