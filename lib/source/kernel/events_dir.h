/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The files of a tracefs directory, or of a copy of one. */
#pragma once

#include "source/source.h"

#define SMALL_TEXT_MAX_SIZE (64 * KIB)

/* Visits each event directory, grouped by system. */
int events_dir_each(int dir, event_visitor *visit, void *context);

/* Visits the events in set_event, and those that the current tracer is known to write. */
int events_dir_each_enabled(int dir, event_visitor *visit, void *context);

/* Whether an event of set_event is there only for its triggers, as some are that make readings. */
bool events_dir_only_fires(int dir, const char *system, const char *name);

/* Replaces @out with a format file. One over FORMAT_MAX_SIZE is cut just past that. */
int events_dir_read_format(int dir, const char *system, const char *name, struct buf *out);

/*
 * Reads a format into @catalog. @dynamic_events is that file's text: it alone says what an event
 * probe is attached to, which the kernel prints, so that is written into the print format. If it
 * is NULL, the file is read if need be.
 */
int events_dir_load(int dir, const char *system, const char *name, const char *dynamic_events,
		    struct catalog *catalog, const struct event_type **ret, struct error *error);

/* All but TEXT_KALLSYMS are where tracefs has them; that is `kallsyms`. */
const char *events_dir_text_path(enum source_text text);
int events_dir_read_text(int dir, enum source_text text, struct buf *out);

int events_dir_read_layout(int dir, struct abi abi, struct subbuf_layout *ret, struct error *error);
/* Gives the default clock even if it fails. */
int events_dir_read_clock(int dir, struct trace_clock *ret);
int events_dir_read_cpus(int dir, struct cpu_set *ret);
