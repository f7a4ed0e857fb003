/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A reading is the record of a probe that has read a program's memory during a system call. It says
 * only "this task had these bytes at this pointer", and a call finds its own by their pointers.
 * Exports and recordings keep readings, so the names here never change.
 *
 * A call's early readings come next to its entry, before or after it. Its late ones come between
 * that and its exit, for pages that were not mapped in at first and for what the call has written.
 *
 * Each has "u8 is_late" and "u64 pointer", and N is the argument's index. Strings are
 * "__data_loc char[]" with their NUL, and have no byte at all if the read faulted. A number that
 * faulted is garbage, so a mark, which is a string, says whether its page could be read.
 *
 * The last field of each is "spare", which holds nothing: see syscall/empty_strings.h. The system's
 * other events carry a call's arguments to the probes, and have no meaning afterwards.
 *
 *   path_N         text
 *   descriptors_N  first, last: the marks of 8 bytes, which are in u64 word0
 *   address_N      first, last: the marks of 128 bytes, which are in u64 word0 to word15;
 *                  u64 next: the next argument; next_mark, u32 next_value: what that points to
 *   argv           u64 list: the argument, of which @pointer is a part with 16 slots;
 *                  first, last: their marks; u64 slot0, text0, and so on to slot15, text15
 */
#pragma once

#include "base/buf.h"
#include "syscall/call.h"

#define ADDRESS_WORDS 16
#define ARGV_PART_SLOTS 16

static inline bool is_reading(const struct event_type *type)
{
	return type && *type->system == *POINTEE_SYSTEM && !strcmp(type->system, POINTEE_SYSTEM);
}

/*
 * What records of @type can give for @signature, or for some call if that is NULL. @type is a
 * reading's, or an entry of syscalls:* that may have strings of its own.
 */
pointee_set pointees_in_type(const struct event_type *type, const struct signature *signature);

/* Whether @type, which is_reading(), only carries a call's arguments to the probes. */
static inline bool only_carries_arguments(const struct event_type *type)
{
	return !pointees_in_type(type, NULL);
}

/* The index of the argument that points to @pointee, or -1. */
int pointee_argument(const struct signature *signature, enum pointee pointee);

/* One task's readings since its last call ended. All zeroes has none. */
struct readings {
	struct buf records;
	struct buf argv;
	int32_t descriptors[2];
	bool has_late;
};

void readings_deinit(struct readings *readings);

/* Call it after each exit of the task, and at a gap. */
void readings_clear(struct readings *readings);

/* Copies @record, which is_reading(). Fails only for want of memory. */
int readings_add(struct readings *readings, const struct record *record, uint64_t time);

/*
 * Sets the pointees of @call, whose other members are set, and which need not have ended. @entry is
 * the record of its entry, or NULL. The values borrow from that and from @readings, until it is
 * next used. Fails only for want of memory.
 */
int readings_find_pointees(struct readings *readings, const struct record *entry,
			   struct call *call);
