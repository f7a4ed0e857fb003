/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a call's pointers point to, written as C would have it. */
#pragma once

#include "base/buf.h"
#include "syscall/call.h"

/* Appends @text as printable ASCII. @delimiters, which are some of "<>, are escaped too. */
void quote_bytes(struct bytes text, const char *delimiters, struct buf *out);

/* "/etc/passwd", and then ... if it is cut. */
void quote_string(const struct pointee_value *string, struct buf *out);

/* ["ls", "-l"] */
void quote_strings(const struct pointee_value *strings, struct buf *out);

/* {sa_family=AF_UNIX, sun_path="/run/x"}. If it has no family, this is false and appends nothing.
 */
bool quote_address(const struct pointee_value *address, struct abi abi, enum dialect dialect,
		   struct buf *out);
