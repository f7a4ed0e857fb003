/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Tells whether the kernel's events have changed, for far less than reading their formats. */
#pragma once

#include <stdint.h>

/*
 * Gives a hash that changes when an event comes, goes or gets another id. @dynamic_events is the
 * text of that file. It fails only for a want of memory or descriptors.
 */
int event_set_hash(int tracefs, const char *dynamic_events, uint64_t *ret);
