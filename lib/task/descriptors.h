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
#include "task/listings.h"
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

/* It is used once its time has come. Listings are best given in order of time, and early. */
void descriptors_add_listing(struct descriptors *descriptors, struct fd_listing *listing);

/* @time has come with no call. */
void descriptors_reach(struct descriptors *descriptors, uint64_t time);

/* Calls up to @time may have been lost. */
void descriptors_lose(struct descriptors *descriptors, uint64_t time);

/* An entry needs no pointees. A call that has no signature is taken to change nothing. */
void descriptors_enter(struct descriptors *descriptors, const struct call *call);
/* The call need not have arguments. After an exec, it has the task's new pid. */
void descriptors_leave(struct descriptors *descriptors, const struct call *call);

/* Task @pid has entered a call or, if @has_left, has left one, and it could be any call. */
void descriptors_doubt(struct descriptors *descriptors, int32_t pid, uint64_t time, bool has_left);

/* @change is a birth, an exec or an exit. Only a birth has @clone_flags. */
void descriptors_change_task(struct descriptors *descriptors, const struct task_fact *change,
			     uint64_t clone_flags);

/* Whether the tables rest on events of @type, besides calls and their readings. */
bool descriptors_rest_on(const struct event_type *type);

#define SOCKET_STATE_SYSTEM "sock"
#define SOCKET_STATE_NAME "inet_sock_set_state"

/* What that event says of a TCP socket that connects. */
struct connection_step {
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

/* Stands for all of a task's descriptors, its working directory, and who shares them. */
#define EVERY_DESCRIPTOR (-1)

struct sought_descriptor {
	int32_t pid;
	int32_t number;
};

/*
 * Gives the next of those that descriptors_print() lacked, and that /proc might tell. Each comes
 * once.
 */
bool descriptors_take_sought(struct descriptors *descriptors, struct sought_descriptor *ret);

/* Appends all that it knows, as listings of @time, from which another can go on. */
int descriptors_list(struct descriptors *descriptors, uint64_t time, struct fd_listings *out);
