/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A track of blocks in memory, which count against the store's frozen_max while it is open. */
#pragma once

#include "log/log.h"

struct frozen_track;

struct frozen_track *frozen_track_create(struct store *store, uint32_t cpu);
struct track *frozen_track_base(struct frozen_track *frozen);

/* Takes the reference to @block, even on failure. */
int frozen_track_add(struct frozen_track *frozen, struct block *block, struct error *error);

/* Notes that @block, which comes before any that it holds, is left out. */
void frozen_track_skip(struct frozen_track *frozen, const struct block *block);

void frozen_track_clear(struct frozen_track *frozen);

/* Fails as frozen_track_add() would, for blocks of @size in all. */
int frozen_track_check_room(const struct frozen_track *frozen, uint64_t size, struct error *error);

/* Drops the oldest blocks, for as long as the rest have @count events. */
void frozen_track_keep_last(struct frozen_track *frozen, uint64_t count);
