/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What each task's descriptors and working directory refer to. It starts from the listings in a
 * store of tasks, and follows the system calls from there. It must be given every call of the tasks
 * in order of time, or be told of a loss. One thread uses it at a time.
 *
 * A name is right, or there is none. Whatever a function has no memory for becomes unknown.
 */
#pragma once

#include "base/buf.h"
#include "syscall/call.h"
#include "task/store.h"

/* Past this, it forgets all that it knows, as at a loss. */
#define DESCRIPTORS_MAX_SIZE (128 * MIB)

struct descriptors;

/* @abi is the traced machine's. NULL if out of memory. */
struct descriptors *descriptors_create(struct abi abi);
/* Accepts NULL. */
void descriptors_destroy(struct descriptors *descriptors);

/* The pointees of such a call that the tables rest on. */
pointee_set descriptors_need(const struct signature *signature);

/* Feeding. */

/* Takes the listings that are new in @store, which may be NULL. */
void descriptors_take_listings(struct descriptors *descriptors, struct task_store *store);

/* @time has come with no call. */
void descriptors_reach(struct descriptors *descriptors, uint64_t time);

/* Calls up to @time may have been lost. */
void descriptors_lose(struct descriptors *descriptors, uint64_t time);

/* An entry needs no pointees. A call that has no signature is taken to change nothing. */
void descriptors_enter(struct descriptors *descriptors, const struct call *call);
/* The call need not have arguments. It has the pid that entered it. */
void descriptors_leave(struct descriptors *descriptors, const struct call *call);

/* Task @pid has entered a call or, if @has_left, has left one, and it could be any call. */
void descriptors_doubt(struct descriptors *descriptors, int32_t pid, uint64_t time, bool has_left);

/* A birth, an exec or an exit. */
void descriptors_change_task(struct descriptors *descriptors, const struct task_fact *change);

/* What sock:inet_sock_set_state says of a TCP socket that connects. */
struct connection_step {
	uint64_t time;
	int32_t pid;	     /* of the task that was running */
	uint64_t socket;     /* its address in the kernel */
	bool is_established; /* if not, it has only begun, and has no port yet */
	struct bytes local;  /* a sockaddr */
};

void descriptors_connect(struct descriptors *descriptors, const struct connection_step *step);

/* Questions. */

/* Besides its arguments, a call has these descriptors. */
enum {
	DESCRIPTOR_OF_RESULT = CALL_MAX_ARGUMENTS,
	DESCRIPTOR_OF_PAIR, /* the first of POINTEE_DESCRIPTORS; the second is the next */
	CALL_MAX_DESCRIPTORS = DESCRIPTOR_OF_PAIR + 2,
};

/*
 * Appends what a descriptor of @call refers to, and returns true; or appends nothing. @which is the
 * index of an argument, or one of the above. AT_FDCWD as a directory is the working directory.
 * @call is the last that descriptors_leave() was given, or has no result. The text is not escaped.
 */
bool descriptors_print(struct descriptors *descriptors, const struct call *call, int which,
		       struct buf *out);
