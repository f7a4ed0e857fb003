/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A call or a signal as strace writes it. The text is printable ASCII, whatever the program gave.
 */
#pragma once

#include "base/buf.h"
#include "syscall/call.h"

/* Besides its arguments, a call has these descriptors. */
enum {
	NOTED_RESULT = CALL_MAX_ARGUMENTS,
	NOTED_PAIR, /* the first of POINTEE_DESCRIPTORS; the second is the next */
};

struct notation {
	const struct call *call;
	const char *error; /* the name of the error that it returned, if that is known */
	struct abi abi;	   /* the traced machine's */

	/* Optional: appends what a descriptor refers to, if that is known. */
	bool (*print_target)(void *context, const struct call *call, int which, struct buf *out);
	void *context;
	struct buf *scratch;
};

/* openat(AT_FDCWD</tmp>, "a", O_RDONLY) */
void notation_print_call(const struct notation *notation, struct buf *out);

/* 3</tmp/a>, or -1 ENOENT (No such file or directory). The call must have a result. */
void notation_print_result(const struct notation *notation, struct buf *out);

/* Writes @nanoseconds as 1.000250, and returns the end. @to needs 2 * DIGITS_ROOM bytes. */
char *notation_put_seconds(char *to, uint64_t nanoseconds);

/* SIGCHLD {si_signo=SIGCHLD, si_code=CLD_EXITED} */
void notation_print_signal(int number, int code, int error, enum dialect dialect, struct buf *out);
