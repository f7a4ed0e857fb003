/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the arguments of each system call are. A call is known by its name, on every machine. */
#pragma once

#include "base/util.h"

#define CALL_MAX_ARGUMENTS 6

enum argument_kind {
	ARG_NONE, /* the call has no more */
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

struct call_argument {
	enum argument_kind kind;
};

struct signature {
	const char *name;
	struct call_argument arguments[CALL_MAX_ARGUMENTS];
};

/* Sorted by name. */
extern const struct signature_table {
	const struct signature *items;
	size_t count;
} signatures;

/* NULL if we do not know that call. It searches, so keep the answer. */
const struct signature *signature_named(const char *name);

/* The index of the argument of @kind that has @skipped others of that kind before it, or -1. */
int signature_find(const struct signature *signature, enum argument_kind kind, int skipped);
