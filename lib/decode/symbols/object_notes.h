/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Objects and their texts as lines, which let an export or a recording name its frames without the
 * programs. docs/recording.md has their form.
 */
#pragma once

#include "decode/symbols/objects.h"

#define EXPORTED_OBJECT_PREFIX "# "

/* This bounds a reader's memory. The frames past it have no names. */
#define OBJECT_NOTES_MAX_OFFSETS (4 * 1024 * 1024)

/* The first word of a line that has each kind of text. */
extern const char *const object_text_words[OBJECT_TEXT_COUNT];

/*
 * Tells @objects what the lines of @text that start with @prefix say. A line that makes no sense
 * costs only what it would have said, and one with no newline is ignored. Each offset uses up one
 * of *@room.
 */
int object_notes_load(struct objects *objects, const char *text, const char *prefix, size_t *room);
