/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A socket's address, as people write it. */
#pragma once

#include "base/buf.h"
#include "decode/record.h"

/*
 * Appends the sockaddr @address, of a machine with @abi: 127.0.0.1:6379, [::1]:53, /run/x.sock, or
 * @name for an abstract socket. If it is too short for its family, this appends nothing and returns
 * false.
 */
bool address_print(struct abi abi, struct bytes address, struct buf *out);
