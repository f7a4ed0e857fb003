/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* top=N in history: the events of largest value, largest first. */
#pragma once

#include "query/reader.h"
#include "stage/stage.h"

#define TOP_MAX_EVENTS 100000

/*
 * By the top= and value= of @reader's view. The gaps come last, added up for each CPU and cause.
 * @reader must outlive it.
 */
int top_stage_create(struct reader *reader, struct stage **ret, struct error *error);
