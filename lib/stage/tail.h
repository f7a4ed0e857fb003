/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* last=N and backward, for events that an earlier stage has made and so cannot be sought. */
#pragma once

#include "query/reader.h"
#include "stage/stage.h"

/*
 * It holds the events back, in a spill, until the last has come. If @reader is endless it
 * must tick: that is then the moment of open, and later events go straight through.
 */
int tail_stage_create(struct reader *reader, enum reader_mode mode, struct stage **ret,
		      struct error *error);
