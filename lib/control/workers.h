/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Following the threads that the kernel makes for a process, as io_uring's workers. They fire no
 * sched_process_fork, so the kernel never adds them to a list of pids.
 *
 * A trace of I/O, which is what workers do, turns the list round: it names every other task as
 * unwanted, and so has each worker from its first instruction. Any other trace looks for new
 * workers now and then, and says that it was late.
 */
#pragma once

#include "control/trace.h"

/* Whether @setup is for some processes only, and their workers could have events in it. */
bool workers_matter(const struct setup *setup);

/* Whether the trace can name every other task as unwanted, instead of those that it follows. */
bool workers_allow_exclusion(const struct trace *trace, const struct setup *setup);
int workers_exclude_others(struct trace *trace, struct error *error);
/* Tells the scope of the followed tasks that were forked before tracing was turned on. */
void workers_note_followed(struct trace *trace);

/* Adds new workers to the lists of a trace that has adopts_workers, if it is time to look. */
void workers_adopt(struct trace *trace);
