/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The views that pick events, applied to events that an earlier stage has made. */
#pragma once

#include "query/reader.h"
#include "stage/stage.h"

/* Gives NULL if the view picks none. Every CPU's gaps pass, since any may have cost a span. */
int narrow_stage_create(struct reader *reader, struct stage **ret, struct error *error);
