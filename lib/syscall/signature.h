/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the arguments of each system call are. A call is known by its name, on every machine. */
#pragma once

#include "base/util.h"
#include "syscall/constants.h"

#define CALL_MAX_ARGUMENTS 6

enum argument_kind {
	ARG_NONE,   /* the call has no more */
	ARG_UNUSED, /* it holds a register's place */
	ARG_NUMBER,
	ARG_POINTER, /* to something that we do not read */
	ARG_DESCRIPTOR,
	ARG_DIRECTORY, /* a descriptor, or AT_FDCWD */
	ARG_PATH,
	ARG_ADDRESS,	     /* a sockaddr, whose length is the next argument */
	ARG_NEW_ADDRESS,     /* one that the call writes; the next argument points to its length */
	ARG_ARGV,	     /* a list of strings */
	ARG_NEW_DESCRIPTORS, /* two ints that the call writes, as pipe() does */
};

/* A number's width, and how it is written. A register's bits beyond that width mean nothing. */
enum number_form {
	FORM_HEX_LONG,
	FORM_LONG,
	FORM_UNSIGNED_LONG,

	/* These have 32 bits. */
	FORM_INT,
	FORM_UNSIGNED,
	FORM_HEX,
	FORM_ID, /* of a user or a group: unsigned, but for -1 */
	FORM_MODE,
	FORM_SIGNAL,

	/* These have 64, and so take two registers of a 32-bit program. */
	FORM_OFFSET,
	FORM_MASK,
};

struct call_argument {
	enum argument_kind kind;
	enum number_form form;
	const struct constants *constants; /* its names, or NULL */
};

/* What a call that succeeds returns. */
enum result_kind {
	RESULT_NUMBER,
	RESULT_DESCRIPTOR,
	RESULT_ADDRESS,
	RESULT_MODE,
	RESULT_DESCRIPTOR_FLAGS, /* as of F_GETFD */
	RESULT_OPEN_FLAGS,
};

/* Which argument decides what the others and the result are: see call_signature(). */
enum variation {
	BY_NOTHING,
	BY_ADDRESS_FAMILY,
	BY_BPF,
	BY_FCNTL,
	BY_FILE_TYPE,
	BY_FUTEX,
	BY_IOCTL,
	BY_LANDLOCK,
	BY_OPEN_FLAGS,
	BY_REMAP_FLAGS,
	BY_RING,
	BY_SECCOMP,
	BY_SOCKET_LEVEL,
};

struct signature {
	const char *name;
	struct call_argument arguments[CALL_MAX_ARGUMENTS];
	enum result_kind result;
	enum variation variation;
};

/* Sorted by name. */
extern const struct signature_table {
	const struct signature *items;
	size_t count;
} signatures;

/* NULL if we do not know that call. It searches, so keep the answer. */
const struct signature *signature_named(const char *name);

/* The same, as one architecture has it. @architecture is libseccomp's name, such as x86. */
const struct signature *signature_on(const char *architecture, const char *name);

/* The index of the argument of @kind that has @skipped others of that kind before it, or -1. */
int signature_find(const struct signature *signature, enum argument_kind kind, int skipped);
