/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Tables of descriptors, who uses each, and what can be said of calls that race. It knows no call.
 *
 * A call takes effect at some moment between its entry and its exit. So one that closes or replaces
 * a descriptor has a claim on it for all that time, in which it is unknown. A descriptor has a name
 * for a call only if nothing has changed it since that call's entry.
 *
 * A table is sealed if all its users are known. Any two that are not may really be one, so a claim
 * in either counts in both.
 */
#pragma once

#include <sys/queue.h>

#include "base/hash_map.h"
#include "task/listings.h"
#include "task/targets.h"

/* The one descriptor of a TABLE_OF_DIRECTORY. */
#define WORKING_DIRECTORY 0

#define RECENT_EXITS 64

#define NOT_SEALED UINT64_MAX

struct descriptor {
	struct target *target; /* NULL if it is closed, or unknown */
	uint64_t changed_at;
	/* A call that had begun by then and returns this number may have lost it again. */
	uint64_t doubted_at;
	bool survives_exec; /* for certain */
	bool was_sought;    /* in /proc, since it last changed */
};

struct descriptor_table {
	enum table_kind kind;
	uint64_t id;
	size_t user_count;
	uint64_t sealed_at;
	bool is_unreliable; /* it can change with no call */
	ARRAY(struct descriptor) descriptors;
	uint64_t rest_changed_at; /* of those that are past the array's end */
};

struct claim {
	LIST_ENTRY(claim) link;
	struct table_user *user; /* NULL if there is no claim */
	uint32_t first, last;
	struct descriptor taken; /* what it was at the entry; it has no target once another races */
	bool closes;
	bool is_contested;
	bool is_spent; /* it has closed that one, since another call has been given its number */
};

/* A task. */
struct table_user {
	struct hash_link link;
	int32_t pid;
	struct descriptor_table *tables[TABLE_KIND_COUNT];
	struct claim claims[TABLE_KIND_COUNT];
	uint64_t moved_at; /* it was born, or left a table */

	/* Its present call. */
	uint64_t entered_at; /* or 0 */
	uint64_t entry_time; /* the same, as the trace has it */
	bool may_unshare;
	struct target *socket, *socket_before; /* references, for bind and connect */
	uint64_t kernel_socket;
};

struct unsealed_change {
	uint64_t at;
	uint64_t table_id;
	uint64_t others_at; /* the latest by any other table */
};

/* What the tables of one kind that are not sealed have done, as far as the others may be hit. */
struct unsealed_changes {
	ARRAY(struct unsealed_change) by_number;
	uint64_t swept_at;
	bool may_be_unreliable; /* since some table of the kind has been */
};

/*
 * Its times are the trace's, but raised where need be so that no two events have the same. All
 * zeroes, but for the ABI of its targets, knows nothing.
 */
struct descriptor_tables {
	uint64_t now;
	uint64_t lost_at;
	struct targets targets;
	struct hash_map users;
	struct table_user *last_user;
	struct recent_exit {
		int32_t pid;
		uint64_t time;
	} exits[RECENT_EXITS]; /* a ring */
	size_t exit_count;
	LIST_HEAD(, claim) claims[TABLE_KIND_COUNT];
	size_t claim_count;
	struct unsealed_changes unsealed[TABLE_KIND_COUNT];
	uint64_t last_id;
	size_t size;
	bool has_failed; /* for want of memory, so nothing may be believed until fd_tables_forget()
			  */
};

/* Frees everything. Nothing from before the present is believed afterwards. */
void fd_tables_forget(struct descriptor_tables *tables);

/* Users. */

/* NULL if there is none. */
struct table_user *fd_tables_find_user(struct descriptor_tables *tables, int32_t pid);
/* A new one has tables that are empty and not sealed. NULL if out of memory. */
struct table_user *fd_tables_get_user(struct descriptor_tables *tables, int32_t pid);
/* Accepts NULL. */
void fd_tables_drop_user(struct descriptor_tables *tables, struct table_user *user);
/* Any user that had @pid goes. NULL if out of memory, and @user has then gone. */
struct table_user *fd_tables_rename_user(struct descriptor_tables *tables, struct table_user *user,
					 int32_t pid);
/* Its call is over. Whatever it still claims is unknown. */
void fd_tables_end_call(struct descriptor_tables *tables, struct table_user *user);

/* Whole tables. */

/* An empty one, with no user yet. NULL if out of memory. */
struct descriptor_table *fd_table_create(struct descriptor_tables *tables, enum table_kind kind,
					 uint64_t sealed_at);
/* The sealed copy that the present call of @user has made of its table. NULL if out of memory. */
struct descriptor_table *fd_table_copy(struct descriptor_tables *tables,
				       const struct table_user *user, enum table_kind kind,
				       bool is_for_exec);
/* @user leaves its table of that kind for @table, unless that is NULL. */
void fd_table_assign(struct descriptor_tables *tables, struct table_user *user,
		     struct descriptor_table *table);
/* Makes the descriptors from @first to @last unknown. */
void fd_table_sweep(struct descriptor_tables *tables, struct descriptor_table *table,
		    uint32_t first, uint32_t last);
void fd_table_make_unreliable(struct descriptor_tables *tables, struct descriptor_table *table);

/* Single descriptors. A target is borrowed, and may be NULL. */

/* NULL unless it has been the same since before @time. */
const struct descriptor *fd_table_find(const struct descriptor_tables *tables,
				       const struct descriptor_table *table, uint32_t number,
				       uint64_t time);

/* The call of @user has returned @number, which was free. */
void fd_table_install(struct descriptor_tables *tables, struct table_user *user, uint32_t number,
		      struct target *target, bool survives_exec);

/* /proc has shown it, at some moment from @since to the present. */
void fd_table_take_listed(struct descriptor_tables *tables, struct descriptor_table *table,
			  uint32_t number, struct target *target, bool survives_exec,
			  uint64_t since);

/* Whether this is the first time since it changed that anybody wants to look it up. */
bool fd_table_seek(struct descriptor_tables *tables, struct descriptor_table *table,
		   uint32_t number);

/* At the entry of a call that may close or replace the descriptors from @first to @last. */
void claim_begin(struct descriptor_tables *tables, struct table_user *user, enum table_kind kind,
		 uint32_t first, uint32_t last, bool closes);

/* One of these three, or else fd_tables_end_call(), follows. Each accepts a claim that is none. */

void claim_close(struct descriptor_tables *tables, struct claim *claim);
void claim_replace(struct descriptor_tables *tables, struct claim *claim, struct target *target,
		   bool survives_exec);
/* The call has changed nothing. */
void claim_withdraw(struct descriptor_tables *tables, struct claim *claim);
