/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Names one event for as long as its source is open, whether or not it has left the ring yet. */
#pragma once

#include "block/batch.h"

#define POSITION_TEXT_SIZE 72

struct position {
	uint64_t source_id;
	uint32_t era;
	uint32_t cpu;
	uint64_t time;
	uint64_t ordinal;
};

struct position position_of(uint64_t source_id, struct item item);

/* Writes a token of hex digits and dashes, with a NUL, and returns its length. */
size_t position_print(const struct position *position, char text[POSITION_TEXT_SIZE]);
bool position_parse(const char *text, struct position *ret);
