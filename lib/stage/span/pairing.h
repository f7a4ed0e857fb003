/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The beginnings that wait for their ends, by key. Whatever leaves here other than through its end
 * is given up, and its owner is told. One thread uses it at a time.
 */
#pragma once

#include "base/hash_map.h"
#include "block/stack.h"

/* Past one of these, the oldest beginnings are given up. */
#define MAX_OPEN_SPANS 262144
#define MAX_OPEN_BYTES (64 * MIB)
#define MAX_NESTING 1024

#define RECENT_SLOTS 64
#define MAX_SPARES 16

struct bound_rule;

/* An event that begins or ends a span. */
struct edge {
	struct bound_rule *rule;
	struct record record;
	uint64_t time;
	uint64_t tag; /* its partner has the same: a syscall's number, a function's address */
	uint32_t cpu;
	struct task task;
};

/* A beginning, with a copy of its records. */
struct open_span {
	struct edge edge;
	struct record stacks[2]; /* the kernel's and the user's, or with no type */
	struct open_span *outer;
	size_t size;

	uint64_t children; /* how long the spans directly within it took */
	int64_t note;	   /* for its kind to use */
	bool is_doubtful;  /* it may have no end at all, and so is not taken for a caller */
	bool is_ambiguous; /* its end cannot be told from another's */
	bool is_cut;	   /* it stands for a beginning before the view's start */
	uint8_t bytes[];
};

/* A task's last exit from a system call, since the last loss. */
struct last_exit {
	uint64_t number;
	bool is_known; /* and the task has entered no call since */
	bool is_raw;
	bool has_twin;
	bool follows_entries; /* by then, a later entry would be in the trace */
	bool has_quit;	      /* it has since entered exit() or exit_group() */
	bool lacks_entries;   /* a call has succeeded with no entry, so some are filtered out */
};

/* A task's call of exec that has not returned. */
struct exec_call {
	uint64_t entered_at;
	uint64_t argv; /* the pointer; 0 if there is no such call */
};

/* What is known of one key. */
struct slot {
	struct hash_link link;
	struct open_span *innermost;
	uint32_t depth;
	uint32_t owed_ends; /* of beginnings that were given up, and whose ends may yet come */
	uint64_t losses;    /* as of its last use: see visibility.h */

	/* For its kind to use. A loss zeroes it. */
	union slot_state {
		struct last_exit last_exit;
		struct exec_call exec;
		uint64_t last_issue; /* the time of a block request */
	} state;

	uint8_t key[];
};

/* All zeroes is empty. */
struct pairing {
	/* Optional: hears of each beginning that is given up. It must not use the pairing. */
	void (*on_give_up)(struct pairing *pairing, const struct open_span *open_span);

	struct hash_map slots;
	struct slot *recent[RECENT_SLOTS]; /* see pairing_recent() */
	struct open_span
		*spares[MAX_SPARES]; /* the last to go, for the next to have their memory */
	size_t spare_count;
	size_t open_count;
	size_t size;
	bool has_overflowed;
};

/* Drops every beginning, and tells of none. */
void pairing_clear(struct pairing *pairing);

/* Most keys are pids. Each has a place where its slot is remembered; NULL for any other key. */
static inline struct slot **pairing_recent(struct pairing *pairing, struct bytes key)
{
	uint32_t pid;

	if (key.len != sizeof(pid))
		return NULL;
	memcpy(&pid, key.data, sizeof(pid));
	return &pairing->recent[pid % RECENT_SLOTS];
}

/* NULL if there is none. */
static inline struct slot *pairing_find(struct pairing *pairing, struct bytes key)
{
	struct slot **recent = pairing_recent(pairing, key);

	if (!recent)
		return hash_map_find(&pairing->slots, key.data, key.len);
	if (unlikely(!*recent || memcmp((*recent)->key, key.data, sizeof(uint32_t)) != 0))
		*recent = hash_map_find(&pairing->slots, key.data, key.len);
	return *recent;
}

/* NULL if out of memory. This and pairing_open() may remove any other slot. */
struct slot *pairing_add(struct pairing *pairing, struct bytes key);
/* It has no beginning. */
void pairing_remove(struct pairing *pairing, struct slot *slot);

/* Makes @edge the slot's innermost beginning. NULL if out of memory. */
struct open_span *pairing_open(struct pairing *pairing, struct slot *slot, const struct edge *edge,
			       const struct record stacks[2]);

/* These take the innermost away: the first since it has been dealt with, the second since it will
 * not be. */
void pairing_close(struct pairing *pairing, struct slot *slot);
void pairing_give_up(struct pairing *pairing, struct slot *slot);
void pairing_give_up_all(struct pairing *pairing, struct slot *slot);
/* Gives up one that need not be the innermost. */
void pairing_withdraw(struct pairing *pairing, struct slot *slot, struct open_span *open_span);
