/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One system call, as data: its registers, and what the trace has of the memory that they point to.
 */
#pragma once

#include "decode/record.h"
#include "syscall/pointee.h"
#include "syscall/signature.h"

struct pointee_value {
	struct bytes bytes;
	bool is_known;
	bool is_cut; /* the program's is longer */
};

/* It borrows its bytes from whoever put it together. */
struct call {
	const char *name; /* NULL if only its number is known */
	uint64_t number;
	const struct signature *signature; /* NULL if we do not know the call */
	enum dialect dialect;
	bool is_32_bit;
	int32_t pid;
	uint64_t entered_at, left_at;
	uint64_t arguments[CALL_MAX_ARGUMENTS];
	int64_t result;
	bool has_arguments; /* its entry is in the trace */
	bool has_result;    /* and so is its exit */
	struct pointee_value pointees[POINTEE_COUNT];
};

/* The call's signature, which it must have, as its own arguments make it: fcntl's, by its command.
 */
void call_signature(const struct call *call, struct signature *ret);

/* Whether its result, unless that is an error, is a descriptor. */
bool call_returns_descriptor(const struct call *call);
