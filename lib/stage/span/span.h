/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* span=KIND: one event for each pair of a beginning and an end. */
#pragma once

#include "query/reader.h"
#include "stage/stage.h"

/* By the span= of @reader's view. @reader must look ahead, and outlive it. Gaps pass through. */
int span_stage_create(struct reader *reader, struct stage **ret, struct error *error);

/* Appends the types that the spans of @clause can have. The first has what they all have. */
int span_list_types(struct instance *instance, const struct view *clause, struct type_list *list,
		    struct error *error);
