/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* top=N in history: the events of largest value, largest first. */
#pragma once

#include "query/reader.h"
#include "stage/stage.h"

/* By the top= and value= of @reader's view. @reader must outlive it. */
int top_stage_create(struct reader *reader, struct stage **ret, struct error *error);
