/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The executable mappings of each process, as of now: feed it in the order of time. A fork shares
 * its parent's until either changes. For one thread at a time.
 */
#pragma once

#include "decode/symbols/objects.h"

/* Past these, the processes that have gone longest without a sample are forgotten. */
#define LIVING_PROCESSES_MAX (1U << 16)
#define ENDED_PROCESSES_MAX 1024 /* a task is still sampled for a moment after its EXIT record */
#define MAPPINGS_MAX (1U << 21)

/* Past this, a process's new mappings are unknown. */
#define PROCESS_MAPPINGS_MAX (1U << 14)

struct address_spaces;

/* NULL if out of memory. */
struct address_spaces *address_spaces_create(void);
void address_spaces_destroy(struct address_spaces *spaces); /* accepts NULL */

/* Optional: the time of the calls that follow, for address_spaces_since(). */
void address_spaces_advance(struct address_spaces *spaces, uint64_t time);

/* It replaces what it overlaps. @object must last while it is mapped, and is NULL if unknown. */
int address_spaces_map(struct address_spaces *spaces, int32_t tgid, uint64_t start, uint64_t end,
		       uint64_t offset, struct object *object);

/* For a new thread, the two are equal. */
int address_spaces_fork(struct address_spaces *spaces, int32_t parent_tgid, int32_t tgid);
void address_spaces_exec(struct address_spaces *spaces, int32_t tgid);
/* The process has been seen running its own code, so its exec is over. */
void address_spaces_end_exec(struct address_spaces *spaces, int32_t tgid);
void address_spaces_exit(struct address_spaces *spaces, int32_t tgid, int32_t pid);

/* For when some of those calls were missed. A @tgid of 0 forgets every process. */
void address_spaces_forget(struct address_spaces *spaces, int32_t tgid);
bool address_spaces_knows(struct address_spaces *spaces, int32_t tgid);

/* Visits the object of each mapping, and so most of them many times. */
typedef void object_visitor(void *context, struct object *object);
void address_spaces_each_object(struct address_spaces *spaces, object_visitor *visit,
				void *context);

/* The rest is for the unwinder. What it gives lasts until the next change. */

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	struct object *object;
	uint64_t made_at;
};

/* In the order of their addresses, with no overlap. */
struct address_space {
	ARRAY_OF(struct mapping);
	unsigned int refs;
};

/* An exec makes its mappings while the task still has the registers of the program before. */
enum exec_phase {
	EXEC_DONE,
	EXEC_UNDER_WAY, /* the space is the old program's, whose stack has gone */
	EXEC_IN_DOUBT,	/* the space is the new program's, but the old had other code there */
};

/* The space in which a sample at @ip was taken. It is empty if the process is unknown. */
const struct address_space *address_spaces_at_sample(struct address_spaces *spaces, int32_t tgid,
						     uint64_t ip, enum exec_phase *ret_phase);

/*
 * False while the process has an exec to end. Otherwise, until the next change, any threads may
 * call address_spaces_at_sample() and address_spaces_end_exec() for it at once.
 */
bool address_spaces_share(struct address_spaces *spaces, int32_t tgid);

/* The present space of a process, or an empty one if it was born after @time. */
const struct address_space *address_spaces_since(struct address_spaces *spaces, int32_t tgid,
						 uint64_t time);

/* NULL if no mapping has @address. */
const struct mapping *address_space_find(const struct address_space *space, uint64_t address);

static inline uint64_t mapping_offset_of(const struct mapping *mapping, uint64_t address)
{
	return address - mapping->start + mapping->offset;
}
