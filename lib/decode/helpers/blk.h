// SPDX-License-Identifier: LGPL-2.1-or-later
/* The blk tracer, whose records have no format in tracefs. */
#pragma once

#include "decode/catalog.h"
#include "decode/print/eval.h"

/* Its id before Linux 6.13, which put another type ahead of it. */
#define BLK_OLD_ID 13

/*
 * The blk tracer's id follows that of user_stack in every kernel. Returns 0 if @catalog lacks
 * user_stack.
 */
uint16_t blk_find_id(struct catalog *catalog);

/* Binds @id to a format of our own, unless it is 0 or has one. */
int blk_add_format(struct catalog *catalog, uint16_t id, struct error *error);

/* Appends the kernel's text for eval->record. */
void print_blk(struct evaluation *eval);
