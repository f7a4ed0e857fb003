/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * One instance in the kernel, as we have set it up through libtracefs. These calls can take the
 * kernel seconds. Only one thread at a time may make any, for any trace.
 */
#pragma once

#include <tracefs.h>

#include "control/guard.h"
#include "control/lease.h"
#include "control/setup.h"
#include "source/source.h"

#define STACK_TRIGGER "stacktrace"

#define EVENT_PID_FILE "set_event_pid"
#define UNWANTED_PID_FILE "set_event_notrace_pid"
#define FUNCTION_PID_FILE "set_ftrace_pid"

struct defined_probe {
	char *definition; /* all that tells it from another */
	char group[GROUP_NAME_SIZE];
	char name[PROBE_NAME_SIZE];
	bool is_wanted;
};

struct trace {
	struct journal *journal;
	struct journal_entry *entry;
	int leases;
	struct lease lease; /* held for as long as the entry */
	struct tracefs_instance *instance;
	int free_buffer;
	bool copies_markers;
	struct scope scope;
	struct error_log *log;

	/* What the kernel has now. */
	struct buf events; /* those that we enabled, as in set_event */
	ARRAY(struct defined_probe) probes;
	unsigned int probes_made;
	struct buf tracer; /* its name and its functions; empty for none */
	uint64_t buffer_size;
	char clock[sizeof(((struct trace_clock *)0)->name)];
	bool has_tasks;
	bool owes_reset; /* recording was off for a while, and its readers are to be told */
	bool has_begun;

	struct pid_list readers; /* the threads that are left out */
	bool lists_readers;	 /* in set_event_notrace_pid */
	bool filters_readers;	 /* in each event's filter */

	struct pid_list followed;
	const char *followed_file; /* it lists them, and the kernel adds their children */
	struct pid_list last_listed;
	pid_t witness; /* one that was alive then, or 0 */

	bool adopts_workers;
	uint64_t next_search; /* for them */
};

/*
 * Makes the instance @name, or takes it as it is if it exists. If @name is NULL, it makes a private
 * one, whose name has no number if @number is 0, and else the first free one from there. Even if
 * this fails, close it.
 */
int trace_open(struct trace *trace, const struct guard *guard, const char *name,
	       unsigned int number, struct error *error);

/*
 * Brings the kernel from the last setup, if any, to @setup. If it fails, it has done some of that.
 * @reading is the same instance if its rings may be open, and otherwise NULL.
 */
int trace_apply(struct trace *trace, const struct setup *setup, struct instance *reading,
		struct error *error);

/* Starts the recording, after the first setup. A private instance leaves out the threads that we
 * have now. */
int trace_begin(struct trace *trace, const struct setup *setup, struct error *error);

/* Returns false if somebody has the instance open. It is silent then, and this can be tried again.
 */
bool trace_close(struct trace *trace);
void trace_deinit(struct trace *trace);

/* The rest are the parts of trace_apply(). */

/* events.c */
int events_apply(struct trace *trace, const struct setup *setup, struct error *error);
int events_set_filters(struct trace *trace, const struct setup *setup, struct error *error);

/* probes.c: the first defines what is new, and marks what is still wanted. */
int probes_add(struct trace *trace, const struct setup *setup, struct error *error);
bool probes_have_unwanted(const struct trace *trace);
void probes_remove_unwanted(struct trace *trace);

/* readers.c: the first lists them. The second follows each change of them, or of the events. */
int readers_find(struct trace *trace, const struct setup *setup, struct error *error);
int readers_leave_out(struct trace *trace, const struct setup *setup, struct error *error);
void readers_leave_out_of_tracer(struct trace *trace);
/* Appends the kernel's filter for what is not the readers' own, if @event needs one. */
void readers_print_filter(const struct trace *trace, const struct wanted_event *event,
			  struct buf *out);

/* tasks.c */
int tasks_apply(struct trace *trace, const struct setup *setup, struct error *error);
void tasks_read(struct trace *trace, const char *file, struct pid_list *list);
int tasks_append(struct trace *trace, const char *file, const struct pid_list *list,
		 struct error *error);
/* Has the function tracers go by the same tasks as the events do. */
int tasks_limit_tracer(struct trace *trace, struct error *error);
/* Sets has_ended in the scope, a call or two after the last task that it follows has gone. */
void tasks_check_end(struct trace *trace);

/* tracer.c */
bool tracer_differs(const struct trace *trace, const struct setup *setup);
int tracer_apply(struct trace *trace, const struct setup *setup, struct error *error);
void tracer_clear(struct tracefs_instance *instance);

/* workers.c */
/* Whether it is for some processes only, and their workers could have events in it. */
bool workers_matter(const struct setup *setup);
/* Whether the trace can go by a list of every other task, and making that list. */
bool workers_allow_exclusion(const struct trace *trace, const struct setup *setup);
int workers_exclude_strangers(struct trace *trace, struct error *error);
/* Tells the scope of the followed tasks that were born before the recording began. */
void workers_note_followed(struct trace *trace);
/* Adds the new ones to the lists of a trace that has adopts_workers, if it is time to look. */
void workers_adopt(struct trace *trace);

/* kernel_error.c */

/*
 * After a call of libtracefs has failed, with errno set: says that the kernel refuses what @format
 * describes, and why. If @command is not NULL, that is in its error_log, under a command with it.
 */
int kernel_error(struct tracefs_instance *instance, const char *command, struct error *error,
		 const char *format, ...) PRINTF_LIKE(4, 5);

/* Writes a file of the instance, or says why not. */
int trace_write(struct trace *trace, const char *file, const char *text, struct error *error);
int trace_append(struct trace *trace, const char *file, const char *text, struct error *error);
