/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finding a program's functions by a name that somebody typed. */
#pragma once

#include "base/array.h"
#include "base/error.h"

#define MAX_FUNCTIONS_OF_NAME 64

/* Where each is in the file. */
struct function_offsets {
	ARRAY_OF(uint64_t);
};

struct function_request {
	int fd;
	const char *path;	  /* for messages, and for the debug file that may be beside it */
	const char *name;	  /* a symbol, or a name as the source has it */
	bool needs_one_signature; /* registers are to be read, and overloads differ in those */
};

/* Fills an empty @ret with at least one. It looks in debug files too, and so may block. */
int functions_find(const struct function_request *request, struct function_offsets *ret,
		   struct error *error);
