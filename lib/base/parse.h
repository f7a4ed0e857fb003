/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Numbers in text. Stricter than strtoul(): no sign, no space, no overflow. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buf.h"

/* Reads digits in @base (at most 16) from *@text and moves it past them. */
bool parse_digits(const char **text, unsigned int base, uint64_t *ret);

/* All of @text as a decimal number. */
bool parse_number(const char *text, uint64_t *ret);

/* What follows @prefix in @text, or NULL if @text starts otherwise. */
const char *skip_prefix(const char *text, const char *prefix);

/* Copies what follows @prefix in the next whole line that has it, and moves *@text past that. */
bool take_line_with(const char **text, const char *prefix, struct buf *line);

/* Returns @text. */
char *to_lower_case(char *text);

/* For a file that has come through a terminal, as with adb shell. Returns @text. */
char *drop_carriage_returns(char *text);

/* A NUL, as a crash leaves, would hide all the lines after its own. This makes that line spaces. */
void blank_lines_with_nuls(char *text, size_t len);
